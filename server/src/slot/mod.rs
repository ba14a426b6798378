//! What each call does to a slot. These functions are pure; the service commits their result with one
//! compare-and-swap, which deduplicates, locks and records the intent at once.

mod status;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sparkgate_crds::{DelayedCancel, Record, Request, Slot, Verb, Verdict};
use sparkgate_proto::{ErrorReason, IfChanged, IfUnchanged, Problem, Run, State};

pub use status::{Reason, Status, number, success};

use crate::{
    name::{Key, Name},
    text::{brief, quoted},
};

/// Keeps a slot far below etcd's limit on an object's size while no leader archives its finished runs.
const MAX_RUNS: usize = 32;
/// A Cancel of an unknown key still gets through when Submits and Replaces no longer do.
const MAX_RUNS_FOR_CANCEL: usize = 64;

/// How many keys of Replaces that kept it a run remembers.
const MAX_KEPT_BY: usize = 256;

/// A Submit or a Replace.
#[derive(Clone, Debug)]
pub struct Launch {
    pub name: Name,
    pub key: Key,
    /// The id that a new run gets.
    pub run_id: String,
    pub request: Request,
    pub api_version: String,
    pub kind: String,
    pub labels: BTreeMap<String, String>,
    pub manifest: String,
    pub fence: Option<i64>,
    pub if_changed: IfChanged,
    pub if_unchanged: IfUnchanged,
    pub expected_run_id: Option<String>,
    pub submitted_by: Option<String>,
    pub traceparent: Option<String>,
}

/// What a call led to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub run_id: String,
    pub replayed: bool,
    pub kept: bool,
    /// The reconciler has work to do for the caller.
    pub accepted: bool,
    pub warning: Option<String>,
}

/// Applies a Submit or a Replace. `archived` is the key's SparkRun, read after the slot.
pub fn launch(slot: &mut Slot, archived: Option<&Record>, ask: &Launch, now: Timestamp) -> Result<Outcome, Problem> {
    if let Some(known) = slot.by_key(ask.key.as_str()).or(archived) {
        let outcome = replay(known, ask)?;
        if let Some(record) = slot.runs.iter_mut().find(|r| r.run.run_id == outcome.run_id && !r.run.is_final) {
            record.fence = record.fence.max(ask.fence);
            record.delayed_cancel.take_if(|cancel| fenced_off(cancel.fence, record.fence));
        }
        return Ok(outcome);
    }
    check_latest(slot.latest(), ask)?;
    if let Some(live) = slot.runs.last_mut().filter(|latest| can_keep(latest, ask)) {
        live.kept_by.push(ask.key.as_str().into());
        live.kept_by.drain(..live.kept_by.len().saturating_sub(MAX_KEPT_BY));
        return Ok(Outcome { run_id: live.run.run_id.clone(), kept: true, ..Outcome::default() });
    }
    let accepted_at = admit(slot, MAX_RUNS, now)?;
    let replaced = Reason::ReplaceRequested.ends(State::Replaced, &format!("replaced by run {}", ask.run_id));
    for position in 0..slot.runs.len() {
        end(slot, position, replaced.clone(), now);
    }
    let mut record = Record {
        run: Run {
            api_version: Some(ask.api_version.clone()),
            kind: Some(ask.kind.clone()),
            labels: ask.labels.clone(),
            submitted_by: ask.submitted_by.clone(),
            ..new_run(&ask.name, &ask.key, &ask.run_id, accepted_at)
        },
        request: Some(ask.request.clone()),
        manifest: Some(ask.manifest.clone()),
        fence: ask.fence,
        traceparent: ask.traceparent.clone(),
        start_by: Some(now + SignedDuration::from_secs(ask.request.start_timeout_seconds)),
        ..Record::default()
    };
    record.show(State::Pending, Some((Reason::Accepted, "accepted")), accepted_at);
    slot.runs.push(record);
    Ok(Outcome { run_id: ask.run_id.clone(), accepted: true, ..Outcome::default() })
}

