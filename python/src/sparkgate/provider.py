"""Describes the provider to Airflow. It imports nothing of Airflow's, which loads it while starting up."""

from typing import Any

EXTRAS = {
    "token_file": "Token file",
    "ca_file": "CA file",
    "ca_data": "CA certificates (PEM)",
    "namespace": "Default namespace",
    "deployment": "Name of this Airflow",
    "retry_seconds": "Seconds to outlast an outage",
    "ttl_seconds": "Seconds to keep a finished application",
    "heartbeat_seconds": "Seconds without a heartbeat that cancel a job",
    "startup_timeout_seconds": "Seconds that a job may take to start",
    "job_profile": "Default SparkProfile",
    "job_queue": "Default SparkQueue",
    "job_priority": "Default priority in the queue",
    "job_retries": "Further attempts after a failure of the infrastructure",
    "job_retry_delay_seconds": "Seconds before the first of those attempts",
    "oom_memory_factor": "Factor for the memory of an OOM-killed driver",
    "job_timeout_seconds": "Seconds that a job may run",
    "clusters": "The cluster of each kubernetes_conn_id (JSON)",
}
# The form's fields take text, except for these.
_TYPES = {"clusters": ["object", "string", "null"]}

FIELD_BEHAVIOUR = {
    "hidden_fields": ["login"],
    "relabeling": {"host": "URL", "password": "Token", "schema": "Scheme, unless in the URL"},
    "placeholders": {"host": "https://sparkgate.example.com"},
}


def provider_info() -> dict[str, Any]:
    return {
        "package-name": "sparkgate",
        "name": "sparkgate",
        "description": "Runs Spark jobs on Kubernetes through a sparkgate gateway.",
        "connection-types": [
            {
                "connection-type": "sparkgate",
                "hook-class-name": "sparkgate.airflow.hook.SparkGateHook",
                "hook-name": "sparkgate",
                "conn-fields": {
                    name: {"label": label, "schema": {"type": _TYPES.get(name, ["string", "null"])}}
                    for name, label in EXTRAS.items()
                },
                "ui-field-behaviour": {name.replace("_", "-"): value for name, value in FIELD_BEHAVIOUR.items()},
            }
        ],
        "extra-links": ["sparkgate.airflow.link.SparkUiLink", "sparkgate.airflow.link.ConsoleLink"],
    }
