import asyncio
import json

import httpx
import pytest

from rig.cluster import job
from rig.process import until
from sparkgate import AsyncClient, Client, Refused, State, Synced, Unavailable, _calls


def text(chunks):
    return "".join(chunk.text for chunk in chunks)


def test_a_job_is_followed_to_its_verdict(client, cluster, name):
    run = client.submit("default", name, job(), key="first").run
    watch = client.watch("default", name)
    assert any(change.state is State.RUNNING for change in watch)
    cluster.finish(cluster.nth_driver(name, 1), exit_code=7)
    changes = list(watch)
    assert (changes[-1].run_id, changes[-1].reason, changes[-1].driver.exit_code) == (run.run_id, "DRIVER_FAILED", 7)
    assert client.get("default", name, key="first") == changes[-1]


def test_a_submit_whose_answer_is_lost_starts_one_job(client, cluster, name):
    answers = []

    def lose_the_first(response):
        answers.append(response.status_code)
        if len(answers) == 1:
            raise httpx.ReadError("lost")

    client._http.event_hooks["response"] = [lose_the_first]
    assert client.submit("default", name, job("1ms"), key="first").replayed
    assert answers == [202, 200]
    assert client.wait("default", name).succeeded
    assert len(cluster.drivers(name)) == 1


def test_a_refusal_names_its_reason_and_run(client, name):
    holder = client.submit("default", name, job(), key="first").run
    with pytest.raises(Refused) as refusal:
        client.submit("default", name, job(), key="second")
    assert (refusal.value.status, refusal.value.reason, refusal.value.run_id) == (409, "NAME_IN_USE", holder.run_id)
    client.replace("default", name, job(), key="second", expected_run_id=holder.run_id)
    client.cancel("default", name, key="second", message="enough")
    assert client.wait("default", name).status == "CANCELLED (CANCEL_REQUESTED): enough"
    client.wait("default", name, run_id=holder.run_id)
    assert [run.state for run in client.runs("default", name)] == [State.CANCELLED, State.REPLACED]


def test_a_watch_and_a_log_outlast_a_restart_of_the_gateway(client, gateway, cluster, name):
    client.submit("default", name, job(), key="first")
    watch, log = client.watch("default", name), client.logs("default", name, follow=True)
    changes, chunks = [next(watch)], [next(log)]
    gateway.stop()
    gateway.start()
    cluster.finish(until("the driver", lambda: cluster.running(name))[0])
    changes += watch
    assert changes[-1].succeeded
    assert [run.sequence for run in changes] == sorted(run.sequence for run in changes)
    assert text([*chunks, *log]) == text(client.logs("default", name))


def test_a_log_is_read_from_a_cursor_or_its_tail(client, cluster, name):
    client.submit("default", name, job(), key="first")
    first = next(client.logs("default", name, follow=True))
    cluster.finish(until("the driver", lambda: cluster.running(name))[0])
    client.wait("default", name)
    whole = text(client.logs("default", name))
    assert "simulated" in first.text
    assert first.text + text(client.logs("default", name, cursor=first.cursor)) == whole
    assert text(client.logs("default", name, tail_lines=1)) == whole.splitlines(keepends=True)[-1]


def test_the_async_client_makes_the_same_calls_and_outlasts_a_restart(gateway, name):
    async def scenario():
        async with AsyncClient(gateway.url) as client:
            first = (await client.submit("default", name, job(), key="first")).run
            watch, log = client.watch("default", name), client.logs("default", name, follow=True)
            await anext(watch)
            chunks = [await anext(log)]
            gateway.stop()
            restart = asyncio.create_task(asyncio.to_thread(gateway.start))
            await client.replace("default", name, job(), key="second")
            await restart
            assert [run async for run in watch][-1].state is State.REPLACED
            assert text(chunks + [chunk async for chunk in log]).count("simulated") == 1
            await client.cancel("default", name, key="second")
            assert (await client.wait("default", name)).state is State.CANCELLED
            assert (await client.get("default", name, key="first")).run_id == first.run_id
            assert [run.key async for run in client.runs("default", name)] == ["second", "first"]

    asyncio.run(scenario())


