//! What Submit and Replace do to a slot.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sparkgate_text::quoted;

use super::{
    Slot,
    call::{MAX_RUNS, Outcome, admit, end, fenced_off, new_run},
};
use crate::{
    name::{Key, Name},
    refusal::{Refusal, RefusalReason},
    run::{Attempt, InQueue, KeptManifest, Options, Placement, Reason, Recovery, Request, Run, State, Verb},
};

/// How many keys of Replaces that kept it a run remembers.
const MAX_KEPT_BY: usize = 256;
/// Kept manifests wait in an annotation, and Kubernetes allows an object 256 KiB of those.
const MAX_KEPT_MANIFEST_BYTES: usize = 3 * KeptManifest::MAX_BYTES;

/// What a Submit does with a key that is known with another verb or manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfChanged {
    Reject,
    Replay,
}

/// What a Replace does when the live run has the same manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfUnchanged {
    Rerun,
    Keep,
}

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
    pub kept_manifest: KeptManifest,
    pub options: Options,
    pub job: Option<String>,
    pub rerun_of: Option<String>,
    pub profile: Option<String>,
    pub proxy_user: Option<String>,
    /// The queue to join, and the priority in it.
    pub queue: Option<(Name, i64)>,
    /// Its `site` is the cluster that the run is to go to, if one is at hand.
    pub placement: Option<Placement>,
    /// Nothing in home is known to have the name, so a name without a slot has nothing to wait for there.
    pub is_clear_at_home: bool,
    pub fence: Option<i64>,
    pub if_changed: IfChanged,
    pub if_unchanged: IfUnchanged,
    pub expected_run_id: Option<String>,
    pub submitted_by: Option<String>,
    pub traceparent: Option<String>,
}

/// Applies a Submit or a Replace. `retired` is the key's SparkRun, read after the slot.
pub fn launch(slot: &mut Slot, retired: Option<&Run>, ask: &Launch, now: Timestamp) -> Result<Outcome, Refusal> {
    if let Some(known) = slot.by_key(&ask.key).or(retired) {
        let outcome = replay(known, ask)?;
        if let Some(run) = slot.runs.iter_mut().find(|r| r.id == outcome.run_id && !r.is_final()) {
            run.fence = run.fence.max(ask.fence);
            run.recovery.awaits_heartbeat = false;
            run.delayed_cancel.take_if(|cancel| fenced_off(cancel.fence, run.fence));
        }
        return Ok(outcome);
    }
    check_latest(slot.latest(), ask)?;
    if let Some(live) = slot.runs.last_mut().filter(|latest| can_keep(latest, ask)) {
        live.recovery.awaits_heartbeat = false;
        live.kept_by.push(ask.key.clone());
        live.kept_by.drain(..live.kept_by.len().saturating_sub(MAX_KEPT_BY));
        return Ok(Outcome { run_id: live.id.clone(), kept: true, ..Outcome::default() });
    }
    if slot.kept_manifest_bytes() + ask.kept_manifest.in_slot().map_or(0, str::len) > MAX_KEPT_MANIFEST_BYTES {
        return Err(RefusalReason::Overloaded.because("this name gets large manifests faster than they are put away"));
    }
    let accepted_at = admit(slot, MAX_RUNS, now)?;
    let queue = ask.queue.clone().map(|(queue, priority)| join(slot, queue, priority, accepted_at));
    let placement = place(slot, ask).map(Box::new);
    let replaced = Reason::ReplaceRequested.ends(State::Replaced, &format!("replaced by run {}", ask.run_id));
    for position in 0..slot.runs.len() {
        end(slot, position, replaced.clone(), now);
    }
    let start_by = Some(now + SignedDuration::from_secs(ask.request.start_timeout_seconds));
    let mut run = Run {
        api_version: Some(ask.api_version.clone()),
        kind: Some(ask.kind.clone()),
        labels: ask.labels.clone(),
        submitted_by: ask.submitted_by.clone(),
        request: Some(ask.request.clone()),
        manifest: Some(ask.manifest.clone()),
        kept_manifest: ask.kept_manifest.clone(),
        job: ask.job.clone(),
        rerun_of: ask.rerun_of.clone(),
        profile: ask.profile.clone(),
        proxy_user: ask.proxy_user.clone(),
        queue,
        placement,
        recovery: Recovery { options: ask.options, ..Recovery::default() },
        fence: ask.fence,
        traceparent: ask.traceparent.clone(),
        attempt: Attempt { start_by, ..Attempt::default() },
        ..new_run(&ask.name, &ask.key, &ask.run_id, accepted_at)
    };
    if run.awaits_turn() && !slot.runs.iter().any(Run::may_have_object) {
        run.wait_in_queue(accepted_at);
    } else {
        run.set_status(State::Pending, Some((Reason::Accepted, "accepted")), accepted_at);
    }
    slot.runs.push(run);
    Ok(Outcome { run_id: ask.run_id.clone(), accepted: true, ..Outcome::default() })
}

