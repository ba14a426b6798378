//! The load of Kubeflow's own benchmark, from Submit to verdict, with the stand-in operator and node.

use std::time::Duration;

use futures::future::join_all;
use sparkgate::{Run, State};
use sparkgate_tests::{Job, World};
use tokio::time::{Instant, sleep_until};

use crate::times::Times;

/// 1,000 a minute.
const GAP: Duration = Duration::from_millis(60);

pub async fn measure(shrink: usize) {
    let (world, count) = (World::setup().flags("--auth kubernetes").start().await, 6000 / shrink);
    // No call is repeated, so any error shows.
    let client = world.client.clone().with_patience(Duration::ZERO);
    let (job, began) = (Job::quick().simulate("runs-for", "5s").text(), Instant::now());
    let life = async |number: usize| -> Result<Run, sparkgate::Error> {
        sleep_until(began + GAP * number as u32).await;
        let application = client.application(&world.namespace, &format!("job-{number}"));
        let run = application.submit("key", job.clone(), &Default::default()).await?.run.unwrap();
        application.wait(&run.run_id).await
    };
    let (runs, errors): (Vec<_>, Vec<_>) = join_all((0..count).map(life)).await.into_iter().partition(Result::is_ok);
    let runs: Vec<Run> = runs.into_iter().flatten().collect();
    let succeeded = runs.iter().filter(|run| run.state == State::Succeeded).count();
    println!("Load: {count} runs at 1,000 a minute, with --auth kubernetes");
    println!(
        "  {succeeded} succeeded and {} calls failed, in {:.0?}; peak {} MiB",
        errors.len(),
        began.elapsed(),
        world.gateway.peak_memory()
    );
    errors.iter().take(3).for_each(|error| println!("  {error:?}"));
    for (which, part) in [
        ("all", &runs[..]),
        ("the first tenth", &runs[..runs.len() / 10]),
        ("the last tenth", &runs[runs.len() * 9 / 10..]),
    ] {
        let mut pending = Times::default();
        part.iter().for_each(|run| pending.push(run.history[1].time.duration_since(run.accepted_at).unsigned_abs()));
        let [median, high, most] = [50, 99, 100].map(|percent| pending.percentile(percent));
        println!("  PENDING, {which}: median {median:.0} ms, p99 {high:.0} ms, at most {most:.0} ms");
    }
}
