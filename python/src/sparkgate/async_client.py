"""The asyncio client."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, Literal, TypeVar

import httpx

from sparkgate import _calls
from sparkgate._gaps import Gaps, OnIncomplete
from sparkgate._streams import Events, Logs, Stream, Watch, WatchAll
from sparkgate._transport import REPEATABLE, STREAM_SILENCE, Endpoint, document, rejection
from sparkgate.clusters import Cluster
from sparkgate.errors import Unavailable
from sparkgate.history import JobSummary
from sparkgate.queues import Queue
from sparkgate.run import DryRun, KeptManifest, LogChunk, Result, Run, Synced
from sparkgate.schedule import Rollout, Schedule, ScheduleResult

Item = TypeVar("Item")


class AsyncClient(Endpoint):
    """`Client` for asyncio, with the same calls and guarantees."""

    def _open(self, verify: ssl.SSLContext | bool) -> None:
        self._http = httpx.AsyncClient(verify=verify)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def submit(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        key: str,
        fence: int | None = None,
        if_changed: Literal["reject", "replay"] | None = None,
        start_timeout_seconds: int | None = None,
        strict: bool | None = None,
        retries: int | None = None,
        retry_delay_seconds: int | None = None,
        oom_memory_factor: float | None = None,
        timeout_seconds: int | None = None,
        heartbeat_seconds: int | None = None,
        job: str | None = None,
        profile: str | None = None,
        queue: str | None = None,
        priority: int | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
    ) -> Result:
        options = _calls.options(
            retries,
            retry_delay_seconds,
            oom_memory_factor,
            timeout_seconds,
            heartbeat_seconds,
            job,
            profile,
            queue,
            priority,
            cluster,
            cluster_selector,
        )
        call = _calls.submit(namespace, name, manifest, key, fence, if_changed, start_timeout_seconds, strict, options)
        return Result.parse(await self._send(call))

    async def replace(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        key: str,
        expected_run_id: str | None = None,
        if_unchanged: Literal["rerun", "keep"] | None = None,
        start_timeout_seconds: int | None = None,
        strict: bool | None = None,
        retries: int | None = None,
        retry_delay_seconds: int | None = None,
        oom_memory_factor: float | None = None,
        timeout_seconds: int | None = None,
        heartbeat_seconds: int | None = None,
        job: str | None = None,
        profile: str | None = None,
        queue: str | None = None,
        priority: int | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
    ) -> Result:
        options = _calls.options(
            retries,
            retry_delay_seconds,
            oom_memory_factor,
            timeout_seconds,
            heartbeat_seconds,
            job,
            profile,
            queue,
            priority,
            cluster,
            cluster_selector,
        )
        call = _calls.replace(
            namespace, name, manifest, key, expected_run_id, start_timeout_seconds, strict, if_unchanged, options
        )
        return Result.parse(await self._send(call))

    async def rerun(
        self,
        namespace: str,
        name: str,
        *,
        run_id: str,
        key: str,
        replace: bool = False,
        heartbeat_seconds: int | None = None,
        if_live: bool = False,
    ) -> Result:
        call = _calls.rerun(namespace, name, run_id, key, replace, heartbeat_seconds, if_live)
        return Result.parse(await self._send(call))

    async def heartbeat(self, namespace: str, name: str, *, run_id: str) -> Run:
        return Run.parse(await self._send(_calls.heartbeat(namespace, name, run_id)))

    async def manifest(self, namespace: str, name: str, *, run_id: str) -> KeptManifest:
        return KeptManifest.parse(await self._send(_calls.manifest(namespace, name, run_id)))

    async def ui_url(self, namespace: str, name: str, *, run_id: str) -> str:
        return str((await self._send(_calls.ui(namespace, name, run_id)))["url"])

    async def dry_run(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        replace: bool = False,
        strict: bool | None = None,
        retries: int | None = None,
        retry_delay_seconds: int | None = None,
        oom_memory_factor: float | None = None,
        timeout_seconds: int | None = None,
        heartbeat_seconds: int | None = None,
        job: str | None = None,
        profile: str | None = None,
        queue: str | None = None,
        priority: int | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
    ) -> DryRun:
        options = _calls.options(
            retries,
            retry_delay_seconds,
            oom_memory_factor,
            timeout_seconds,
            heartbeat_seconds,
            job,
            profile,
            queue,
            priority,
            cluster,
            cluster_selector,
        )
        return DryRun.parse(await self._send(_calls.dry_run(namespace, name, manifest, replace, strict, options)))

    async def cancel(
        self,
        namespace: str,
        name: str,
        *,
        run_id: str | None = None,
        key: str | None = None,
        message: str | None = None,
        force: bool | None = None,
        fence: int | None = None,
        delay_seconds: int | None = None,
        abandon: bool = False,
    ) -> Result:
        call = _calls.cancel(namespace, name, run_id, key, message, force, fence, delay_seconds, abandon)
        return Result.parse(await self._send(call))

    async def get(self, namespace: str, name: str, *, run_id: str | None = None, key: str | None = None) -> Run:
        return Run.parse(await self._send(_calls.get(namespace, name, run_id, key)))

    def runs(self, namespace: str, name: str) -> AsyncIterator[Run]:
        return self._pages(_calls.runs(namespace, name), "runs", Run.parse)

    def list(
        self, namespace: str | None = None, *, state: str | None = None, label_selector: str | None = None
    ) -> AsyncIterator[Run]:
        return self._pages(_calls.listing("applications", namespace, label_selector, state=state), "runs", Run.parse)

    def history(
        self,
        namespace: str | None = None,
        *,
        name: str | None = None,
        job: str | None = None,
        state: str | None = None,
        reason: str | None = None,
        label_selector: str | None = None,
        submitted_by: str | None = None,
        cluster: str | None = None,
        since: _calls.Moment | None = None,
        until: _calls.Moment | None = None,
        on_incomplete: OnIncomplete | None = None,
    ) -> AsyncIterator[Run]:
        call = _calls.search(
            "runs", namespace, name, job, state, reason, label_selector, submitted_by, cluster, since, until
        )
        return self._pages(call, "runs", Run.parse, Gaps(on_incomplete))

    def jobs(
        self,
        namespace: str | None = None,
        *,
        name: str | None = None,
        job: str | None = None,
        state: str | None = None,
        reason: str | None = None,
        label_selector: str | None = None,
        submitted_by: str | None = None,
        cluster: str | None = None,
        since: _calls.Moment | None = None,
        until: _calls.Moment | None = None,
        on_incomplete: OnIncomplete | None = None,
    ) -> AsyncIterator[JobSummary]:
        call = _calls.search(
            "jobs", namespace, name, job, state, reason, label_selector, submitted_by, cluster, since, until
        )
        return self._pages(call, "jobs", JobSummary.parse, Gaps(on_incomplete))

    def watch_all(
        self, namespace: str | None = None, *, label_selector: str | None = None, key_prefix: str | None = None
    ) -> AsyncGenerator[Run | Synced, None]:
        return self._follow(WatchAll(_calls.watch_all(namespace, label_selector, key_prefix)))

    def watch(self, namespace: str, name: str, *, run_id: str | None = None) -> AsyncGenerator[Run, None]:
        return self._follow(Watch(namespace, name, run_id))

    async def wait(self, namespace: str, name: str, *, run_id: str | None = None) -> Run:
        async for run in self.watch(namespace, name, run_id=run_id):
            last = run
        return last

    async def logs(
        self,
        namespace: str,
        name: str,
        *,
        run_id: str | None = None,
        executor: str | None = None,
        follow: bool = False,
        tail_lines: int | None = None,
        cursor: str | None = None,
        attempt: int | None = None,
    ) -> AsyncGenerator[LogChunk, None]:
        # Pinned first, so that a resumed stream cannot move on to a successor.
        if run_id is None:
            run_id = (await self.get(namespace, name)).run_id
        stream = Logs(namespace, name, run_id, executor, follow, tail_lines, cursor, attempt)
        async with aclosing(self._follow(stream)) as log:
            async for chunk in log:
                yield chunk

    async def apply_schedule(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        key: str,
        rollout: Rollout | None = None,
        strict: bool | None = None,
        profile: str | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
    ) -> ScheduleResult:
        options = {"profile": profile, "cluster": cluster, "clusterSelector": cluster_selector}
        call = _calls.apply_schedule(namespace, name, manifest, key, rollout=rollout, strict=strict, **options)
        return ScheduleResult.parse(await self._send(call))

    async def dry_run_schedule(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        strict: bool | None = None,
        profile: str | None = None,
        cluster: str | None = None,
        cluster_selector: str | None = None,
    ) -> DryRun:
        options = {"profile": profile, "cluster": cluster, "clusterSelector": cluster_selector}
        call = _calls.apply_schedule(namespace, name, manifest, None, dryRun=True, strict=strict, **options)
        return DryRun.parse(await self._send(call))

    async def get_schedule(self, namespace: str, name: str) -> Schedule:
        return Schedule.parse(await self._send(_calls.get_schedule(namespace, name)))

    def schedules(self, namespace: str | None = None, *, label_selector: str | None = None) -> AsyncIterator[Schedule]:
        return self._pages(_calls.listing("schedules", namespace, label_selector), "schedules", Schedule.parse)

    async def delete_schedule(self, namespace: str, name: str, *, key: str | None = None) -> ScheduleResult:
        return ScheduleResult.parse(await self._send(_calls.delete_schedule(namespace, name, key)))

    def queues(self, namespace: str | None = None) -> AsyncIterator[Queue]:
        return self._pages(_calls.queues(namespace), "queues", Queue.parse)

    async def pause_queue(self, namespace: str, name: str) -> Queue:
        return Queue.parse(await self._send(_calls.set_queue("pause", namespace, name)))

    async def resume_queue(self, namespace: str, name: str) -> Queue:
        return Queue.parse(await self._send(_calls.set_queue("resume", namespace, name)))

    def clusters(self) -> AsyncIterator[Cluster]:
        return self._pages(_calls.clusters(), "clusters", Cluster.parse)

    async def cordon_cluster(self, name: str, *, reason: str | None = None, drain: bool = False) -> Cluster:
        return Cluster.parse(await self._send(_calls.cordon(name, reason, drain)))

    async def uncordon_cluster(self, name: str) -> Cluster:
        return Cluster.parse(await self._send(_calls.uncordon(name)))

    async def _pages(
        self, call: _calls.Call | None, field: str, parse: Callable[[Any], Item], gaps: Gaps | None = None
    ) -> AsyncIterator[Item]:
        while call:
            page = await self._send(call)
            if gaps:
                gaps.note(page)
            for item in page[field]:
                yield parse(item)
            call = _calls.next_page(call, page)

    async def _send(self, call: _calls.Call) -> Any:
        backoff = self._backoff()
        while True:
            try:
                return document(await self._http.request(**self._request(call)))
            except REPEATABLE as error:
                await asyncio.sleep(backoff.after(error))

    async def _follow(self, stream: Stream[Item]) -> AsyncGenerator[Item, None]:
        backoff = self._backoff()
        while True:
            try:
                async with self._http.stream(**self._request(stream.call(), STREAM_SILENCE)) as response:
                    if not response.is_success:
                        await response.aread()
                        raise rejection(response)
                    events = Events()
                    async for chunk in response.aiter_bytes():
                        for event, data in events.feed(chunk):
                            backoff.reset()
                            if (item := stream.accept(event, data)) is not None:
                                yield item
                            if stream.done:
                                return
                raise Unavailable("the stream ended early")
            except REPEATABLE as error:
                await asyncio.sleep(backoff.after(error))
