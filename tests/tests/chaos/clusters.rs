//! The fault run on three real control planes: a home without an operator, and two targets that are cut off, slowed,
//! restarted and cordoned while two replicas take mixed calls.
//!
//! `SPARKGATE_CHAOS=4000,60` sets the number of calls and names, and `SPARKGATE_SEED` their choice.

mod callers;
mod cluster_checker;
#[allow(dead_code, reason = "the other fault run uses the rest")]
mod history;
mod shared;

use std::{
    cell::Cell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures::future::join_all;
use serde_json::json;
use sparkgate::{CancelOptions, CancelParams, Client, CordonParams, ListParams};
use sparkgate_sandbox::{
    control_plane::{Access, ControlPlane},
    crds,
    proxy::{Fault, Proxy},
    stand_in::{self, KUBEFLOW_APPLICATION, Kubeflow, POD, Scope, Type},
};
use sparkgate_tests::{Across, Gateway, Objects, PATIENCE, eventually, rbac, status};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    callers::Callers,
    cluster_checker::{Faults, judge},
    history::Shared,
    shared::{NAMESPACE, evict_drivers, setting},
};

const CALLERS: u64 = 8;
const CALLS_PER_BLOW: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Blow {
    CutOff,
    CutOffAndAbandon,
    RestartApiServer,
    RestartEtcd,
    Drain,
    Slow,
    KillLeader,
}

struct Target {
    name: &'static str,
    plane: ControlPlane,
    proxy: Proxy,
    /// Its API server stays up, for the stand-ins and the checks.
    kube: kube::Client,
}

impl Target {
    async fn start(name: &'static str, background: &mut JoinSet<()>, seed: u64) -> Self {
        let definitions = crds::kubeflow(Kubeflow::V2).unwrap();
        let mut plane = ControlPlane::start_with(&definitions, "--watch-cache=false").await.unwrap();
        let (theirs, kube) = (plane.add_api_server().await.unwrap(), plane.access.client().await.unwrap());
        let user = json!({"token": rbac::install_target_chart(&kube).await});
        let account = theirs.for_user(&plane.scratch.join("account"), user).unwrap();
        let proxy = Proxy::start(&account, &plane.scratch.join("proxy")).await.unwrap();
        let scope = Scope::new(&kube, Some(NAMESPACE));
        background.spawn(stand_in::node(scope.clone(), None).await.unwrap());
        background.spawn(Kubeflow::V2.run(scope));
        background.spawn(evict_drivers(kube.clone(), Rng::with_seed(seed)));
        Self { name, plane, proxy, kube }
    }

    fn objects(&self, kind: Type) -> Objects {
        Objects(kind.within(&self.kube, NAMESPACE))
    }

    async fn suffer(&mut self, blow: Blow, client: &Client, history: &Shared, random: &mut Rng) {
        let lasts = Duration::from_millis(random.u64(3000..9000));
        match blow {
            Blow::CutOff | Blow::CutOffAndAbandon => {
                let fault =
                    *random.choice(&[Fault::Cut, Fault::Silence, Fault::Status(503), Fault::LoseReply]).unwrap();
                self.proxy.inject([fault.on("", "")]);
                sleep(lasts).await;
                if blow == Blow::CutOffAndAbandon {
                    self.abandon_some(client, history, random).await;
                    sleep(lasts / 2).await;
                }
            }
            Blow::Slow => {
                self.proxy.inject([Fault::Delay(random.u64(200..1500)).on("", "")]);
                sleep(lasts).await;
            }
            Blow::Drain => {
                let mut params = CordonParams::default();
                params.drain = random.bool();
                client.cordon(self.name, &params).await.unwrap();
                sleep(lasts).await;
                client.uncordon(self.name).await.unwrap();
            }
            Blow::RestartApiServer => self.plane.restart_api_server().await.unwrap(),
            Blow::RestartEtcd => self.plane.restart_etcd().await.unwrap(),
            Blow::KillLeader => unreachable!("it strikes no target"),
        }
        self.proxy.heal();
    }

