//! Large manifests take bounded memory.

use futures::{StreamExt, future::join_all, stream};
use serde_json::json;
use sparkgate::{ErrorReason, Problem};
use sparkgate_tests::{Job, Operator, PATIENCE, World, own_cluster};

/// Almost 500 KiB.
fn large() -> Job {
    Job::quick().set("/spec/arguments", json!(vec!["x".repeat(97); 5000]))
}

#[tokio::test]
async fn two_hundred_large_applications_and_a_hundred_large_replaces_take_under_400_mib() {
    let plane = own_cluster().await;
    let mut world = World::setup().on(&plane.access).operator(Operator::None).flags("--driver-grace 1s").start().await;
    world.gateway.stop().await;
    let (applications, job) = (world.applications(), large());
    let create = async |number| drop(applications.create(job.named(&format!("old-{number}"))).await);
    stream::iter(0..200).for_each_concurrent(4, create).await;
    world.gateway.resume().await;
    // A debug build takes most of a second for each.
    world.client = world.client.clone().with_patience(5 * PATIENCE);
    for run in join_all((0..100).map(async |number| world.replace(&format!("job-{number}"), &job).await)).await {
        world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
    }
    println!("{} MiB at most", world.gateway.peak_memory());
    assert!(world.gateway.peak_memory() < 400, "{} MiB", world.gateway.peak_memory());
}

#[tokio::test]
async fn past_the_budget_a_new_run_is_refused_and_a_replay_or_a_cancel_is_not() {
    let world = World::setup().operator(Operator::None).flags("--max-manifest-mib 24").start().await;
    let submit = async |name: &str| {
        let request = world.request("POST", &format!("{name}/submit")).header("idempotency-key", "k");
        request.body(large().text()).send().await.unwrap()
    };
    let mut accepted = 0;
    let refused = loop {
        match submit(&format!("job-{accepted}")).await {
            answer if answer.status() == 202 => accepted += 1,
            answer => break answer.json::<Problem>().await.unwrap(),
        }
        assert!(accepted < 30, "nothing bounds them");
    };
    assert!(refused.reason == ErrorReason::Overloaded && refused.detail.contains("--max-manifest-mib"), "{refused}");
    assert_eq!((accepted, submit("job-0").await.status().as_u16()), (21, 200));
    assert_eq!(world.request("POST", "job-0/cancel?idempotencyKey=k").send().await.unwrap().status(), 202);
    assert_eq!(submit("one-more").await.status(), 202);
}
