//! The reconciler's core: a pure function from a slot, an observation and the time to one next step.
//!
//! It keeps three rules. Nothing is decided on a failed read. A change to the slot is stored before any
//! action that follows from it. Every action that rests on more than its own precondition, and every verdict that
//! rests on something being absent, waits for a live read that agrees with the cache.

mod drain;
mod driver;
mod ending;
mod follow;
mod memory;
mod queue;
mod start;
#[cfg(test)]
mod tests;
mod tidy;
mod verdict;
mod waiting;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sparkgate_crds::{Record, Slot};
use sparkgate_proto::State;

pub use driver::witness;
pub use memory::{CreateFailure, Memory};

use crate::{
    adapter::{Kind, kind_of},
    observed::{Application, Leftover, Observed, Phase, Pod},
    reason::Reason,
    slot::{self, Status},
};

/// How often to look at something that no watch covers.
const POLL: SignedDuration = SignedDuration::from_secs(1);
/// How long a change of mere details waits for a change of status to share a write with.
const DETAIL_DELAY: SignedDuration = SignedDuration::from_secs(3);
/// The same for a new message under the same reason, which a drain has for each pod that goes.
const MESSAGE_DELAY: SignedDuration = SignedDuration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing to do until something changes, or until this time.
    Wait(Option<Timestamp>),
    /// A read that the decision needs has failed, for this reason.
    Blind(String),
    /// Check the observation against a live read, then decide again.
    Confirm,
    /// Read the pod of this name, in case it is a stranger, then decide again.
    LookFor(String),
    /// List the Events about the pod with this UID, then decide again.
    ReadEvents(String),
    Store(Slot),
    Act(Action),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Create the operator's object for this run.
    Create(Box<Record>),
    /// Delete the object, if it is still exactly as observed.
    Delete(Arc<Application>),
    /// Remove our finalizer from the object.
    Release(Arc<Application>),
    /// Delete each pod, without grace where the flag is set.
    DeletePods(Vec<(Arc<Pod>, bool)>),
    DeleteLeftover(Leftover),
    DeleteSlot,
}

impl Action {
    /// The same for an action and its repetition.
    fn target(&self) -> String {
        match self {
            Self::Create(record) => format!("create {}", record.run.run_id),
            Self::Delete(application) => format!("delete {}", application.uid),
            Self::Release(application) => format!("release {}", application.uid),
            Self::DeletePods(_) => "delete pods".into(),
            Self::DeleteLeftover(leftover) => format!("delete {}", leftover.uid),
            Self::DeleteSlot => "delete slot".into(),
        }
    }
}

/// `grace` is how long to wait for a driver that may still appear.
pub fn decide(
    stored: Option<&Slot>,
    seen: &Observed,
    memory: &mut Memory,
    grace: SignedDuration,
    now: Timestamp,
) -> Step {
    memory.observe(seen, now);
    let slot = stored.cloned().unwrap_or_default();
    let mut turn = Turn::new(slot, seen, memory, grace, now);
    if let Err(halt) = if stored.is_some() { turn.play() } else { turn.release_orphans() } {
        return halt.into();
    }
    let action = turn.next_action();
    if (turn.needs_proof || action.as_ref().is_some_and(|action| !turn.proves_itself(action))) && !seen.confirmed {
        return Step::Confirm;
    }
    if let Some(pod) = turn.suspect.take().filter(|_| !seen.confirmed && !seen.has_looked) {
        return Step::LookFor(pod);
    }
    match stored {
        Some(stored) if turn.worth_storing(stored) => {
            slot::number(stored, &mut turn.slot);
            Step::Store(turn.slot)
        }
        _ => action.map_or(Step::Wait(turn.wake), Step::Act),
    }
}

/// A decision in the making.
type Played<T = ()> = Result<T, Halt>;

/// Why nothing can be decided yet.
enum Halt {
    /// A read has failed, for this reason.
    Blind(String),
    /// How a driver ended will be known by this time.
    Until(Timestamp),
    ReadEvents(String),
}

impl From<String> for Halt {
    fn from(cause: String) -> Self {
        Self::Blind(cause)
    }
}

impl From<Halt> for Step {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Blind(cause) => Self::Blind(cause),
            Halt::Until(time) => Self::Wait(Some(time)),
            Halt::ReadEvents(uid) => Self::ReadEvents(uid),
        }
    }
}

