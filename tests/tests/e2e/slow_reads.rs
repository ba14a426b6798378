//! What happens while the list of pods that proves a name free is on its way.

use std::time::Duration;

use serde_json::json;
use sparkgate::{Run, State};
use sparkgate_sandbox::proxy::HeldReply;
use sparkgate_tests::{Job, PATIENCE, World, says, status};
use tokio::time::{sleep, timeout};

/// A run named `job`, and the reply that says that it has no pods.
async fn submitted(world: &World) -> (Run, HeldReply) {
    let reply = world.proxy().hold("list", "pods");
    let run = world.submit("job", &Job::quick()).await;
    (run, timeout(PATIENCE, reply).await.unwrap().unwrap())
}

fn creates(world: &World) -> usize {
    world.proxy().count("create", "sparkapplications")
}

#[tokio::test]
async fn a_run_that_is_cancelled_meanwhile_gets_no_application() {
    let world = World::setup().proxied().start().await;
    let (run, reply) = submitted(&world).await;
    world.cancel(&run).await;
    drop(reply);
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    // The name's steps never overlap, so the cancelled run has had its chance once the next is through.
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(creates(&world), 1);
}

#[tokio::test]
async fn a_driver_that_appears_meanwhile_is_waited_for() {
    let world = World::setup().proxied().start().await;
    let marker = world.run("marker", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    let (run, reply) = submitted(&world).await;
    world.plant_pod("late", json!({"sparkoperator.k8s.io/app-name": "job", "spark-role": "driver"}), "1h").await;
    // One watch delivers the pods in order, so the gateway has seen that driver once it shows this deletion.
    world.pods().delete("marker-driver").await;
    world.until_status(&marker, "RUNNING DRIVER_TERMINATING").await;
    drop(reply);
    let run = world.until(&run, |run| says(run, "pod late") || run.state != State::Pending).await;
    assert_eq!((&*status(&run), creates(&world)), ("PENDING WAITING_FOR_PREDECESSOR", 1));
}

#[tokio::test]
async fn a_stranger_that_takes_the_drivers_name_meanwhile_is_waited_for() {
    let world = World::setup().proxied().start().await;
    let (run, reply) = submitted(&world).await;
    // No watch covers such a pod. It is read again after a list that has taken over a second.
    sleep(Duration::from_secs(1)).await;
    world.plant_pod("job-driver", json!({}), "1h").await;
    drop(reply);
    let run = world.until(&run, |run| says(run, "job-driver") || run.state != State::Pending).await;
    assert_eq!((&*status(&run), creates(&world)), ("PENDING DRIVER_NAME_TAKEN", 0));
}
