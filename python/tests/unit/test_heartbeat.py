"""The beats against a scripted server, and the settings that leave gaps between them."""

import asyncio
import json
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest

from rig.process import holds, until
from rig.scripted import BUSY, RUN
from rig.task import context
from sparkgate import Run
from sparkgate.airflow import SparkGateHook, SparkGateOperator, SparkGateSensor, SparkGateTrigger, heartbeat_gaps
from sparkgate.airflow.heartbeat import Heartbeat, kept

LIVE = (200, json.dumps(RUN))
FINAL = (200, json.dumps(RUN | {"state": "SUCCEEDED", "final": True}))
DENIED = (403, json.dumps({"status": 403, "reason": "PERMISSION_DENIED", "detail": "no delete", "retryable": False}))
MINUTE = timedelta(minutes=1)


@pytest.fixture
def hook(monkeypatch, server):
    server.otherwise = LIVE
    monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", json.dumps({"conn_type": "sparkgate", "host": server.url}))
    hook = SparkGateHook()
    assert hook.url == server.url
    return hook


class Patient(Heartbeat):
    """Does not give up on an answer that is late, so it hears each one of a script."""

    def _client_options(self):
        return super()._client_options() | {"timeout": 60}


@pytest.fixture(params=["thread", "task"])
def beat_until(request, hook, server, log):
    """Keeps a fast heartbeat until `wait` returns."""

    def in_thread(heartbeat, wait):
        with heartbeat.in_thread(hook):
            wait()

    async def in_task(heartbeat, wait):
        async with heartbeat.in_task(hook):
            await asyncio.to_thread(wait)

    def beat_until(wait, kind=Patient):
        heartbeat = kind(log, "etl", "daily", "r", 0.6)
        return in_thread(heartbeat, wait) if request.param == "thread" else asyncio.run(in_task(heartbeat, wait))

    return beat_until


def requests(server, count):
    until(f"{count} beats", lambda: len(server.requests) >= count)


def test_beats_go_on_through_every_kind_of_error(beat_until, server, log):
    server.answers = [DENIED, (503, json.dumps(BUSY)), (200, "<html>"), (200, "{}"), (404, "")]
    beat_until(lambda: (requests(server, 7), until("the recovery", lambda: len(log.warnings) >= 2)))
    assert {(it.command, it.path) for it in server.requests} == {
        ("POST", "/v1/namespaces/etl/applications/daily/runs/r/heartbeat")
    }
    assert "no delete" in log.warnings[0]
    assert "reaches the gateway again" in log.warnings[1]


def test_a_beat_that_hangs_is_given_up_for_another(beat_until, server):
    server.answers = [DENIED, (None, "")]
    beat_until(lambda: requests(server, 4), Heartbeat)


def test_beats_end_with_the_verdict(beat_until, server):
    server.answers = [LIVE, FINAL]
    beat_until(lambda: (requests(server, 2), holds("silence", lambda: len(server.requests) == 2, 1)))


def test_beats_end_with_their_block(beat_until, server):
    beat_until(lambda: requests(server, 2))
    # One may be on its way.
    most = len(server.requests) + 1
    holds("silence", lambda: len(server.requests) <= most, 1)


def test_a_blocked_task_log_does_not_hold_up_the_beats(hook, server):
    server.answers, unblocked = [DENIED], threading.Event()
    log = SimpleNamespace(warning=lambda *words: unblocked.wait())
    with Heartbeat(log, "etl", "daily", "r", 0.6).in_thread(hook):
        requests(server, 4)
    unblocked.set()


@pytest.mark.parametrize(
    ("fields", "beats"), [({"heartbeatSeconds": 600}, 1), ({}, 0), ({"heartbeatSeconds": 600, "final": True}, 0)]
)
def test_even_the_shortest_block_beats_once_if_the_run_needs_it(hook, server, log, fields, beats):
    with kept(hook, log, Run.parse(RUN | fields)):
        assert len(server.requests) == beats


def test_a_trigger_without_a_heartbeat_can_be_loaded_by_an_older_triggerer():
    assert "heartbeat_seconds" not in SparkGateTrigger("etl", "daily", "r").serialize()[1]
    assert SparkGateTrigger("etl", "daily", "r", heartbeat_seconds=60).serialize()[1]["heartbeat_seconds"] == 60


def operator(**arguments):
    return SparkGateOperator(task_id="job", application_file="job.yaml", **{"retry_delay": MINUTE} | arguments)


