"""Chooses the options of a task's run. The task's own win over the connection's, and those over a profile's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sparkgate.airflow import heartbeat_gaps
from sparkgate.airflow.hook import SparkGateHook
from sparkgate.airflow.versions import was_given

if TYPE_CHECKING:
    from sparkgate.airflow.operator import SparkGateOperator

START_TIMEOUT_SECONDS = 600

# The client's argument, with the name that it has in a task and in a connection, and its type.
_OPTIONS: dict[str, tuple[str, type]] = {
    "profile": ("job_profile", str),
    "queue": ("job_queue", str),
    "priority": ("job_priority", int),
    "retries": ("job_retries", int),
    "retry_delay_seconds": ("job_retry_delay_seconds", int),
    "oom_memory_factor": ("oom_memory_factor", float),
    "timeout_seconds": ("job_timeout_seconds", int),
}


def of_run(task: SparkGateOperator, hook: SparkGateHook, grace_seconds: int) -> dict[str, Any]:
    """Arguments of Submit and Replace. One that is None is left to the profiles."""
    options = {option: _chosen(getattr(task, name), hook, name, kind) for option, (name, kind) in _OPTIONS.items()}
    # A task that wants no retries must not be refused over the connection's way of retrying.
    if task.job_retries == 0:
        options |= {"oom_memory_factor": None, "retry_delay_seconds": task.job_retry_delay_seconds}
    options |= placement(task, hook)
    return options | {"heartbeat_seconds": heartbeat_gaps.to_ask_for(task, hook, grace_seconds)}


def placement(task: SparkGateOperator, hook: SparkGateHook) -> dict[str, Any]:
    """Either of the task's own arguments wins over the connection's map. A template may render to nothing."""
    mapped = hook.cluster_of(task.kubernetes_conn_id)
    if task.cluster and task.cluster_selector:
        raise ValueError(f"give cluster or cluster_selector, not both: {task.cluster!r} and {task.cluster_selector!r}")
    if task.cluster_selector:
        return {"cluster_selector": task.cluster_selector}
    return {"cluster": task.cluster or mapped}


def start_timeout(task: SparkGateOperator, hook: SparkGateHook, profile: str | None) -> int | None:
    """The argument's default holds only if neither the connection nor a named profile can say better."""
    name, own = "startup_timeout_seconds", task.startup_timeout_seconds
    if own != START_TIMEOUT_SECONDS or was_given(task, name):
        return own or None
    seconds: int | None = _chosen(None, hook, name, int)
    if seconds is None:
        return None if profile else START_TIMEOUT_SECONDS
    return seconds or None


def _chosen(own: object, hook: SparkGateHook, name: str, kind: type) -> Any:
    # A template may render to nothing. It gives a number as text, and so does a connection's URI.
    value, what = (hook.extra(name), f"the connection's {name}") if own in (None, "") else (own, name)
    if value is None:
        return None
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    try:
        return kind(str(value))
    except ValueError:
        raise ValueError(f"{what} must be a {'whole ' if kind is int else ''}number, not {value!r}") from None
