"""How the options are sent, and how attempts and causes are read and worded."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from rig.scripted import RUN, event
from rig.task import Log
from sparkgate import Attempt, Cause, Client, Refused, Run
from sparkgate.airflow import SparkGateOperator
from sparkgate.airflow.claim import Claim
from sparkgate.airflow.identity import Try
from sparkgate.airflow.kill import was_stopped_from_outside
from sparkgate.airflow.report import StateLog, failure

RESULT = (202, json.dumps({"run": RUN, "replayed": False, "kept": False, "warnings": []}))
FAILED = RUN | {"state": "FAILED", "final": True, "reason": "DRIVER_FAILED"}
ATTEMPTS = [
    {"attempt": 1, "beganAt": "2026-01-31T00:00:00Z", "reason": "DRIVER_EVICTED", "message": "gone", "exitCode": 0},
    {"attempt": 2, "beganAt": "2026-01-31T00:01:00.5Z", "reason": "START_TIMEOUT"},
    {"attempt": 3, "beganAt": "2026-01-31T00:02:00Z"},
]


def query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def problem(status, reason, detail):
    return status, json.dumps({"status": status, "reason": reason, "detail": detail, "retryable": False})


def test_a_run_of_the_first_release_has_none_of_the_new_fields():
    run = Run.parse(RUN)
    assert {run.job, run.rerun_of, run.heartbeat_seconds, run.times_out_at, run.cancels_at, run.cause} == {None}
    assert run.attempts == ()


def test_a_run_with_attempts_and_a_cause_can_be_hashed():
    run = Run.parse(FAILED | {"attempts": ATTEMPTS, "cause": {"summary": "KeyError: 1", "source": "log"}})
    assert run.attempts[0] == Attempt(1, "2026-01-31T00:00:00Z", reason="DRIVER_EVICTED", message="gone", exit_code=0)
    assert run.cause == Cause("KeyError: 1", "log")
    assert run in {run}


@pytest.mark.parametrize("verb", ["submit", "replace"])
def test_only_the_options_that_are_given_are_sent(server, verb):
    server.otherwise, launch = RESULT, getattr(Client(server.url), verb)
    launch("etl", "daily", "", key="k")
    launch("etl", "daily", "", key="k", retries=0, retry_delay_seconds=0, oom_memory_factor=1.5)
    launch("etl", "daily", "", key="k", timeout_seconds=5, heartbeat_seconds=10, job="a&b")
    assert [query(request) for request in server.requests] == [
        {},
        {"retries": "0", "retryDelaySeconds": "0", "oomMemoryFactor": "1.5"},
        {"timeoutSeconds": "5", "heartbeatSeconds": "10", "job": "a&b"},
    ]


def test_a_resumed_log_stays_with_its_attempt(server):
    server.answers = [(200, event("log", {"cursor": "a", "text": "a\n"})), (200, event("end", {}))]
    list(Client(server.url).logs("etl", "daily", run_id="r", attempt=2))
    assert [query(request)["attempt"] for request in server.requests] == ["2", "2"]


@pytest.mark.parametrize(("call", "more"), [("heartbeat", {}), ("manifest", {}), ("rerun", {"key": "k"})])
def test_an_empty_run_id_is_not_sent(server, call, more):
    with pytest.raises(ValueError, match="not a run id"):
        getattr(Client(server.url), call)("etl", "daily", run_id="", **more)


@pytest.fixture
def claim(server):
    """Claims from a gateway that has no runs, and answers the first Submit with this detail."""

    def claim(detail, log, **options):
        server.answers = [(200, event("synced", {})), problem(404, "NOT_FOUND", "no run")]
        server.answers += [problem(400, "INVALID_ARGUMENT", detail), RESULT]
        this_try = Try("prod", "etl", "load", "run", -1, "1", "0", 1)
        return Claim(Client(server.url), this_try, "etl", "daily", "", warn=log.warning, options=options).make()

    return claim


def test_a_gateway_of_the_first_release_gets_the_submit_again_without_job(server, claim, log):
    claim("bad query parameter: job: unknown field `job`, expected one of `strict`", log, retries=None)
    assert [query(request).get("job") for request in server.requests[2:]] == ["etl.load", None]
    assert log.lines == []


def test_an_option_that_was_asked_for_is_never_dropped(claim, log):
    with pytest.raises(Refused, match="retries"):
        claim("bad query parameter: retries: unknown field `retries`, expected one of `strict`", log, retries=2)
    assert log.count("too old") == 1


def test_another_bad_argument_is_not_taken_for_an_old_gateway(claim, log):
    with pytest.raises(Refused, match="startTimeoutSeconds"):
        claim("startTimeoutSeconds must be at least 1", log)


def test_more_memory_needs_the_jobs_retries_and_not_airflows():
    with pytest.raises(ValueError, match="needs job_retries"):
        SparkGateOperator(task_id="job", application_file="job.yaml", retries=3, oom_memory_factor=2)


def test_each_attempt_is_logged_once_though_a_watch_skips_or_repeats_changes():
    states = StateLog(log := Log())
    for count in (1, 3, 3):
        states.show(Run.parse(RUN | {"attempts": ATTEMPTS[:count]}))
    assert log.lines[1:] == [
        "daily: attempt 1 ended (DRIVER_EVICTED, exit code 0): gone",
        "daily: attempt 2 began at 2026-01-31T00:01:00.5Z",
        "daily: attempt 2 ended (START_TIMEOUT)",
        "daily: attempt 3 began at 2026-01-31T00:02:00Z",
    ]


def test_a_trigger_does_not_repeat_the_attempts_that_its_task_has_logged():
    StateLog(log := Log(), "2026-01-31T00:01:30Z").show(Run.parse(RUN | {"attempts": ATTEMPTS}))
    assert (log.count("attempt 2 began"), log.count("attempt 3 began")) == (0, 1)


def test_a_failure_is_worded_with_what_the_gateway_knows():
    assert failure(Run.parse(FAILED)) == "etl/daily ended FAILED (DRIVER_FAILED) (run r)."
    cause = {"summary": "ImportError: x", "source": "log", "hint": "Check the image."}
    assert failure(Run.parse(FAILED | {"attempts": ATTEMPTS, "cause": cause})) == (
        "etl/daily ended FAILED (DRIVER_FAILED) (run r, attempt 3). Cause: ImportError: x. Hint: Check the image."
    )


@pytest.mark.parametrize(("reason", "outside"), [("CALLER_GONE", False), ("CANCEL_REQUESTED", True)])
def test_a_missed_heartbeat_is_not_someone_elses_cancel(reason, outside):
    assert was_stopped_from_outside(Run.parse(FAILED | {"state": "CANCELLED", "reason": reason})) is outside
