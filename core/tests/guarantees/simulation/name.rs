//! The simulation of one name. It drives the real slot functions, Kubeflow adapter, comparison and
//! `decide` through random interleavings of callers, lagging watches, lost writes and crashes, and checks
//! guarantees 1, 2, 5 and 7 after every step, and at the end that every run has ended.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sparkgate_core::{
    action::Action,
    adapter::kind_of,
    decide::{Memory, Step},
    evidence::LiveRead,
    object::version_of,
    observed::{Application, Observation, Observed, Pod, Role},
    run::{Reason, Run, State, Verb},
    slot::{self, Slot},
};

use super::{
    cluster::{Cluster, Event, GRACE_SECONDS},
    seeds,
};
use crate::{
    calls::{ask, cancel_key},
    step::next_step,
};

/// Always run. In this one a killed driver comes and goes within the lag of the watch on pods.
const HARD_SEEDS: [u64; 1] = [17_557];
const BUSY_STEPS: usize = 300;
const MAX_STEPS: usize = 100_000;

/// What a crash loses.
#[derive(Default)]
struct Replica {
    application: Option<Arc<Application>>,
    pods: Vec<Arc<Pod>>,
    departed: Vec<Arc<Pod>>,
    memory: Memory,
}

struct Simulation {
    seed: u64,
    random: Rng,
    now: Timestamp,
    /// Out of 8, how likely a crash is after a write.
    crashiness: u8,
    cluster: Cluster,
    replica: Replica,
    slot: Slot,
    retired: Vec<Run>,
    /// What callers have been told: each key's run, the runs that were targeted, and the verdicts.
    ids: BTreeMap<String, String>,
    cancelled: Vec<String>,
    verdicts: BTreeMap<String, Run>,
    /// The runs whose successful driver was gone before any replica had stored that.
    unseen_successes: BTreeSet<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let crashiness = [0, 1, 8][random.usize(..3)];
        let mut cluster = Cluster::default();
        // A driver that traps SIGTERM while no replica watches is the documented limit of row V17.
        (cluster.is_old, cluster.traps_sigterm) = (random.bool(), crashiness == 0);
        let (slot, replica, now) = (Slot::default(), Replica::default(), Timestamp::UNIX_EPOCH);
        Self {
            seed,
            random,
            now,
            crashiness,
            cluster,
            replica,
            slot,
            retired: Vec::new(),
            ids: BTreeMap::new(),
            cancelled: Vec::new(),
            verdicts: BTreeMap::new(),
            unseen_successes: BTreeSet::new(),
        }
    }

    fn run(mut self) -> Vec<Run> {
        for step in 0..MAX_STEPS {
            let is_busy = step < BUSY_STEPS;
            // Crashes restart every wait, so they must end for the runs to.
            self.crashiness *= u8::from(is_busy);
            match self.random.u8(..100) {
                0..3 if is_busy => self.call(),
                3 if is_busy && self.random.bool() => self.cluster.delete_object(),
                4 if is_busy && self.random.bool() => self.cluster.delete_driver(),
                5..12 if !self.cluster.is_overdue(self.now) => self.now += SignedDuration::from_secs(1),
                12..28 => self.cluster.operator_step(&mut self.random, self.now),
                28..40 => self.cluster.node_step(&mut self.random, self.now),
                40..70 => self.deliver(),
                70..98 => self.reconcile(),
                _ => {
                    self.retired.extend(self.slot.due_to_retire().cloned());
                    self.slot.runs.retain(|run| self.retired.iter().all(|gone| gone.id != run.id));
                }
            }
            self.check();
            // It goes on for a while after the last verdict, to catch a driver that starts later.
            let quiet =
                self.slot.idle_since().is_some_and(|since| self.now.duration_since(since).as_secs() > GRACE_SECONDS);
            if !is_busy
                && quiet
                && !self.replica.application.as_ref().is_some_and(|application| application.has_finalizer())
            {
                return self.verdicts.into_values().collect();
            }
        }
        self.fail("a run has not ended, or its object was never released");
    }

    fn fail(&self, what: &str) -> ! {
        let (object, pods) = (json!(self.cluster.object), &self.cluster.pods);
        panic!("seed {}: {what}\nslot: {:#?}\nobject: {object}\npods: {pods:?}", self.seed, self.slot);
    }

    fn call(&mut self) {
        let (key, before) = (self.random.u8(..6).to_string(), self.slot.clone());
        let retired = self.retired.iter().find(|run| run.key.as_str() == key);
        let run_id = format!("{key}-{}", self.random.u32(..));
        let outcome = if self.random.u8(..4) == 0 {
            let outcome = slot::cancel(&mut self.slot, retired, &slot::Cancel { run_id, ..cancel_key(&key) }, self.now);
            self.cancelled.push(key.clone());
            outcome
        } else {
            let mut launch = ask(if key.as_str() < "2" { Verb::Submit } else { Verb::Replace }, &key, "same");
            let policy =
                if self.random.bool() { json!({"type": "OnFailure", "onFailureRetries": 1}) } else { json!({}) };
            let manifest = json!({"apiVersion": launch.api_version, "kind": launch.kind, "metadata": {"name": "job"}, "spec": {"restartPolicy": policy}});
            if policy == json!({}) {
                launch.options.retries = self.random.i64(0..3);
                launch.options.retry_delay_seconds = Some(self.random.i64(0..2));
            }
            launch.options.timeout_seconds = (self.random.u8(..4) == 0).then_some(3);
            (launch.manifest, launch.run_id) = (manifest.to_string(), run_id);
            launch.request.start_timeout_seconds = [3, 60][self.random.usize(..2)];
            slot::launch(&mut self.slot, retired, &launch, self.now)
        };
        slot::assign_sequences(&before, &mut self.slot);
        if outcome.is_ok_and(|outcome| *self.ids.entry(key).or_insert(outcome.run_id.clone()) != outcome.run_id) {
            self.fail("a key has two runs");
        }
    }

    /// Delivers the oldest event of one of the two watches.
    fn deliver(&mut self) {
        let of_pods = self.random.bool();
        let Some(at) = self.cluster.events.iter().position(|event| matches!(event, Event::Pod(..)) == of_pods) else {
            return;
        };
        let replica = &mut self.replica;
        match self.cluster.events.remove(at) {
            Event::Object(object, _)
                if replica.application.as_ref().is_some_and(|known| known.version > version_of(&object)) => {}
            Event::Object(object, gone) => {
                replica.application = (!gone).then(|| Arc::new(Application::read(&object).unwrap()))
            }
            Event::Pod(mut pod, gone) => {
                if let Some(at) = replica.pods.iter().position(|known| known.uid == pod.uid) {
                    pod.inherit(&replica.pods.remove(at));
                }
                match gone {
                    false => replica.pods.push(pod.into()),
                    true => replica.departed.extend(pod.outlives_deletion().then(|| pod.into())),
                }
            }
        }
    }

    fn crash(&mut self) {
        self.cluster.events.clear();
        let has_driver = |id: &&String| {
            self.cluster.pods.iter().any(|pod| pod.role == Role::Driver && pod.run_id.as_ref() == Some(id))
        };
        self.unseen_successes.extend(self.cluster.succeeded.iter().filter(|id| !has_driver(id)).cloned());
        let application = self.cluster.object.clone().map(|object| Arc::new(Application::read(&object).unwrap()));
        self.replica = Replica {
            application,
            pods: self.cluster.pods.iter().cloned().map(Arc::new).collect(),
            ..Replica::default()
        };
    }

    fn reconcile(&mut self) {
        let Some(kind) = self.slot.runs.iter().find_map(kind_of) else { return };
        let replica = &mut self.replica;
        let seen = Observed {
            applications: vec![(kind, replica.application.clone().map_or(Observation::Absent, Observation::Present))],
            pods: Observation::Present(replica.pods.clone()),
            departed: replica.departed.clone(),
            retired: self.retired.iter().map(|run| run.id.clone()).collect(),
            ..Observed::default()
        };
        let grace = SignedDuration::from_secs(GRACE_SECONDS);
        let live = || {
            let application = self.cluster.object.as_ref().map(|object| Application::read(object).unwrap());
            let applications = vec![(kind, application.map_or(Observation::Absent, Observation::Present))];
            LiveRead { applications, pods: self.cluster.pods.clone(), ..LiveRead::default() }
        };
        let Some(step) = next_step(&self.slot, seen, live, &mut replica.memory, grace, self.now) else { return };
        // The cluster moves on between the read and the write, and the write can be lost.
        if self.random.u8(..4) == 0 {
            self.cluster.operator_step(&mut self.random, self.now);
        }
        match step {
            _ if self.random.u8(..16) == 0 => return,
            Step::Store(slot) => self.store(slot),
            Step::Act(action) => self.perform(action),
            _ => return,
        }
        if self.random.u8(..8) < self.crashiness {
            self.crash();
        }
    }

    fn store(&mut self, slot: Slot) {
        for (old, new) in
            self.slot.runs.iter().zip(&slot.runs).filter(|(old, new)| old.retry_number() < new.retry_number())
        {
            if old.stop.is_some() || new.retry_number() as i64 > old.recovery.options.retries {
                self.fail("an attempt begins after a stop, or is one too many");
            }
            // The exception is the documented limit of row V18.
            if self.cluster.succeeded.contains(&new.id) && !self.unseen_successes.contains(&new.id) {
                self.fail("an attempt follows a success");
            }
        }
        self.slot = slot;
    }

    fn perform(&mut self, action: Action) {
        let current = self.cluster.object.as_ref().map(version_of);
        match action {
            Action::Create(run) if self.cluster.started.contains(&(run.id.clone(), run.retry_number())) => {
                self.fail("an attempt is started again")
            }
            Action::Create(run) if current.is_none() => {
                let manifest = serde_json::from_str(run.manifest.as_ref().unwrap()).unwrap();
                self.cluster.create(kind_of(&run).unwrap().object_for(&run, manifest).unwrap());
                self.replica.application =
                    self.cluster.object.clone().map(|object| Arc::new(Application::read(&object).unwrap()));
            }
            Action::Delete(application) if current == Some(application.version) => self.cluster.delete_object(),
            Action::Release(application) if current == Some(application.version) => {
                self.cluster.edit(|object| object["metadata"]["finalizers"] = json!([]));
            }
            Action::DeletePods(due) => {
                due.iter().for_each(|(target, _)| self.cluster.delete_pod(|pod| pod.uid == target.uid))
            }
            _ => {}
        }
    }

    fn check(&mut self) {
        if self
            .cluster
            .pods
            .iter()
            .any(|pod| (&pod.run_id, pod.retry) != (&self.cluster.pods[0].run_id, self.cluster.pods[0].retry))
        {
            self.fail("two attempts have pods at once");
        }
        for run in &self.slot.runs {
            let fault = match (self.verdicts.get(&run.id), run.state) {
                (Some(announced), _) if announced.sequence != run.sequence || announced.state != run.state => {
                    "a verdict has changed"
                }
                (_, State::Succeeded) if !self.cluster.succeeded.contains(&run.id) => "a false success",
                (_, State::Cancelled)
                    if run.has_reason(Reason::CancelRequested)
                        && !self.cancelled.iter().any(|key| key == run.key.as_str()) =>
                {
                    "a Cancel has hit another run"
                }
                (None, state) if state.is_final() => {
                    self.verdicts.insert(run.id.clone(), run.clone());
                    continue;
                }
                _ => continue,
            };
            self.fail(fault);
        }
        for pod in &self.cluster.pods {
            match pod.run_id.as_ref().and_then(|id| self.verdicts.get(id)).map(|run| run.state) {
                Some(State::Cancelled | State::Replaced) => self.fail("a stopped run has a pod"),
                Some(State::Failed) if pod.role == Role::Driver && pod.may_run() => {
                    self.fail("a failed run has a driver")
                }
                _ => {}
            }
        }
    }
}

#[test]
fn the_guarantees_hold_in_every_simulated_schedule() {
    let mut endings: BTreeMap<String, usize> = BTreeMap::new();
    for run in seeds().chain(HARD_SEEDS).flat_map(|seed| Simulation::new(seed).run()) {
        let retried = if run.retry_number() > 0 { " after a retry" } else { "" };
        *endings.entry(run.reason.unwrap_or_else(|| run.state.to_string()) + retried).or_default() += 1;
    }
    println!("{endings:#?}");
    assert!(
        seeds().count() < 2000 || (endings.len() >= 14 && endings.contains_key("SUCCEEDED after a retry")),
        "the simulation reaches too few kinds of verdict"
    );
}
