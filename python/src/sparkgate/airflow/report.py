"""Writes a run's changes of state, its attempts and its driver's output to the task log, and words its end."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

from sparkgate import Attempt, Client, LogChunk, Refused, Result, Run
from sparkgate.airflow.hook import SparkGateHook

# How long output may stall after the verdict before the task ends without the rest.
STALL_SECONDS = 30
MAX_LINE = 64 * 1024


def announce(log: Any, result: Result) -> None:
    run = result.run
    log.info("%s run %s of %s/%s", "Found" if result.replayed else "Started", run.run_id, run.namespace, run.name)
    for warning in result.warnings:
        # The name differs from the manifest's by design.
        if not warning.startswith("metadata.name: the request's"):
            log.warning("%s", warning)
    # The values are left out, since a profile may set a secret.
    for profile, changes in groupby(sorted(result.profile_changes, key=lambda it: it.profile), lambda it: it.profile):
        log.info("The profile %s set %s", profile, ", ".join(change.field for change in changes))


def waits_in_queue(run: Run) -> bool:
    return not run.final and run.reason == "WAITING_IN_QUEUE"


class StateLog:
    def __init__(self, log: Any, seen_until: str | None = None) -> None:
        """`seen_until` is the time of the last change that this try has logged elsewhere."""
        self._log = log
        self.seen_until = seen_until
        # None until a run has been shown.
        self.waits_in_queue: bool | None = None
        self._status: str | None = None
        self._stale = False
        self._cluster: str | None = None
        self._attempt: int | None = None

    def show(self, run: Run) -> None:
        times = [change.time for change in run.history]
        seen = len(times) - times[::-1].index(self.seen_until) if self.seen_until in times else 0
        # A watch may skip changes. The history has them, though without their messages.
        for change in run.history[seen:-1]:
            self._log.info(
                "%s was %s", run.name, f"{change.state} ({change.reason})" if change.reason else change.state
            )
        self._show_attempts(run)
        if run.cluster and run.cluster != self._cluster:
            self._log.info("%s is in the cluster %s", run.name, run.cluster)
            self._cluster = run.cluster
        if run.status != self._status:
            self._log.info("%s is %s", run.name, run.status)
        if run.stale and not self._stale:
            self._log.warning("The gateway has lost sight of the cluster, so %s may have moved on", run.name)
        self.seen_until, self._status, self._stale = times[-1] if times else None, run.status, run.stale
        self.waits_in_queue = waits_in_queue(run)

    def _show_attempts(self, run: Run) -> None:
        if self._attempt is None:
            # Compared by whole seconds, since the fractions differ in length. At worst a line comes twice.
            logged = [it.attempt for it in run.attempts if it.began_at[:19] < (self.seen_until or "")[:19]]
            self._attempt = max(logged, default=1)
        for before, attempt in pairwise(run.attempts):
            if attempt.attempt > self._attempt:
                self._log.warning("%s: attempt %s %s", run.name, before.attempt, _end(before))
                self._log.info("%s: attempt %s began at %s", run.name, attempt.attempt, attempt.began_at)
                self._attempt = attempt.attempt


def _end(attempt: Attempt) -> str:
    code = None if attempt.exit_code is None else f"exit code {attempt.exit_code}"
    how = ", ".join(part for part in (attempt.reason, code) if part)
    return "ended" + (f" ({how})" if how else "") + (f": {attempt.message}" if attempt.message else "")


class DriverOutput(threading.Thread):
    """Copies the driver's log in the background. Whatever goes wrong here costs only a warning."""

    def __init__(self, hook: SparkGateHook, log: Any, run: Run, cursor: str | None = None, follow: bool = True) -> None:
        super().__init__(name="driver-output", daemon=True)
        self._hook = hook
        self._log = log
        self._run = run
        self._follow = follow
        self._abandoned = False
        self.cursor = cursor

    def run(self) -> None:
        rest = ""
        try:
            with self._hook.get_conn() as client:
                for chunk in self._chunks(client):
                    if self._abandoned:
                        return
                    *lines, rest = (rest + chunk.text).split("\n")
                    if len(rest) > MAX_LINE:
                        lines, rest = [*lines, rest], ""
                    for line in lines:
                        self._log.info("[driver] %s", line)
                    self.cursor = chunk.cursor
        except Exception as error:
            self._log.warning("The driver's output is incomplete: %s", error)
        if rest:
            self._log.info("[driver] %s", rest)

    def _chunks(self, client: Client) -> Iterator[LogChunk]:
        logs = partial(client.logs, self._run.namespace, self._run.name, run_id=self._run.run_id)
        # A log begins with the present attempt. The cursor of an earlier one leads on through all that follow it.
        for earlier in self._run.attempts[:-1]:
            if self.cursor:
                break
            try:
                yield from logs(attempt=earlier.attempt)
            except Refused as refusal:
                self._log.info("There is no output of attempt %s: %s", earlier.attempt, refusal.detail)
        try:
            yield from logs(follow=self._follow, cursor=self.cursor)
        except Refused as refusal:
            # Nothing is missing if the run has ended before it had a driver, as one that is cancelled in its queue.
            run = client.get(self._run.namespace, self._run.name, run_id=self._run.run_id)
            if refusal.reason != "LOGS_GONE" or run.driver or not run.final or len(run.attempts) > 1:
                raise
            self._log.info("There is no output: %s", refusal.detail)

    def finish(self) -> None:
        """Waits for the rest, for as long as it keeps coming."""
        while self.is_alive():
            before = self.cursor
            self.join(STALL_SECONDS)
            if self.is_alive() and self.cursor == before:
                self._log.warning("The driver's output is incomplete: none came for %s s", STALL_SECONDS)
                self.abandon()
                return

    def abandon(self) -> None:
        self._abandoned = True


def copy_output(hook: SparkGateHook, log: Any, run: Run, cursor: str | None = None) -> str | None:
    """Copies what the driver has written since `cursor`, and gives the new one."""
    output = DriverOutput(hook, log, run, cursor, follow=run.final)
    output.start()
    output.finish()
    return output.cursor


def summary(run: Run) -> dict[str, Any]:
    """What a task returns."""
    return {"metadata": {"name": run.name, "namespace": run.namespace}, "run_id": run.run_id, "state": str(run.state)}


def failure(run: Run) -> str:
    last = run.attempts[-1].attempt if run.attempts else 1
    which = f"run {run.run_id}" + (f", attempt {last}" if last > 1 else "")
    sentences = [f"{run.namespace}/{run.name} ended {run.status} ({which})"]
    if run.cause:
        sentences.append(f"Cause: {run.cause.summary}")
    if run.cause and run.cause.hint:
        sentences.append(f"Hint: {run.cause.hint}")
    if run.retryable:
        sentences.append("The infrastructure is at fault, so a retry may succeed")
    if run.reason == "CALLER_GONE":
        sentences.append("If the task was alive, its heartbeats did not reach the gateway within heartbeat_seconds")
    return " ".join(sentence if sentence.endswith((".", "?", "!")) else f"{sentence}." for sentence in sentences)
