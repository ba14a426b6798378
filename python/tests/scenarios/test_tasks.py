"""Names, links and skips."""

import re

from rig.cluster import job
from rig.process import until


def test_mapped_tasks_and_awkward_task_ids_get_distinct_valid_names(airflow, cluster):
    assert airflow.trigger("names", manifest=job("1ms")).end() == "success"
    names = [pod["metadata"]["name"] for pod in cluster.drivers("names-")]
    assert len(names) == len(set(names)) == 7
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,55}-driver", name) for name in names)
    mapped = [cluster.application(name.removesuffix("-driver")) for name in names if "mapped" in name]
    assert sorted(application["spec"]["image"] for application in mapped) == ["spark:a", "spark:b", "spark:c"]


def test_the_spark_ui_is_linked_while_the_job_runs(start, driver, cluster, name, mode):
    task = start(f"fixed_{mode}")
    cluster.announce_ui(name, "spark.example.com/ui")
    until("the task to learn of the UI", lambda: task.has_xcom("spark_ui_url", "spark.example.com"))
    assert task.links()["Spark UI"] == "http://spark.example.com/ui"
    cluster.finish(driver(1))
    assert task.end() == "success"


def test_the_console_is_linked_before_the_job_starts_and_after_it_fails(airflow, client, gateway, name, mode):
    manifest = job()
    manifest["spec"]["driver"]["annotations"]["sandbox.sparkgate.dev/unschedulable"] = "no node"
    task = airflow.trigger(f"reporting_{mode}", name=name, manifest=manifest).task()
    task.until_logged("is STARTING", source=".trigger" if mode == "deferred" else "")
    run = client.get("default", name)
    page = f"{gateway.url}/ui/namespaces/default/applications/{name}/runs/{run.run_id}"
    assert task.links()["sparkgate console"] == page
    client.cancel("default", name, run_id=run.run_id)
    assert task.end() == "failed"
    # Airflow 3 stores the links once more after the task's state, before the worker runs this callback.
    task.until_logged("The callback saw the run as CANCELLED")
    assert task.links()["sparkgate console"] == page
    assert task.log().count(f"page is at {page}") == 1


def test_a_deferred_task_copies_output_as_it_goes_and_skips_on_an_exit_code(start, driver, cluster, name):
    task = start("skipping_deferred")
    task.until_logged("simulated")
    cluster.finish(driver(1), exit_code=3)
    assert task.end() == "skipped"
    assert task.log().count("simulated") == 1
    assert "are ignored: in_cluster" in task.log()
    assert len(cluster.drivers(name)) == 1


def test_a_lost_driver_costs_an_attempt_and_no_try(start, driver, cluster, name, mode):
    task = start(f"recovering_{mode}")
    cluster.lose(driver(1))
    cluster.finish(driver(2))
    assert (task.end(), task.row()["try_number"]) == ("success", 1)
    task.until_logged("attempt 1 ended (DRIVER_LOST")
    assert (task.log().count("attempt 2 began"), task.log().count("simulated")) == (1, 2)
