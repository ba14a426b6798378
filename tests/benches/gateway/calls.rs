//! How long a caller waits, one call at a time and many at once. Each measure takes turns with direct creates.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::api::{WatchEvent, WatchParams};
use parking_lot::Mutex;

use sparkgate_sandbox::{
    proxy::{Fault, Proxy},
    stand_in::KUBEFLOW_APPLICATION,
};
use sparkgate_tests::eventually;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    rig::{Rig, send},
    target::Target,
    times::{CALLERS, Times, percentile, rate, report, timed},
};

/// Lets the work that follows from one sample end before the next.
pub const PAUSE: Duration = Duration::from_millis(30);
pub const DIRECT: &str = "direct";
pub const ROUNDS: usize = 3;
const DISTANCE_MS: u64 = 25;

/// When each run's application was first seen by a watch.
struct Births(
    Arc<Mutex<HashMap<String, Instant>>>,
    #[allow(dead_code, reason = "it ends the watch")] AbortOnDropHandle<()>,
);

impl Births {
    async fn watch(rig: &Rig, namespace: &str) -> Self {
        let (api, seen) = (KUBEFLOW_APPLICATION.within(&rig.kube, namespace), Arc::<Mutex<HashMap<_, _>>>::default());
        let mut version = api.list(&Default::default()).await.unwrap().metadata.resource_version.unwrap();
        let shared = seen.clone();
        let task = tokio::spawn(async move {
            // The API server ends each watch after five minutes.
            loop {
                let mut events = api.watch(&WatchParams::default(), &version).await.unwrap().boxed();
                while let Some(event) = events.next().await {
                    match event.unwrap() {
                        WatchEvent::Added(object) => {
                            version = object.metadata.resource_version.unwrap();
                            let run_id = object.metadata.labels.unwrap()["sparkgate.dev/run-id"].clone();
                            shared.lock().insert(run_id, Instant::now());
                        }
                        WatchEvent::Error(status) => panic!("{status:?}"),
                        _ => {}
                    }
                }
            }
        });
        Self(seen, AbortOnDropHandle::new(task))
    }

    async fn of(&self, run: &sparkgate::Run) -> Instant {
        eventually("the application", async || self.0.lock().get(&run.run_id).copied()).await
    }
}

pub async fn direct(rig: &Rig, name: &str, times: &mut Times) {
    sleep(PAUSE).await;
    times.push(timed(rig.create(DIRECT, name)).await);
    sleep(PAUSE).await;
}

async fn submits(rig: &Rig, target: &Target, births: &Births, samples: usize) {
    let [mut baseline, mut acknowledged, mut created, mut slots, mut reads, mut hops] = <[Times; 6]>::default();
    for number in 0..samples {
        let name = format!("{}-submit-{number}", target.namespace);
        direct(rig, &name, &mut baseline).await;
        let began = Instant::now();
        let run = target.launch(rig, "submit", &name).await;
        acknowledged.push(began.elapsed());
        created.push(births.of(&run).await - began);
        sleep(PAUSE).await;
        slots.push(timed(rig.create_slot(DIRECT, &name, &run)).await);
        reads.push(timed(rig.look_for_predecessors(DIRECT, "absent")).await);
        sleep(PAUSE).await;
        hops.push(timed(send(target.on("GET", &format!("{name}/runs/{}", run.run_id)))).await);
    }
    report("Floor: a slot created directly", &slots, &baseline, 50);
    report("Floor: a slot created directly", &slots, &baseline, 99);
    report("Floor: the reads before a create", &reads, &baseline, 50);
    report("Floor: a call answered from memory", &hops, &baseline, 50);
    report("Submit acknowledged", &acknowledged, &baseline, 50);
    report("Submit acknowledged", &acknowledged, &baseline, 99);
    report("Submit until the application exists", &created, &baseline, 50);
}

/// A proxy holds up each request to the API server, the gateway's and the baseline's alike.
async fn at_a_distance(rig: &Rig, samples: usize) {
    let proxy = Proxy::start(&rig.plane.access, &rig.plane.scratch.join("proxy.kubeconfig")).await.unwrap();
    let target = rig.gateway_through(&proxy.access, "distant", false).await;
    let births = Births::watch(rig, &target.namespace).await;
    proxy.inject([Fault::Delay(DISTANCE_MS).on("", "")]);
    let [mut baseline, mut acknowledged, mut created] = <[Times; 3]>::default();
    for number in 0..samples {
        let name = format!("distant-{number}");
        baseline.push(timed(rig.create_at(&proxy.url, DIRECT, &name)).await);
        let began = Instant::now();
        let run = target.launch(rig, "submit", &name).await;
        acknowledged.push(began.elapsed());
        created.push(births.of(&run).await - began);
        sleep(PAUSE + 4 * Duration::from_millis(DISTANCE_MS)).await;
    }
    println!("With {DISTANCE_MS} ms to the API server, and without authentication");
    report("Submit acknowledged", &acknowledged, &baseline, 50);
    report("Submit until the application exists", &created, &baseline, 50);
}

