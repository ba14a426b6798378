//! What other jobs' pods in its namespace add to a Replace.

use std::time::Duration;

use sparkgate::Run;
use tokio::time::sleep;

use crate::{
    rig::Rig,
    target::Target,
    times::{Times, at_once},
};

const SAMPLES: usize = 15;
const PODS_OF_A_JOB: usize = 5;

async fn replaces(rig: &Rig, target: &Target, prefix: &str) -> f64 {
    let mut times = Times::default();
    for number in 0..SAMPLES {
        times.push(target.time_a_rerun(rig, &format!("{prefix}-{number}")).await.1);
        // On a current etcd, a list of pods that closely follows another waits for it.
        sleep(Duration::from_millis(200)).await;
    }
    times.median()
}

pub async fn measure(shrink: usize) {
    let (rig, pods) = (Rig::start().await, 50_000 / shrink);
    let target = rig.gateway("crowd", true).await;
    let alone = replaces(&rig, &target, "alone").await;
    let model = target.launch(&rig, "submit", "model").await;
    let add = async |number: usize| {
        let other = Run { name: format!("other-{}", number / PODS_OF_A_JOB), ..model.clone() };
        rig.pod(&other, &format!("other-exec-{number}"), "executor").await
    };
    at_once(pods, add).await;
    target.until_quiet().await;
    let crowded = replaces(&rig, &target, "crowded").await;
    println!(
        "Replace until STARTING: {alone:.0} ms with no pods, {crowded:.0} ms with {pods}, or {:.2} times",
        crowded / alone
    );
}