def test_a_server_is_trusted_only_with_its_ca(cluster):
    # The API server is the one TLS server at hand. Its 403 or 401 shows that the handshake has passed.
    url = str(cluster.api.base_url)
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        Client(url).get("default", "any")
    for trust in ({"ca_file": cluster.ca_file}, {"ca_data": cluster.ca_file.read_text()}):
        with pytest.raises(Refused, match=r"HTTP_40[13]"):
            Client(url, **trust).get("default", "any")


def nightly(name):
    spec = {"schedule": "@every 1h", "concurrencyPolicy": "Allow", "template": job()["spec"]}
    return job() | {"kind": "ScheduledSparkApplication", "metadata": {"labels": {"test": name}}, "spec": spec}


class Blocking:
    """Drives an AsyncClient through the calls of a Client."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, method):
        def call(*arguments, **options):
            result = getattr(self._client, method)(*arguments, **options)
            return self._runner.run(result) if asyncio.iscoroutine(result) else self._items(result)

        return call

    def _items(self, items):
        async def step():
            return await anext(items, None)

        return iter(lambda: self._runner.run(step()), None)


@pytest.fixture(params=["blocking", "async"])
def either(request, client, gateway):
    with asyncio.Runner() as runner:
        other = Blocking(AsyncClient(gateway.url), runner)
        yield client if request.param == "blocking" else other
        other.close()


def test_a_dry_run_starts_nothing_and_an_unchanged_job_is_kept(either, name):
    tried = either.dry_run("default", name, job() | {"typo": 1})
    assert (tried.manifest["metadata"]["name"], tried.warnings) == (name, ("typo: unknown field",))
    with pytest.raises(Refused, match="typo"):
        either.dry_run("default", name, job() | {"typo": 1}, replace=True, strict=True)
    with pytest.raises(Refused, match="needs retries"):
        either.dry_run("default", name, job(), oom_memory_factor=2)
    assert list(either.runs("default", name)) == []
    first = either.submit("default", name, job(), key="first").run
    again = either.replace("default", name, job(), key="second", if_unchanged="keep")
    assert (again.kept, again.run.run_id) == (True, first.run_id)


def test_runs_are_listed_by_pages_and_watched_across_a_restart(either, gateway, monkeypatch, name):
    manifest, selector = job() | {"metadata": {"labels": {"test": name}}}, f"test={name}"
    runs = [either.submit("default", f"{name}-{letter}", manifest, key=f"{name}/{letter}").run for letter in "ab"]
    listing = _calls.listing
    monkeypatch.setattr(_calls, "listing", lambda *arguments, **params: listing(*arguments, **params, pageSize=1))
    assert [run.run_id for run in either.list(label_selector=selector)] == [run.run_id for run in runs]
    assert list(either.list("default", label_selector=selector, state="FAILED")) == []

    watch = either.watch_all("default", key_prefix=f"{name}/b")
    seen = [next(watch), next(watch)]
    assert (seen[0].run_id, seen[1]) == (runs[1].run_id, Synced())
    gateway.stop()
    gateway.start()
    for run in runs:
        either.cancel("default", run.name, run_id=run.run_id)
    while not (change := next(watch)).final:
        assert change not in seen
        seen.append(change)
    assert (change.run_id, change.state) == (runs[1].run_id, State.CANCELLED)


def test_a_lost_driver_is_retried_and_each_attempt_has_its_log(either, cluster, name):
    either.submit("default", name, job(), key="first", retries=1, retry_delay_seconds=0, job="etl.día & 100%")
    log = either.logs("default", name, follow=True)
    chunks = [next(log)]
    cluster.lose(cluster.nth_driver(name, 1))
    cluster.finish(cluster.nth_driver(name, 2))
    run = either.wait("default", name)
    assert (run.succeeded, run.job) == (True, "etl.día & 100%")
    assert (run.attempts[0].attempt, run.attempts[0].reason) == (1, "DRIVER_LOST")
    assert [(it.attempt, it.exit_code) for it in run.attempts][1:] == [(2, 0)]
    assert text([*chunks, *log]).count("simulated") == 2
    first, second = (text(either.logs("default", name, attempt=number)) for number in (1, 2))
    assert (first.count("simulated"), second.count("simulated")) == (1, 1)
    assert ("exiting with code 0" in first, "exiting with code 0" in second) == (False, True)


def test_a_replace_takes_the_options_and_a_time_limit_ends_its_run(either, name):
    options = {"retries": 2, "oom_memory_factor": 1.5, "heartbeat_seconds": 600}
    run = either.replace("default", name, job(), key="first", timeout_seconds=3600, **options).run
    assert (run.job, run.heartbeat_seconds) == (name, 600)
    # A run shows its limit only until that strikes, which a short one may do unseen.
    until("the time limit", lambda: either.get("default", name).times_out_at)
    run = either.replace("default", name, job(), key="second", timeout_seconds=2, **options).run
    changes = list(either.watch("default", name))
    assert (changes[-1].state, changes[-1].reason, changes[-1].retryable) == (State.FAILED, "RUN_TIMEOUT", False)
    assert either.heartbeat("default", name, run_id=run.run_id).final


@pytest.mark.parametrize(
    "option",
    [
        {"retries": 21},
        {"retry_delay_seconds": 601},
        {"oom_memory_factor": 2},
        {"timeout_seconds": 0},
        {"heartbeat_seconds": 9},
        {"job": ""},
    ],
    ids=str,
)
def test_a_bad_option_is_refused(client, name, option):
    with pytest.raises(Refused, match="INVALID_ARGUMENT") as refusal:
        client.submit("default", name, job(), key="first", **option)
    assert "unknown" not in refusal.value.detail


def test_a_run_keeps_its_manifest_and_is_rerun(either, cluster, name):
    sent = "# as sent\n" + json.dumps(job())
    first = either.submit("default", name, sent, key="first", heartbeat_seconds=600, job="nightly").run
    cluster.nth_driver(name, 1)
    kept = either.manifest("default", name, run_id=first.run_id)
    assert (kept.manifest, kept.applied["metadata"]["name"]) == (sent, name)
    assert either.cancel("default", name, run_id=first.run_id, delay_seconds=600).run.cancels_at
    with pytest.raises(Refused, match="NAME_IN_USE"):
        either.rerun("default", name, run_id=first.run_id, key="second")
    results = [either.rerun("default", name, run_id=first.run_id, key="second", replace=True) for _ in "ab"]
    assert [result.replayed for result in results] == [False, True]
    second = results[0].run
    assert (second.rerun_of, second.job, second.heartbeat_seconds) == (first.run_id, "nightly", 600)
    third = either.rerun("default", name, run_id=first.run_id, key="third", replace=True, heartbeat_seconds=0).run
    assert third.heartbeat_seconds is None


def test_a_run_that_never_had_a_manifest_says_so(either, name):
    run = either.cancel("default", name, key="early").run
    with pytest.raises(Refused, match="NOT_FOUND"):
        either.manifest("default", name, run_id=run.run_id)


def test_a_schedule_is_tried_applied_listed_and_deleted(either, name):
    assert either.dry_run_schedule("default", name, nightly(name)).manifest["spec"]["schedule"] == "@every 1h"
    replays = [either.apply_schedule("default", name, nightly(name), key="k", rollout="now").replayed for _ in "ab"]
    assert replays == [False, True]
    # The leader ends the rollout and the operator plans the next run, in either order.
    until("the rollout", lambda: either.get_schedule("default", name).state != "APPLYING")
    until("the next run", lambda: either.get_schedule("default", name).next_run)
    assert [(it.name, it.state) for it in either.schedules(label_selector=f"test={name}")] == [(name, "ACTIVE")]
    assert either.delete_schedule("default", name).schedule.state == "DELETING"
    until("its end", lambda: not list(either.schedules("default", label_selector=f"test={name}")))
