"""What both clients send about clusters, and how they read the answers."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pytest

from rig.clients import CLIENTS
from rig.scripted import RUN
from sparkgate import Attempt, ClusterOperator, KeptManifest, Run, Schedule

Ask = Callable[..., Any]

SCHEDULE = {"namespace": "etl", "name": "daily", "state": "ACTIVE", "children": []}
# It passes for the answer to each call that takes a manifest.
ANSWER = {"run": RUN, "schedule": SCHEDULE, "manifest": {}, "replayed": False, "kept": False, "warnings": []}
HOME = {"name": "home", "labels": {}, "weight": 1, "namespaces": [], "operators": [], "reachable": True}
HOME |= {"draining": False, "removed": False, "runs": 0, "stale": 0, "names": 0, "schedules": 0, "abandoned": 0}
EAST = {"name": "east", "labels": {"region": "east"}, "weight": 7, "namespaces": ["etl"], "reachable": False}
EAST |= {"message": "no answer", "cordoned": "upgrade", "draining": True, "removed": False}
EAST |= {"operators": [{"apiVersion": "spark.apache.org/v1", "kind": "SparkCluster"}]}
EAST |= {"runs": 3, "stale": 2, "names": 5, "schedules": 4, "abandoned": 1}


@pytest.fixture(params=CLIENTS)
def ask(request: pytest.FixtureRequest, server: Any) -> Ask:
    server.otherwise = (200, json.dumps(ANSWER))
    return partial(CLIENTS[request.param], url=server.url)


def queries(server: Any) -> list[dict[str, str]]:
    return [dict(parse_qsl(urlsplit(it.path).query, keep_blank_values=True)) for it in server.requests]


@pytest.mark.parametrize("method", ["submit", "replace", "apply_schedule", "dry_run", "dry_run_schedule"])
def test_a_cluster_or_a_selector_is_sent_only_if_given(ask: Ask, server: Any, method: str) -> None:
    key, always = ({}, {"dryRun": "true"}) if method.startswith("dry_run") else ({"key": "k"}, {})
    selector = "region in (east, west),gpu!=a"
    for options in ({}, {"cluster": "east"}, {"cluster_selector": selector}):
        ask(method, "etl", "daily", "", **key, **options)
    assert queries(server) == [always, always | {"cluster": "east"}, always | {"clusterSelector": selector}]


def test_abandon_and_if_live_are_sent_only_if_true(ask: Ask, server: Any) -> None:
    for wanted in (False, True):
        ask("cancel", "etl", "daily", run_id="r", abandon=wanted)
        ask("rerun", "etl", "daily", run_id="r", key="k", if_live=wanted)
    cancel, rerun = {"runId": "r"}, {"replace": "false"}
    assert queries(server) == [cancel, rerun, cancel | {"abandon": "true"}, rerun | {"ifLive": "true"}]


def test_clusters_are_listed_with_every_field(ask: Ask, server: Any) -> None:
    server.answers = [(200, json.dumps({"clusters": [HOME, EAST]}))]
    home, east = ask("clusters")
    assert [(it.command, it.path) for it in server.requests] == [("GET", "/v1/clusters")]
    assert (home.name, home.message, home.cordoned) == ("home", None, None)
    operators = (ClusterOperator("spark.apache.org/v1", "SparkCluster"),)
    assert vars(east) == EAST | {"namespaces": ("etl",), "operators": operators, "document": EAST}
    assert len({home, east}) == 2


def test_a_cluster_is_cordoned_and_uncordoned(ask: Ask, server: Any) -> None:
    server.otherwise = (200, json.dumps(EAST))
    assert ask("cordon_cluster", "east").cordoned == "upgrade"
    ask("cordon_cluster", "east", reason="a&b", drain=True)
    assert ask("uncordon_cluster", "a/b").name == "east"
    for method, name in (("cordon_cluster", ""), ("uncordon_cluster", "..")):
        with pytest.raises(ValueError, match="not a cluster's name"):
            ask(method, name)
    assert [(it.command, it.path) for it in server.requests] == [
        ("POST", "/v1/clusters/east/cordon"),
        ("POST", "/v1/clusters/east/cordon?reason=a%26b&drain=true"),
        ("POST", "/v1/clusters/a%2Fb/uncordon"),
    ]


def test_the_new_fields_are_read_and_not_compared() -> None:
    run = Run.parse(RUN | {"cluster": "west", "attempts": [{"attempt": 1, "beganAt": "then", "cluster": "east"}]})
    schedule = Schedule.parse(SCHEDULE | {"cluster": "east", "stale": True})
    kept = KeptManifest.parse({"manifest": "", "applied": {}, "endless": True})
    assert (run.cluster, run.attempts[0].cluster, schedule.cluster) == ("west", "east", "east")
    assert (schedule.stale, kept.endless) == (True, True)
    assert (run, run.attempts[0]) == (replace(run, cluster=None), Attempt(1, "then"))
    assert schedule == Schedule("etl", "daily", None, "ACTIVE", None, None, None, (), None, schedule.document)
    assert kept == KeptManifest("", {})


def test_an_older_gateway_sends_none_of_them() -> None:
    schedule, attempt = Schedule.parse(SCHEDULE), Attempt.parse({"attempt": 1, "beganAt": "then"})
    assert (Run.parse(RUN).cluster, attempt.cluster, schedule.cluster) == (None, None, None)
    assert (schedule.stale, KeptManifest.parse({"manifest": "", "applied": {}}).endless) == (False, False)
