"""The times in which a healthy task does not beat: between tries, tasks and pokes, and on the way to a triggerer.

A gap is made safe where that is possible, and warned of where it is not. Once a run has a heartbeat nothing is
refused, since a task that fails stops beating.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from sparkgate import Run
from sparkgate.airflow.heartbeat import BEATS_PER_PERIOD
from sparkgate.airflow.hook import SparkGateHook
from sparkgate.airflow.kill import RETRY_MARGIN_SECONDS, has_retry_left, retry_delay_seconds

if TYPE_CHECKING:
    from sparkgate.airflow.operator import SparkGateOperator
    from sparkgate.airflow.sensor import SparkGateSensor

MIN_SECONDS = 10
# Airflow takes 30 s to find a triggerer dead, and a restarted one needs a while to load its triggers.
TRIGGERER_GAP_SECONDS = 80


def check(seconds: object, what: str) -> None:
    if seconds is not None and (type(seconds) is not int or (seconds != 0 and seconds < MIN_SECONDS)):
        raise ValueError(f"{what} must be a whole number from {MIN_SECONDS}, or 0 for no heartbeat, not {seconds!r}")


def covering(gap_seconds: int) -> int:
    """The shortest heartbeat that outlasts the gap, which may open just before a beat is due."""
    return math.ceil(gap_seconds * BEATS_PER_PERIOD / (BEATS_PER_PERIOD - 1))


def to_ask_for(task: SparkGateOperator, hook: SparkGateHook, grace_seconds: int) -> int | None:
    """The heartbeat of a run that this try starts. `grace_seconds` is how long the job is to be kept for a retry."""
    seconds = task.heartbeat_seconds
    # The connection cannot know whether a sensor follows a task that only submits.
    if seconds is None and task.wait_for_completion:
        seconds = hook.heartbeat_seconds
        check(seconds, "the connection's heartbeat_seconds")
    if not seconds:
        return None
    if seconds < (needed := covering(grace_seconds)):
        task.log.info(
            "heartbeat_seconds is raised from %s to %s, so that the job is kept %s s for a retry if this try dies."
            " reattach_within_seconds sets that time.",
            seconds,
            needed,
            grace_seconds,
        )
    return max(seconds, needed)


def warn_operator(task: SparkGateOperator, run: Run, grace_seconds: int) -> None:
    """Goes by the run's own heartbeat, which an earlier try with other settings may have chosen."""
    if run.final or not (seconds := run.heartbeat_seconds):
        return
    if not task.wait_for_completion:
        task.log.warning(
            "With wait_for_completion=False this task does not keep the job's heartbeat. The job is cancelled unless"
            " a SparkGateSensor begins to wait for it within %s s.",
            seconds,
        )
        return
    if grace_seconds:
        if task.reattach_within_seconds is None:
            _warn_of_retry(task, seconds, grace_seconds)
        elif seconds < covering(grace_seconds) or seconds <= covering(retry_delay_seconds(task)):
            _warn_of_retry(task, seconds, max(grace_seconds, retry_delay_seconds(task) + RETRY_MARGIN_SECONDS))
    if task.deferrable:
        _warn_of_triggerer(task, seconds)
        if task.logging_interval and task.get_logs:
            task.log.warning(
                "logging_interval is ignored, since nothing would keep the job's heartbeat while the task waits for"
                " a worker. The driver's output is copied at the end."
            )


def fit_sensor(sensor: SparkGateSensor, ti: Any, run: Run) -> None:
    """Shortens a rescheduling sensor's pauses to the run's heartbeat, and warns of the gaps that are left."""
    if run.final or not (seconds := run.heartbeat_seconds):
        return
    if has_retry_left(ti):
        _warn_of_retry(sensor, seconds, retry_delay_seconds(sensor) + RETRY_MARGIN_SECONDS)
    if sensor.deferrable:
        _warn_of_triggerer(sensor, seconds)
    elif sensor.reschedule:
        sensor.poke_interval = min(sensor.poke_interval, seconds / BEATS_PER_PERIOD)
        sensor.exponential_backoff = False
        sensor.log.warning(
            "In reschedule mode only a poke keeps the job's heartbeat, so the sensor pokes every %.0f s. The job is"
            " cancelled if a poke waits more than %.0f s for a worker. deferrable=True needs no worker.",
            sensor.poke_interval,
            seconds - sensor.poke_interval,
        )


def _warn_of_retry(task: SparkGateOperator | SparkGateSensor, seconds: int, gap_seconds: int) -> None:
    if task.retry_exponential_backoff and not task.max_retry_delay:
        advice = "With retry_exponential_backoff, set max_retry_delay."
    elif seconds < covering(gap_seconds):
        advice = f"A heartbeat of {covering(gap_seconds)} s would leave time for it."
    else:
        return
    task.log.warning(
        "If this try dies, the job's heartbeat of %s s may run out before the retry begins. %s", seconds, advice
    )


def _warn_of_triggerer(task: SparkGateOperator | SparkGateSensor, seconds: int) -> None:
    if seconds < covering(TRIGGERER_GAP_SECONDS):
        task.log.warning(
            "The job's heartbeat of %s s may run out while a triggerer restarts. Give a deferred task %s s or more.",
            seconds,
            covering(TRIGGERER_GAP_SECONDS),
        )