def beating(seconds):
    return Run.parse(RUN | {"heartbeatSeconds": seconds})


def ask(task, connection=None, max_tries=0):
    grace = task._grace_seconds(context("job", max_tries=max_tries)["ti"])
    seconds = heartbeat_gaps.to_ask_for(task, SimpleNamespace(heartbeat_seconds=connection), grace)
    heartbeat_gaps.warn_operator(task, beating(seconds), grace)
    return seconds


@pytest.mark.parametrize(
    ("arguments", "connection", "max_tries", "seconds"),
    [
        ({}, None, 1, None),
        ({}, 300, 0, 300),
        ({"heartbeat_seconds": 60}, 300, 0, 60),
        ({"heartbeat_seconds": 0}, 300, 1, None),
        ({"wait_for_completion": False}, 300, 0, None),
        ({"heartbeat_seconds": 60}, None, 1, 990),
        ({"heartbeat_seconds": 2000}, None, 1, 2000),
        ({"heartbeat_seconds": 60, "reattach_within_seconds": 200}, None, 1, 300),
        ({"heartbeat_seconds": 60, "reattach_on_restart": False}, None, 1, 60),
        ({"retry_exponential_backoff": True, "max_retry_delay": 10 * MINUTE}, 60, 1, 1800),
    ],
)
def test_the_heartbeat_is_long_enough_for_a_retry(log, arguments, connection, max_tries, seconds):
    assert ask(operator(**arguments), connection, max_tries) == seconds
    assert log.warnings == []


@pytest.mark.parametrize(
    ("arguments", "max_tries", "words"),
    [
        ({"wait_for_completion": False}, 0, "unless a SparkGateSensor begins to wait for it within 60 s"),
        ({"retry_exponential_backoff": True}, 1, "set max_retry_delay"),
        ({"reattach_within_seconds": 30}, 1, "may run out before the retry begins"),
        ({"deferrable": True}, 0, "while a triggerer restarts"),
        ({"deferrable": True, "logging_interval": 5, "heartbeat_seconds": 120}, 0, "logging_interval is ignored"),
    ],
)
def test_a_gap_that_cannot_be_closed_is_warned_of(log, arguments, max_tries, words):
    ask(operator(**{"heartbeat_seconds": 60} | arguments), max_tries=max_tries)
    assert [words in warning for warning in log.warnings] == [True]


def test_a_try_that_attaches_warns_if_the_runs_own_heartbeat_is_too_short(log):
    heartbeat_gaps.warn_operator(operator(heartbeat_seconds=2000), beating(60), grace_seconds=660)
    assert log.count("A heartbeat of 990 s would") == 1


@pytest.mark.parametrize("seconds", [9, -1, 10.5, "60", True, MINUTE])
def test_a_heartbeat_that_cannot_work_is_refused_when_the_dag_is_read(seconds):
    with pytest.raises(ValueError, match="heartbeat_seconds must be"):
        operator(heartbeat_seconds=seconds)


@pytest.mark.parametrize("seconds", ["5", "soon"])
def test_so_is_a_connections_before_anything_is_submitted(monkeypatch, server, seconds):
    monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", f"{server.url}?heartbeat_seconds={seconds}")
    with pytest.raises(ValueError, match="the connection's heartbeat_seconds must be"):
        heartbeat_gaps.to_ask_for(operator(), SparkGateHook(), 0)


@pytest.mark.parametrize(
    ("mode", "seconds", "interval"), [("reschedule", 60, 20), ("reschedule", None, 100), ("poke", 60, 100)]
)
def test_a_rescheduling_sensor_pokes_as_often_as_the_heartbeat_needs(log, mode, seconds, interval):
    pace = {"poke_interval": 100, "exponential_backoff": True}
    sensor = SparkGateSensor(task_id="wait", application_name="daily", mode=mode, **pace)
    heartbeat_gaps.fit_sensor(sensor, context("wait")["ti"], beating(seconds))
    unchanged = interval == 100
    assert (sensor.poke_interval, sensor.exponential_backoff, not log.warnings) == (interval, unchanged, unchanged)


@pytest.mark.parametrize(("seconds", "warnings"), [(600, 1), (990, 0)])
def test_a_sensor_warns_if_its_retry_may_come_too_late(log, seconds, warnings):
    sensor = SparkGateSensor(task_id="wait", application_name="daily", retry_delay=MINUTE)
    heartbeat_gaps.fit_sensor(sensor, context("wait", max_tries=1)["ti"], beating(seconds))
    assert log.count("before the retry begins") == warnings
