//! Three replicas on a real API server take mixed calls, while everything around them is killed, frozen, cut and slowed.
//!
//! `SPARKGATE_CHAOS=10000,200` sets the number of calls and names, and `SPARKGATE_SEED` their choice.

mod callers;
mod checker;
mod history;
mod shared;

use std::{
    cell::Cell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures::future::join_all;
use rustix::process::Signal;
use sparkgate::Client;
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    crds,
    proxy::{Fault, Proxy},
    stand_in::{self, KUBEFLOW_APPLICATION, Kubeflow, POD, Scope, Type},
};
use sparkgate_tests::{Gateway, PATIENCE, eventually, status};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    callers::Callers,
    checker::{Checker, Faults},
    history::Shared,
    shared::{NAMESPACE, evict_drivers, setting},
};

const FLAGS: &str = "--lease-duration 3s --driver-grace 15s";
const CALLERS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    KillLeader,
    FreezeLeader,
    ProxyFault,
    RestartEtcd,
    KillFollower,
    StopLeader,
    RestartApiServer,
    Throttle,
    Delay,
}

struct Rig {
    plane: ControlPlane,
    replicas: Vec<(Gateway, Proxy)>,
    history: Shared,
}

impl Rig {
    async fn leader(&self) -> usize {
        eventually("a leader", async || self.replicas.iter().position(|(replica, _)| replica.leads())).await
    }