    /// About every other name that it holds, by its oldest run that is there or waits.
    async fn abandon_some(&self, client: &Client, history: &Shared, random: &mut Rng) {
        let mut options = CancelOptions::default();
        options.abandon = true;
        for latest in client.list(&ListParams::default()).await.unwrap().runs.into_iter().filter(|_| random.bool()) {
            let application = client.application(NAMESPACE, &latest.name);
            let runs = application.runs(&Default::default()).await.unwrap().runs;
            let run = runs.into_iter().rfind(|run| !run.is_final).unwrap_or(latest);
            if run.stale || run.cluster.as_deref() == Some(self.name) {
                history.lock().keys.get_mut(&run.idempotency_key).unwrap().cancelled = true;
                application
                    .cancel_with(&CancelParams { run_id: Some(run.run_id), ..Default::default() }, &options)
                    .await
                    .unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_run_is_lost_doubled_or_overlapping_whatever_befalls_a_target() {
    let ([calls, names], [seed]) =
        (setting("SPARKGATE_CHAOS", "1400,40").try_into().unwrap(), setting("SPARKGATE_SEED", "1").try_into().unwrap());
    let (history, mut background, mut random) = (Shared::default(), JoinSet::new(), Rng::with_seed(seed as u64));
    let home = ControlPlane::start(&crds::gateway().unwrap()).await.unwrap();
    let kube = home.access.client().await.unwrap();
    background
        .spawn(history::record(Type("sparkgate.dev/v1", "SparkSlot").within(&kube, NAMESPACE), history.clone()).await);
    let mut targets = Vec::new();
    for name in ["east", "west"] {
        targets.push(Target::start(name, &mut background, random.u64(..)).await);
        let definitions = Objects(Type("sparkgate.dev/v1", "SparkTarget").within(&kube, NAMESPACE));
        definitions.create(json!({"apiVersion": "sparkgate.dev/v1", "kind": "SparkTarget", "metadata": {"name": name}, "spec": {"context": name}})).await;
    }
    let mut across = Across::start([0, 1].map(|at| (targets[at].name, targets[at].objects(POD).0))).await;
    let contexts = Vec::from_iter(targets.iter().map(|it| (it.name, &it.proxy.access)));
    let kubeconfig = Access::merge(&home.scratch.join("targets"), &contexts).unwrap().kubeconfig;
    let flags = format!("--lease-duration 6s --driver-grace 15s --targets-kubeconfig {}", kubeconfig.display());
    let start = || Gateway::start(&home.access.kubeconfig, &flags);
    let mut replicas = [start().await, start().await];
    let client = Client::new(&replicas[0].url).unwrap().with_patience(PATIENCE);
    let clients = replicas.iter().map(|replica| Client::new(&replica.url).unwrap().with_patience(Duration::ZERO));
    let callers = Callers { replicas: clients.collect(), namespace: NAMESPACE.into(), names, history: history.clone() };

    use Blow::*;
    let round = [CutOff, Drain, RestartApiServer, CutOffAndAbandon, KillLeader, Slow, RestartEtcd];
    let (began, next, mut struck) = (Instant::now(), Cell::new(0), BTreeMap::<Blow, usize>::new());
    for (number, blow) in round.into_iter().cycle().take(calls.div_ceil(CALLS_PER_BLOW)).enumerate() {
        let forks: Vec<Rng> = (0..CALLERS).map(|_| random.fork()).collect();
        let caller = async |mut random: Rng| {
            while next.get() < calls.min((number + 1) * CALLS_PER_BLOW) {
                callers.call(next.replace(next.get() + 1), &mut random).await;
                sleep(Duration::from_millis(random.u64(..2000))).await;
            }
        };
        let striker = async {
            sleep(Duration::from_millis(random.u64(..3000))).await;
            if blow == KillLeader {
                let leader = eventually("a leader", async || replicas.iter().position(Gateway::leads)).await;
                replicas[leader].kill();
                replicas[leader].resume().await;
            } else {
                targets[number % 2].suffer(blow, &client, &history, &mut random).await;
            }
        };
        tokio::join!(join_all(forks.into_iter().map(caller)), striker);
        *struck.entry(blow).or_default() += 1;
    }

    let mut look = async || {
        let lists = targets
            .iter()
            .flat_map(|it| [POD, KUBEFLOW_APPLICATION].map(|kind| async move { it.objects(kind).list().await }));
        let left = join_all(lists).await.concat();
        judge(&history.lock(), &across.findings(), &left)
    };
    let deadline = Instant::now() + PATIENCE;
    let is_unsettled = |faults: Faults| !faults.lost_runs.is_empty() || !faults.remains.is_empty();
    while is_unsettled(look().await.faults) && Instant::now() < deadline {
        sleep(Duration::from_secs(2)).await;
    }
    callers.read_back().await;
    assert!(background.try_join_next().is_none(), "the record or a stand-in has stopped");
    let (found, mut verdicts) = (look().await, BTreeMap::<String, usize>::new());
    found.runs.values().for_each(|run| *verdicts.entry(status(run)).or_default() += 1);
    println!("{calls} calls on {names} names in {:.0?}, seed {seed}: {struck:?}", began.elapsed());
    println!("{} runs, {:?}: {verdicts:#?}", found.runs.len(), found.counts);
    assert_eq!(found.faults, Faults::default());
    assert!(found.counts.moves > calls / 100 && found.counts.abandoned > 0, "too little has happened to show anything");
}
