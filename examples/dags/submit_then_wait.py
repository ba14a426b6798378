"""Submits a job in one task, and waits for that very run in another."""

from airflow import DAG

from sparkgate.airflow import SparkGateOperator, SparkGateSensor

with DAG("submit_then_wait", schedule=None, params={"partitions": "2"}):
    submit = SparkGateOperator(task_id="submit", application_file="spark_pi.yaml", wait_for_completion=False)
    submit >> SparkGateSensor(
        task_id="wait",
        application_name="{{ ti.xcom_pull(task_ids='submit')['metadata']['name'] }}",
        run_id="{{ ti.xcom_pull(task_ids='submit')['run_id'] }}",
        attach_log=True,
        cancel_on_kill=True,
        deferrable=True,
    )