/// A run that is about to be cancelled would not go on.
fn can_keep(latest: &Record, ask: &Launch) -> bool {
    let goes_on = !latest.run.is_final && latest.stop.is_none() && latest.delayed_cancel.is_none();
    let is_same = latest.request.as_ref().is_some_and(|request| request.manifest_hash == ask.request.manifest_hash);
    ask.if_unchanged == IfUnchanged::Keep && goes_on && is_same
}

fn replay(known: &Record, ask: &Launch) -> Result<Outcome, Problem> {
    let kept = known.run.idempotency_key != ask.key.as_str();
    let outcome = Outcome { run_id: known.run.run_id.clone(), replayed: true, kept, ..Outcome::default() };
    let verb = |first: &Request| if kept { Verb::Replace } else { first.verb };
    let difference = match &known.request {
        Some(first) if verb(first) != ask.request.verb => format!("a {:?}", verb(first)),
        Some(first) if first.manifest_hash != ask.request.manifest_hash => "another manifest".into(),
        _ => return Ok(outcome),
    };
    let fact = format!("the key {} was first used with {difference}", quoted(ask.key.as_str()));
    match ask.if_changed {
        IfChanged::Replay => Ok(Outcome { warning: Some(format!("{fact}; this is that run")), ..outcome }),
        IfChanged::Reject => {
            let detail = format!("{fact}; use a new key for a new run");
            Err(ErrorReason::IdempotencyKeyReused.because(detail).about_run(&outcome.run_id))
        }
    }
}

fn check_latest(latest: Option<&Record>, ask: &Launch) -> Result<(), Problem> {
    let name = &ask.name;
    match (latest.map(|record| &record.run), &ask.expected_run_id) {
        (None, Some(expected)) => {
            Err(ErrorReason::RunMismatch.because(format!("expected run {}, but {name} has none", quoted(expected))))
        }
        (Some(run), Some(expected)) if run.run_id != *expected => {
            let detail = format!("expected run {}, but the latest run of {name} is {}", quoted(expected), run.run_id);
            Err(ErrorReason::RunMismatch.because(detail).about_run(&run.run_id))
        }
        (Some(run), _) if ask.request.verb == Verb::Submit && !run.is_final && run.state != State::Stopping => {
            let holder = format!("run {} (key {})", run.run_id, quoted(&run.idempotency_key));
            let detail = format!("{name} is in use by {holder}; wait for it, cancel it, or use Replace");
            Err(ErrorReason::NameInUse.because(detail).about_run(&run.run_id))
        }
        _ => Ok(()),
    }
}

/// Makes room for one more run, and gives its time of acceptance.
fn admit(slot: &mut Slot, limit: usize, now: Timestamp) -> Result<Timestamp, Problem> {
    if slot.runs.len() >= limit {
        return Err(ErrorReason::Overloaded.because("this name gets new runs faster than its old ones are archived"));
    }
    slot.last_accepted_at = now.max(slot.last_accepted_at + SignedDuration::from_millis(1));
    Ok(slot.last_accepted_at)
}

fn new_run(name: &Name, key: &Key, run_id: &str, accepted_at: Timestamp) -> Run {
    Run {
        run_id: run_id.into(),
        namespace: name.namespace.clone(),
        name: name.name.clone(),
        idempotency_key: key.as_str().into(),
        accepted_at,
        ..Run::default()
    }
}

/// Ends a run. The holder may have objects in the making, so only the reconciler can give it its verdict.
/// A run behind the holder has none.
pub fn end(slot: &mut Slot, position: usize, verdict: Verdict, now: Timestamp) {
    if slot.holder() == Some(position) {
        slot.runs[position].stop(verdict, now);
    } else {
        slot.runs[position].finish(verdict, now);
    }
}

/// A cancel without a fence cannot be fenced off.
fn fenced_off(cancel: Option<i64>, run: Option<i64>) -> bool {
    cancel.is_some() && cancel < run
}

/// Which run a call means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Id(String),
    Key(Key),
}

