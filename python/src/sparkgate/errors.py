"""The two ways in which a call fails. A job that fails is not one of them: it is a run with a verdict."""


class SparkGateError(Exception):
    """A call has failed."""


class Refused(SparkGateError):
    """The gateway said no, and would say so again."""

    def __init__(
        self, status: int, reason: str, detail: str, run_id: str | None = None, field: str | None = None
    ) -> None:
        super().__init__(status, reason, detail, run_id, field)
        self.status = status
        self.reason = reason
        self.detail = detail
        self.run_id = run_id
        self.field = field

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class Unavailable(SparkGateError):
    """There was no answer, so the outcome is unknown. Repeat the call with the same key."""


class Overloaded(Unavailable):
    """The gateway last answered that it has no room, as when the run's queue is full."""
