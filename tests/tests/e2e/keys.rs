//! Guarantee 2, and the contract's table of keys.

use serde_json::json;
use sparkgate::{CancelParams, ErrorReason, GetParams, IfChanged, ReplaceParams, State, SubmitParams};
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{Job, World, eventually, refusal, status};

#[tokio::test]
async fn a_key_replays_after_its_object_is_deleted_after_later_runs_and_after_a_restart() {
    let mut world = World::setup().flags("--lease-duration 3s").start().await;
    let job = Job::quick();
    let first = world.ends(&world.try_submit("job", "k", &job).await.unwrap().run.unwrap(), "SUCCEEDED").await;
    let replays = async |world: &World| {
        let again = world.try_submit("job", "k", &job).await.unwrap();
        assert_eq!((again.replayed, again.run.as_ref()), (true, Some(&first)));
        let by_key = GetParams { idempotency_key: Some("k".into()), ..Default::default() };
        assert_eq!(world.app("job").get(None, &by_key).await.unwrap(), first);
    };
    world.applications().delete("job").await;
    world.applications().until_gone("job").await;
    replays(&world).await;
    for _ in 0..2 {
        world.ends(&world.submit("job", &job).await, "SUCCEEDED").await;
        replays(&world).await;
    }
    world.slots().until("job", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    world.gateway.kill();
    world.gateway.resume().await;
    replays(&world).await;
    assert_eq!(world.witness.all_drivers().await, 3);
}

#[tokio::test]
async fn a_known_key_replays_only_the_same_verb_and_manifest() {
    let world = World::start().await;
    let (job, other) = (Job::quick().endless(), Job::quick());
    let submitted = world.try_submit("a", "k", &job).await.unwrap().run.unwrap();
    let replaced = world.try_replace("b", "k", &job).await.unwrap().run.unwrap();
    assert_ne!(submitted.run_id, replaced.run_id, "a key's scope is the name");

    let as_yaml = serde_saphyr::to_string(&job.0).unwrap();
    let again = world.app("a").submit("\"k\"", as_yaml.clone(), &Default::default()).await.unwrap();
    assert_eq!((again.replayed, again.run.unwrap().run_id), (true, submitted.run_id.clone()));
    let again = world.app("b").replace("k", as_yaml, &Default::default()).await.unwrap();
    assert_eq!((again.replayed, again.run.unwrap().run_id), (true, replaced.run_id.clone()));

    for (answer, run) in [
        (world.try_submit("a", "k", &other).await, &submitted),
        (world.try_replace("a", "k", &job).await, &submitted),
        (world.try_replace("b", "k", &other).await, &replaced),
        (world.try_submit("b", "k", &job).await, &replaced),
    ] {
        let problem = refusal(answer);
        assert_eq!((problem.status, problem.reason), (422, ErrorReason::IdempotencyKeyReused));
        assert_eq!(problem.run_id.as_ref(), Some(&run.run_id));
    }
    let lenient = SubmitParams { if_changed: IfChanged::Replay, ..Default::default() };
    let again = world.app("a").submit("k", other.text(), &lenient).await.unwrap();
    assert_eq!((again.replayed, again.warnings.len(), again.run.unwrap().run_id), (true, 1, submitted.run_id));
}

#[tokio::test]
async fn a_key_that_was_cancelled_before_it_arrived_starts_and_replaces_nothing() {
    let world = World::start().await;
    let cancel = async |key: &str| {
        let params = CancelParams { idempotency_key: Some(key.into()), ..Default::default() };
        world.app("job").cancel(&params).await.unwrap().run.unwrap()
    };
    let early = cancel("early").await;
    assert_eq!((status(&early), early.is_final), ("CANCELLED CANCEL_REQUESTED".into(), true));
    assert_eq!(refusal(world.app("job").get(None, &Default::default()).await).status, 404);
    let overtaken = world.try_submit("job", "early", &Job::quick()).await.unwrap();
    assert_eq!((overtaken.replayed, overtaken.run), (true, Some(early)));

    let live = world.run("job", &Job::quick().endless()).await;
    let late = cancel("late").await;
    let overtaken = world.try_replace("job", "late", &Job::quick()).await.unwrap();
    assert_eq!((overtaken.replayed, overtaken.run), (true, Some(late)));
    let latest = world.app("job").get(None, &Default::default()).await.unwrap();
    assert_eq!((latest.run_id, latest.state), (live.run_id, State::Running));
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn submit_is_refused_by_a_live_run_and_accepted_behind_a_stopping_one() {
    let world = World::start().await;
    let live =
        world.run("job", &Job::quick().endless().simulate("stop-takes", "1h").set("/spec/executor", json!({}))).await;
    let problem = refusal(world.try_submit("job", "k", &Job::quick()).await);
    assert_eq!(
        (problem.status, problem.reason, problem.run_id),
        (409, ErrorReason::NameInUse, Some(live.run_id.clone()))
    );
    world.cancel(&live).await;
    let next = world.try_submit("job", "k", &Job::quick()).await.unwrap();
    assert!(!next.replayed, "the refusal used up the key");
    let last = world.replace("job", &Job::quick()).await;
    let skipped = world.ends(&next.run.unwrap(), "REPLACED REPLACE_REQUESTED").await;
    world.pods().until_deleting("job-driver").await;
    world.pods().force_delete("job-driver").await;
    world.ends(&live, "CANCELLED CANCEL_REQUESTED").await;
    world.ends(&last, "SUCCEEDED").await;
    assert_eq!(world.witness.drivers(&skipped.run_id).await, 0);
}

#[tokio::test]
async fn someone_elses_live_application_refuses_submit_and_yields_to_replace() {
    let world = World::start().await;
    world.applications().create(Job::quick().endless().named("job")).await;
    world.applications().create(Job::quick().named("done")).await;
    world.applications().until_state("job", "RUNNING").await;
    world.applications().until_state("done", "COMPLETED").await;
    // Submit goes by the caches. Watches deliver in order, so those have all of that once this run is through.
    world.ends(&world.submit("marker", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(refusal(world.try_submit("job", "k", &Job::quick()).await).reason, ErrorReason::NameInUse);
    assert_eq!(world.slots().get("job").await, None);
    world.ends(&world.try_replace("job", "k", &Job::quick()).await.unwrap().run.unwrap(), "SUCCEEDED").await;
    world.ends(&world.submit("done", &Job::quick()).await, "SUCCEEDED").await;
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn someone_elses_failed_application_has_its_name_until_its_driver_ends_even_if_the_watch_lags() {
    let world = World::setup().proxied().flags("--lease-duration 1h").start().await;
    world.applications().create(Job::quick().endless().named("job")).await;
    world.applications().until_state("job", "RUNNING").await;
    world.applications().set_status("job", json!({"applicationState": {"state": "FAILED"}})).await;
    // Watches deliver in order, so the caches have all of that once this run is through.
    world.ends(&world.submit("marker", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(refusal(world.try_submit("job", "k", &Job::quick()).await).reason, ErrorReason::NameInUse);

    world.proxy().inject([Fault::Silence.on("watch", "pods")]);
    world.pods().force_delete("job-driver").await;
    assert_eq!(world.submit("job", &Job::quick()).await.state, State::Pending);
}

#[tokio::test]
async fn replace_can_insist_on_the_run_that_it_replaces() {
    let world = World::start().await;
    let expecting = async |key: &str, id: &str| {
        let params = ReplaceParams { expected_run_id: Some(id.into()), ..Default::default() };
        world.app("job").replace(key, Job::quick().endless().text(), &params).await
    };
    assert_eq!(refusal(expecting("a", "none").await).reason, ErrorReason::RunMismatch);
    let first = world.submit("job", &Job::quick().endless()).await;
    let second = expecting("a", &first.run_id).await.unwrap().run.unwrap();
    assert!(expecting("a", &first.run_id).await.unwrap().replayed);
    let problem = refusal(expecting("b", &first.run_id).await);
    assert_eq!((problem.status, problem.reason, problem.run_id), (409, ErrorReason::RunMismatch, Some(second.run_id)));
}

#[tokio::test]
async fn a_key_survives_the_loss_of_its_slot_once_it_is_retired() {
    let world = World::start().await;
    let first = world.try_submit("job", "k", &Job::quick()).await.unwrap().run.unwrap();
    world.ends(&first, "SUCCEEDED").await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    eventually("the SparkRun", async || world.spark_runs().list().await.pop()).await;
    world.slots().delete("job").await;
    assert_eq!(world.try_submit("job", "k", &Job::quick()).await.unwrap().run.unwrap().run_id, first.run_id);
}
