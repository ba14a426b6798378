//! The most memory that 200 large applications and 100 large Replaces at once take. It fails at 400 MiB.

use futures::{StreamExt, future::join_all, stream};
use sparkgate_tests::{Job, Operator, PATIENCE, World, own_cluster};

#[tokio::main]
async fn main() {
    let plane = own_cluster().await;
    let mut world = World::setup().on(&plane.access).operator(Operator::None).flags("--driver-grace 1s").start().await;
    world.gateway.stop().await;
    let (applications, job) = (world.applications(), Job::large());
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
