//! The model's state and its moves. Slots change only through the real `slot` functions and `decide`.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::json;
use sparkgate_core::{
    action::Action,
    adapter::SubmissionStage,
    decide::{CreateFailure, Memory, Step},
    evidence::LiveRead,
    observed::{Application, Observation, Observed, Pod},
    run::{Reason, Run, State, Verb},
    slot::{self, Slot},
};

use super::{
    GRACE, LONG_AGO, NOW,
    cluster::{Attempt, Cluster, Driver, Object, RunId, kubeflow},
    scenario::{Protection, Scenario},
    slots::{drop_details, id, pass_grace},
};
use crate::{
    calls::{ask, cancel_key},
    step::next_step,
};

/// The first is submitted, and each of the others replaces. The gateway may retry the first, and the operator the second.
const KEYS: [RunId; 3] = ['a', 'b', 'c'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Launch(RunId),
    Cancel(RunId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Call(Call),
    Reconcile,
    /// The delayed write arrives.
    Land,
    /// The watch that lags delivers all that it has missed.
    CatchUp,
    Operate,
    /// The driver moves on in its life. If that ends its job, then with this code.
    Advance(i32),
    EndExecutors,
    /// The running driver of the run that the gateway may retry is deleted.
    Evict,
    /// The grace passes.
    Wait,
    Fault(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A replica reads for a call, and its write is delayed.
    SlowCall(Call),
    /// The leader's next write is delayed, and it waits for the answer.
    SlowWrite,
    /// The leader's next write is delayed without bound, and the other replica takes over.
    Freeze,
    /// The leader gets no answer to its next write, which is lost, or carried out at any time within the grace.
    NoAnswer {
        is_lost: bool,
    },
    /// The leader dies after its next write, and the other replica takes over.
    Failover,
    /// Both replicas die after the next write, and the cluster goes on without them.
    Outage,
    /// The watch on pods, or that on objects, delivers nothing for a time that is shorter than the grace.
    Lag {
        of_pods: bool,
    },
    MissDriver,
    Deadline,
    DeleteObject,
    DeleteDriver,
    /// A driver of the first attempt appears during a later one.
    LatePod,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Write {
    Slot(Slot),
    Create(Object),
    Delete,
    Release,
    DeletePods(Vec<String>),
}

/// What a watch that lags still shows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Lag {
    Object(Option<Object>),
    Pods { driver: Option<Driver>, executors: BTreeSet<(Attempt, bool)>, departures: usize },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct World {
    pub cluster: Cluster,
    pub slot: Slot,
    retired: BTreeSet<RunId>,
    /// The leader's. The other replica keeps only its watches.
    memory: Memory,
    departed: Vec<Driver>,
    lag: Option<Lag>,
    is_down: bool,
    /// A write on its way, and whether the leader waits for it.
    delayed: Option<(Write, bool)>,
    pub faults: u8,
    /// What the callers and others have done.
    pub launched: BTreeSet<RunId>,
    cancelled: Option<RunId>,
    deleted: BTreeSet<RunId>,
    pub broken: Option<u8>,
}

impl World {
    pub fn calls(&self, scenario: &Scenario) -> Vec<Call> {
        let next = self.launched.len() + 1;
        let keys = &KEYS[..next.min(scenario.keys)];
        let cancels = keys.iter().filter(|_| self.cancelled.is_none()).map(|key| Call::Cancel(*key));
        keys.iter().map(|key| Call::Launch(*key)).chain(cancels).collect()
    }

    /// Whether every run has its verdict, and nothing is held for one.
    pub fn is_settled(&self) -> bool {
        self.slot.holder().is_none() && self.cluster.object.as_ref().is_none_or(|object| !object.has_finalizer)
    }

    pub fn after(&self, step: Move, scenario: &Scenario) -> Option<Self> {
        let mut next = self.clone();
        next.play(step, scenario)?;
        next.conclude(self, scenario);
        (next != Self { faults: next.faults, ..self.clone() }).then_some(next)
    }

    fn play(&mut self, step: Move, scenario: &Scenario) -> Option<()> {
        let is_old = scenario.is_old;
        match step {
            Move::Call(call) => self.call(call, scenario).map(|write| self.land(write, is_old))?,
            Move::Reconcile if self.is_down => self.is_down = false,
            Move::Reconcile => self.decide(scenario)?.into_iter().for_each(|write| self.land(write, is_old)),
            Move::Land => self.delayed.take().map(|(write, _)| self.land(write, is_old))?,
            Move::CatchUp => self.lag = None,
            Move::Operate => self.cluster.operate(is_old),
            Move::Advance(code) => self.cluster.move_driver(code),
            Move::EndExecutors => self.cluster.end_executors(),
            Move::Evict => {
                self.cluster
                    .driver
                    .as_ref()
                    .filter(|it| it.run == KEYS[0] && it.exit.is_none() && scenario.retries > 0)?;
                self.cluster.delete_driver();
            }
            Move::Wait if self.lag.is_some() => {}
            // These two bounds are the stated limits of the guarantees.
            Move::Wait if self.cluster.submission.is_some() || matches!(self.delayed, Some((Write::Create(_), _))) => {}
            Move::Wait => {
                self.memory.backdate(LONG_AGO);
                pass_grace(&mut self.slot);
            }
            Move::Fault(fault) => {
                self.faults += 1;
                self.suffer(fault, scenario)?;
            }
        }
        Some(())
    }

    fn suffer(&mut self, fault: Fault, scenario: &Scenario) -> Option<()> {
        let is_old = scenario.is_old;
        match fault {
            Fault::SlowCall(_) | Fault::SlowWrite | Fault::Freeze | Fault::NoAnswer { .. }
                if self.delayed.is_some() =>
            {
                return None;
            }
            Fault::SlowCall(call) => self.delayed = Some((self.call(call, scenario)?, false)),
            Fault::SlowWrite => self.delayed = Some((self.decide(scenario)??, true)),
            Fault::Freeze => {
                let write = self.decide(scenario)?.filter(|write| !matches!(write, Write::Create(_)))?;
                (self.delayed, self.memory) = (Some((write, false)), Memory::default());
            }
            Fault::NoAnswer { is_lost } => {
                // Any other write that gets no answer is simply decided again.
                let Write::Create(object) = self.decide(scenario)?? else { return None };
                let (run_id, message, unanswered_at) = (object.run.into(), String::new(), Some(NOW));
                let failure = CreateFailure { run_id, message, refused: false, retries: 0, at: NOW, unanswered_at };
                self.memory.create_failure = Some(failure);
                self.delayed = (!is_lost).then_some((Write::Create(object), false));
            }
            Fault::Failover | Fault::Outage if matches!(self.delayed, Some((Write::Create(_), _))) => return None,
            Fault::Failover | Fault::Outage => {
                self.decide(scenario)?.into_iter().for_each(|write| self.land(write, is_old));
                (self.memory, self.is_down) = (Memory::default(), fault == Fault::Outage);
            }
            Fault::Lag { .. } if self.lag.is_some() => return None,
            Fault::Lag { of_pods: false } => self.lag = Some(Lag::Object(self.cluster.object.clone())),
            Fault::Lag { of_pods: true } => {
                let Cluster { driver, executors, .. } = self.cluster.clone();
                self.lag = Some(Lag::Pods { driver, executors, departures: self.departed.len() });
            }
            Fault::MissDriver => self.cluster.miss_driver(is_old),
            Fault::Deadline => {
                self.slot.runs.iter_mut().for_each(|run| run.attempt.start_by = run.attempt.start_by.map(|_| LONG_AGO))
            }
            Fault::DeleteObject => {
                self.deleted.insert(self.cluster.object.as_ref().filter(|object| !object.deleting)?.run);
                self.cluster.edit(is_old, |object| object.deleting = true);
            }
            Fault::DeleteDriver => self.cluster.delete_driver(),
            Fault::LatePod => {
                self.cluster.add_stray(id(self.slot.holding_run().filter(|run| run.retry_number() > 0)?))
            }
        }
        Some(())
    }

    /// The write that a call leads to, on either replica.
    fn call(&mut self, call: Call, scenario: &Scenario) -> Option<Write> {
        let (Call::Launch(key) | Call::Cancel(key)) = call;
        let (mut after, run_id) = (self.slot.clone(), key.to_string());
        let retired =
            self.retired.contains(&key).then(|| Run { id: run_id.clone(), state: State::Succeeded, ..Run::default() });
        if let Call::Cancel(_) = call {
            let cancel = slot::Cancel { run_id, ..cancel_key(&key.to_string()) };
            slot::cancel(&mut after, retired.as_ref(), &cancel, NOW).unwrap();
            if after != self.slot {
                self.cancelled = Some(key);
            }
            if scenario.lacks(Protection::SlotFirst) && after.runs.len() > self.slot.runs.len() {
                self.retired.insert(key);
                return Some(Write::DeletePods(Vec::new()));
            }
        } else {
            let mut launch = ask(if key == KEYS[0] { Verb::Submit } else { Verb::Replace }, &run_id, "");
            let mut manifest = json!({"spec": {"timeToLiveSeconds": 3600}});
            if !scenario.lacks(Protection::TtlRule) {
                launch.request.ttl_seconds = kubeflow().prepare(&launch.name, &mut manifest, &mut Vec::new()).unwrap();
            }
            if key == KEYS[0] && scenario.retries > 0 {
                (launch.options.retries, launch.options.retry_delay_seconds) = (scenario.retries.into(), Some(0));
            }
            (launch.manifest, launch.run_id) = (manifest.to_string(), run_id);
            slot::launch(&mut after, retired.as_ref(), &launch, NOW).ok()?;
            self.launched.insert(key);
        }
        Some(if after == self.slot { Write::DeletePods(Vec::new()) } else { Write::Slot(after) })
    }

    /// The cluster as the watches show it.
    fn cached(&self) -> Cluster {
        let mut cached = self.cluster.clone();
        match self.lag.clone() {
            Some(Lag::Object(object)) => cached.object = object,
            Some(Lag::Pods { driver, executors, .. }) => (cached.driver, cached.executors) = (driver, executors),
            None => {}
        }
        cached
    }

    fn delivered_departures(&self) -> usize {
        match self.lag {
            Some(Lag::Pods { departures, .. }) => departures.min(self.departed.len()),
            _ => self.departed.len(),
        }
    }

    /// The leader's next write, if it has one. `None` if it cannot take a turn.
    fn decide(&mut self, scenario: &Scenario) -> Option<Option<Write>> {
        if self.is_down || matches!(self.delayed, Some((_, true))) {
            return None;
        }
        let cached = self.cached();
        let (application, pods) = view(&cached, scenario);
        let present = self.slot.holding_run().map(Run::retry_number).filter(|_| scenario.lacks(Protection::RetryLabel));
        let labelled =
            |pod: Arc<Pod>| Arc::new(Pod { retry: present.unwrap_or(pod.retry), ..Arc::unwrap_or_clone(pod) });
        let seen = Observed {
            applications: vec![(
                kubeflow(),
                application.map(Arc::new).map_or(Observation::Absent, Observation::Present),
            )],
            pods: Observation::Present(pods.into_iter().map(labelled).collect()),
            departed: self.departed[..self.delivered_departures()].iter().map(Driver::observed).map(labelled).collect(),
            retired: self.retired.iter().map(char::to_string).collect(),
            ..Observed::default()
        };
        let live = || {
            let (application, pods) =
                view(if scenario.lacks(Protection::LiveRead) { &cached } else { &self.cluster }, scenario);
            let applications = vec![(kubeflow(), application.map_or(Observation::Absent, Observation::Present))];
            LiveRead { applications, pods: pods.into_iter().map(Arc::unwrap_or_clone).collect(), ..LiveRead::default() }
        };
        let Some(step) = next_step(&self.slot, seen, live, &mut self.memory, GRACE, NOW) else { return Some(None) };
        Some(match step {
            Step::Store(slot) => Some(Write::Slot(slot)),
            Step::Act(Action::Create(run)) => {
                let object = Object::of(&run);
                let has_finalizer = object.has_finalizer && !scenario.lacks(Protection::Finalizer);
                Some(Write::Create(Object { has_finalizer, retries: id(&run) == KEYS[1], ..object }))
            }
            Step::Act(Action::Delete(_)) => Some(Write::Delete),
            Step::Act(Action::Release(_)) => Some(Write::Release),
            Step::Act(Action::DeletePods(due)) => {
                Some(Write::DeletePods(due.iter().map(|(pod, _)| pod.uid.clone()).collect()))
            }
            Step::Wait(_) => None,
            other => panic!("the model has no place for {other:?}"),
        })
    }

    fn land(&mut self, write: Write, is_old: bool) {
        match write {
            Write::Slot(slot) => {
                self.slot = slot;
                self.delayed.take_if(|(write, _)| matches!(write, Write::Slot(_)));
            }
            Write::Create(_) if self.cluster.object.is_some() => {}
            Write::Create(object) => {
                self.demand(2, !self.cluster.started_attempts.contains(&(object.run, object.retry)));
                self.demand(2, !self.cluster.succeeded.contains(&object.run));
                self.cluster.object = Some(object);
            }
            Write::Delete if self.cluster.object.as_ref().is_some_and(|object| object.deleting) => {}
            Write::Delete => self.cluster.edit(is_old, |object| object.deleting = true),
            Write::Release => self.cluster.edit(is_old, |object| object.has_finalizer = false),
            Write::DeletePods(uids) => uids.iter().for_each(|uid| self.cluster.delete_pod(uid)),
        }
    }

    fn demand(&mut self, guarantee: u8, holds: bool) {
        self.broken = self.broken.or((!holds).then_some(guarantee));
    }

    /// What follows from any move: preconditions fail, watches deliver, and the guarantees are checked.
    fn conclude(&mut self, before: &Self, scenario: &Scenario) {
        if self.cluster.object != before.cluster.object && !scenario.lacks(Protection::UidPrecondition) {
            self.delayed.take_if(|(write, _)| matches!(write, Write::Delete | Write::Release));
        }
        self.departed.extend(before.cluster.driver.clone().filter(|_| self.cluster.driver.is_none()));
        self.check(before, scenario);
        self.retired.extend(self.slot.due_to_retire().map(id));
        self.slot.runs.retain(|run| !run.is_final() || !self.retired.contains(&id(run)));
        self.reduce();
    }

    fn check(&mut self, before: &Self, scenario: &Scenario) {
        let Cluster { driver, executors, succeeded, .. } = self.cluster.clone();
        // A stray is among the stated limits. It must only not speak for its run.
        let driver = driver.filter(|driver| !driver.is_stray());
        let with_pods: BTreeSet<Attempt> =
            driver.iter().map(|it| (it.run, it.retry)).chain(executors.iter().map(|it| it.0)).collect();
        self.demand(1, with_pods.len() <= 1);
        for stored in self.slot.runs.clone() {
            let (run, state) = (id(&stored), stored.state);
            self.demand(2, !self.retired.contains(&run));
            if let Some(earlier) = before.slot.by_id(&stored.id).filter(|earlier| earlier.is_final()) {
                self.demand(5, (earlier.state, &earlier.reason) == (state, &stored.reason));
            }
            self.demand(2, stored.retry_number() <= scenario.retries.into());
            if let Some(earlier) = before.slot.by_id(&stored.id).filter(|it| it.retry_number() < stored.retry_number())
            {
                // An attempt follows only a failure that was stored, and never a stop.
                self.demand(2, earlier.recovery.retry.is_some() && earlier.stop.is_none());
            }
            self.demand(5, state != State::Succeeded || succeeded.contains(&run));
            self.demand(
                5,
                !matches!(state, State::Cancelled | State::Replaced) || with_pods.iter().all(|it| it.0 != run),
            );
            self.demand(7, !stored.has_reason(Reason::CancelRequested) || self.cancelled == Some(run));
            self.demand(7, !stored.has_reason(Reason::DeletedExternally) || self.deleted.contains(&run));
        }
        // An operator that has missed a success may still retry, which is among the stated limits.
        let is_retry = |driver: &Driver| driver.run == KEYS[1] && succeeded.contains(&driver.run);
        if let Some(driver) = driver.filter(|driver| driver.exit.is_none() && !is_retry(driver)) {
            self.demand(5, self.slot.runs.iter().any(|run| id(run) == driver.run && !run.is_final()));
        }
    }

    /// Drops what no decision depends on, so that states which differ only in that are one.
    fn reduce(&mut self) {
        let delayed = self.delayed.iter_mut().filter_map(|(write, _)| match write {
            Write::Slot(slot) => Some(slot),
            _ => None,
        });
        for slot in delayed.chain([&mut self.slot]) {
            drop_details(slot);
        }
        let (slot, is_down) = (&self.slot, self.is_down);
        let is_live = |run: &RunId| slot.runs.iter().any(|stored| id(stored) == *run && !stored.is_final());
        self.departed.retain(|driver| is_live(&driver.run) && !is_down);
        self.memory.forget_details(self.cluster.driver.is_some() || !self.departed.is_empty());
        self.memory.create_failure.take_if(|failure| !failure.run_id.chars().any(|run| is_live(&run)));
        let present = self.cluster.runs();
        self.cluster.succeeded.retain(|run| !self.retired.contains(run) || present.contains(run));
        self.cluster.started.retain(|run, _| !self.retired.contains(run) || present.contains(run));
        self.cluster.started_attempts.retain(|(run, _)| self.cluster.started.contains_key(run));
        self.deleted.retain(|run| !self.retired.contains(run));
        // One Cancel has been spent, whichever run it was for.
        self.cancelled = self.cancelled.map(|run| if self.retired.contains(&run) { '-' } else { run });
    }
}

/// The object and the pods, as the core gets them.
fn view(cluster: &Cluster, scenario: &Scenario) -> (Option<Application>, Vec<Arc<Pod>>) {
    let mut application = cluster.object.as_ref().map(|object| Arc::unwrap_or_clone(object.observed()));
    if let Some(application) =
        application.as_mut().filter(|it| it.report.is_submitting() && scenario.lacks(Protection::SubmitWait))
    {
        application.report.stage = SubmissionStage::Settled;
    }
    let pods = if scenario.lacks(Protection::Drain) && application.is_none() { Vec::new() } else { cluster.pods() };
    (application, pods)
}
