"""Airflow's own LivyOperator, unchanged, with real Spark. A deferred task uses both of its provider's hooks."""

from rig import livy


def test_a_pyspark_job_runs_through_a_profile_and_its_result_is_in_the_task_log(
    airflow, cluster, gateway, client, tmp_path, name
):
    livy.connect(airflow, "livy_default", gateway)
    with livy.held_job(cluster, tmp_path, name) as job:
        task = job.trigger(airflow, "livy_plain_deferred").task()
        task.until_logged("is in state: ", source=".trigger")
        job.tell("succeed")
        assert task.end() == "success", task.log()
    task.until_logged(job.result)
    (driver,) = job.drivers()
    run = client.get("default", driver["metadata"]["name"].removesuffix("-driver"))
    assert (run.succeeded, run.job, run.profile) == (True, name, name)
    task.until_logged(f"Generated batch-id is {run.name.removeprefix('livy-')}")
