"""The blocking client."""

from __future__ import annotations

import ssl
import time
from collections.abc import Generator, Iterator
from typing import Any, Literal, TypeVar

import httpx

from sparkgate import _calls
from sparkgate._streams import Events, Logs, Stream, Watch
from sparkgate._transport import REPEATABLE, STREAM_SILENCE, Endpoint, document, rejection
from sparkgate.errors import Unavailable
from sparkgate.run import LogChunk, Result, Run

Item = TypeVar("Item")


class Client(Endpoint):
    """Repeats each call until it has an answer, and resumes broken streams. Threads may share one."""

    def _open(self, verify: ssl.SSLContext | bool) -> None:
        self._http = httpx.Client(verify=verify)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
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
        """Starts a run, or finds the one that `key` has started. Refused while another run holds the name."""
        call = _calls.submit(namespace, name, manifest, key, fence, if_changed, start_timeout_seconds, strict)
        return Result.parse(self._send(call))

    def replace(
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
        """Starts a run in place of whatever holds the name."""
        call = _calls.replace(namespace, name, manifest, key, expected_run_id, start_timeout_seconds, strict)
        return Result.parse(self._send(call))

    def cancel(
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
        """Stops the run with this id or key. It returns before the run's pods are gone."""
        call = _calls.cancel(namespace, name, run_id, key, message, force, fence, delay_seconds)
        return Result.parse(self._send(call))

    def get(self, namespace: str, name: str, *, run_id: str | None = None, key: str | None = None) -> Run:
        """The run with this id or key, or else the latest."""
        return Run.parse(self._send(_calls.get(namespace, name, run_id, key)))

    def runs(self, namespace: str, name: str) -> Iterator[Run]:
        """The name's retained runs, newest first."""
        token = None
        while True:
            page = self._send(_calls.runs(namespace, name, token))
            for run in page["runs"]:
                yield Run.parse(run)
            if not (token := page.get("nextPageToken")):
                return

    def watch(self, namespace: str, name: str, *, run_id: str | None = None) -> Generator[Run, None]:
        """The run as it is now, and then as it changes. The last item has the verdict."""
        return self._follow(Watch(namespace, name, run_id))

    def wait(self, namespace: str, name: str, *, run_id: str | None = None) -> Run:
        """The run once it has its verdict, whichever that is."""
        for run in self.watch(namespace, name, run_id=run_id):
            last = run
        return last

    def logs(
        self,
        namespace: str,
        name: str,
        *,
        run_id: str | None = None,
        executor: str | None = None,
        follow: bool = False,
        tail_lines: int | None = None,
        cursor: str | None = None,
    ) -> Generator[LogChunk, None]:
        """The driver's log, or an executor's. With `follow` it goes on until the run has its verdict."""
        # Pinned first, so that a resumed stream cannot move on to a successor.
        if run_id is None:
            run_id = self.get(namespace, name).run_id
        return self._follow(Logs(namespace, name, run_id, executor, follow, tail_lines, cursor))

    def _send(self, call: _calls.Call) -> Any:
        backoff = self._backoff()
        while True:
            try:
                return document(self._http.request(**self._request(call)))
            except REPEATABLE as error:
                time.sleep(backoff.after(error))

    def _follow(self, stream: Stream[Item]) -> Generator[Item, None]:
        backoff = self._backoff()
        while True:
            try:
                with self._http.stream(**self._request(stream.call(), STREAM_SILENCE)) as response:
                    if not response.is_success:
                        response.read()
                        raise rejection(response)
                    events = Events()
                    for chunk in response.iter_bytes():
                        for event, data in events.feed(chunk):
                            backoff.reset()
                            if (item := stream.accept(event, data)) is not None:
                                yield item
                            if stream.done:
                                return
                raise Unavailable("the stream ended early")
            except REPEATABLE as error:
                time.sleep(backoff.after(error))
