"""A queued task. A run's conf has a priority, the manifest, and one name for job, profile and queue."""

from airflow import DAG

from sparkgate.airflow import SparkGateOperator

NAME = "{{ dag_run.conf['name'] }}"

for mode in ("blocking", "deferred"):
    with DAG(f"queued_{mode}", schedule=None):
        SparkGateOperator(
            task_id="job",
            name=NAME,
            random_name_suffix=False,
            application_file="{{ dag_run.conf['manifest'] | tojson }}",
            job_profile=NAME,
            job_queue=NAME,
            job_priority="{{ dag_run.conf['priority'] }}",
            deferrable=mode == "deferred",
        )
