"""A program written against the Python client of release 0.1.0. It must run unchanged with every later one.

It uses each public class, method and argument. Its own arguments are the gateway's URL, a token, an empty namespace,
the manifest of a job that succeeds soon, and that of one with an executor that runs until it is stopped.
"""

import asyncio
import json
import socket
import sys
import tempfile
import time
from pathlib import Path
from unittest import TestCase

import certifi

from sparkgate import (
    AsyncClient,
    Client,
    Driver,
    LogChunk,
    Refused,
    Result,
    Run,
    SparkGateError,
    State,
    Transition,
    Unavailable,
)

URL, TOKEN, NAMESPACE, QUICK, ENDLESS = sys.argv[1:]
raises = TestCase().assertRaises


def blocking(client: Client, name: str) -> Run:
    result = client.submit(NAMESPACE, name, ENDLESS, key="one", fence=2, start_timeout_seconds=600, strict=True)
    assert (result.replayed, result.kept, result.warnings) == (False, False, ()), result
    first = result.run.run_id
    assert client.submit(NAMESPACE, name, ENDLESS.encode(), key="one", if_changed="reject").replayed
    changed = client.submit(namespace=NAMESPACE, name=name, manifest=json.loads(QUICK), key="one", if_changed="replay")
    assert changed.run.run_id == first and changed.warnings, changed
    with raises(Refused) as refusal:
        client.submit(NAMESPACE, name, QUICK, key="two")
    error = refusal.exception
    assert (error.status, error.reason, error.run_id, error.field) == (409, "NAME_IN_USE", first, None), error
    assert str(error) == f"NAME_IN_USE: {error.detail}"

    assert any(run.state is State.RUNNING for run in client.watch(NAMESPACE, name, run_id=first))
    executor = client.logs(NAMESPACE, name, executor="1", follow=True)
    assert f"{name}-driver" not in next(executor).text
    executor.close()
    client.cancel(NAMESPACE, name, key="one", fence=1)
    client.cancel(NAMESPACE, name, run_id=first, fence=2, delay_seconds=3600)
    assert client.get(NAMESPACE, name).state is State.RUNNING

    with raises(Refused):
        client.replace(NAMESPACE, name, QUICK, key="two", expected_run_id=first[::-1])
    options = {"expected_run_id": first, "start_timeout_seconds": 600, "strict": True}
    second = client.replace(NAMESPACE, name, QUICK, key="two", **options).run.run_id
    chunks = list(client.logs(NAMESPACE, name, run_id=second, follow=True))
    lines = "".join(chunk.text for chunk in chunks).splitlines(keepends=True)
    assert len(lines) > 1 and chunks[0] == LogChunk(text=chunks[0].text, cursor=chunks[0].cursor)
    assert client.wait(NAMESPACE, name, run_id=second).succeeded
    assert [chunk.text for chunk in client.logs(NAMESPACE, name, tail_lines=1)] == lines[-1:]
    assert not "".join(chunk.text for chunk in client.logs(NAMESPACE, name, cursor=chunks[-1].cursor))
    assert client.get(NAMESPACE, name, run_id=first).state is State.REPLACED
    assert [run.run_id for run in client.runs(NAMESPACE, name)] == [second, first]

    client.submit(NAMESPACE, name, ENDLESS, key="three")
    client.cancel(NAMESPACE, name, key="three", message="enough", force=True)
    cancelled = client.wait(NAMESPACE, name)
    assert (cancelled.state, cancelled.message, cancelled.succeeded) == (State.CANCELLED, "enough", False), cancelled
    assert cancelled.status == f"CANCELLED ({cancelled.reason}): enough"
    return client.get(NAMESPACE, name, key="two")


