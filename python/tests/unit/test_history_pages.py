"""Pages of the history that a healthy gateway seldom sends."""

import asyncio
import json
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from rig.scripted import RUN
from sparkgate import AsyncClient, Client

COUNTS = dict.fromkeys(["succeeded", "failed", "cancelled", "replaced", "unfinished"], 0)
JOB = {"namespace": "etl", "job": "daily", "counts": COUNTS, "lastRuns": []}


def page(items=1, token=None, warnings=(), incomplete=False):
    body = {"runs": [RUN] * items, "jobs": [JOB] * items, "nextPageToken": token}
    return 200, json.dumps(body | {"incomplete": incomplete or bool(warnings), "warnings": warnings})


@pytest.fixture(params=[(kind, method) for kind in (Client, AsyncClient) for method in ("history", "jobs")])
def read(request, server):
    kind, method = request.param

    def blocking(**options):
        with Client(server.url) as client:
            return list(getattr(client, method)(**options))

    async def awaited(**options):
        async with AsyncClient(server.url) as client:
            return [item async for item in getattr(client, method)(**options)]

    return blocking if kind is Client else lambda **options: asyncio.run(awaited(**options))


def test_an_empty_page_is_not_the_last_and_all_pages_have_one_time(read, server, caplog):
    server.answers = [page(0, "a"), page(1, "b"), page(0, "c"), page(1)]
    assert len(read(since=timedelta(hours=12))) == 2
    queries = [parse_qs(urlsplit(request.path).query) for request in server.requests]
    assert [query.get("pageToken") for query in queries] == [None, ["a"], ["b"], ["c"]]
    assert len({query["since"][0] for query in queries}) == 1
    assert [record for record in caplog.records if record.name == "sparkgate"] == []


def test_each_cause_of_a_gap_is_passed_on_once(read, server):
    server.answers = [page(1, "a", ["behind"]), page(1, "b", ["behind"]), page(0, None, ["behind", "down"])]
    causes = []
    assert len(read(on_incomplete=causes.append)) == 2
    assert causes == ["behind", "down"]


@pytest.mark.parametrize(("warnings", "why"), [(["behind"], "behind"), ([], "runs may be missing")])
def test_a_gap_is_logged_by_default(read, server, caplog, warnings, why):
    server.answers = [page(0, warnings=warnings, incomplete=True)]
    assert read() == []
    logged = [(record.levelname, record.getMessage()) for record in caplog.records if record.name == "sparkgate"]
    assert logged == [("WARNING", f"The answer is incomplete: {why}")]