/// Each time counts from the answer to the request that plays the kubelet.
async fn endings(rig: &Rig, target: &Target, births: &Births, samples: usize) {
    let [mut baseline, mut succeeded, mut judged] = <[Times; 3]>::default();
    for number in 0..samples {
        let name = format!("{}-end-{number}", target.namespace);
        let start = async |run: &sparkgate::Run| {
            births.of(run).await;
            let driver = rig.start_driver(run).await;
            send(target.on("GET", &format!("{name}?until=running"))).await;
            driver
        };
        let driver = start(&target.launch(rig, "submit", &name).await).await;
        let successor = target.launch(rig, "replace", &name).await;
        let is_deleting =
            async || String::from_utf8(send(rig.api("GET", &driver)).await).unwrap().contains("deletionTimestamp");
        eventually("the old driver to be told to stop", async || is_deleting().await.then_some(())).await;
        direct(rig, &name, &mut baseline).await;
        send(rig.api("DELETE", &format!("{driver}?gracePeriodSeconds=0"))).await;
        let gone = Instant::now();
        succeeded.push(births.of(&successor).await - gone);

        let driver = start(&successor).await;
        let mut watch = target.watch(&successor).await;
        direct(rig, &format!("{name}-b"), &mut baseline).await;
        rig.finish_driver(&driver).await;
        judged.push(timed(watch.until("SUCCEEDED")).await);
    }
    report("Old pods gone until the successor's application exists", &succeeded, &baseline, 50);
    report("Driver ends until the watcher has the verdict", &judged, &baseline, 50);
}

/// The machine's speed drifts, so the rates take turns, and each figure is a median of the rounds.
async fn bursts(rig: &Rig, target: &Target, count: usize) {
    let (run, mut rounds) = (target.launch(rig, "submit", "model").await, Vec::new());
    for round in 0..ROUNDS {
        let name = |number| format!("{}-burst-{round}-{number}", target.namespace);
        let direct = rate(count, async |number| rig.create(DIRECT, &name(number)).await).await;
        let floor = rate(count, async |number| rig.create_slot(DIRECT, &name(number), &run).await).await;
        let start = async |number| {
            let name = name(count + number);
            rig.create_slot(DIRECT, &name, &run).await;
            rig.look_for_predecessors(DIRECT, &name).await;
            rig.create(DIRECT, &name).await;
        };
        let starts = rate(count / 2, start).await;
        let began = Instant::now();
        let ours = rate(count, async |number| target.launch(rig, "submit", &name(number)).await).await;
        target.until_none("PENDING").await;
        let created = count as f64 / began.elapsed().as_secs_f64();
        rounds.push([direct, floor / direct, ours, ours / direct, created, direct / created, direct / starts]);
        target.until_quiet().await;
    }
    let [direct, floor, ours, ratio, created, last, least] =
        std::array::from_fn(|at| percentile(rounds.iter().map(|it| it[at]), 50));
    println!("  Floor: slots created directly by {CALLERS} callers, {floor:.2} of direct creates");
    println!("  Floor: a slot, the reads and an application, all sent directly, take {least:.2} of their time");
    println!("  {CALLERS} callers: {ours:.0} Submits a second, {ratio:.2} of {direct:.0} direct creates");
    println!("  {CALLERS} callers: their applications exist at {created:.0} a second");
    println!("  {CALLERS} callers: the last of {count} exists after {last:.2} of the direct creates' time");
}

pub async fn measure(shrink: usize) {
    let rig = Rig::start().await;
    rig.namespace(DIRECT).await;
    for (namespace, secure) in [("open", false), ("secure", true)] {
        let target = rig.gateway(namespace, secure).await;
        println!("{}", if secure { "With TLS and --auth kubernetes" } else { "Without authentication" });
        println!("  Idle: {} MiB resident", target.gateway.memory());
        let births = Births::watch(&rig, namespace).await;
        submits(&rig, &target, &births, 1000 / shrink).await;
        endings(&rig, &target, &births, 40 / shrink).await;
        drop(births);
        bursts(&rig, &target, 2000 / shrink).await;
    }
    at_a_distance(&rig, 200 / shrink).await;
}