struct Turn<'a> {
    slot: Slot,
    seen: &'a Observed,
    memory: &'a mut Memory,
    grace: SignedDuration,
    now: Timestamp,
    wake: Option<Timestamp>,
    /// Each is safe whether or not the others have been taken.
    actions: Vec<Action>,
    needs_proof: bool,
    /// A pod name that a stranger may hold.
    suspect: Option<String>,
}

impl<'a> Turn<'a> {
    fn new(slot: Slot, seen: &'a Observed, memory: &'a mut Memory, grace: SignedDuration, now: Timestamp) -> Self {
        Self { slot, seen, memory, grace, now, wake: None, actions: Vec::new(), needs_proof: false, suspect: None }
    }

    fn play(&mut self) -> Played {
        self.apply_delayed_cancels();
        let Some(at) = self.slot.holder() else { return self.tidy() };
        let mut holder = self.slot.runs[at].clone();
        let application = self.own_application(&holder)?;
        if let Some(application) = &application {
            holder.object_uid.get_or_insert_with(|| application.uid.clone());
        }
        let mut blocker = None;
        if holder.stop.is_none() {
            match holder.object_uid {
                None => self.start(&mut holder)?,
                Some(_) => self.follow(&mut holder, application.as_ref())?,
            }
        } else {
            blocker = self.stop(&mut holder, application.as_ref())?;
        }
        let ended = holder.run.is_final;
        let predecessor = holder.run.run_id.clone();
        self.slot.runs[at] = holder;
        if !ended {
            self.hold_successor(at, &predecessor, blocker);
        }
        self.forget_forced()
    }

    /// Releasing an object that both we and its operator are done with rests only on its version, which the write checks.
    fn proves_itself(&self, action: &Action) -> bool {
        matches!(action, Action::Release(it) if it.report.phase.is_over() && !it.deleting && self.has_ended(&it.run_id))
    }

    fn apply_delayed_cancels(&mut self) {
        for position in 0..self.slot.runs.len() {
            if let Some(cancel) = self.slot.runs[position].delayed_cancel.clone()
                && self.reached(cancel.at)
            {
                slot::cancel_now(&mut self.slot, position, cancel.message.as_deref(), cancel.force, self.now);
            }
        }
    }

    /// Tells the run behind the holder what it waits for, and ends it at its deadline.
    fn hold_successor(&mut self, holder: usize, predecessor: &str, blocker: Option<String>) {
        let Some(at) = (holder + 1..self.slot.runs.len()).find(|at| !self.slot.runs[*at].run.is_final) else { return };
        let blocker = blocker.map(|what| format!(", which waits for {what}")).unwrap_or_default();
        let message = format!("waiting for the end of run {predecessor}{blocker}");
        self.slot.runs[at].show(State::Pending, Some((Reason::WaitingForPredecessor, &message)), self.now);
        if self.slot.runs[at].start_by.is_some_and(|deadline| self.reached(deadline)) {
            self.needs_proof = true;
            let verdict = verdict::timed_out(&self.slot.runs[at]);
            self.slot.runs[at].finish(verdict, self.now);
        }
    }

    fn worth_storing(&mut self, stored: &Slot) -> bool {
        if self.slot == *stored {
            self.memory.details_since = None;
            return false;
        }
        let mut essence = self.slot.clone();
        for (new, old) in essence.runs.iter_mut().zip(&stored.runs) {
            new.run.executors = old.run.executors;
            new.run.operator_state = old.run.operator_state.clone();
            new.run.spark_application_id = old.run.spark_application_id.clone();
            new.run.ui_url = old.run.ui_url.clone();
            if is_plain_start(old) && is_plain_start(new) && self.actions.is_empty() {
                new.run.history = old.run.history.clone();
                (new.run.reason, new.run.message) = (old.run.reason.clone(), old.run.message.clone());
                (new.run.attempt, new.run.driver) = (old.run.attempt, old.run.driver.clone());
                (new.last_driver, new.manifest) = (old.last_driver.clone(), old.manifest.clone());
            }
        }
        let delay = if essence == *stored { DETAIL_DELAY } else { MESSAGE_DELAY };
        for (new, old) in essence.runs.iter_mut().zip(&stored.runs) {
            new.run.message = old.run.message.clone();
        }
        let since = *self.memory.details_since.get_or_insert(self.now);
        essence != *stored || self.reached(since + delay)
    }

    /// Whether the time has come. If not, the turn is played again when it has.
    fn reached(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        self.now >= time
    }

    fn poll(&mut self) {
        self.reached(self.now + POLL);
    }

