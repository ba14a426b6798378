"""The history, the jobs' figures and the links, through both clients."""

from datetime import date, datetime, timedelta, timezone

import httpx
import pytest

from rig.cluster import job
from rig.process import until
from sparkgate import Client, Counts, Refused, State, _calls


@pytest.fixture
def night(client, name):
    """Three runs of one job, newest first: one that never started, a success, and a failure under the same name."""
    stuck = job()
    stuck["spec"]["driver"]["annotations"]["sandbox.sparkgate.dev/unschedulable"] = "no node"
    runs = []
    for key, manifest in [("bad", job("1s", exit_code=1)), ("good", job("1s") | {"metadata": {"labels": {name: "a"}}})]:
        client.submit("default", name, manifest, key=key, job=name)
        runs.insert(0, client.wait("default", name))
    client.submit("default", f"{name}-b", stuck, key="stuck", job=name)
    client.cancel("default", f"{name}-b", key="stuck")
    runs.insert(0, client.wait("default", f"{name}-b"))
    # A job's states are the index's own, while `history` shows newer ones from the caches.
    states = [run.state for run in runs]
    until("the history", lambda: [run.state for it in client.jobs(job=name) for run in it.last_runs] == states)
    return runs


def test_each_filter_narrows_the_history_and_the_jobs(ask, night, name):
    stuck, good, bad = night
    # A zone other than UTC, whose plus sign must survive the query.
    between = datetime.fromisoformat(good.document["acceptedAt"]).astimezone(timezone(timedelta(hours=5, minutes=30)))
    for filters, wanted in [
        ({}, night),
        ({"namespace": "default", "cluster": "home"}, night),
        ({"namespace": "kube-system"}, []),
        ({"cluster": "elsewhere"}, []),
        ({"submitted_by": "someone-else"}, []),
        ({"name": name}, [good, bad]),
        ({"state": State.FAILED}, [bad]),
        ({"reason": "CANCEL_REQUESTED"}, [stuck]),
        ({"label_selector": f"{name}=a"}, [good]),
        ({"since": between}, [stuck, good]),
        ({"until": between}, [bad]),
        ({"since": timedelta(hours=1)}, night),
        ({"until": timedelta(hours=1)}, []),
    ]:
        ids = [run.run_id for run in wanted]
        assert [run.run_id for run in ask("history", job=name, **filters)] == ids, filters
        assert [run.run_id for it in ask("jobs", job=name, **filters) for run in it.last_runs] == ids, filters


def test_a_job_has_its_figures(ask, night, name):
    (figures,) = ask("jobs", "default", job=name)
    assert (figures.namespace, figures.job) == ("default", name)
    assert figures.counts == Counts(succeeded=1, failed=1, cancelled=1, replaced=0, unfinished=0)
    assert 0 <= figures.wait.median_seconds <= figures.wait.p95_seconds
    assert 0 < figures.duration.median_seconds <= figures.duration.p95_seconds
    stuck, _, bad = figures.last_runs
    assert (stuck.name, stuck.state, stuck.started_at) == (f"{name}-b", State.CANCELLED, None)
    times = [night[2].document[field] for field in ("acceptedAt", "startedAt", "finishedAt")]
    assert [bad.reason, bad.accepted_at, bad.started_at, bad.finished_at] == ["DRIVER_FAILED", *times]
    (never_ran,) = ask("jobs", job=name, state="CANCELLED")
    assert (never_ran.wait, never_ran.duration) == (None, None)


def test_every_page_is_read(ask, client, name, monkeypatch):
    labelled = job("1ms") | {"metadata": {"labels": {name: "a"}}}
    names = [f"{name}-{number}" for number in range(3)]
    for each in names:
        client.submit("default", each, labelled, key="first")
    until("the history", lambda: len(list(client.history(label_selector=name))) == 3)
    listing = _calls.listing
    monkeypatch.setattr(_calls, "listing", lambda *arguments, **params: listing(*arguments, **params, pageSize=1))
    assert [run.name for run in ask("history", label_selector=name)] == names[::-1]
    assert [figures.job for figures in ask("jobs", label_selector=name)] == names


@pytest.mark.parametrize("method", ["history", "jobs"])
def test_a_time_that_could_be_misread_is_refused(ask, method):
    with pytest.raises(ValueError, match="since has no time zone"):
        ask(method, since=datetime(2026, 1, 31))
    with pytest.raises(ValueError, match="until counts back from now"):
        ask(method, until=timedelta(hours=-1))
    with pytest.raises(TypeError, match="since must be a datetime or a timedelta"):
        ask(method, since=date(2026, 1, 31))


def test_the_ui_is_the_live_one_and_then_the_history_servers(ask, client, cluster, public_gateway, name):
    run_id = client.submit("default", name, job(), key="first").run.run_id
    driver = cluster.nth_driver(name, 1)
    with Client(public_gateway.url) as public:
        # The link comes from this replica's cache, as List does. A read that names no run is live, and may be ahead.
        until("the run to start", lambda: run_id in [it.run_id for it in public.list("default", state="RUNNING")])
        assert ask("ui_url", "default", name, run_id=run_id, url=public_gateway.url) == f"https://ui.example/{name}"
        cluster.finish(driver)
        run = public.wait("default", name, run_id=run_id)
    assert ask("ui_url", "default", name, run_id=run_id, url=public_gateway.url) == f"https://history.example/{run_id}"
    page = f"/spark/ui/namespaces/default/applications/{name}/runs/{run_id}"
    assert run.console_url == f"https://data.example{page}"
    assert name in httpx.get(public_gateway.url + page, timeout=60).raise_for_status().text

    assert client.wait("default", name, run_id=run_id).console_url is None
    with pytest.raises(Refused, match=r"NOT_FOUND.*--history-url"):
        ask("ui_url", "default", name, run_id=run_id)