impl Target {
    pub fn is(&self, record: &Record) -> bool {
        match self {
            Self::Id(id) => record.run.run_id == *id,
            Self::Key(key) => record.has_key(key.as_str()),
        }
    }

    pub fn not_found(&self, name: &Name) -> Problem {
        let which = match self {
            Self::Id(id) => format!("id {}", quoted(id)),
            Self::Key(key) => format!("key {}", quoted(key.as_str())),
        };
        ErrorReason::NotFound.because(format!("{name} has no retained run with the {which}"))
    }
}

#[derive(Clone, Debug)]
pub struct Cancel {
    pub name: Name,
    pub target: Target,
    /// The id under which an unknown key is recorded.
    pub run_id: String,
    pub fence: Option<i64>,
    pub delay: SignedDuration,
    pub message: Option<String>,
    pub force: bool,
}

/// Applies a Cancel. `archived` is the target's SparkRun, read after the slot.
pub fn cancel(slot: &mut Slot, archived: Option<&Record>, ask: &Cancel, now: Timestamp) -> Result<Outcome, Problem> {
    let position = slot.runs.iter().position(|record| ask.target.is(record));
    let Some(record) = position.map(|position| &slot.runs[position]).or(archived) else {
        return cancel_unknown(slot, ask, now);
    };
    let (run_id, fence) = (record.run.run_id.clone(), record.fence);
    if fenced_off(ask.fence, fence) {
        let warning = Some("nothing was cancelled: the run has seen a higher fence".into());
        return Ok(Outcome { run_id, warning, ..Outcome::default() });
    }
    let ending = record.run.is_final || record.stop.is_some();
    let replayed = record.run.state == State::Cancelled || record.run.state == State::Stopping;
    match position {
        Some(position) if !ending && !ask.delay.is_zero() => {
            let message = ask.message.as_deref().map(brief);
            let new = DelayedCancel { at: now + ask.delay, fence: ask.fence, message, force: ask.force };
            let delayed = slot.runs[position].delayed_cancel.get_or_insert(new.clone());
            // Two cancels become one that is as early, and as hard to fence off, as either.
            delayed.at = delayed.at.min(new.at);
            delayed.fence = delayed.fence.zip(new.fence).map(|(first, second)| first.max(second));
            delayed.force |= new.force;
        }
        Some(position) => cancel_now(slot, position, ask.message.as_deref(), ask.force, now),
        None if ask.force => force(slot, &run_id),
        None => {}
    }
    let accepted = ask.force || slot.by_id(&run_id).is_some_and(|record| !record.run.is_final);
    Ok(Outcome { run_id, replayed, accepted, ..Outcome::default() })
}

pub fn cancel_now(slot: &mut Slot, position: usize, message: Option<&str>, forced: bool, now: Timestamp) {
    let verdict = Reason::CancelRequested.ends(State::Cancelled, message.unwrap_or("cancelled on request"));
    end(slot, position, verdict, now);
    if forced {
        force(slot, &slot.runs[position].run.run_id.clone());
    }
}

fn force(slot: &mut Slot, run_id: &str) {
    if !slot.forced.iter().any(|id| id == run_id) {
        slot.forced.push(run_id.into());
    }
}

/// Records the key, so that a Submit which this Cancel has overtaken starts nothing.
fn cancel_unknown(slot: &mut Slot, ask: &Cancel, now: Timestamp) -> Result<Outcome, Problem> {
    let Target::Key(key) = &ask.target else { return Err(ask.target.not_found(&ask.name)) };
    let run = new_run(&ask.name, key, &ask.run_id, admit(slot, MAX_RUNS_FOR_CANCEL, now)?);
    let mut record = Record { run, ..Record::default() };
    let message = ask.message.as_deref().unwrap_or("cancelled before it was submitted");
    record.finish(Reason::CancelRequested.ends(State::Cancelled, message), now);
    slot.runs.insert(0, record);
    Ok(Outcome { run_id: ask.run_id.clone(), ..Outcome::default() })
}
