"""Estimates pi twice: one task waits on a worker, and the other in the triggerer."""

from airflow import DAG

from sparkgate.airflow import SparkGateOperator

with DAG("spark_pi", schedule=None, params={"partitions": "2"}):
    SparkGateOperator(task_id="blocking", application_file="spark_pi.yaml")
    SparkGateOperator(task_id="deferred", application_file="spark_pi.yaml", deferrable=True)