    /// Whether the operator has said nothing new about the object for the whole grace.
    fn silent_for_grace(&mut self, application: &Application) -> bool {
        self.reached(self.memory.unchanged_since(application, self.now) + self.grace)
    }

    fn act(&mut self, action: Action) {
        let pods = self.actions.iter_mut().find(|earlier| matches!(earlier, Action::DeletePods(_)));
        match (pods, action) {
            (Some(Action::DeletePods(earlier)), Action::DeletePods(more)) => earlier.extend(more),
            (_, action) => self.actions.push(action),
        }
    }

    /// The first action, except that those which fail take turns after the rest, so that none starves another.
    /// A release can hang on the operator's webhook, so it also lets a forced deletion go first.
    fn next_action(&self) -> Option<Action> {
        let is_forced = |it: &Action| matches!(it, Action::DeletePods(due) if due.iter().any(|(_, forced)| *forced));
        let gives_way = |it: &Action| matches!(it, Action::Release(_)) && self.actions.iter().any(is_forced);
        self.actions.iter().min_by_key(|it| (self.memory.failure_of(it).map(|(rank, _)| rank), gives_way(it))).cloned()
    }

    /// Why one of this turn's actions failed when it was last tried.
    fn failed_write(&self) -> Option<&str> {
        self.actions.iter().find_map(|action| Some(self.memory.failure_of(action)?.1))
    }

    fn pods(&self) -> Played<Vec<Arc<Pod>>> {
        Ok(self.seen.pods.clone().known()?.unwrap_or_default())
    }

    fn pods_of(&self, record: &Record) -> Played<Vec<Arc<Pod>>> {
        Ok(self.pods()?.into_iter().filter(|pod| is_of(&pod.run_id, record)).collect())
    }

    fn applications(&self) -> Played<Vec<Arc<Application>>> {
        let known = self.seen.applications.iter().filter_map(|(_, seen)| seen.clone().known().transpose());
        Ok(known.collect::<Result<_, _>>()?)
    }

    /// The object of the run's kind and name, whoever made it.
    fn application_like(&self, record: &Record) -> Played<Option<Arc<Application>>> {
        let kind = kind_of(record).ok_or("this version of the gateway does not know the run's kind".to_owned())?;
        match self.seen.applications.iter().find(|(known, _)| *known == kind) {
            Some((_, seen)) => Ok(seen.clone().known()?),
            // A CRD goes only after all its objects.
            None => Ok(None),
        }
    }

    fn own_application(&self, record: &Record) -> Played<Option<Arc<Application>>> {
        Ok(self.application_like(record)?.filter(|application| match &record.object_uid {
            Some(uid) => application.uid == *uid && !is_taken_over(application, record),
            None => is_of(&application.run_id, record) && !record.healed.contains(&application.uid),
        }))
    }

    /// Whether the id is that of a run of ours with a verdict.
    fn has_ended(&self, run_id: &Option<String>) -> bool {
        let ended = |id: &String| self.slot.by_id(id).map_or(self.seen.archived.contains(id), |r| r.run.is_final);
        run_id.as_ref().is_some_and(ended)
    }
}

/// `kubectl replace` keeps an object's UID but drops our label, and what the operator then submits is not this run.
fn is_taken_over(application: &Application, record: &Record) -> bool {
    let report = &application.report;
    let follows_our_driver = !matches!(report.phase, Phase::Restarting(_))
        && record.last_driver.as_ref().is_some_and(|last| report.is_about(last));
    !is_of(&application.run_id, record) && !follows_our_driver
}

/// It is on its way to a first driver, with nothing amiss. The steps of that are details.
fn is_plain_start(record: &Record) -> bool {
    let is_waiting = Reason::WaitingForOperator.is_shown(record) || Reason::WaitingForDriver.is_shown(record);
    let has_no_end = record.last_driver.as_ref().is_none_or(|driver| driver.outcome.is_none() && driver.attempt == 1);
    record.run.state == State::Starting && is_waiting && has_no_end
}

fn is_of(run_id: &Option<String>, record: &Record) -> bool {
    run_id.as_ref() == Some(&record.run.run_id)
}

/// Whether the run's submitter may not delete objects of this kind.
fn spares(record: &Record, kind: Option<Kind>) -> bool {
    record
        .request
        .as_ref()
        .zip(kind)
        .is_some_and(|(request, kind)| request.spares.contains(&kind.resource().crd_name()))
}
