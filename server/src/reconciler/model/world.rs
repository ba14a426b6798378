//! The model's state and its moves. Slots change only through the real `slot` functions and `decide`.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::{Value, json};
use sparkgate_crds::{FINALIZER, Record, Slot, Verb};
use sparkgate_proto::{Run as Status, State, Transition};

use super::{
    LONG_AGO, NOW, Protection, Scenario,
    cluster::{Cluster, Driver, Object, Run},
};
use crate::{
    adapter::Kind,
    observed::{Observation, Observed},
    reason::Reason,
    reconciler::decide::{Action, CreateFailure, Memory, Step, decide},
    slot::{
        self,
        tests::{ask, cancel_key},
    },
};

const GRACE: SignedDuration = SignedDuration::from_secs(30);
/// The first is submitted, and each of the others replaces. The operator may retry the second.
const KEYS: [Run; 3] = ['a', 'b', 'c'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Launch(Run),
    Cancel(Run),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Call(Call),
    Reconcile,
    /// The delayed write arrives.
    Land,
    Operate,
    /// The driver moves on in its life. If that ends its job, then with this code.
    Advance(i32),
    EndExecutors,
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
    MissDriver,
    Deadline,
    DeleteObject,
    DeleteDriver,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Write {
    Slot(Slot),
    Create(Object),
    Delete,
    Release,
    DeletePods(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct World {
    pub cluster: Cluster,
    pub slot: Slot,
    archive: BTreeSet<Run>,
    /// The leader's. The other replica keeps only its watches.
    memory: Memory,
    departed: Vec<Driver>,
    is_down: bool,
    /// A write on its way, and whether the leader waits for it.
    delayed: Option<(Write, bool)>,
    pub faults: u8,
    /// What the callers and others have done.
    pub launched: BTreeSet<Run>,
    cancelled: Option<Run>,
    deleted: BTreeSet<Run>,
    pub broken: Option<u8>,
}

fn id(record: &Record) -> Run {
    record.run.run_id.chars().next().unwrap()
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
        self.slot.holder().is_none() && self.cluster.object.as_ref().is_none_or(|object| !object.held)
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
            Move::Operate => self.cluster.operate(is_old),
            Move::Advance(code) => self.cluster.move_driver(code),
            Move::EndExecutors => self.cluster.end_executors(),
            // These two bounds are the stated limits of the guarantees.
            Move::Wait if self.cluster.submission.is_some() || matches!(self.delayed, Some((Write::Create(_), _))) => {}
            Move::Wait => {
                self.memory.backdate(LONG_AGO);
                for record in &mut self.slot.runs {
                    record.run.accepted_at = LONG_AGO;
                    record.run.finished_at = record.run.finished_at.map(|_| LONG_AGO);
                    record.stop.iter_mut().for_each(|stop| stop.at = LONG_AGO);
                }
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
                let failure = CreateFailure { run_id, message, refused: false, attempts: 0, at: NOW, unanswered_at };
                self.memory.create_failure = Some(failure);
                self.delayed = (!is_lost).then_some((Write::Create(object), false));
            }
            Fault::Failover | Fault::Outage if matches!(self.delayed, Some((Write::Create(_), _))) => return None,
            Fault::Failover | Fault::Outage => {
                self.decide(scenario)?.into_iter().for_each(|write| self.land(write, is_old));
                (self.memory, self.is_down) = (Memory::default(), fault == Fault::Outage);
            }
            Fault::MissDriver => self.cluster.miss_driver(is_old),
            Fault::Deadline => {
                self.slot.runs.iter_mut().for_each(|record| record.start_by = record.start_by.map(|_| LONG_AGO))
            }
            Fault::DeleteObject => {
                self.deleted.insert(self.cluster.object.as_ref().filter(|object| !object.deleting)?.run);
                self.cluster.edit(is_old, |object| object.deleting = true);
            }
            Fault::DeleteDriver => self.cluster.delete_driver(),
        }
        Some(())
    }

    /// The write that a call leads to, on either replica.
    fn call(&mut self, call: Call, scenario: &Scenario) -> Option<Write> {
        let (Call::Launch(key) | Call::Cancel(key)) = call;
        let (mut after, run_id) = (self.slot.clone(), key.to_string());
        let ended = Status { run_id: run_id.clone(), is_final: true, ..Status::default() };
        let archived = self.archive.contains(&key).then_some(Record { run: ended, ..Record::default() });
        if let Call::Cancel(_) = call {
            let cancel = slot::Cancel { run_id, ..cancel_key(&key.to_string()) };
            slot::cancel(&mut after, archived.as_ref(), &cancel, NOW).unwrap();
            if after != self.slot {
                self.cancelled = Some(key);
            }
            if scenario.lacks(Protection::SlotFirst) && after.runs.len() > self.slot.runs.len() {
                self.archive.insert(key);
                return Some(Write::DeletePods(Vec::new()));
            }
        } else {
            let mut launch = ask(if key == KEYS[0] { Verb::Submit } else { Verb::Replace }, &run_id, "");
            let mut manifest = json!({"spec": {"timeToLiveSeconds": 3600}});
            if !scenario.lacks(Protection::TtlRule) {
                launch.request.ttl_seconds = kubeflow().prepare(&launch.name, &mut manifest, &mut Vec::new()).unwrap();
            }
            (launch.manifest, launch.run_id) = (manifest.to_string(), run_id);
            slot::launch(&mut after, archived.as_ref(), &launch, NOW).ok()?;
            self.launched.insert(key);
        }
        Some(if after == self.slot { Write::DeletePods(Vec::new()) } else { Write::Slot(after) })
    }

    /// The leader's next write, if it has one. `None` if it cannot take a turn.
    fn decide(&mut self, scenario: &Scenario) -> Option<Option<Write>> {
        if self.is_down || matches!(self.delayed, Some((_, true))) {
            return None;
        }
        let (mut application, mut pods) = (self.cluster.object.as_ref().map(Object::observed), self.cluster.pods());
        if let Some(application) = application.as_mut().filter(|_| scenario.lacks(Protection::SubmitWait)) {
            std::sync::Arc::make_mut(application).report.submitting = false;
        }
        if scenario.lacks(Protection::Drain) && application.is_none() {
            pods.clear();
        }
        let seen = Observed {
            applications: vec![(kubeflow(), application.map_or(Observation::Absent, Observation::Present))],
            pods: Observation::Present(pods),
            departed: self.departed.iter().map(Driver::observed).collect(),
            archived: self.archive.iter().map(char::to_string).collect(),
            confirmed: true,
            has_read_events: true,
            ..Observed::default()
        };
        Some(match decide(Some(&self.slot), &seen, &mut self.memory, GRACE, NOW) {
            Step::Store(slot) => Some(Write::Slot(slot)),
            Step::Act(Action::Create(record)) => {
                let manifest: Value = serde_json::from_str(record.manifest.as_ref().unwrap()).unwrap();
                let stamped = kubeflow().stamp(manifest, &record.run.run_id).unwrap();
                Some(Write::Create(Object {
                    run: id(&record),
                    predecessors: record.healed.len() as u8,
                    held: stamped["metadata"]["finalizers"][0] == FINALIZER && !scenario.lacks(Protection::Finalizer),
                    deleting: false,
                    retries: id(&record) == KEYS[1],
                    has_ttl: stamped["spec"]["timeToLiveSeconds"].is_number(),
                    state: "",
                    error: "",
                    executions: 0,
                    submission: 0,
                }))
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
                self.demand(2, !self.cluster.started.contains_key(&object.run));
                self.cluster.object = Some(object);
            }
            Write::Delete if self.cluster.object.as_ref().is_some_and(|object| object.deleting) => {}
            Write::Delete => self.cluster.edit(is_old, |object| object.deleting = true),
            Write::Release => self.cluster.edit(is_old, |object| object.held = false),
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
        self.check(before);
        self.archive.extend(self.slot.retired().map(id));
        self.slot.runs.retain(|record| !record.run.is_final || !self.archive.contains(&id(record)));
        self.reduce();
    }

    fn check(&mut self, before: &Self) {
        let Cluster { driver, executors, succeeded, .. } = self.cluster.clone();
        let with_pods: BTreeSet<Run> = driver.iter().map(|it| it.run).chain(executors.iter().map(|it| it.0)).collect();
        self.demand(1, with_pods.len() <= 1);
        for record in self.slot.runs.clone() {
            let (run, state) = (id(&record), record.run.state);
            self.demand(2, !self.archive.contains(&run));
            if let Some(earlier) = before.slot.by_id(&record.run.run_id).filter(|earlier| earlier.run.is_final) {
                self.demand(5, (earlier.run.state, &earlier.run.reason) == (state, &record.run.reason));
            }
            self.demand(5, state != State::Succeeded || succeeded.contains(&run));
            self.demand(5, !matches!(state, State::Cancelled | State::Replaced) || !with_pods.contains(&run));
            self.demand(7, !Reason::CancelRequested.is_shown(&record) || self.cancelled == Some(run));
            self.demand(7, !Reason::DeletedExternally.is_shown(&record) || self.deleted.contains(&run));
        }
        // An operator that has missed a success may still retry, which is among the stated limits.
        let is_retry = |driver: &Driver| driver.run == KEYS[1] && succeeded.contains(&driver.run);
        if let Some(driver) = driver.filter(|driver| driver.exit.is_none() && !is_retry(driver)) {
            self.demand(5, self.slot.runs.iter().any(|record| id(record) == driver.run && !record.run.is_final));
        }
    }

    /// Drops what no decision depends on, so that states which differ only in that are one.
    fn reduce(&mut self) {
        let delayed = self.delayed.iter_mut().filter_map(|(write, _)| match write {
            Write::Slot(slot) => Some(slot),
            _ => None,
        });
        for slot in delayed.chain([&mut self.slot]) {
            slot.last_accepted_at = LONG_AGO;
            for record in &mut slot.runs {
                let run = &mut record.run;
                run.history = vec![Transition { state: run.state, reason: None, time: NOW }];
                (run.sequence, run.message, run.executors, run.operator_state) = (0, None, None, None);
                if run.is_final {
                    (run.driver, run.started_at, run.attempt, run.accepted_at) = (None, None, None, NOW);
                    (record.last_driver, record.start_by) = (None, None);
                }
            }
        }
        let (slot, is_down) = (&self.slot, self.is_down);
        let is_live = |run: &Run| slot.runs.iter().any(|record| id(record) == *run && !record.run.is_final);
        self.departed.retain(|driver| is_live(&driver.run) && !is_down);
        self.memory.forget_details(self.cluster.driver.is_some() || !self.departed.is_empty());
        self.memory.create_failure.take_if(|failure| !failure.run_id.chars().any(|run| is_live(&run)));
        let present = self.cluster.runs();
        self.cluster.succeeded.retain(|run| !self.archive.contains(run) || present.contains(run));
        self.cluster.started.retain(|run, _| !self.archive.contains(run) || present.contains(run));
        self.deleted.retain(|run| !self.archive.contains(run));
        // One Cancel has been spent, whichever run it was for.
        self.cancelled = self.cancelled.map(|run| if self.archive.contains(&run) { '-' } else { run });
    }
}

fn kubeflow() -> Kind {
    Kind::of("sparkoperator.k8s.io/v1beta2", "SparkApplication").unwrap()
}
