"""The blocking client."""

from __future__ import annotations

import ssl
import time
from collections.abc import Callable, Generator, Iterator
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
        """Starts a run, or finds the one that `key` has started. Refused while another run holds the name."""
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
        return Result.parse(self._send(call))

    def replace(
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
        """Starts a run in place of whatever holds the name."""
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
        return Result.parse(self._send(call))

    def rerun(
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
        """Submits a run's manifest and options again, under a new key. `heartbeat_seconds=0` drops its heartbeat.

        With `if_live` it is refused with RUN_MISMATCH, unless that run is the name's latest and goes on.
        """
        call = _calls.rerun(namespace, name, run_id, key, replace, heartbeat_seconds, if_live)
        return Result.parse(self._send(call))

    def heartbeat(self, namespace: str, name: str, *, run_id: str) -> Run:
        """Says that the caller is still there. Call it about every third of the run's `heartbeat_seconds`."""
        return Run.parse(self._send(_calls.heartbeat(namespace, name, run_id)))

    def manifest(self, namespace: str, name: str, *, run_id: str) -> KeptManifest:
        """What the run ran. Refused with NOT_FOUND if the gateway has not kept it."""
        return KeptManifest.parse(self._send(_calls.manifest(namespace, name, run_id)))

    def ui_url(self, namespace: str, name: str, *, run_id: str) -> str:
        """The run's Spark UI, or once it has ended the history server's page. Refused with NOT_FOUND if it has none."""
        return str(self._send(_calls.ui(namespace, name, run_id))["url"])

    def dry_run(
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
        """Has the cluster check a Submit, or with `replace` a Replace, and starts nothing."""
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
        return DryRun.parse(self._send(_calls.dry_run(namespace, name, manifest, replace, strict, options)))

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
        abandon: bool = False,
    ) -> Result:
        """Stops the run with this id or key. It returns before the run's pods are gone.

        `abandon` ends the run and frees its name without waiting for its cluster, where the driver may still run.
        """
        call = _calls.cancel(namespace, name, run_id, key, message, force, fence, delay_seconds, abandon)
        return Result.parse(self._send(call))

    def get(self, namespace: str, name: str, *, run_id: str | None = None, key: str | None = None) -> Run:
        """The run with this id or key, or else the latest."""
        return Run.parse(self._send(_calls.get(namespace, name, run_id, key)))

    def runs(self, namespace: str, name: str) -> Iterator[Run]:
        """The name's retained runs, newest first."""
        return self._pages(_calls.runs(namespace, name), "runs", Run.parse)

    def list(
        self, namespace: str | None = None, *, state: str | None = None, label_selector: str | None = None
    ) -> Iterator[Run]:
        """Each name's latest run, in one namespace or in all."""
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
    ) -> Iterator[Run]:
        """Every matching run that the history has, newest first.

        It leaves out the runs that ended before `since`, and those accepted from `until` on. Each is a datetime with
        a time zone, or a timedelta back from now. If runs may be missing, `on_incomplete` is given each cause before
        the items of its page. Without it, the logger `sparkgate` warns.
        """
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
    ) -> Iterator[JobSummary]:
        """Each job's figures over its matching runs, by namespace and job. The arguments are those of `history`."""
        call = _calls.search(
            "jobs", namespace, name, job, state, reason, label_selector, submitted_by, cluster, since, until
        )
        return self._pages(call, "jobs", JobSummary.parse, Gaps(on_incomplete))

    def watch_all(
        self, namespace: str | None = None, *, label_selector: str | None = None, key_prefix: str | None = None
    ) -> Generator[Run | Synced, None]:
        """Every matching retained run, then `Synced`, then each change, without end."""
        return self._follow(WatchAll(_calls.watch_all(namespace, label_selector, key_prefix)))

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
        attempt: int | None = None,
    ) -> Generator[LogChunk, None]:
        """The driver's log, or an executor's. With `follow` it goes on until the run has its verdict.

        With `attempt`, which counts from 1, it is only that attempt's.
        """
        # Pinned first, so that a resumed stream cannot move on to a successor.
        if run_id is None:
            run_id = self.get(namespace, name).run_id
        return self._follow(Logs(namespace, name, run_id, executor, follow, tail_lines, cursor, attempt))

    def apply_schedule(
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
        """Creates or changes a schedule. It returns before the template has been rolled out."""
        options = {"profile": profile, "cluster": cluster, "clusterSelector": cluster_selector}
        call = _calls.apply_schedule(namespace, name, manifest, key, rollout=rollout, strict=strict, **options)
        return ScheduleResult.parse(self._send(call))

    def dry_run_schedule(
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
        """Has the cluster check a schedule, and changes nothing."""
        options = {"profile": profile, "cluster": cluster, "clusterSelector": cluster_selector}
        call = _calls.apply_schedule(namespace, name, manifest, None, dryRun=True, strict=strict, **options)
        return DryRun.parse(self._send(call))

    def get_schedule(self, namespace: str, name: str) -> Schedule:
        return Schedule.parse(self._send(_calls.get_schedule(namespace, name)))

    def schedules(self, namespace: str | None = None, *, label_selector: str | None = None) -> Iterator[Schedule]:
        """The schedules of one namespace, or of all."""
        return self._pages(_calls.listing("schedules", namespace, label_selector), "schedules", Schedule.parse)

    def delete_schedule(self, namespace: str, name: str, *, key: str | None = None) -> ScheduleResult:
        """Stops a schedule's children, and deletes it. It returns before they are gone."""
        return ScheduleResult.parse(self._send(_calls.delete_schedule(namespace, name, key)))

    def queues(self, namespace: str | None = None) -> Iterator[Queue]:
        """The queues that one namespace can use, which are its own and the shared ones, or else all."""
        return self._pages(_calls.queues(namespace), "queues", Queue.parse)

    def pause_queue(self, namespace: str, name: str) -> Queue:
        """Lets no further run out of the queue, and stops none. A shared queue is in the gateway's namespace."""
        return Queue.parse(self._send(_calls.set_queue("pause", namespace, name)))

    def resume_queue(self, namespace: str, name: str) -> Queue:
        return Queue.parse(self._send(_calls.set_queue("resume", namespace, name)))

    def clusters(self) -> Iterator[Cluster]:
        """Home, and then the targets."""
        return self._pages(_calls.clusters(), "clusters", Cluster.parse)

    def cordon_cluster(self, name: str, *, reason: str | None = None, drain: bool = False) -> Cluster:
        """Places no further run there, and stops none. With `drain`, its finished applications are removed too."""
        return Cluster.parse(self._send(_calls.cordon(name, reason, drain)))

    def uncordon_cluster(self, name: str) -> Cluster:
        return Cluster.parse(self._send(_calls.uncordon(name)))

    def _pages(
        self, call: _calls.Call | None, field: str, parse: Callable[[Any], Item], gaps: Gaps | None = None
    ) -> Iterator[Item]:
        while call:
            page = self._send(call)
            if gaps:
                gaps.note(page)
            for item in page[field]:
                yield parse(item)
            call = _calls.next_page(call, page)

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
