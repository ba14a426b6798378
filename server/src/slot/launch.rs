//! What Submit and Replace do to a slot.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sparkgate_crds::{Record, Request, Slot, Verb};
use sparkgate_proto::{ErrorReason, IfChanged, IfUnchanged, Problem, Run, State};

use super::{MAX_RUNS, Outcome, Status, admit, end, fenced_off, new_run};
use crate::{
    name::{Key, Name},
    reason::Reason,
    text::quoted,
};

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
