"""The scenarios' DAGs. A run's conf has the job's name and manifest."""

from datetime import timedelta

from airflow import DAG
from kubernetes.client import V1EnvVar

from sparkgate.airflow import SparkGateOperator, SparkGateSensor


def report(context):
    print(f"The callback saw the run as {context['exception'].run.state}")


JOB = {"name": "{{ dag_run.conf['name'] }}", "application_file": "{{ dag_run.conf['manifest'] | tojson }}"}
RETRY = {"retries": 2, "retry_delay": timedelta(seconds=1)}
VARIANTS = {
    "retried": RETRY,
    "fixed": {"random_name_suffix": False},
    "reporting": {"random_name_suffix": False, "on_failure_callback": report},
    "fixed_retried": {"random_name_suffix": False, **RETRY},
    "timed": {"random_name_suffix": False, "execution_timeout": timedelta(seconds=20)},
    "beating": {"random_name_suffix": False, "heartbeat_seconds": 20},
    "recovering": {"random_name_suffix": False, "job_retries": 1, "job_retry_delay_seconds": 0},
}

for mode in ("blocking", "deferred"):
    deferrable = mode == "deferred"
    for variant, arguments in VARIANTS.items():
        with DAG(f"{variant}_{mode}", schedule=None):
            SparkGateOperator(task_id="job", deferrable=deferrable, **JOB, **arguments)

    with DAG(f"sensor_{mode}", schedule=None):
        SparkGateSensor(
            task_id="job",
            application_name=JOB["name"],
            attach_log=True,
            cancel_on_kill=True,
            poke_interval=1,
            deferrable=deferrable,
        )

with DAG("evicted", schedule=None):
    SparkGateOperator(task_id="job", reattach_within_seconds=30, **JOB, **RETRY)

with DAG("beating_retried", schedule=None):
    slow_retry = {"retries": 1, "retry_delay": timedelta(seconds=25)}
    SparkGateOperator(task_id="job", random_name_suffix=False, heartbeat_seconds=10, **JOB, **slow_retry)

SLOW_SENSORS = {
    "poke": {"poke_interval": 40},
    "reschedule": {"poke_interval": 600, "mode": "reschedule"},
    "deferred": {"deferrable": True},
}
for kind, arguments in SLOW_SENSORS.items():
    with DAG(f"slow_sensor_{kind}", schedule=None):
        SparkGateSensor(task_id="job", application_name=JOB["name"], **arguments)

with DAG("renamed", schedule=None):
    SparkGateOperator(task_id="job", **JOB | {"name": JOB["name"] + "-{{ task_instance.try_number }}"}, **RETRY)

with DAG("cancellable", schedule=None):
    SparkGateOperator(
        task_id="job", fail_on_cancel=True, random_name_suffix=False, on_failure_callback=report, **JOB, **RETRY
    )

with DAG("siblings_deferred", schedule=None):
    sibling = SparkGateOperator(task_id="sibling", wait_for_completion=False, **JOB | {"name": "other-" + JOB["name"]})
    sibling >> SparkGateOperator(task_id="job", deferrable=True, random_name_suffix=False, **JOB, **RETRY)

with DAG("skipping_deferred", schedule=None):
    SparkGateOperator(task_id="job", deferrable=True, logging_interval=3, skip_on_exit_code=[3], in_cluster=True, **JOB)

with DAG("modelled", schedule=None):
    SparkGateOperator.partial(
        task_id="job",
        name=JOB["name"],
        deferrable=True,
        logging_interval=1,
        template_spec={
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "spec": {
                "type": "Python",
                "sparkVersion": "4.0.1",
                "mainApplicationFile": "local:///job.py",
                "driver": {
                    "annotations": {"sandbox.sparkgate.dev/runs-for": "5s"},
                    "env": [V1EnvVar(name="DAY", value="{{ ds }}")],
                },
                "executor": {},
            },
        },
    ).expand(image=["spark:a"])

with DAG("names", schedule=None):
    manifest = JOB["application_file"]
    for task_id in ("Names_Load", "names_load", "names_" + "long_" * 20 + "a", "names_" + "long_" * 20 + "b"):
        SparkGateOperator(task_id=task_id, application_file=manifest)
    SparkGateOperator.partial(task_id="names_mapped", application_file=manifest, kubernetes_conn_id="unused").expand(
        image=["spark:a", "spark:b", "spark:c"]
    )
