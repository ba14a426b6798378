//! Memory, start-up and the cost of a call, as live and retained runs grow. The rig plays operator and kubelet.

use std::time::Duration;

use serde_json::json;
use sparkgate::Run;
use sparkgate_crds::{NAME_LABEL, Record, RetiredRun, SparkRun};
use sparkgate_tests::eventually;
use tokio::time::{sleep, timeout};

use crate::{
    rig::{Rig, send},
    target::Target,
    times::{Times, at_once, timed},
};

const EXECUTORS: usize = 4;
const SAMPLES: usize = 60;
const RERUNS: usize = 3;
const MAX_LISTING: Duration = Duration::from_mins(10);

async fn add_live(rig: &Rig, target: &Target, runs: &mut Vec<Run>, total: usize) {
    let first = runs.len();
    let new =
        at_once(total - first, async |number| target.launch(rig, "submit", &format!("job-{}", first + number)).await)
            .await;
    target.until_none("PENDING").await;
    let populate = async |number: usize| {
        let run: &Run = &new[number];
        for executor in 0..EXECUTORS {
            rig.pod(run, &format!("{}-exec-{executor}", run.name), "executor").await;
        }
        rig.start_driver(run).await;
    };
    at_once(new.len(), populate).await;
    runs.extend(new);
    while let running = target.count("RUNNING").await
        && running < total
    {
        eventually("progress", async || (target.count("RUNNING").await > running).then_some(())).await;
        sleep(Duration::from_secs(1)).await;
    }
}

/// Finished copies of a live run's record, spread over the live names.
async fn add_retained(rig: &Rig, target: &Target, names: usize, count: usize) {
    let root = format!("/apis/sparkgate.dev/v1/namespaces/{}", target.namespace);
    let slot: sparkgate_crds::SparkSlot =
        serde_json::from_slice(&send(rig.api("GET", &format!("{root}/sparkslots/job-0"))).await).unwrap();
    let store = async |number: usize| {
        let mut record: Record = slot.spec.runs[0].clone();
        let (run, name) = (&mut record.run, format!("job-{}", number % names));
        (run.name, run.run_id, run.idempotency_key) =
            (name.clone(), format!("{number:020}-00000000"), number.to_string());
        (run.state, run.is_final, run.finished_at) =
            (sparkgate_crds::State::Succeeded, true, Some(jiff::Timestamp::now()));
        let mut object = json!(SparkRun::new(&format!("{name}.{number:020}"), RetiredRun { format: 1, record }));
        object["metadata"]["labels"] = json!({NAME_LABEL: name});
        send(rig.api("POST", &format!("{root}/sparkruns")).json(&object)).await;
    };
    at_once(count, store).await;
}

/// A replica is ready before it has a long list of retained runs.
async fn until_listed(target: &Target, retained: usize) {
    let listing = async {
        while target.metric("retained_runs ").await < retained {
            sleep(Duration::from_secs(1)).await;
        }
    };
    timeout(MAX_LISTING, listing).await.expect("the retained runs should be listed");
}

/// Restarts the gateway, gives each live run a watcher, and prints one row.
async fn row(rig: &Rig, target: &mut Target, runs: &[Run], retained: usize) {
    target.until_quiet().await;
    let grown = target.gateway.memory();
    target.gateway.stop().await;
    let ready = timed(target.gateway.resume()).await.as_secs_f64();
    let listed = ready + timed(until_listed(target, retained)).await.as_secs_f64();
    let before = target.gateway.memory();
    let watch = async |client: &reqwest::Client, number: usize| {
        let Run { name, run_id, .. } = &runs[number];
        let request = target.on("GET", &format!("{name}/watch?runId={run_id}")).build().unwrap();
        client.execute(request).await.unwrap().error_for_status().unwrap()
    };
    let watchers = at_once(runs.len(), |number| watch(&rig.multiplexed, number)).await;
    let multiplexed = target.gateway.memory();
    drop(watchers);
    let is_closed = async || target.metric("streams ").await == 0;
    eventually("those streams to close", async || is_closed().await.then_some(())).await;
    let _watchers = at_once(runs.len(), |number| watch(&rig.http, number)).await;
    sleep(Duration::from_secs(5)).await;
    let mut times = <[Times; 7]>::default();
    for number in 0..SAMPLES {
        let name = format!("probe-{}-{retained}-{number}", runs.len());
        times[0].push(timed(rig.create("default", &name)).await);
        sleep(Duration::from_millis(20)).await;
        times[1].push(timed(target.launch(rig, "submit", &name)).await);
        sleep(Duration::from_millis(40)).await;
        let known = runs.get(number % runs.len().max(1)).map_or(&name, |run| &run.name);
        times[2].push(timed(send(target.on("GET", known))).await);
        times[3].push(timed(send(target.on("GET", &format!("{known}/runs")))).await);
        times[4].push(timed(send(target.request("GET", "/v1/applications?pageSize=1"))).await);
    }
    target.until_none("PENDING").await;
    // Each start and each step of a drain needs a live list of pods, which goes through the whole namespace.
    for number in 0..RERUNS {
        let (submit, replace) = target.time_a_rerun(rig, &format!("start-{}-{retained}-{number}", runs.len())).await;
        times[5].push(submit);
        times[6].push(replace);
    }
    let (live, memory) = (runs.len(), target.gateway.memory());
    let times = times.map(|times| format!("{:.2}", times.median())).join(" | ");
    println!(
        "| {live} | {} | {retained} | {grown} | {before} | {multiplexed} | {memory} | {ready:.1} | {listed:.1} | {times} |",
        live * (1 + EXECUTORS)
    );
}

pub async fn measure(shrink: usize) {
    let rig = Rig::start().await;
    let (mut target, mut runs) = (rig.gateway("scale", true).await, Vec::new());
    println!("Scale, with TLS and --auth kubernetes; memory in MiB, start-up in s, medians in ms");
    println!(
        "| Live runs, watchers | Pods | Retained | Before the restart | No watchers | HTTP/2 | HTTP/1.1 | Ready | All listed | Direct create | Submit | Get | ListRuns | List | Submit until STARTING | Replace until STARTING |"
    );
    for live in [0, 1000 / shrink, 10_000 / shrink] {
        add_live(&rig, &target, &mut runs, live).await;
        row(&rig, &mut target, &runs, 0).await;
    }
    add_retained(&rig, &target, runs.len(), 100_000 / shrink).await;
    row(&rig, &mut target, &runs, 100_000 / shrink).await;
}
