"""Follows a run from the triggerer."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from sparkgate import AsyncClient, SparkGateError
from sparkgate.airflow import queue_place
from sparkgate.airflow.heartbeat import Heartbeat
from sparkgate.airflow.hook import DEFAULT_CONN_ID, SparkGateHook
from sparkgate.airflow.report import StateLog
from sparkgate.airflow.versions import task_state

# The event loop holds its tasks only weakly.
_CANCELS_UNDER_WAY: set[asyncio.Task[None]] = set()


class SparkGateTrigger(BaseTrigger):
    """Fires when the run has its verdict. It starts nothing, so it is safe to run twice.

    The event's `outcome` is `ended`, `progress`, `timeout` or `error`, the last with a `message`. The event also
    repeats the arguments, since `airflow dags test` resumes a task with nothing else.

    :param owner: the DAG id, task id, DAG run id and map index of a task whose end cancels the run
    :param fence: keeps that cancel away from a run that a later try has taken over
    :param deadline: the Unix time at which to give up, and to cancel an owned run
    :param wake_after: fire with `progress` after this many seconds, or a multiple while the run waits in a queue
    :param wake_for_ui: fire with `progress` once the Spark UI has an address
    :param seen_until: the time of the last change of state that the task has logged
    :param cursor: how far the task has copied the driver's output
    :param heartbeat_seconds: the run's own, if the trigger is to keep its heartbeat
    """

    def __init__(
        self,
        namespace: str,
        name: str,
        run_id: str,
        sparkgate_conn_id: str = DEFAULT_CONN_ID,
        owner: list[Any] | None = None,
        fence: int | None = None,
        deadline: float | None = None,
        wake_after: float | None = None,
        wake_for_ui: bool = False,
        seen_until: str | None = None,
        cursor: str | None = None,
        heartbeat_seconds: int | None = None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.namespace = namespace
        self.name = name
        self.run_id = run_id
        self.sparkgate_conn_id = sparkgate_conn_id
        self.owner = owner
        self.fence = fence
        self.deadline = deadline
        self.wake_after = wake_after
        self.wake_for_ui = wake_for_ui
        self.seen_until = seen_until
        self.cursor = cursor
        self.heartbeat_seconds = heartbeat_seconds
        self._hook = SparkGateHook(sparkgate_conn_id)
        self._fired = False

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return "sparkgate.airflow.trigger.SparkGateTrigger", {
            "namespace": self.namespace,
            "name": self.name,
            "run_id": self.run_id,
            "sparkgate_conn_id": self.sparkgate_conn_id,
            "owner": self.owner,
            "fence": self.fence,
            "deadline": self.deadline,
            "wake_after": self.wake_after,
            "wake_for_ui": self.wake_for_ui,
            "seen_until": self.seen_until,
            # Left out where possible, for a triggerer that is upgraded after the workers.
            **({"cursor": self.cursor} if self.cursor else {}),
            # Such a triggerer fails the task on this one, which is plainer than a job that dies for want of beats.
            **({"heartbeat_seconds": self.heartbeat_seconds} if self.heartbeat_seconds else {}),
        }

    async def run(self) -> AsyncIterator[TriggerEvent]:
        states = StateLog(self.log, self.seen_until)
        left = None if self.deadline is None else max(self.deadline - time.time(), 0)
        try:
            async with await self._connect() as client, AsyncExitStack() as stack:
                if self.heartbeat_seconds:
                    heartbeat = Heartbeat(self.log, self.namespace, self.name, self.run_id, self.heartbeat_seconds)
                    await stack.enter_async_context(heartbeat.in_task(self._hook))
                event = {"outcome": await asyncio.wait_for(self._outcome(client, states), left)}
        except asyncio.TimeoutError:
            event = {"outcome": "timeout"}
        except SparkGateError as error:
            event = {"outcome": "error", "message": str(error)}
        if event["outcome"] == "timeout":
            await self._cancel("its Airflow task timed out")
        self._fired = True
        yield TriggerEvent({**self.serialize()[1], **event, "seen_until": states.seen_until})

    async def _outcome(self, client: AsyncClient, states: StateLog) -> str:
        following = asyncio.create_task(self._follow(client, states))
        places = asyncio.create_task(
            queue_place.keep_logging(client, self.log, self.namespace, self.name, self.run_id, states)
        )
        try:
            while True:
                await asyncio.wait([following], timeout=self.wake_after or None)
                if following.done():
                    return following.result()
                # A run that waits in a queue has no output to take a worker for.
                if states.waits_in_queue is False:
                    return "progress"
        finally:
            following.cancel()
            places.cancel()
            await asyncio.wait([following, places], timeout=1)

    async def _follow(self, client: AsyncClient, states: StateLog) -> str:
        ui_url = None
        async with aclosing(client.watch(self.namespace, self.name, run_id=self.run_id)) as changes:
            async for run in changes:
                states.show(run)
                if self.wake_for_ui and run.ui_url and not run.final:
                    return "progress"
                # A task with a heartbeat is not woken to publish its link.
                if self.heartbeat_seconds and run.ui_url and run.ui_url != ui_url:
                    ui_url = run.ui_url
                    self.log.info("The Spark UI is at %s", ui_url)
        return "ended"

    async def on_kill(self) -> None:
        await self._cancel_if_abandoned(when_unsure=True)

    async def cleanup(self) -> None:
        # Before Airflow 3.3 this is the only notice of a kill, and it also comes when the triggerer stops.
        if not hasattr(BaseTrigger, "on_kill"):
            await self._cancel_if_abandoned(when_unsure=False)

    async def _cancel_if_abandoned(self, when_unsure: bool) -> None:
        if self.owner is None or self._fired:
            return
        # The triggerer cancels a killed trigger again every second, which would cut this short.
        work = asyncio.create_task(self._cancel_unless_deferred(self.owner, when_unsure))
        _CANCELS_UNDER_WAY.add(work)
        work.add_done_callback(_CANCELS_UNDER_WAY.discard)
        await asyncio.shield(work)

    async def _cancel_unless_deferred(self, owner: list[Any], when_unsure: bool) -> None:
        try:
            # A task that is still deferred has only moved to another triggerer.
            abandoned = await sync_to_async(task_state)(*owner) != "deferred"
        except Exception as error:
            self.log.warning("Could not read the task's state: %s", error)
            abandoned = when_unsure
        if abandoned:
            await self._cancel("its Airflow task was stopped")

    async def _cancel(self, why: str) -> None:
        if self.owner is None:
            return
        try:
            async with await self._connect(retry_seconds=20, timeout=5) as client:
                await client.cancel(self.namespace, self.name, run_id=self.run_id, fence=self.fence, message=why)
        except SparkGateError as error:
            self.log.error("Could not cancel run %s of %s, which may still be live: %s", self.run_id, self.name, error)

    async def _connect(self, **overrides: float) -> AsyncClient:
        return await sync_to_async(self._hook.get_async_conn)(**overrides)