async def awaiting(client: AsyncClient, name: str) -> None:
    options = {"start_timeout_seconds": 600, "strict": True}
    result = await client.submit(NAMESPACE, name, ENDLESS, key="one", fence=2, if_changed="reject", **options)
    first = result.run.run_id
    executor = client.logs(NAMESPACE, name, executor="1", follow=True)
    assert f"{name}-driver" not in (await anext(executor)).text
    await executor.aclose()
    delayed = await client.cancel(NAMESPACE, name, run_id=first, fence=2, delay_seconds=3600)
    assert not delayed.run.final

    second = (await client.replace(NAMESPACE, name, QUICK, key="two", expected_run_id=first, **options)).run.run_id
    assert [run async for run in client.watch(NAMESPACE, name, run_id=second)][-1].succeeded
    (last,) = [chunk async for chunk in client.logs(NAMESPACE, name, run_id=second, tail_lines=1)]
    assert not "".join([chunk.text async for chunk in client.logs(NAMESPACE, name, cursor=last.cursor)])
    assert (await client.wait(NAMESPACE, name, run_id=first)).state is State.REPLACED
    assert (await client.get(NAMESPACE, name, run_id=first)).key == "one"
    assert (await client.get(NAMESPACE, name, key="two")).run_id == second
    assert [run.run_id async for run in client.runs(NAMESPACE, name)] == [second, first]
    unknown = await client.cancel(NAMESPACE, name, key="three", message="enough", force=True)
    assert (unknown.run.state, unknown.run.message) == (State.CANCELLED, "enough"), unknown


def read_and_build(run: Run, name: str) -> None:
    """A program's own tests make these objects too."""
    assert (run.namespace, run.name, run.key, run.state) == (NAMESPACE, name, "two", "SUCCEEDED"), run
    assert run.final and not run.retryable and not run.stale and run.sequence > 1, run
    assert run.driver == Driver(pod_name=f"{name}-driver", exit_code=0), run
    last = run.history[-1]
    assert last == Transition(state=State.SUCCEEDED, reason=last.reason, time=run.document["finishedAt"]), last
    names = (run.run_id, run.namespace, run.name, run.key)
    status = (run.state, run.final, run.reason, run.message, run.retryable, run.stale, run.sequence)
    assert Run(*names, *status, run.driver, run.ui_url, run.history, run.document) == Run.parse(run.document) == run
    result = Result.parse({"run": run.document, "replayed": True, "kept": False, "warnings": ["odd"]})
    assert result == Result(run=run, replayed=True, kept=False, warnings=("odd",))
    states = "PENDING QUEUED STARTING RUNNING STOPPING SUCCEEDED FAILED CANCELLED REPLACED"
    assert {str(state) for state in State} == {*states.split()}
    refused = Refused(status=400, reason="INVALID_MANIFEST", detail="wrong", run_id=None, field="spec")
    assert isinstance(refused, SparkGateError) and refused.field == "spec"


def fail() -> None:
    anonymous = Client(URL)
    with raises(Refused) as refusal:
        anonymous.get(NAMESPACE, "any")
    assert refusal.exception.reason == "UNAUTHENTICATED"
    anonymous.close()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, began = f"http://127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        with Client(url=url, retry_seconds=0, timeout=0.1) as client, raises(Unavailable) as outage:
            client.get(NAMESPACE, "any")
    assert isinstance(outage.exception, SparkGateError) and time.monotonic() - began < 15


async def main(token_file: Path) -> None:
    token_file.write_text(TOKEN)
    certificates = Path(certifi.where())
    with Client(URL, token=TOKEN, ca_file=certificates, retry_seconds=60, timeout=20) as client:
        assert client.url == URL
        async with AsyncClient(URL, token_file=token_file, retry_seconds=60, timeout=20) as other:
            run, _ = await asyncio.gather(asyncio.to_thread(blocking, client, "blocks"), awaiting(other, "awaits"))
    read_and_build(run, "blocks")
    other = AsyncClient(URL, token=TOKEN, ca_data=certificates.read_text("ascii", errors="ignore"))
    assert (await other.get(NAMESPACE, "blocks", run_id=run.run_id)).succeeded
    await other.close()
    fail()


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(Path(folder, "token")))