/// A run gets its cluster at once only if nothing has to be seen first. Any other gets it from the leader.
fn place(slot: &mut Slot, ask: &Launch) -> Option<Placement> {
    let mut placement = ask.placement.clone().or((!slot.site.is_home()).then(Placement::default))?;
    let is_new = slot.runs.is_empty() && slot.last_retired.is_none() && slot.site.is_home() && ask.is_clear_at_home;
    let is_free = slot.holder().is_none() && ask.queue.is_none() && slot.abandoned.is_empty();
    placement.site = placement.site.filter(|site| is_free && (is_new || site.is(&slot.site)));
    if let Some(site) = &placement.site {
        slot.site = site.clone();
    }
    Some(placement)
}

/// A run that replaces a live one of the same queue keeps that one's place.
fn join(slot: &Slot, queue: Name, priority: i64, accepted_at: Timestamp) -> InQueue {
    let live = slot.latest().filter(|latest| latest.goes_on()).and_then(|latest| latest.queue.as_ref());
    let kept = live.filter(|it| it.queue == queue);
    let (since, has_place) = kept.map_or((accepted_at, false), |it| (it.since, it.has_place));
    InQueue { queue, priority, since, has_place, ..InQueue::default() }
}

/// A run that is about to be cancelled would not go on.
fn can_keep(latest: &Run, ask: &Launch) -> bool {
    let goes_on = latest.goes_on() && latest.delayed_cancel.is_none();
    let is_same = latest.request.as_ref().is_some_and(|request| request.manifest_hash == ask.request.manifest_hash);
    let is_there = ask.placement.as_ref().is_none_or(|placement| latest.meets(&placement.wish));
    ask.if_unchanged == IfUnchanged::Keep && goes_on && is_same && is_there
}

fn replay(known: &Run, ask: &Launch) -> Result<Outcome, Refusal> {
    let kept = known.key != ask.key;
    let outcome = Outcome { run_id: known.id.clone(), replayed: true, kept, ..Outcome::default() };
    let verb = |first: &Request| if kept { Verb::Replace } else { first.verb };
    let difference = match &known.request {
        Some(first) if verb(first) != ask.request.verb => format!("a {:?}", verb(first)),
        Some(first) if first.manifest_hash != ask.request.manifest_hash => "another manifest".into(),
        Some(_) if ask.rerun_of.is_some() && known.rerun_of != ask.rerun_of => "a call that was not this Rerun".into(),
        _ => return Ok(outcome),
    };
    let fact = format!("the key {} was first used with {difference}", quoted(ask.key.as_str()));
    match ask.if_changed {
        IfChanged::Replay => Ok(Outcome { warning: Some(format!("{fact}; this is that run")), ..outcome }),
        IfChanged::Reject => {
            let detail = format!("{fact}; use a new key for a new run");
            Err(RefusalReason::IdempotencyKeyReused.because(detail).about_run(&outcome.run_id))
        }
    }
}

fn check_latest(latest: Option<&Run>, ask: &Launch) -> Result<(), Refusal> {
    let name = &ask.name;
    match (latest, &ask.expected_run_id) {
        (None, Some(expected)) => {
            Err(RefusalReason::RunMismatch.because(format!("expected run {}, but {name} has none", quoted(expected))))
        }
        (Some(run), Some(expected)) if run.id != *expected => {
            let detail = format!("expected run {}, but the latest run of {name} is {}", quoted(expected), run.id);
            Err(RefusalReason::RunMismatch.because(detail).about_run(&run.id))
        }
        (Some(run), _) if ask.request.verb == Verb::Submit && !run.is_final() && run.state != State::Stopping => {
            let holder = format!("run {} (key {})", run.id, quoted(run.key.as_str()));
            let detail = format!("{name} is in use by {holder}; wait for it, cancel it, or use Replace");
            Err(RefusalReason::NameInUse.because(detail).about_run(&run.id))
        }
        _ => Ok(()),
    }
}
