import re
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest

from sparkgate.airflow.identity import Try, fixed_name, label_value

AWKWARD = [
    "Load_Data",
    "load_data",
    "group.load",
    "2024",
    "_",
    "día",
    "数据",
    "x" * 250,
    "x" * 249 + "y",
    "a" + "-" * 70,
]


def this_try(deployment="prod", reattach=True, started=1, **changes):
    ti = {"dag_id": "etl", "task_id": "load", "run_id": "scheduled__2026-01-31T00:00:00+00:00", "map_index": -1}
    ti |= {"try_number": 1, "max_tries": 2} | changes
    dag_run = SimpleNamespace(start_date=datetime.fromtimestamp(started, timezone.utc))
    return Try.of({"ti": SimpleNamespace(**ti), "dag_run": dag_run}, deployment, reattach)


def test_names_and_keys_stay_the_same_across_releases():
    # A change would start a second job for each task that is in flight during an upgrade.
    assert this_try().name("load") == "load-2c838f3bee"
    assert this_try().key(0) == "airflow/2c838f3beee7195748ccb6a8695ff6be/1.000000/2/0"


def test_awkward_task_ids_get_distinct_names_with_room_for_the_operators_suffixes():
    names = {this_try(task_id=task_id).name(task_id) for task_id in AWKWARD}
    assert len(names) == len(AWKWARD)
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,54}[a-z0-9]", name) for name in names)


@pytest.mark.parametrize("text", AWKWARD)
def test_any_text_makes_a_valid_fixed_name_and_label(text):
    assert re.fullmatch("[a-z]([a-z0-9-]{0,61}[a-z0-9])?", fixed_name(text))
    assert re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", label_value(text), re.ASCII)


def test_a_fixed_name_changes_no_more_than_it_must():
    assert fixed_name("a" * 63) == "a" * 63
    assert fixed_name("Load_Data") == "load-data"
    assert fixed_name("x" * 70 + "a") != fixed_name("x" * 70 + "b")


def test_a_retry_has_the_same_name_and_keys():
    assert this_try(try_number=2).key(0) == this_try().key(0)
    assert this_try(try_number=2).name("load") == this_try().name("load")


@pytest.mark.parametrize("change", [{"max_tries": 3}, {"started": 2}, {"reattach": False}])
def test_a_rerun_keeps_the_name_and_knows_the_old_key_but_has_a_new_one(change):
    old, new = this_try(), this_try(**change)
    assert new.name("load") == old.name("load")
    assert new.key(0) != old.key(0)
    assert new.owns(old.key(0))


@pytest.mark.parametrize(
    "change", [{"deployment": "test"}, {"dag_id": "x"}, {"task_id": "x"}, {"run_id": "x"}, {"map_index": 0}]
)
def test_another_task_instance_shares_nothing(change):
    assert this_try(**change).name("load") != this_try().name("load")
    assert not this_try(**change).owns(this_try().key(0))


def test_an_unmapped_task_has_one_identity_however_airflow_spells_it():
    assert this_try(map_index=None) == this_try(map_index=-1)


def test_each_test_command_of_airflow_2_runs_the_job_again():
    assert this_try(job_id=None).key(0) != this_try(job_id=None).key(0)
    assert this_try(job_id=7).key(0) == this_try(job_id=8).key(0)
