//! The main job, for every operator. These need no stand-in: `docs/development/testing.md` says how to point them at a
//! real operator or a real cluster.

use serde_json::json;
use sparkgate::State;
use sparkgate_tests::{Job, Operator, World, says, states};

/// A name of its own for each test, since on a real cluster they share a namespace.
fn name() -> String {
    format!("test-{}", &uuid::Uuid::new_v4().simple().to_string()[..8])
}

macro_rules! for_each_operator {
    ($($scenario:ident),* $(,)?) => {
        for_each_operator!(@module kubeflow_1, Kubeflow1, quick, $($scenario),*);
        for_each_operator!(@module kubeflow_2, Kubeflow2, quick, $($scenario),*);
        for_each_operator!(@module apache, Apache, apache, $($scenario),*);
    };
    (@module $module:ident, $operator:ident, $job:ident, $($scenario:ident),*) => {
        mod $module {
            use super::*;
            $(#[tokio::test]
            async fn $scenario() {
                let (mut world, name) = (World::setup().operator(Operator::$operator).or_real_cluster().start().await, name());
                super::$scenario(&world, &name, Job::$job()).await;
                world.witness.assert_no_overlap().await;
                world.clean_up(&name).await;
            })*
        }
    };
}

for_each_operator!(
    a_submitted_job_runs_once_and_succeeds,
    a_running_job_is_replaced,
    a_failing_job_fails_with_its_exit_code,
    a_failing_job_is_retried_by_its_policy_before_it_fails,
    a_job_whose_driver_is_evicted_is_retried_by_the_gateway,
    a_cancel_in_mid_submit_leaves_no_driver,
    a_replace_in_mid_submit_runs_only_the_successor,
    a_replace_follows_someone_elses_delete,
    a_finished_name_runs_again,
    an_always_application_restarts_until_it_is_cancelled,
);

async fn a_submitted_job_runs_once_and_succeeds(world: &World, name: &str, job: Job) {
    let run = world.ends(&world.submit(name, &job).await, "SUCCEEDED").await;
    assert_eq!((run.attempt, run.driver.unwrap().exit_code), (Some(1), Some(0)));
    assert!(run.accepted_at <= run.started_at.unwrap() && run.started_at <= run.finished_at);
    assert!(run.spark_application_id.is_some());
    assert_eq!(world.witness.drivers(&run.run_id).await, 1);
}

async fn a_running_job_is_replaced(world: &World, name: &str, job: Job) {
    let old = world.run(name, &job.clone().endless().simulate("stop-takes", "2s")).await;
    let new = world.replace(name, &job).await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    assert_eq!(world.witness.pods(&old.run_id).await, 0);
    world.ends(&new, "SUCCEEDED").await;
    assert_eq!(world.witness.all_drivers().await, 2);
}

async fn a_failing_job_fails_with_its_exit_code(world: &World, name: &str, job: Job) {
    let run = world.ends(&world.submit(name, &job.failing()).await, "FAILED DRIVER_FAILED").await;
    assert!(says(&run, "exited with code 101"));
    assert_eq!(run.driver.unwrap().exit_code, Some(101));
}

async fn a_failing_job_is_retried_by_its_policy_before_it_fails(world: &World, name: &str, job: Job) {
    let run = world.ends(&world.submit(name, &job.failing().retries(1)).await, "FAILED DRIVER_FAILED").await;
    assert_eq!((run.attempt, world.witness.drivers(&run.run_id).await), (Some(2), 2));
}

async fn a_job_whose_driver_is_evicted_is_retried_by_the_gateway(world: &World, name: &str, job: Job) {
    let run = world.submit_with(name, &job.endless(), json!({"retries": 1, "retryDelaySeconds": 0})).await;
    for attempt in [1, 2] {
        world.pods().evict(&world.running_attempt(&run, attempt).await).await;
    }
    let run = world.ends(&run, "FAILED DRIVER_EVICTED retryable").await;
    assert_eq!((run.attempts.len(), world.witness.drivers(&run.run_id).await), (2, 2));
}

async fn a_cancel_in_mid_submit_leaves_no_driver(world: &World, name: &str, job: Job) {
    let slow = job.simulate("submit-takes", "2s");
    let run = world.submit(name, &slow.clone().endless()).await;
    world.until(&run, |run| run.state != State::Pending).await;
    let in_flight = world.until_submitting(name).await;
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    let drivers = world.witness.drivers(&run.run_id).await;
    assert!(drivers == 1 || !in_flight, "the verdict came before the driver");
    assert_eq!(world.witness.pods(&run.run_id).await, 0);
    // A later job that is as slow to submit has finished, so a driver of the first would have shown by now.
    world.ends(&world.submit(&format!("{name}-later"), &slow).await, "SUCCEEDED").await;
    assert_eq!(world.witness.drivers(&run.run_id).await, drivers);
}

async fn a_replace_in_mid_submit_runs_only_the_successor(world: &World, name: &str, job: Job) {
    let old = world.submit(name, &job.clone().endless().simulate("submit-takes", "2s")).await;
    world.until(&old, |run| run.state != State::Pending).await;
    world.until_submitting(name).await;
    let new = world.replace(name, &job).await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    let drivers = world.witness.drivers(&old.run_id).await;
    let new = world.ends(&new, "SUCCEEDED").await;
    assert_eq!(states(&new).iter().filter(|state| **state == State::Pending).count(), 1, "it needed a heal");
    assert_eq!((world.witness.drivers(&old.run_id).await, world.witness.drivers(&new.run_id).await), (drivers, 1));
}

async fn a_replace_follows_someone_elses_delete(world: &World, name: &str, job: Job) {
    let old = world.run(name, &job.clone().endless().simulate("stop-takes", "2s")).await;
    world.applications().delete(name).await;
    let new = world.replace(name, &job).await;
    world.ends(&new, "SUCCEEDED").await;
    // Which cause the gateway learns of first is a race, and either is true.
    assert!(matches!(world.now(&old).await.state, State::Cancelled | State::Replaced));
}

async fn a_finished_name_runs_again(world: &World, name: &str, job: Job) {
    let first = world.ends(&world.submit(name, &job).await, "SUCCEEDED").await;
    world.ends(&world.submit(name, &job).await, "SUCCEEDED").await;
    assert_eq!(json!(world.now(&first).await), json!(first));
    assert_eq!(world.witness.all_drivers().await, 2);
}

async fn an_always_application_restarts_until_it_is_cancelled(world: &World, name: &str, job: Job) {
    let run = world.submit(name, &job.always()).await;
    world.until(&run, |run| run.attempt >= Some(2)).await;
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(world.witness.pods(&run.run_id).await, 0);
}
