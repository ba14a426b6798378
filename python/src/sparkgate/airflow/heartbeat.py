"""Keeps a run's heartbeat, from a worker or from the triggerer.

The beats have a thread or task and a client of their own, so a stalled watch or log does not hold them up. No error
ends them: only the run's verdict does, or the end of the block that keeps them.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from typing import Any

from sparkgate import AsyncClient, Client, Run
from sparkgate.airflow.hook import SparkGateHook

BEATS_PER_PERIOD = 3
MAX_REQUEST_SECONDS = 20
MAX_PAUSE_AFTER_FAILURE = 10


def kept(hook: SparkGateHook, log: Any, run: Run) -> AbstractContextManager[None]:
    """Beats during the block, if the run is live and has a heartbeat. The pace is the run's, whoever started it."""
    if run.final or not run.heartbeat_seconds:
        return nullcontext()
    return Heartbeat(log, run.namespace, run.name, run.run_id, run.heartbeat_seconds).in_thread(hook)


class Heartbeat:
    def __init__(self, log: Any, namespace: str, name: str, run_id: str, seconds: float) -> None:
        self._log = log
        self._namespace = namespace
        self._name = name
        self._run_id = run_id
        self._seconds = seconds
        self._interval = seconds / BEATS_PER_PERIOD
        self._failing = False
        self._tried = threading.Event()
        self._stopped = threading.Event()

    @contextmanager
    def in_thread(self, hook: SparkGateHook) -> Iterator[None]:
        client = hook.get_conn(**self._client_options())
        try:
            threading.Thread(target=self._beat, args=[client], name="heartbeat", daemon=True).start()
            # A task that defers or reschedules ends its process at once, and the thread with it.
            self._tried.wait()
            yield
        finally:
            self._stopped.set()

    @asynccontextmanager
    async def in_task(self, hook: SparkGateHook) -> AsyncIterator[None]:
        """The hook must have looked up its connection, which would block the event loop."""
        async with hook.get_async_conn(**self._client_options()) as client:
            beats = asyncio.create_task(self._beat_async(client))
            try:
                yield
            finally:
                self._stopped.set()
                beats.cancel()
                await asyncio.wait([beats], timeout=1)

    def _client_options(self) -> dict[str, Any]:
        # A request that hangs is given up in time for another.
        seconds = min(self._interval, MAX_REQUEST_SECONDS)
        return {"timeout": seconds, "retry_seconds": seconds, "on_wait": lambda why: None}

    def _beat(self, client: Client) -> None:
        with client:
            while not self._stopped.is_set():
                try:
                    news = self._heard(client.heartbeat(self._namespace, self._name, run_id=self._run_id))
                except Exception as error:
                    news = self._failed(error)
                if news:
                    # The task's log may be blocked, and the next beat must not wait for it.
                    writer = threading.Thread(target=self._log.warning, args=["%s", news], daemon=True)
                    writer.start()
                    writer.join(0.1)
                self._tried.set()
                self._stopped.wait(self._pause())

    async def _beat_async(self, client: AsyncClient) -> None:
        while not self._stopped.is_set():
            try:
                news = self._heard(await client.heartbeat(self._namespace, self._name, run_id=self._run_id))
            except Exception as error:
                news = self._failed(error)
            if news:
                self._log.warning("%s", news)
            await asyncio.sleep(self._pause())

    def _pause(self) -> float:
        return min(self._interval / BEATS_PER_PERIOD, MAX_PAUSE_AFTER_FAILURE) if self._failing else self._interval

    def _heard(self, run: Run) -> str | None:
        if run.final:
            self._stopped.set()
        was_failing, self._failing = self._failing, False
        return f"The heartbeat of {self._name} reaches the gateway again" if was_failing else None

    def _failed(self, error: Exception) -> str | None:
        was_failing, self._failing = self._failing, True
        if was_failing:
            return None
        return (
            f"The heartbeat of {self._name} has failed, and is being tried again. A gateway that is up cancels the job"
            f" after {self._seconds} s without one. {error}"
        )
