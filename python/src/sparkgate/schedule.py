"""What the gateway answers with about schedules."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from sparkgate.profiles import ProfileChange, changes_in
from sparkgate.run import State

Rollout = Literal["auto", "now", "next"]


@dataclass(frozen=True)
class Child:
    """An application that the operator has made for a schedule. It is `outdated` if from an earlier template."""

    name: str
    state: State
    outdated: bool


@dataclass(frozen=True)
class Schedule:
    """A ScheduledSparkApplication. Times are in RFC 3339, and `document` has every field that the gateway sent.

    It is `stale` if its cluster cannot be reached, which only a list says.
    """

    namespace: str
    name: str
    schedule: str | None
    state: str
    message: str | None
    last_run: str | None
    next_run: str | None
    children: tuple[Child, ...]
    blocked_by: str | None
    document: dict[str, Any] = field(repr=False, hash=False)
    cluster: str | None = field(default=None, compare=False)
    stale: bool = field(default=False, compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Schedule:
        return cls(
            namespace=document["namespace"],
            name=document["name"],
            schedule=document.get("schedule"),
            state=document["state"],
            message=document.get("message"),
            last_run=document.get("lastRun"),
            next_run=document.get("nextRun"),
            children=tuple(Child(c["name"], State(c["state"]), c["outdated"]) for c in document["children"]),
            blocked_by=document.get("blockedBy"),
            document=document,
            cluster=document.get("cluster"),
            stale=document.get("stale", False),
        )


@dataclass(frozen=True)
class ScheduleResult:
    """The answer to ApplySchedule and DeleteSchedule."""

    schedule: Schedule
    replayed: bool
    warnings: tuple[str, ...]
    profile_changes: tuple[ProfileChange, ...] = field(default=(), compare=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> ScheduleResult:
        schedule = Schedule.parse(document["schedule"])
        return cls(schedule, document["replayed"], tuple(document["warnings"]), changes_in(document))
