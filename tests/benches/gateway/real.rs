//! How long a job takes to start with Kubeflow's real operator, its spark-submit and the real node.

use std::time::Instant;

use kube::{api::DynamicObject, runtime::wait::await_condition};
use sparkgate_tests::{PATIENCE, Real, World};
use tokio::time::timeout;

use crate::{
    spark_jobs::{SHORT, pi, scripted},
    times::{Times, report, timed},
};

const SAMPLES: usize = 20;

async fn until_the_driver_runs(world: &World, name: &str) {
    let runs = |pod: Option<&DynamicObject>| pod.is_some_and(|pod| pod.data["status"]["phase"] == "Running");
    let driver = format!("{name}-driver");
    timeout(PATIENCE, await_condition(world.pods().0, &driver, runs)).await.expect("the driver should run").unwrap();
}

pub async fn measure(shrink: usize) {
    let world = World::setup().real(Real::Kubeflow).start().await;
    // A script stands in for Spark in the driver, whose JVM would take the cores from the next sample.
    let job = scripted(pi(SHORT), "sleep inf");
    let direct = async |name: &str| {
        let applications = world.applications();
        let create = async { tokio::join!(applications.create(job.named(name)), until_the_driver_runs(&world, name)) };
        let time = timed(create).await;
        applications.delete(name).await;
        world.pods().until_gone(&format!("{name}-driver")).await;
        time
    };
    let submit = async |name: &str| {
        let began = Instant::now();
        let (run, ()) = tokio::join!(world.submit(name, &job), until_the_driver_runs(&world, name));
        let time = began.elapsed();
        world.cancel(&run).await;
        world.pods().until_gone(&format!("{name}-driver")).await;
        time
    };
    direct("warm-up").await;
    let [mut baseline, mut ours] = <[Times; 2]>::default();
    for number in 0..SAMPLES.div_ceil(shrink) {
        baseline.push(direct(&format!("direct-{number}")).await);
        ours.push(submit(&format!("submit-{number}")).await);
    }
    println!("With Kubeflow's real operator and the real node");
    report("Submit until the driver runs", &ours, &baseline, 50);
}
