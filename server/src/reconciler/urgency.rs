//! Where a name's next step stands in the request budget.

use jiff::Timestamp;
use sparkgate_crds::{Record, Slot};
use sparkgate_proto::State;

use super::decide::Step;
use crate::{
    cluster::budget::{Class, Need},
    observed::{Observation, Observed, Role},
    reason::Reason,
};

pub fn of(slot: Option<&Slot>, seen: &Observed, step: &Step, now: Timestamp) -> (Class, Need) {
    let Some((slot, holder)) = slot.and_then(|slot| Some((slot, &slot.runs[slot.holder()?]))) else {
        // All runs are over. What is left is a stray to stop, or else tidying up.
        let pods = seen.pods.clone().known().ok().flatten().unwrap_or_default();
        let is_at_work = pods.iter().any(|pod| pod.role == Role::Driver && pod.may_run())
            || seen
                .applications
                .iter()
                .any(|(_, it)| matches!(it, Observation::Present(it) if it.is_live(&[]) && !it.held()));
        return (if is_at_work { Class::Stop } else { Class::Start }, Need::Step);
    };
    let is_its = |run_id: &Option<String>| run_id.as_ref() == Some(&holder.run.run_id);
    let has_object = holder.object_uid.is_some()
        || seen.applications.iter().any(|(_, it)| matches!(it, Observation::Present(it) if is_its(&it.run_id)));
    let to_come = if is_successor(slot, holder) { Class::Call } else { Class::Start };
    let is_stopped = holder.stop.is_some() || holder.delayed_cancel.as_ref().is_some_and(|cancel| cancel.at <= now);
    match step {
        _ if is_stopped => (Class::Stop, if has_object { Need::Step } else { Need::StepToWithdraw }),
        _ if !has_object && holder.start_by.is_some_and(|deadline| deadline <= now) => {
            (Class::Verdict, Need::StepToWithdraw)
        }
        Step::Store(after) if after.by_id(&holder.run.run_id).is_none_or(|new| is_news(holder, new)) => {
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
    let holder = &slot.runs[slot.holder()?];
    holder
        .start_by
        .into_iter()
        .chain(holder.delayed_cancel.as_ref().map(|cancel| cancel.at))
        .filter(|at| *at > now)
        .min()
}

/// It has taken the place of a live run, or has begun to clear its name.
fn is_successor(slot: &Slot, record: &Record) -> bool {
    let waited = Some(Reason::WaitingForPredecessor.to_string());
    slot.runs.iter().any(|other| other.run.state == State::Replaced)
        || record.run.history.iter().any(|step| step.reason == waited)
}

/// Whether the change is more than one of details.
fn is_news(old: &Record, new: &Record) -> bool {
    (old.run.state, &old.run.reason, &old.last_driver) != (new.run.state, &new.run.reason, &new.last_driver)
}
