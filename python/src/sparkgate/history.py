"""What the gateway answers with about jobs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from sparkgate.run import State


@dataclass(frozen=True)
class Counts:
    """How many runs have each verdict, and how many have none."""

    succeeded: int
    failed: int
    cancelled: int
    replaced: int
    unfinished: int

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Counts:
        return cls(
            succeeded=document["succeeded"],
            failed=document["failed"],
            cancelled=document["cancelled"],
            replaced=document["replaced"],
            unfinished=document["unfinished"],
        )


@dataclass(frozen=True)
class Spread:
    """A median and a 95th percentile, each by nearest rank."""

    median_seconds: float
    p95_seconds: float

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Spread:
        return cls(document["medianSeconds"], document["p95Seconds"])


@dataclass(frozen=True)
class BriefRun:
    """A few of a run's fields. The times are in RFC 3339."""

    run_id: str
    name: str
    state: State
    stale: bool
    reason: str | None
    accepted_at: str
    started_at: str | None
    finished_at: str | None

    @classmethod
    def parse(cls, document: dict[str, Any]) -> BriefRun:
        return cls(
            run_id=document["runId"],
            name=document["name"],
            stale=document["stale"],
            state=State(document["state"]),
            reason=document.get("reason"),
            accepted_at=document["acceptedAt"],
            started_at=document.get("startedAt"),
            finished_at=document.get("finishedAt"),
        )


@dataclass(frozen=True)
class JobSummary:
    """The figures of one job, over those of its runs that match the filters.

    `last_runs` has up to ten, newest first. `wait` is from acceptance until a driver ran, and `duration` from then
    until the verdict; each is None if no run has got that far. `document` has every field that the gateway sent.
    """

    namespace: str
    job: str
    counts: Counts
    wait: Spread | None
    duration: Spread | None
    last_runs: tuple[BriefRun, ...] = field(repr=False)
    document: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> JobSummary:
        wait, duration = document.get("wait"), document.get("duration")
        return cls(
            namespace=document["namespace"],
            job=document["job"],
            counts=Counts.parse(document["counts"]),
            wait=Spread.parse(wait) if wait else None,
            duration=Spread.parse(duration) if duration else None,
            last_runs=tuple(BriefRun.parse(run) for run in document["lastRuns"]),
            document=document,
        )