    async fn strike(&mut self, blow: Blow, random: &mut Rng) {
        let leader = self.leader().await;
        let target = if blow == Blow::KillFollower { (leader + 1) % self.replicas.len() } else { leader };
        let replica = &mut self.replicas[target].0;
        match blow {
            Blow::KillLeader | Blow::KillFollower => {
                replica.kill();
                replica.resume().await;
            }
            Blow::StopLeader => {
                replica.stop().await;
                replica.resume().await;
            }
            Blow::FreezeLeader => {
                replica.signal(Signal::STOP);
                let others = || self.replicas.iter().enumerate().filter(|(at, _)| *at != leader);
                eventually("another leader", async || others().find(|(_, (other, _))| other.leads())).await;
                // The successor gets time to make the frozen one's view out of date.
                sleep(Duration::from_millis(random.u64(..3000))).await;
                self.replicas[leader].0.signal(Signal::CONT);
            }
            Blow::ProxyFault => {
                let statuses = [403, 410, 429, 500, 503].map(Fault::Status);
                let faults =
                    [&statuses[..], &[Fault::TypeNotFound, Fault::Silence, Fault::Cut], &[Fault::LoseReply; 4]]
                        .concat();
                let verbs = ["", "get list watch", "create update patch delete"];
                let resources = ["", "pods", "sparkapplications", "sparkslots", "sparkruns", "leases"];
                for (_, proxy) in &self.replicas {
                    let fault = *random.choice(&faults).unwrap();
                    proxy.inject([fault.on(random.choice(verbs).unwrap(), random.choice(resources).unwrap())]);
                }
                sleep(Duration::from_millis(random.u64(500..2500))).await;
                self.replicas.iter().for_each(|(_, proxy)| proxy.heal());
            }
            Blow::Throttle | Blow::Delay => {
                let queue_millis = *random.choice(&[0, 200, 60_000]).unwrap();
                let throttle = Fault::Throttle { per_second: random.u32(10..60), queue_millis };
                let fault = if blow == Blow::Throttle { throttle } else { Fault::Delay(random.u64(50..800)) };
                self.replicas.iter().for_each(|(_, proxy)| proxy.inject([fault.on("", "")]));
                sleep(Duration::from_millis(random.u64(3000..6000))).await;
                self.replicas.iter().for_each(|(_, proxy)| proxy.heal());
            }
            Blow::RestartEtcd => self.plane.restart_etcd().await.unwrap(),
            Blow::RestartApiServer => self.plane.restart_api_server().await.unwrap(),
        }
        if matches!(blow, Blow::FreezeLeader | Blow::RestartEtcd) {
            self.history.lock().thaws.push(Instant::now());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_run_is_lost_doubled_or_misjudged_whatever_fails() {
    let ([calls, names], [seed]) =
        (setting("SPARKGATE_CHAOS", "640,30").try_into().unwrap(), setting("SPARKGATE_SEED", "1").try_into().unwrap());
    // The stand-ins and the record use an API server that stays up. Without a watch cache, it forgets no event.
    let definitions = [crds::gateway().unwrap(), crds::kubeflow(Kubeflow::V2).unwrap()].concat();
    let mut plane = ControlPlane::start_with(&definitions, "--watch-cache=false").await.unwrap();
    let (theirs, kube) = (plane.add_api_server().await.unwrap(), plane.access.client().await.unwrap());
    let (history, mut background) = (Shared::default(), JoinSet::new());
    for kind in [POD, KUBEFLOW_APPLICATION, Type("sparkgate.dev/v1", "SparkSlot")] {
        background.spawn(history::record(kind.within(&kube, NAMESPACE), history.clone()).await);
    }
    let scope = Scope::new(&kube, Some(NAMESPACE));
    background.spawn(stand_in::node(scope.clone(), None).await.unwrap());
    background.spawn(Kubeflow::V2.run(scope));
    background.spawn(evict_drivers(kube.clone(), Rng::with_seed(seed as u64)));
    let mut replicas = Vec::new();
    for number in 0..3 {
        let proxy = Proxy::start(&theirs, &plane.scratch.join(&format!("proxy-{number}"))).await.unwrap();
        replicas.push((Gateway::start(&proxy.access.kubeconfig, FLAGS).await, proxy));
    }
    let clients = replicas.iter().map(|(replica, _)| Client::new(&replica.url).unwrap().with_patience(Duration::ZERO));
    let callers = Callers { replicas: clients.collect(), namespace: NAMESPACE.into(), names, history: history.clone() };
    let mut rig = Rig { plane, replicas, history: history.clone() };

    // Each blow has its share of the calls, which are spread out so that they meet it.
    use Blow::*;
    let round = [
        KillLeader,
        ProxyFault,
        Throttle,
        FreezeLeader,
        RestartEtcd,
        StopLeader,
        Delay,
        ProxyFault,
        KillFollower,
        RestartApiServer,
    ];
    let blows = (calls / 200).max(round.len());
    let (began, next, mut random) = (Instant::now(), Cell::new(0), Rng::with_seed(seed as u64));
    let mut struck: BTreeMap<Blow, usize> = BTreeMap::new();
    for (number, blow) in round.into_iter().cycle().take(blows).enumerate() {
        let (end, pause) = (calls * (number + 1) / blows, 2 * 4000 * CALLERS * blows as u64 / calls as u64);
        let forks: Vec<Rng> = (0..CALLERS).map(|_| random.fork()).collect();
        let caller = async |mut random: Rng| {
            while next.get() < end {
                callers.call(next.replace(next.get() + 1), &mut random).await;
                sleep(Duration::from_millis(random.u64(..pause))).await;
            }
        };
        let striker = async {
            sleep(Duration::from_millis(random.u64(..1500))).await;
            rig.strike(blow, &mut random).await;
        };
        tokio::join!(join_all(forks.into_iter().map(caller)), striker);
        *struck.entry(blow).or_default() += 1;
    }

    let judge = || Checker::of(&history.lock());
    let deadline = Instant::now() + PATIENCE;
    let is_unsettled = |faults: Faults| !faults.lost_runs.is_empty() || !faults.leaked_objects.is_empty();
    while is_unsettled(judge().faults) && Instant::now() < deadline {
        sleep(Duration::from_millis(500 + calls as u64 / 4)).await;
    }
    callers.read_back().await;
    assert!(background.try_join_next().is_none(), "the record or a stand-in has stopped");
    let found = judge();
    let mut verdicts: BTreeMap<String, usize> = BTreeMap::new();
    found.runs.values().for_each(|run| *verdicts.entry(status(run)).or_default() += 1);
    let drivers: usize = found.drivers.values().sum();
    let retries: usize = found.retries.values().sum();
    println!("{calls} calls on {names} names in {:.0?}, seed {seed}: {struck:?}", began.elapsed());
    println!(
        "{} runs, {drivers} drivers, {retries} retries, {} strays: {verdicts:#?}",
        found.runs.len(),
        found.strays.len()
    );
    if found.faults != Faults::default() {
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos.jsonl");
        let line = |change: &history::Change| {
            format!(
                "{}\n",
                serde_json::json!([
                    (change.seen.saturating_duration_since(began)).as_secs_f32(),
                    change.is_deletion,
                    change.object
                ])
            )
        };
        std::fs::write(&path, history.lock().changes.values().map(line).collect::<String>()).unwrap();
        panic!("{:#?}\nThe history is in {}", found.faults, path.display());
    }
    assert!(drivers > calls / 30 && verdicts.len() >= 4 && retries > 0, "too little has happened to show anything");
}
