"""Watches and logs as state machines: what to ask for next, and what each event means. They do no I/O."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from sparkgate import _calls
from sparkgate._transport import failure
from sparkgate.run import LogChunk, Run, Synced

Item_co = TypeVar("Item_co", covariant=True)


class Stream(Protocol[Item_co]):
    done: bool

    def call(self) -> _calls.Call:
        """The request that carries on from the last event."""

    def accept(self, event: str, data: Any) -> Item_co | None: ...


class Events:
    """Splits one response into server-sent events. A keep-alive is an event without a name."""

    def __init__(self) -> None:
        self._rest = b""
        self._name = ""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[tuple[str, Any]]:
        # Split as bytes: text would also be split at the Unicode line separators that a log can hold.
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            label, _, value = line.removesuffix(b"\r").partition(b":")
            if label == b"event":
                self._name = value.strip().decode()
            elif label == b"data":
                self._data.append(value)
            elif not line.strip():
                name, data = self._name, b"\n".join(self._data)
                self._name, self._data = "", []
                if name == "error":
                    raise failure(json.loads(data))
                yield name, json.loads(data) if name in ("run", "log") else None


@dataclass
class Watch:
    namespace: str
    name: str
    run_id: str | None
    last: Run | None = None
    done: bool = False

    def call(self) -> _calls.Call:
        after = self.last.sequence if self.last else None
        return _calls.stream("watch", self.namespace, self.name, after, runId=self.run_id)

    def accept(self, event: str, data: Any) -> Run | None:
        if event != "run" or (run := Run.parse(data)) == self.last:
            return None
        self.run_id, self.last, self.done = run.run_id, run, run.final
        return run


@dataclass
class WatchAll:
    """A resumed stream starts over, so this remembers how far each run has got."""

    request: _calls.Call
    given: dict[str, tuple[float, bool]] = field(default_factory=dict)
    synced: bool = False
    done: bool = False

    def call(self) -> _calls.Call:
        return self.request

    def accept(self, event: str, data: Any) -> Run | Synced | None:
        if event == "synced" and not self.synced:
            self.synced = True
            return Synced()
        if event != "run":
            return None
        run = Run.parse(data)
        now, last = (math.inf if run.final else run.sequence, run.stale), self.given.get(run.run_id)
        if last and (now[0] < last[0] or now == last):
            return None
        self.given[run.run_id] = now
        return run


@dataclass
class Logs:
    namespace: str
    name: str
    run_id: str
    executor: str | None
    follow: bool
    tail_lines: int | None
    cursor: str | None
    attempt: int | None
    done: bool = False

    def call(self) -> _calls.Call:
        return _calls.stream(
            "logs",
            self.namespace,
            self.name,
            runId=self.run_id,
            executor=self.executor,
            follow=self.follow,
            tailLines=self.tail_lines,
            cursor=self.cursor,
            attempt=self.attempt,
        )

    def accept(self, event: str, data: Any) -> LogChunk | None:
        if event == "end":
            self.done = True
        if event != "log":
            return None
        self.cursor = data["cursor"]
        return LogChunk(data["text"], data["cursor"])
