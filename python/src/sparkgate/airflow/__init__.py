"""The Airflow provider, for Airflow 2.11 and 3."""

from sparkgate.airflow.errors import SparkJobCancelled, SparkJobFailed
from sparkgate.airflow.hook import SparkGateHook
from sparkgate.airflow.link import ConsoleLink, SparkUiLink
from sparkgate.airflow.operator import SparkGateOperator
from sparkgate.airflow.sensor import SparkGateSensor
from sparkgate.airflow.trigger import SparkGateTrigger

__all__ = [
    "ConsoleLink",
    "SparkGateHook",
    "SparkGateOperator",
    "SparkGateSensor",
    "SparkGateTrigger",
    "SparkJobCancelled",
    "SparkJobFailed",
    "SparkUiLink",
]
