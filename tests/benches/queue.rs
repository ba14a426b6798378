//! A burst in front of a slow operator, with a queue and without; and what a long line costs in writes.
//! The arguments `burst` and `line` choose one. It fails if the queue does not do its job. `docs/reference/performance.md` has the figures.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sparkgate::Run;
use sparkgate_tests::{Job, World, eventually, own_cluster, status};
use tokio::time::sleep;

const BURST: usize = 1000;
const ADMISSIONS: usize = 10;
const IDLE: Duration = Duration::from_secs(20);
/// No phase takes as long, so this only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(30 * 60);

async fn submit_all(world: &World, numbers: std::ops::Range<usize>, job: &Job, options: Value) -> Vec<Run> {
    let submit = async |number| world.submit_with(&format!("job-{number:05}"), job, options.clone()).await;
    stream::iter(numbers).map(submit).buffered(32).collect().await
}

async fn until_zero(world: &World, metric: &str) {
    let began = Instant::now();
    while world.gateway.metric(metric).await > 0.0 {
        assert!(began.elapsed() < LIMIT, "{metric} stays above 0");
        sleep(Duration::from_secs(2)).await;
    }
}

/// Ten workers that take 2 s for each submission need 200 s for all, and a run may take 60 s to start.
async fn burst(max_starting: Option<usize>) -> BTreeMap<String, usize> {
    let cluster = own_cluster().await;
    let world = World::setup().on(&cluster.access).flags("--start-timeout 60s").start().await;
    world.set_queue("q", json!({"maxStarting": max_starting})).await;
    let (began, job) = (Instant::now(), Job::quick().simulate("submit-takes", "2s"));
    let runs = submit_all(&world, 0..BURST, &job, json!({"queue": max_starting.map(|_| "q")})).await;
    let accepted = began.elapsed();
    until_zero(&world, "runs{").await;
    let (ended, mut verdicts) = (began.elapsed(), BTreeMap::new());
    for run in &runs {
        *verdicts.entry(status(&world.now(run).await)).or_default() += 1;
    }
    println!("maxStarting {max_starting:?}: accepted in {accepted:.0?}, all ended after {ended:.0?}: {verdicts:?}");
    verdicts
}

/// The writes of one admission, from the end of the run that had the place until the next one's driver runs.
async fn admission(world: &World, runs: &[Run]) -> f64 {
    let writes =
        || world.proxy().count("create update patch delete", "sparkslots sparkqueues sparkmanifests sparkapplications");
    until_writes_stop(world).await;
    let before = writes();
    sleep(IDLE).await;
    assert_eq!(writes(), before, "waiting has cost writes");
    for pair in runs.windows(2) {
        let ends_now = json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/runs-for": "0s"}}});
        world.pods().patch(&format!("{}-driver", pair[0].name), ends_now).await;
        world.running(&pair[1]).await;
    }
    (writes() - before) as f64 / (runs.len() - 1) as f64
}

/// Each run's manifest leaves its slot once, soon after its acceptance.
async fn until_writes_stop(world: &World) {
    let began = Instant::now();
    loop {
        let before = world.proxy().count("create update patch", "sparkslots sparkmanifests sparkqueues");
        sleep(Duration::from_secs(8)).await;
        if world.proxy().count("create update patch", "sparkslots sparkmanifests sparkqueues") == before {
            return;
        }
        assert!(began.elapsed() < LIMIT, "the writes never stop");
    }
}

async fn line() {
    let cluster = own_cluster().await;
    let world = World::setup().on(&cluster.access).proxied().start().await;
    world.set_queue("q", json!({"maxRunning": 1, "maxStarting": 1})).await;
    let (job, options, mut runs) = (Job::quick().endless(), || json!({"queue": "q"}), Vec::new());
    for number in 0..=2 * ADMISSIONS {
        runs.extend(submit_all(&world, number..number + 1, &job, options()).await);
    }
    world.running(&runs[0]).await;
    let short = admission(&world, &runs[..=ADMISSIONS]).await;
    let (began, memory) = (Instant::now(), world.gateway.memory());
    submit_all(&world, runs.len()..runs.len() + 10_000, &job, options()).await;
    let accepted = began.elapsed();
    let queued = format!("queue_runs{{queue=\"{}/q\",stage=\"queued\"", world.namespace);
    eventually("the line", async || (world.gateway.metric(&queued).await > 10_000.0).then_some(())).await;
    let long = admission(&world, &runs[ADMISSIONS..]).await;
    println!(
        "writes for one run's end and the next one's start: {short} with {} waiting, {long} with 10,000",
        2 * ADMISSIONS
    );
    println!(
        "the 10,000 were accepted in {accepted:.0?}, and take {} MiB",
        world.gateway.memory().saturating_sub(memory)
    );
    assert!(long < short + 2.0);
}

#[tokio::main]
async fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    if wants("burst") {
        assert_eq!(burst(Some(20)).await, [("SUCCEEDED".into(), BURST)].into());
        assert!(burst(None).await.keys().any(|verdict| verdict.contains("START_TIMEOUT")));
    }
    if wants("line") {
        line().await;
    }
}
