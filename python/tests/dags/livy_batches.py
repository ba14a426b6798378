"""Airflow's own LivyOperator. A run's conf has the job's file, its argument, and the name of job and profile."""

from datetime import timedelta

import tenacity
from airflow import DAG
from airflow.providers.apache.livy.operators.livy import LivyOperator

NAME = "{{ dag_run.conf['name'] }}"
JOB = {
    "file": "{{ dag_run.conf['file'] }}",
    "args": ["{{ dag_run.conf['order'] }}"],
    "name": NAME,
    "conf": {"sparkgate.profile": NAME},
    "num_executors": 1,
    "polling_interval": 1,
}
# The same for each retry, and new after a clear.
KEY = "{{ ti.dag_id }}/{{ ti.task_id }}/{{ run_id }}/{{ ti.map_index }}/{{ ti.max_tries }}"
KEYED = {
    # With `ifChanged`, a retry finds its job though some of the conf is new, as OpenLineage's is.
    "conf": JOB["conf"]
    | {"sparkgate.key": KEY, "sparkgate.ifChanged": "replay", "spark.test.try": "{{ ti.try_number }}"},
    "retry_delay": timedelta(seconds=2),
}
VARIANTS = {
    "plain": {},
    "keyed": KEYED | {"retries": 50},
    "keyed_once": KEYED | {"retries": 1},
    "unkeyed": {"retries": 50, "retry_delay": timedelta(seconds=2)},
    "replicas": {"livy_conn_id": "livy_replicas"},
    "unpolled": {"polling_interval": 0},
    "patient": {
        "retry_args": {"stop": tenacity.stop_after_delay(600), "wait": tenacity.wait_fixed(1)},
        "extra_options": {"check_response": True},
    },
}

for mode in ("blocking", "deferred"):
    for variant, arguments in VARIANTS.items():
        with DAG(f"livy_{variant}_{mode}", schedule=None):
            LivyOperator(task_id="job", deferrable=mode == "deferred", **JOB | arguments)
