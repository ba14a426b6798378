//! Where a name's next step stands in the request budget.

use jiff::Timestamp;
use sparkgate_core::{
    decide::Step,
    observed::{Observed, Role},
    run::{Reason, Run, State},
    slot::Slot,
};

use crate::kubernetes::budget::{Class, Need};

pub fn of(slot: Option<&Slot>, seen: &Observed, step: &Step, now: Timestamp) -> (Class, Need) {
    let Some((slot, holder)) = slot.and_then(|slot| Some((slot, slot.holding_run()?))) else {
        // All runs are over. What is left is a stray to stop, or else tidying up.
        let is_at_work = seen.present_pods().iter().any(|pod| pod.role == Role::Driver && pod.may_run())
            || seen.present_applications().any(|it| it.is_live(&[]) && !it.has_finalizer());
        return (if is_at_work { Class::Stop } else { Class::Start }, Need::Step);
    };
    let is_its = |run_id: &Option<String>| run_id.as_ref() == Some(&holder.id);
    let has_object = holder.attempt.object_uid.is_some() || seen.present_applications().any(|it| is_its(&it.run_id));
    let to_come = if is_successor(slot, holder) { Class::Call } else { Class::Start };
    let is_stopped = holder.stop.is_some() || stops_at(holder).is_some_and(|at| at <= now);
    match step {
        _ if is_stopped => (Class::Stop, if has_object { Need::Step } else { Need::StepToWithdraw }),
        _ if !has_object && holder.attempt.start_by.is_some_and(|deadline| deadline <= now) => {
            (Class::Verdict, Need::StepToWithdraw)
        }
        Step::Store(after) if after.by_id(&holder.id).is_none_or(|new| is_news(holder, new)) => {
            (Class::Verdict, Need::Step)
        }
        Step::Store(_) if has_object => (Class::Start, Need::Step),
        Step::Store(_) => (Class::Call, Need::Step),
        Step::LookFor(_) => (Class::Start, Need::Step),
        _ if has_object => (Class::Verdict, Need::Step),
        _ => (to_come, Need::StepToCreate),
    }
}

/// When the step becomes more urgent by time alone.
pub fn rises_at(slot: &Slot, now: Timestamp) -> Option<Timestamp> {
    let holder = slot.holding_run()?;
    holder.attempt.start_by.into_iter().chain(stops_at(holder)).filter(|at| *at > now).min()
}

/// When a delayed Cancel or the time limit strikes.
fn stops_at(run: &Run) -> Option<Timestamp> {
    let limit = run.recovery.times_out_at.filter(|_| run.recovery.queued_since.is_none());
    limit.into_iter().chain(run.delayed_cancel.as_ref().map(|cancel| cancel.at)).min()
}

/// It has taken the place of a live run, or has begun to clear its name.
fn is_successor(slot: &Slot, run: &Run) -> bool {
    let waited = Some(Reason::WaitingForPredecessor.to_string());
    slot.runs.iter().any(|other| other.state == State::Replaced) || run.history.iter().any(|step| step.reason == waited)
}

/// Whether the change is more than one of details.
fn is_news(old: &Run, new: &Run) -> bool {
    (old.state, &old.reason, &old.attempt.last_driver) != (new.state, &new.reason, &new.attempt.last_driver)
}
