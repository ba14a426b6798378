"""What the gateway answers with about queues."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class QueueEntry:
    """The queue that a run has joined. `position` counts from 1, and is None unless the run waits."""

    namespace: str
    name: str
    priority: int
    position: int | None

    @classmethod
    def parse(cls, document: dict[str, Any]) -> QueueEntry:
        return cls(document["namespace"], document["name"], document["priority"], document.get("position"))


@dataclass(frozen=True)
class Queue:
    """A SparkQueue and its counts. `document` has every field that the gateway sent.

    A `shared` queue is in the gateway's own namespace, and serves all. A cap that is None is not set. `running`
    includes `starting`. `waiting_since` is when the longest wait began, in RFC 3339.
    """

    namespace: str
    name: str
    shared: bool
    paused: bool
    max_running: int | None
    max_starting: int | None
    max_queued: int | None
    queued: int
    starting: int
    running: int
    waiting_since: str | None
    document: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Queue:
        return cls(
            namespace=document["namespace"],
            name=document["name"],
            shared=document["shared"],
            paused=document["paused"],
            max_running=document.get("maxRunning"),
            max_starting=document.get("maxStarting"),
            max_queued=document.get("maxQueued"),
            queued=document["queued"],
            starting=document["starting"],
            running=document["running"],
            waiting_since=document.get("waitingSince"),
            document=document,
        )
