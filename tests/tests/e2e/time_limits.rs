//! `timeoutSeconds`.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sparkgate::{CancelParams, State};
use sparkgate_tests::{Job, Operator, World};

use crate::verdicts::let_end;

#[tokio::test]
async fn a_job_that_hangs_fails_at_its_limit_and_is_not_retried() {
    for (operator, job) in [(Operator::Kubeflow2, Job::quick()), (Operator::Apache, Job::apache())] {
        let world = World::setup().operator(operator).start().await;
        let run = world.submit_with("job", &job.polite(), json!({"timeoutSeconds": 2, "retries": 3})).await;
        assert_eq!(run.times_out_at, None);
        let run = world.ends(&run, "FAILED RUN_TIMEOUT").await;
        assert!(run.finished_at.unwrap() >= run.started_at.unwrap() + SignedDuration::from_secs(2));
        assert_eq!((run.attempts.len(), run.times_out_at, world.witness.pods(&run.run_id).await), (1, None, 0));
    }
}

#[tokio::test]
async fn the_limit_runs_on_through_attempts_and_strikes_between_them() {
    let world = World::start().await;
    let options = json!({"timeoutSeconds": 3600, "retries": 1, "retryDelaySeconds": 600});
    let run = world.running(&world.submit_with("job", &Job::quick().endless(), options).await).await;
    assert_eq!(run.times_out_at, run.started_at.map(|at| at + SignedDuration::from_hours(1)));
    world.pods().evict("job-driver").await;
    assert_eq!(world.until_status(&run, "STARTING RESTARTING").await.times_out_at, run.times_out_at);
    world.edit_record("job", |record| record["recovery"]["timesOutAt"] = json!(Timestamp::now())).await;
    world.ends(&run, "FAILED RUN_TIMEOUT").await;
    assert_eq!(world.witness.drivers(&run.run_id).await, 1);
}

#[tokio::test]
async fn time_in_queued_does_not_count() {
    let world = World::start().await;
    let run = world.submit_with("job", &Job::quick().endless(), json!({"timeoutSeconds": 3600})).await;
    let limit = world.running(&run).await.times_out_at.unwrap();
    world.applications().until_state("job", "RUNNING").await;
    world.applications().patch("job", json!({"spec": {"suspend": true}})).await;
    assert_eq!(world.until(&run, |run| run.state == State::Queued).await.times_out_at, None);
    // As if it had all begun two hours ago.
    let earlier = |time: Timestamp| json!(time - SignedDuration::from_hours(2));
    let (was_due, queued_since) = (earlier(limit), earlier(Timestamp::now()));
    let backdate = |record: &mut serde_json::Value| {
        (record["recovery"]["timesOutAt"], record["recovery"]["queuedSince"]) = (was_due.clone(), queued_since.clone())
    };
    world.edit_record("job", backdate).await;
    world.applications().until_state("job", "SUSPENDED").await;
    world.applications().patch("job", json!({"spec": {"suspend": false}})).await;
    assert!(world.running(&run).await.times_out_at.unwrap() >= limit);
}

#[tokio::test]
async fn a_job_that_finished_in_time_keeps_its_verdict_though_no_gateway_saw_it_until_later() {
    for is_driver_gone in [false, true] {
        let mut world = World::setup().flags("--driver-grace 2s").start().await;
        let run = world.submit_with("job", &Job::quick().endless(), json!({"timeoutSeconds": 3600})).await;
        world.until(&run, |run| run.started_at.is_some()).await;
        world.gateway.stop().await;
        let_end(&world, "job-driver").await;
        world.applications().until_state("job", "COMPLETED").await;
        if is_driver_gone {
            world.pods().force_delete("job-driver").await;
        }
        world.edit_record("job", |record| record["recovery"]["timesOutAt"] = json!(Timestamp::now())).await;
        world.gateway.resume().await;
        world.ends(&run, "SUCCEEDED").await;
    }
}

#[tokio::test]
async fn a_run_says_when_a_delayed_cancel_will_strike() {
    let world = World::start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let params = CancelParams { run_id: Some(run.run_id.clone()), delay_seconds: Some(3600), ..Default::default() };
    let asked = Timestamp::now();
    world.app("job").cancel(&params).await.unwrap();
    let due = world.until(&run, |run| run.cancels_at.is_some()).await.cancels_at.unwrap();
    assert!((asked..Timestamp::now()).contains(&(due - SignedDuration::from_hours(1))));
}
