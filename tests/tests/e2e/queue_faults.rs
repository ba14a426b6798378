//! Queues through crashes, changes of leader and failed reads; and what waiting and admitting cost.

use serde_json::json;
use sparkgate::State;
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{Job, PATIENCE, World, eventually};

use crate::{
    queues::{join, until_empty},
    verdicts::let_end,
};

#[tokio::test]
async fn no_cap_is_exceeded_and_no_place_leaks_while_leaders_are_killed() {
    let mut world = World::setup().flags("--lease-duration 3s").proxied().start().await;
    world.set_queue("q", json!({"maxRunning": 2, "paused": true})).await;
    let mut runs = Vec::new();
    for number in 0..10 {
        runs.push(join(&world, &format!("job-{number}"), &Job::quick()).await);
    }
    world.client.resume_queue(&world.namespace, "q").await.unwrap();
    // Each dies with a write that has landed, and of which it has not heard: a ledger's, a slot's, and a create.
    for (verb, resource) in [("patch", "sparkqueues"), ("update", "sparkslots"), ("create", "sparkapplications")] {
        let held = world.proxy().hold(verb, resource);
        runs.push(join(&world, &format!("before-{verb}"), &Job::quick()).await);
        let _held = tokio::time::timeout(PATIENCE, held).await.unwrap().unwrap();
        world.gateway.kill();
        world.gateway.resume().await;
    }
    for run in &runs {
        world.ends(run, "SUCCEEDED").await;
    }
    assert_eq!(world.witness.all_drivers().await, runs.len());
    assert!(world.witness.most_live_drivers().await <= 2);
    until_empty(&world).await;
}

#[tokio::test]
async fn no_run_starts_before_its_admission_is_stored() {
    let world = World::setup().proxied().start().await;
    world.set_queue("q", json!({"maxRunning": 1})).await;
    world.proxy().inject([Fault::Status(500).on("patch", "sparkqueues")]);
    let run = join(&world, "job", &Job::quick()).await;
    eventually("a refused write", async || world.gateway.log().contains("cannot admit runs").then_some(())).await;
    world.ends(&world.submit("unqueued", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!((world.now(&run).await.state, world.applications().get("job").await), (State::Queued, None));
    world.proxy().heal();
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_place_whose_slot_cannot_be_read_is_kept_and_one_whose_slot_is_deleted_is_freed() {
    let mut world = World::setup().proxied().start().await;
    world.set_queue("q", json!({"maxRunning": 1})).await;
    world.running(&join(&world, "first", &Job::quick().endless()).await).await;
    let second = join(&world, "second", &Job::quick()).await;
    world.queues().until("q", |queue| queue["status"]["running"] == 1 && queue["status"]["turns"] == json!([])).await;
    world.gateway.stop().await;
    // This is how a later release's slot looks, of which the gateway can tell nothing.
    world.slots().patch("first", json!({"spec": {"format": 99}})).await;
    world.gateway.resume().await;
    let status = &world.queues().until("q", |queue| queue["status"]["running"] == 0).await["status"];
    assert_eq!((status["places"].as_array().unwrap().len(), &status["turns"]), (1, &json!([])));
    assert!(status["places"][0].as_str().unwrap().contains("/first "));
    world.slots().delete("first").await;
    world.ends(&second, "SUCCEEDED").await;
    until_empty(&world).await;
}

#[tokio::test]
async fn an_admission_writes_nothing_to_the_runs_that_go_on_waiting() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 1})).await;
    let mut runs = Vec::new();
    for number in 0..8 {
        runs.push(join(&world, &format!("job-{number}"), &Job::quick().endless()).await);
    }
    let versions = async || {
        let waiting = world.slots().list().await.into_iter().skip(2);
        // Each run's manifest leaves its slot once, soon after its acceptance.
        let settled =
            |slot: serde_json::Value| slot["metadata"]["annotations"]["sparkgate.dev/notes"].is_null().then_some(slot);
        waiting.map(settled).collect::<Option<Vec<_>>>()
    };
    let before = eventually("the manifests to be put away", versions).await;
    world.running(&runs[0]).await;
    let_end(&world, "job-0-driver").await;
    world.running(&runs[1]).await;
    assert_eq!(world.now(&runs[7]).await.queue.unwrap().position, Some(6));
    assert_eq!((before.len(), versions().await), (6, Some(before)));
}
