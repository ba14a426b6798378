"""Which of a task's, its connection's and a profile's options holds."""

import json
from datetime import datetime

import pytest
from airflow import DAG

from rig.scripted import RUN
from sparkgate import Result, Run
from sparkgate.airflow import SparkGateHook, SparkGateOperator, options

EXTRAS = {"job_profile": "etl", "job_queue": "night", "job_priority": "-2", "job_retries": "3"}
EXTRAS |= {"job_retry_delay_seconds": 5.0, "oom_memory_factor": "1.5", "job_timeout_seconds": 60}


@pytest.fixture
def hook(monkeypatch):
    def hook(**extras):
        connection = {"conn_type": "sparkgate", "host": "http://127.0.0.1:1", "extra": extras}
        monkeypatch.setenv("AIRFLOW_CONN_SPARKGATE_DEFAULT", json.dumps(connection))
        return SparkGateHook()

    return hook


def task(**arguments):
    return SparkGateOperator(task_id="job", application_file="kind: SparkApplication", **arguments)


def sent(task, hook):
    return {name: value for name, value in options.of_run(task, hook, 0).items() if value is not None}


def test_what_nobody_sets_is_left_to_the_profiles_whatever_airflows_own_arguments_say(hook):
    assert sent(task(queue="celery", priority_weight=9, retries=4), hook()) == {}


def test_the_connection_gives_each_option(hook):
    recovery = {"retries": 3, "retry_delay_seconds": 5, "oom_memory_factor": 1.5, "timeout_seconds": 60}
    assert sent(task(), hook(**EXTRAS)) == {"profile": "etl", "queue": "night", "priority": -2, **recovery}


def test_the_tasks_own_win_even_if_zero_and_no_retries_mean_no_more_memory(hook):
    own = task(job_profile="big", job_queue="day", job_priority=0, job_retries=0, job_timeout_seconds=9)
    expected = {"profile": "big", "queue": "day", "priority": 0, "retries": 0, "timeout_seconds": 9}
    assert sent(own, hook(**EXTRAS)) == expected


def test_templates_are_rendered_and_an_empty_one_is_not_set(hook):
    templated = task(job_profile="{{ team }}", job_queue="{{ '' }}", job_priority="{{ 2 + 2 }}")
    templated.render_template_fields({"team": "ads"})
    assert sent(templated, hook(job_queue="night")) == {"profile": "ads", "queue": "night", "priority": 4}


@pytest.mark.parametrize("value", ["high", 1.5, True])
def test_a_bad_number_is_named_with_its_source(hook, value):
    with pytest.raises(ValueError, match=r"^job_priority must be a whole number"):
        sent(task(job_priority=value), hook())
    with pytest.raises(ValueError, match=r"^the connection's job_retries must be a whole number"):
        sent(task(), hook(job_retries=value))


@pytest.mark.parametrize(
    ("own", "connection", "profile", "seconds"),
    [
        ({}, None, None, 600),
        ({}, None, "etl", None),
        ({}, "90", "etl", 90),
        ({}, 0, None, None),
        ({"startup_timeout_seconds": 600}, 90, "etl", 600),
        ({"startup_timeout_seconds": 30}, 90, "etl", 30),
        ({"startup_timeout_seconds": None}, 90, None, None),
    ],
)
def test_the_default_start_deadline_yields_to_the_connection_and_a_named_profile(
    hook, own, connection, profile, seconds
):
    with DAG("etl", schedule=None, start_date=datetime(2026, 1, 1), default_args=own):
        by_default_args = task()
    for it in (task(**own), by_default_args):
        assert options.start_timeout(it, hook(startup_timeout_seconds=connection), profile) == seconds


def test_an_answer_equals_one_that_a_released_program_builds():
    queue = {"namespace": "etl", "name": "night", "priority": 0}
    change = {"profile": "etl/etl", "field": "spec.image", "value": '"spark"', "overrides": False}
    run = RUN | {"profile": "etl", "queue": queue}
    result = Result.parse({"run": run, "replayed": False, "kept": False, "warnings": [], "profileChanges": [change]})
    assert result == Result(Run.parse(run), False, False, ())
    assert result in {result}
