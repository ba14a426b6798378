"""The imports, settings and look-ups that differ between Airflow's versions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow import __version__

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
AIRFLOW_3 = VERSION >= (3, 0)

if TYPE_CHECKING or AIRFLOW_3:
    from airflow.sdk import BaseOperator, BaseOperatorLink, BaseSensorOperator
else:
    from airflow.models import BaseOperator
    from airflow.models.baseoperatorlink import BaseOperatorLink
    from airflow.sensors.base import BaseSensorOperator

if TYPE_CHECKING or VERSION >= (3, 1):
    from airflow.sdk import BaseHook
else:
    from airflow.hooks.base import BaseHook

if TYPE_CHECKING or VERSION >= (3, 2):
    from airflow.sdk import conf
    from airflow.sdk.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
        AirflowSkipException,
        AirflowTaskTimeout,
    )
else:
    from airflow.configuration import conf
    from airflow.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowSensorTimeout,
        AirflowSkipException,
        AirflowTaskTimeout,
    )

__all__ = [
    "AIRFLOW_3",
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "AirflowTaskTimeout",
    "BaseHook",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseSensorOperator",
    "base_url",
    "default_deferrable",
    "default_lineage",
    "is_test_command",
    "stored_xcom",
    "task_state",
    "was_given",
]


def default_deferrable() -> bool:
    return conf.getboolean("operators", "default_deferrable", fallback=False)


def default_lineage() -> bool:
    return conf.getboolean("openlineage", "spark_inject_parent_job_info", fallback=False)


def base_url() -> str:
    return conf.get("api" if AIRFLOW_3 else "webserver", "base_url", fallback="") or ""


def is_test_command(context: Any) -> bool:
    """Whether the task runs under `airflow dags test`. Airflow 2's test commands run without a job."""
    has_no_job = getattr(context["ti"], "job_id", "") is None
    return has_no_job or getattr(context["dag_run"], "triggering_user_name", "") == "dag_test"


def was_given(task: Any, argument: str) -> bool:
    """Whether the DAG's author has passed the argument, also through `default_args` or `partial`."""
    # Airflow has no public way to ask. Without this record, a value that equals the default counts as not given.
    return argument in getattr(task, "_BaseOperator__init_kwargs", ())


def stored_xcom(ti_key: Any, key: str) -> Any:
    """What a task instance has pushed under that key, or None."""
    if TYPE_CHECKING or AIRFLOW_3:
        from airflow.sdk.execution_time.xcom import XCom
    else:
        from airflow.models import XCom

    return XCom.get_value(ti_key=ti_key, key=key)


def task_state(dag_id: str, task_id: str, run_id: str, map_index: int) -> str | None:
    """The state that Airflow has stored for a task instance. One that is cleared or deleted has none."""
    if TYPE_CHECKING or AIRFLOW_3:
        from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

        runs = RuntimeTaskInstance.get_task_states(dag_id, map_index=map_index, task_ids=[task_id], run_ids=[run_id])
        state: str | None = next(iter(runs.get(run_id, {}).values()), None)
        return state
    else:
        from airflow.models import TaskInstance
        from airflow.utils.session import create_session

        with create_session() as session:
            query = session.query(TaskInstance.state)
            return query.filter_by(dag_id=dag_id, task_id=task_id, run_id=run_id, map_index=map_index).scalar()
