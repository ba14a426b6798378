"""What the gateway answers with."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from sparkgate.profiles import ProfileChange, changes_in
from sparkgate.queues import QueueEntry


class State(str, Enum):
    """Where a run is. The last four are verdicts."""

    PENDING = "PENDING"
    QUEUED = "QUEUED"
    STARTING = "STARTING"
    RUNNING = "RUNNING"
    STOPPING = "STOPPING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    REPLACED = "REPLACED"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Transition:
    """One change of state. `time` is in RFC 3339."""

    state: State
    reason: str | None
    time: str


@dataclass(frozen=True)
class Driver:
    pod_name: str
    exit_code: int | None


@dataclass(frozen=True)
class Attempt:
    """One start of a run's driver, counted from 1. The times are in RFC 3339."""

    attempt: int
    began_at: str
    started_at: str | None = None
    finished_at: str | None = None
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    cluster: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Attempt:
        return cls(
            attempt=document["attempt"],
            began_at=document["beganAt"],
            started_at=document.get("startedAt"),
            finished_at=document.get("finishedAt"),
            reason=document.get("reason"),
            message=document.get("message"),
            exit_code=document.get("exitCode"),
            cluster=document.get("cluster"),
        )


@dataclass(frozen=True)
class Cause:
    """The line that explains a failure. `source` is `annotation`, `terminationMessage` or `log`."""

    summary: str
    source: str
    hint: str | None = None


@dataclass(frozen=True)
class Run:
    """One accepted request to run an application. `document` has every field that the gateway sent.

    A gateway of release 0.1.0 sends none of the fields from `job` on. Only a caller who may read logs gets `cause`.
    Only a gateway that knows its public address sends `console_url`. `profile` is the one that was named.
    `cluster` is None until the run has been placed.
    """

    run_id: str
    namespace: str
    name: str
    key: str
    state: State
    final: bool
    reason: str | None
    message: str | None
    retryable: bool
    stale: bool
    sequence: int
    driver: Driver | None
    ui_url: str | None
    history: tuple[Transition, ...] = field(repr=False)
    document: dict[str, Any] = field(repr=False, hash=False)
    # `document` has these too. They are not compared, so a Run that is built without them equals the parsed one.
    job: str | None = field(default=None, compare=False)
    rerun_of: str | None = field(default=None, compare=False)
    heartbeat_seconds: int | None = field(default=None, compare=False)
    times_out_at: str | None = field(default=None, compare=False)
    cancels_at: str | None = field(default=None, compare=False)
    cause: Cause | None = field(default=None, compare=False)
    attempts: tuple[Attempt, ...] = field(default=(), repr=False, compare=False)
    console_url: str | None = field(default=None, repr=False, compare=False)
    profile: str | None = field(default=None, compare=False)
    queue: QueueEntry | None = field(default=None, compare=False)
    cluster: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Run:
        driver, cause, queue = document.get("driver"), document.get("cause"), document.get("queue")
        return cls(
            run_id=document["runId"],
            namespace=document["namespace"],
            name=document["name"],
            key=document["idempotencyKey"],
            state=State(document["state"]),
            final=document["final"],
            reason=document.get("reason"),
            message=document.get("message"),
            retryable=document["retryable"],
            stale=document["stale"],
            sequence=document["sequence"],
            driver=Driver(driver["podName"], driver.get("exitCode")) if driver else None,
            ui_url=document.get("uiUrl"),
            history=tuple(Transition(State(t["state"]), t.get("reason"), t["time"]) for t in document["history"]),
            document=document,
            job=document.get("job"),
            rerun_of=document.get("rerunOf"),
            heartbeat_seconds=document.get("heartbeatSeconds"),
            times_out_at=document.get("timesOutAt"),
            cancels_at=document.get("cancelsAt"),
            cause=Cause(cause["summary"], cause["source"], cause.get("hint")) if cause else None,
            attempts=tuple(Attempt.parse(attempt) for attempt in document.get("attempts", ())),
            console_url=document.get("consoleUrl"),
            profile=document.get("profile"),
            queue=QueueEntry.parse(queue) if queue else None,
            cluster=document.get("cluster"),
        )

    @property
    def succeeded(self) -> bool:
        return self.state is State.SUCCEEDED

    @property
    def status(self) -> str:
        """The state with its reason, such as `FAILED (DRIVER_OOM_KILLED): the driver exceeded its memory limit`."""
        reason = f" ({self.reason})" if self.reason else ""
        message = f": {self.message}" if self.message else ""
        return f"{self.state}{reason}{message}"


@dataclass(frozen=True)
class Result:
    """The answer to Submit, Replace, Rerun and Cancel."""

    run: Run
    replayed: bool
    kept: bool
    warnings: tuple[str, ...]
    profile_changes: tuple[ProfileChange, ...] = field(default=(), compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Result:
        run, warnings = Run.parse(document["run"]), tuple(document["warnings"])
        return cls(run, document["replayed"], document["kept"], warnings, changes_in(document))


@dataclass(frozen=True)
class DryRun:
    """The object that the cluster would accept."""

    manifest: dict[str, Any] = field(hash=False)
    warnings: tuple[str, ...]
    profile_changes: tuple[ProfileChange, ...] = field(default=(), compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> DryRun:
        return cls(document["manifest"], tuple(document["warnings"]), changes_in(document))


@dataclass(frozen=True)
class KeptManifest:
    """What a run ran: `manifest` is the text as it was sent, and `applied` the object as it was created.

    An `endless` job is one that its operator restarts for ever.
    """

    manifest: str
    applied: dict[str, Any] = field(hash=False)
    profile_changes: tuple[ProfileChange, ...] = field(default=(), compare=False)
    endless: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> KeptManifest:
        return cls(document["manifest"], document["applied"], changes_in(document), document.get("endless", False))


@dataclass(frozen=True)
class Synced:
    """`watch_all` has given every matching run once. What follows are changes."""


@dataclass(frozen=True)
class LogChunk:
    """A piece of a log: whole lines, unless one is very long. Reading can resume after `cursor`."""

    text: str
    cursor: str
