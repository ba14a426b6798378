"""Logs a waiting run's place in its queue now and then, so that a long wait does not look like a hung task."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sparkgate import AsyncClient, Client, Run
from sparkgate.airflow.report import StateLog, waits_in_queue

# Each is a call, and thousands of tasks may wait.
EVERY_SECONDS: float = 300


@contextmanager
def logged_in_thread(client: Client, log: Any, run: Run, states: StateLog) -> Iterator[None]:
    stopped = threading.Event()

    def keep_logging() -> None:
        while not stopped.wait(EVERY_SECONDS):
            # The watch reports whatever is wrong with the gateway.
            with suppress(Exception):
                if states.waits_in_queue:
                    _show(log, client.get(run.namespace, run.name, run_id=run.run_id))

    if run.queue:
        threading.Thread(target=keep_logging, name="queue-place", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


async def keep_logging(client: AsyncClient, log: Any, namespace: str, name: str, run_id: str, states: StateLog) -> None:
    """Goes on until it is cancelled."""
    while True:
        await asyncio.sleep(EVERY_SECONDS)
        with suppress(Exception):
            if states.waits_in_queue:
                _show(log, await client.get(namespace, name, run_id=run_id))


def _show(log: Any, run: Run) -> None:
    if waits_in_queue(run):
        log.info("%s is still %s", run.name, run.status)
