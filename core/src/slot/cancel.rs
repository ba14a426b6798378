//! What Cancel does to a slot.

use jiff::{SignedDuration, Timestamp};
use sparkgate_text::brief;

use super::{
    Slot,
    abandon::{abandon, check_not_behind},
    call::{MAX_RUNS, Outcome, RunRef, admit, end, fenced_off, new_run},
};
use crate::{
    name::Name,
    refusal::Refusal,
    run::{DelayedCancel, Reason, Run, State},
    site::Site,
};

/// A Cancel of an unknown key still gets through when Submits and Replaces no longer do.
const MAX_RUNS_FOR_CANCEL: usize = 2 * MAX_RUNS;

#[derive(Clone, Debug)]
pub struct Cancel {
    pub name: Name,
    pub which: RunRef,
    /// The id under which an unknown key is recorded.
    pub run_id: String,
    pub fence: Option<i64>,
    pub delay: SignedDuration,
    pub message: Option<String>,
    pub force: bool,
    /// The cluster that the caller gives up on.
    pub abandon: Option<Site>,
}

/// Applies a Cancel. `retired` is the run's SparkRun, read after the slot.
pub fn cancel(slot: &mut Slot, retired: Option<&Run>, ask: &Cancel, now: Timestamp) -> Result<Outcome, Refusal> {
    let position = slot.runs.iter().position(|run| ask.which.is(run));
    let Some(run) = position.map(|position| &slot.runs[position]).or(retired) else {
        return cancel_unknown(slot, ask, now);
    };
    let (run_id, fence) = (run.id.clone(), run.fence);
    if fenced_off(ask.fence, fence) {
        let warning = Some("nothing was cancelled: the run has seen a higher fence".into());
        return Ok(Outcome { run_id, warning, ..Outcome::default() });
    }
    let run = &Run { manifest: None, ..run.clone() };
    ask.abandon.iter().try_for_each(|site| check_not_behind(slot, run, site))?;
    if ask.abandon.as_ref().is_some_and(|site| abandon(slot, run, site, ask.message.as_deref(), now)) {
        if ask.force {
            force(slot, &run_id);
        }
        return Ok(Outcome { run_id, accepted: true, ..Outcome::default() });
    }
    let warning = (ask.abandon.is_some() && !run.has_reason(Reason::Abandoned))
        .then(|| "nothing was abandoned, since this run does not hold its name in a cluster other than home".into());
    let ending = !run.goes_on();
    let ends_as = run.stop.as_ref().filter(|_| !run.is_final()).map_or(run.state, |stop| stop.verdict.state);
    let replayed = ends_as == State::Cancelled && (!ask.force || slot.forced.contains(&run_id));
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
    let accepted = ask.force || slot.by_id(&run_id).is_some_and(|run| !run.is_final());
    Ok(Outcome { run_id, replayed, accepted, warning, ..Outcome::default() })
}

pub fn cancel_now(slot: &mut Slot, position: usize, message: Option<&str>, forced: bool, now: Timestamp) {
    let verdict = Reason::CancelRequested.ends(State::Cancelled, message.unwrap_or("cancelled on request"));
    end(slot, position, verdict, now);
    if forced {
        force(slot, &slot.runs[position].id.clone());
    }
}

fn force(slot: &mut Slot, run_id: &str) {
    if !slot.forced.iter().any(|id| id == run_id) {
        slot.forced.push(run_id.into());
    }
}

/// Records the key, so that a Submit which this Cancel has overtaken starts nothing.
fn cancel_unknown(slot: &mut Slot, ask: &Cancel, now: Timestamp) -> Result<Outcome, Refusal> {
    let RunRef::Key(key) = &ask.which else { return Err(ask.which.not_found(&ask.name)) };
    let mut run = new_run(&ask.name, key, &ask.run_id, admit(slot, MAX_RUNS_FOR_CANCEL, now)?);
    let message = ask.message.as_deref().unwrap_or("cancelled before it was submitted");
    run.finish(Reason::CancelRequested.ends(State::Cancelled, message), now);
    slot.runs.insert(0, run);
    Ok(Outcome { run_id: ask.run_id.clone(), ..Outcome::default() })
}
