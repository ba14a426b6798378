"""How a task fails when its job has."""

from __future__ import annotations

from sparkgate import Run
from sparkgate.airflow.versions import AirflowException, AirflowFailException


class SparkJobFailed(AirflowException):
    """The job's verdict is not SUCCEEDED. A callback finds this in `context["exception"]`.

    The message has the cause and its hint, if the gateway found one, and so has `run.cause`.
    """

    def __init__(self, message: str, run: Run | None = None) -> None:
        """Only a copy that Airflow has rebuilt from the message has no `run`."""
        super().__init__(message)
        self.run = run


class SparkJobCancelled(SparkJobFailed, AirflowFailException):
    """Someone has stopped the job of a task with `fail_on_cancel`. Airflow does not retry it."""
