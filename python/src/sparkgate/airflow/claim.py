"""Finds or starts the one job that a try is to follow."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, Literal

from sparkgate import Client, Refused, Result, Run, State, Synced
from sparkgate.airflow.identity import Try

IfNameInUse = Literal["wait", "replace", "fail"]


class Superseded(Exception):
    """A later try of the same task has taken over."""


@dataclass(frozen=True)
class Blocked:
    """Claim again once this run has ended. An application that the gateway did not create has no run."""

    run_id: str | None
    why: str


@dataclass
class Claim:
    client: Client
    this_try: Try
    namespace: str
    name: str
    manifest: str
    if_name_in_use: IfNameInUse = "wait"
    start_timeout_seconds: int | None = None
    # Whether a run's verdict settles the task. An earlier try's job with any other verdict is run again.
    settles: Callable[[Run], bool] = lambda run: run.succeeded
    # Told each key before its Submit, so that a kill can cancel a job whose answer has not arrived.
    announce: Callable[[str], None] = lambda key: None
    warn: Callable[[str], None] = lambda warning: None
    # Further arguments of Submit and Replace.
    options: Mapping[str, Any] = field(default_factory=dict)
    # The name that the last key or `Blocked` belongs to. An earlier try's name may have rendered differently.
    current_name: str = field(init=False)

    def make(self) -> Result | Blocked:
        elsewhere = [run for run in self._own_runs() if run.name != self.name]
        job, newest = self._newest_job(elsewhere)
        # Under the task's present name, the Submit meets such a job. Under another, nothing would.
        for run in elsewhere:
            if run.final or run is newest:
                continue
            if self.this_try.shares_numbering(run.key):
                self.current_name = run.name
                self._cancel_own(run)
                return Blocked(run.run_id, f"an earlier try's job {self.namespace}/{run.name} is stopping")
            self.warn(
                f"{self.namespace}/{run.name} is left running. It belongs to a deleted DAG run with this id, or to"
                " another Airflow whose connection has the same deployment."
            )
        inherited, self.current_name = newest is not None, newest.name if newest else self.name
        while True:
            key = self.this_try.key(job)
            self.announce(key)
            result = self._submit(key)
            if isinstance(result, Blocked):
                return result
            run = result.run
            # A key that was cancelled before it arrived has a run, but never had a manifest.
            from_earlier_try = inherited or "kind" not in run.document
            # Each try adds one job at most, so a try that has been replaced cannot start another.
            if not from_earlier_try or job + 1 >= self.this_try.number:
                return result
            if run.state is State.STOPPING:
                return Blocked(run.run_id, "an earlier try's job is stopping")
            if not run.final or self.settles(run):
                return result
            job, inherited, self.current_name = job + 1, False, self.name

    def _own_runs(self) -> list[Run]:
        """The runs of all tries of the task instance, under any name."""
        # A gateway that does not know `key_prefix` sends the whole namespace, which only a retry is worth.
        for key_prefix in [self.this_try.key_prefix, None][: self.this_try.number]:
            try:
                with closing(self.client.watch_all(self.namespace, key_prefix=key_prefix)) as runs:
                    retained = takewhile(lambda item: not isinstance(item, Synced), runs)
                    own = [run for run in retained if isinstance(run, Run) and self.this_try.owns(run.key)]
                    return list({run.run_id: run for run in own}.values())
            except Refused as refusal:
                if refusal.reason == "PERMISSION_DENIED":
                    self.warn(f"An earlier try's job is found only under the name {self.name}: {refusal.detail}")
                    break
                if refusal.reason != "INVALID_ARGUMENT":
                    raise
        return []

    def _newest_job(self, elsewhere: list[Run]) -> tuple[int, Run | None]:
        # Newest first, since the oldest keys may have passed their retention.
        for job in reversed(range(self.this_try.number)):
            key = self.this_try.key(job)
            found = [run for run in elsewhere if run.key == key]
            try:
                found.insert(0, self.client.get(self.namespace, self.name, key=key))
            except Refused as refusal:
                if refusal.reason != "NOT_FOUND":
                    raise
            if found:
                # A provider that looked under one name only may have used the key under several.
                return job, max(found, key=lambda run: (not run.final, run.succeeded))
        return 0, None

    def _submit(self, key: str) -> Result | Blocked:
        replacement = None
        while True:
            try:
                result = self._launch(self.client.submit, key=key, fence=self.this_try.number, if_changed="replay")
                return replacement or result
            except Refused as refusal:
                if refusal.reason != "NAME_IN_USE":
                    raise
                holder = (
                    self.client.get(self.namespace, self.current_name, run_id=refusal.run_id)
                    if refusal.run_id
                    else None
                )
                if holder and self.this_try.owns(holder.key):
                    self._cancel_own(holder)
                elif self.if_name_in_use == "replace":
                    replacement = self._replace(key, holder)
                elif self.if_name_in_use == "wait":
                    who = f"run {holder.run_id}" if holder else "an application that the gateway did not create"
                    return Blocked(refusal.run_id, f"{self.namespace}/{self.current_name} is in use by {who}")
                else:
                    raise

    def _cancel_own(self, holder: Run) -> None:
        fence = self.this_try.number if self.this_try.shares_numbering(holder.key) else None
        message = f"try {self.this_try.number} of its Airflow task runs it again"
        run = self.client.cancel(
            self.namespace, self.current_name, run_id=holder.run_id, fence=fence, message=message
        ).run
        if not run.final and run.state is not State.STOPPING:
            raise Superseded(
                f"a later try of this task holds {self.namespace}/{self.current_name} with run {run.run_id}"
            )

    def _replace(self, key: str, holder: Run | None) -> Result | None:
        """Replace takes no fence. The Submit that follows replays its run, and sets one."""
        try:
            return self._launch(self.client.replace, key=key, expected_run_id=holder.run_id if holder else None)
        except Refused as refusal:
            if refusal.reason != "RUN_MISMATCH":
                raise
            return None

    def _launch(self, call: Callable[..., Result], **arguments: Any) -> Result:
        arguments |= {"start_timeout_seconds": self.start_timeout_seconds, **self.options}
        launch = partial(call, self.namespace, self.current_name, self.manifest, **arguments)
        try:
            return launch(job=self.this_try.job)
        except Refused as refusal:
            if refusal.reason != "INVALID_ARGUMENT" or "unknown field `" not in refusal.detail:
                raise
            # A gateway of release 0.1.0. The task can do without `job`, but not without what its author asked for.
            if any(value is not None for value in self.options.values()):
                self.warn(
                    "The gateway is too old for a job's cluster, profile, queue, retries, time limit or heartbeat."
                )
                raise
        return launch()
