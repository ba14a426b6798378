//! Someone else deletes, edits or suspends an application.

use serde_json::json;
use sparkgate::State;
use sparkgate_tests::{Job, Operator, Play, World, says, status};

#[tokio::test]
async fn an_application_that_someone_deletes_is_cancelled_once_its_pods_are_gone() {
    for operator in [Operator::Kubeflow1, Operator::Kubeflow2] {
        let world = World::setup().operator(operator).or_real_operator().start().await;
        let run = world.run("job", &Job::quick().endless().retries(3).simulate("stop-exit-code", "0")).await;
        world.applications().delete("job").await;
        world.ends(&run, "CANCELLED DELETED_EXTERNALLY").await;
        assert_eq!((world.witness.pods(&run.run_id).await, world.witness.all_drivers().await), (0, 1));
        assert_eq!(world.applications().get("job").await, None);
    }
}

#[tokio::test]
async fn an_application_deleted_in_mid_submit_is_not_cancelled_before_its_driver_is_gone() {
    let world = World::start().await;
    let run = world.submit("job", &Job::quick().endless().simulate("submit-takes", "2s")).await;
    world.until_submitting("job").await;
    world.applications().delete("job").await;
    world.ends(&run, "CANCELLED DELETED_EXTERNALLY").await;
    assert_eq!((world.witness.drivers(&run.run_id).await, world.witness.pods(&run.run_id).await), (1, 0));
}

#[tokio::test]
async fn an_application_torn_from_its_finalizer_is_not_created_again_and_its_usurper_is_left_alone() {
    let mut world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    // A write before the operator's report would make it submit again.
    world.applications().until_state("job", "RUNNING").await;
    world.gateway.stop().await;
    world.applications().patch("job", json!({"metadata": {"finalizers": null}})).await;
    world.applications().delete("job").await;
    world.pods().until_gone("job-driver").await;
    world.applications().create(Job::quick().endless().named("job")).await;
    world.applications().until_state("job", "RUNNING").await;
    let driver = world.pods().get("job-driver").await;
    world.gateway.resume().await;
    world.ends(&run, "CANCELLED DELETED_EXTERNALLY").await;
    assert_eq!(world.pods().get("job-driver").await, driver);
}

#[tokio::test]
async fn an_edited_application_restarts_under_the_same_run() {
    let world = World::setup().or_real_operator().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.applications().until_state("job", "RUNNING").await;
    // The operator submits again only once this pod has gone.
    world.pods().patch("job-driver", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    world.applications().patch("job", json!({"spec": Job::quick().0["spec"]})).await;
    world.until_status(&run, "STARTING RESTARTING").await;
    world.pods().patch("job-driver", json!({"metadata": {"finalizers": []}})).await;
    assert_eq!(world.ends(&run, "SUCCEEDED").await.attempt, Some(2));
}

#[tokio::test]
async fn an_edit_after_the_verdict_starts_nothing_that_lasts() {
    let world = World::start().await;
    let run = world.ends(&world.submit("job", &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
    world
        .applications()
        .until("job", |job| {
            job["metadata"]["finalizers"].is_null() && job["status"]["applicationState"]["state"] == "FAILED"
        })
        .await;
    world.applications().patch("job", json!({"spec": Job::quick().endless().0["spec"]})).await;
    world.applications().until_gone("job").await;
    world.pods().until_gone("job-driver").await;
    assert_eq!(world.now(&run).await, run);
}

#[tokio::test]
async fn a_suspended_application_is_queued_with_its_deadline_paused() {
    let world = World::setup().flags("--driver-grace 1s").start().await;
    let run = world.submit("job", &Job::quick().set("/spec/suspend", true)).await;
    world.until_status(&run, "QUEUED SUSPENDED").await;
    // As if it had been queued for an hour, with a quarter of an hour left.
    let ago = |minutes| json!(jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes));
    world.edit_record("job", |record| (record["queuedSince"], record["startBy"]) = (ago(60), ago(45))).await;
    let heard = world.until(&run, |run| run.operator_state.as_deref() == Some("SUSPENDED")).await;
    assert_eq!(status(&heard), "QUEUED SUSPENDED");
    world.applications().patch("job", json!({"spec": {"suspend": false}})).await;
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn suspending_a_running_application_is_no_failure() {
    let world = World::setup().or_real_operator().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.applications().until_state("job", "RUNNING").await;
    world.applications().patch("job", json!({"spec": {"suspend": true}})).await;
    world.until_status(&run, "QUEUED SUSPENDED").await;
    world.applications().patch("job", json!({"spec": {"suspend": false}})).await;
    assert_eq!(world.running(&run).await.attempt, Some(2));
}

#[tokio::test]
async fn a_state_from_a_newer_operator_changes_no_verdict() {
    let play = Play::running(World::setup(), Job::quick()).await;
    play.report("HIBERNATING", "").await;
    assert_eq!(play.has_heard("HIBERNATING").await.state, State::Running);
}

#[tokio::test]
async fn a_foreign_finalizer_that_holds_up_a_stop_is_named() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world
        .applications()
        .patch("job", json!({"metadata": {"finalizers": ["sparkgate.dev/verdict", "example.com/audit"]}}))
        .await;
    world.cancel(&run).await;
    world.until(&run, |run| says(run, "example.com/audit")).await;
    world.applications().patch("job", json!({"metadata": {"finalizers": null}})).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn an_application_that_someone_replaces_becomes_theirs() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.applications().until_state("job", "RUNNING").await;
    let theirs = json!({"metadata": {"labels": null, "finalizers": null}, "spec": Job::quick().0["spec"]});
    world.applications().patch("job", theirs).await;
    world.ends(&run, "CANCELLED DELETED_EXTERNALLY").await;
    world.applications().until_state("job", "COMPLETED").await;
    assert_eq!(world.pods().get("job-driver").await.unwrap()["status"]["phase"], "Succeeded");
}
