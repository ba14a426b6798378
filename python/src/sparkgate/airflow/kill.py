"""Decides what a task's early end means for its job.

Airflow sends the same SIGTERM for a user's kill and for a worker's eviction. The first should stop the job,
and the second should leave it for the retry. So the signal only sets a delayed cancel, which the retry's higher
fence lifts. If Airflow then says that the task is no longer running, the cancel is made immediate.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sparkgate import Run, SparkGateError, State
from sparkgate.airflow.hook import SparkGateHook
from sparkgate.airflow.versions import AIRFLOW_3, AirflowException, AirflowTaskTimeout, task_state

# What a retry may need, on top of its delay, to be scheduled and reach the gateway.
RETRY_MARGIN_SECONDS = 600


def owner(ti: Any) -> list[Any]:
    return [ti.dag_id, ti.task_id, ti.run_id, -1 if ti.map_index is None else ti.map_index]


def has_retry_left(ti: Any) -> bool:
    return bool(ti.try_number <= ti.max_tries)


def retry_delay_seconds(task: Any) -> int:
    """The longest pause before a retry, unless the task backs off without a `max_retry_delay`."""
    delay = (task.max_retry_delay if task.retry_exponential_backoff else None) or task.retry_delay
    return int(delay if isinstance(delay, int | float) else delay.total_seconds())


def was_stopped_from_outside(run: Run) -> bool:
    """Whether a person or another system stopped the run. The provider's own cancels say "its Airflow"."""
    own = run.reason == "CALLER_GONE" or "its Airflow " in (run.message or "")
    return run.state in (State.CANCELLED, State.REPLACED) and not own


class KillSwitch:
    def __init__(self, hook: SparkGateHook, log: Any, ti: Any, grace_seconds: int, fence: int | None) -> None:
        """`grace_seconds` is how long the job is kept for a retry."""
        self._hook = hook
        self._log = log
        self._owner = owner(ti)
        self._grace_seconds = grace_seconds
        self._fence = fence
        self._job: tuple[str, str, str] | None = None
        self._armed = False
        self._killed = False

    def aim(self, namespace: str, name: str, key: str) -> None:
        """Names the job to cancel. A key can be cancelled before its Submit arrives, and then starts nothing."""
        self._job = (namespace, name, key)
        self._check()

    @contextmanager
    def armed(self) -> Iterator[None]:
        self._armed = True
        try:
            yield
            self._check()
        except (AirflowTaskTimeout, KeyboardInterrupt) as error:
            self.cancel(f"its Airflow task {'timed out' if isinstance(error, AirflowTaskTimeout) else 'was stopped'}")
            raise
        except BaseException:
            # Asked here, since the signal may have interrupted another exchange with Airflow.
            if self._killed and self._grace_seconds and self._stopped_by_user():
                self.cancel("its Airflow task was stopped")
            raise
        finally:
            self._armed = False

    def pull(self) -> None:
        """Runs in Airflow's signal handler, with as little as five seconds left."""
        if not self._armed or self._killed:
            return
        self._killed = True
        self.cancel("its Airflow task was stopped", self._grace_seconds)
        # Airflow 2 raises once the handler returns. Airflow 3 would let the task run on.
        if AIRFLOW_3:
            self._check()

    def cancel(self, why: str, delay_seconds: int = 0) -> None:
        if self._job is None:
            return
        namespace, name, key = self._job
        try:
            with self._hook.get_conn(retry_seconds=1.5 if self._killed else 30, timeout=2) as client:
                client.cancel(namespace, name, key=key, fence=self._fence, delay_seconds=delay_seconds, message=why)
        except SparkGateError as error:
            self._log.error("Could not cancel %s/%s, which may still be live: %s", namespace, name, error)

    def _check(self) -> None:
        if self._killed:
            raise AirflowException("the task received SIGTERM")

    def _stopped_by_user(self) -> bool:
        try:
            return task_state(*self._owner) not in ("running", "up_for_retry")
        except Exception as error:
            self._log.warning("Could not read the task's state, so its job is kept for a retry: %s", error)
            return False
