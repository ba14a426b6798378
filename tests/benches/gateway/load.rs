//! The load of Kubeflow's own benchmark, from Submit to verdict. No call is repeated, and any error ends the benchmark.
//!
//! The rig plays operator and kubelet in five writes a run. The stand-ins need more than two cores at this rate.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    rig::{Rig, applications},
    target::Target,
    times::percentile,
};

/// 1,000 a minute.
const GAP: Duration = Duration::from_millis(60);
const RUNS_FOR: Duration = Duration::from_secs(5);
const STAGES: [&str; 3] = ["Submit acknowledged", "Submit until STARTING", "Driver ends until the verdict"];

async fn life(rig: &Rig, target: &Target, name: &str) -> [Duration; 3] {
    let began = Instant::now();
    let run = target.launch(rig, "submit", name).await;
    let acknowledged = began.elapsed();
    let mut watch = target.watch(&run).await;
    watch.until("STARTING").await;
    let started = began.elapsed();
    let driver = rig.start_driver(&run).await;
    sleep(RUNS_FOR).await;
    rig.finish_driver(&driver).await;
    let ended = Instant::now();
    let (application, status) = (applications(&run.namespace), json!({"applicationState": {"state": "COMPLETED"}}));
    let report = async { rig.set_status(&format!("{application}/{name}"), status).await };
    let verdict = async {
        watch.until("SUCCEEDED").await;
        ended.elapsed()
    };
    [acknowledged, started, tokio::join!(report, verdict).1]
}

pub async fn measure(shrink: usize) {
    let (rig, count) = (Rig::start().await, 6000 / shrink);
    let (target, began) = (rig.gateway("load", true).await, Instant::now());
    let lives = (0..count).map(async |number| {
        sleep_until(began + GAP * number as u32).await;
        Box::pin(life(&rig, &target, &format!("job-{number}"))).await
    });
    let lives = futures::future::join_all(lives).await;
    println!("Load at 1,000 a minute, with TLS and --auth kubernetes");
    println!(
        "  {count} runs succeeded in {:.0?}, with no error; peak {} MiB",
        began.elapsed(),
        target.gateway.peak_memory()
    );
    for (at, stage) in STAGES.iter().enumerate() {
        let of =
            |part: &[[Duration; 3]], percent| percentile(part.iter().map(|it| it[at].as_secs_f64() * 1e3), percent);
        let (first, last) = (of(&lives[..count / 10], 50), of(&lives[count * 9 / 10..], 50));
        let [median, high, most] = [50, 99, 100].map(|percent| of(&lives, percent));
        println!(
            "  {stage}: median {median:.0} ms, p99 {high:.0}, at most {most:.0}; first tenth {first:.0}, last {last:.0}"
        );
    }
}
