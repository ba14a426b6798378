"""The asyncio client."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any, Literal, TypeVar

import httpx

from sparkgate import _calls
from sparkgate._streams import Events, Logs, Stream, Watch
from sparkgate._transport import REPEATABLE, STREAM_SILENCE, Endpoint, document, rejection
from sparkgate.errors import Unavailable
from sparkgate.run import LogChunk, Result, Run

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
    ) -> Result:
        call = _calls.submit(namespace, name, manifest, key, fence, if_changed, start_timeout_seconds, strict)
        return Result.parse(await self._send(call))

    async def replace(
        self,
        namespace: str,
        name: str,
        manifest: _calls.Manifest,
        *,
        key: str,
        expected_run_id: str | None = None,
        start_timeout_seconds: int | None = None,
        strict: bool | None = None,
    ) -> Result:
        call = _calls.replace(namespace, name, manifest, key, expected_run_id, start_timeout_seconds, strict)
        return Result.parse(await self._send(call))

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
    ) -> Result:
        call = _calls.cancel(namespace, name, run_id, key, message, force, fence, delay_seconds)
        return Result.parse(await self._send(call))

    async def get(self, namespace: str, name: str, *, run_id: str | None = None, key: str | None = None) -> Run:
        return Run.parse(await self._send(_calls.get(namespace, name, run_id, key)))

    async def runs(self, namespace: str, name: str) -> AsyncIterator[Run]:
        token = None
        while True:
            page = await self._send(_calls.runs(namespace, name, token))
            for run in page["runs"]:
                yield Run.parse(run)
            if not (token := page.get("nextPageToken")):
                return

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
    ) -> AsyncGenerator[LogChunk, None]:
        # Pinned first, so that a resumed stream cannot move on to a successor.
        if run_id is None:
            run_id = (await self.get(namespace, name)).run_id
        async with aclosing(self._follow(Logs(namespace, name, run_id, executor, follow, tail_lines, cursor))) as log:
            async for chunk in log:
                yield chunk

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
