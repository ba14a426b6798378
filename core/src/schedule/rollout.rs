//! The next step of a schedule's change: write the new spec suspended, drain, then resume.
//!
//! The write that suspends the schedule also notes, on the object, whether its owner had it suspended.
//! So after a crash, or under a newer change, that is never lost or mistaken for our own suspension.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Change, Child, Family, Rollout, ScheduleSlot, manifest::TEMPLATE_LABEL};
use crate::{
    action::Action,
    drain::{Blocker, Progress, Remains, drain},
    observed::{Application, Observation, Pod},
};

/// The id of the change that was last written to the object.
const CHANGE: &str = "sparkgate.dev/change";
/// Present while the suspension is ours.
const SUSPENSION: &str = "sparkgate.dev/hold";
/// The operator may be making a child from the old template as the suspension reaches it.
const SETTLE: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suspension {
    /// What `spec.suspend` is to be afterwards.
    suspend: bool,
    /// The operator's status is about an earlier cron expression, and 2.x would never revise it.
    reset_status: bool,
    since: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Look again soon.
    Wait,
    Store(ScheduleSlot),
    Create(Value),
    /// A compare-and-swap on the schedule. Only the first of a change brings a manifest that can be refused.
    Write {
        object: Value,
        is_manifest: bool,
    },
    PatchStatus(Value),
    /// A step of the drain.
    Act(Action),
    DeleteParent,
}

fn suspension_of(parent: &Value) -> Option<Suspension> {
    serde_json::from_str(parent["metadata"]["annotations"][SUSPENSION].as_str()?).ok()
}

pub fn decide(slot: &ScheduleSlot, change: &Change, family: &Family, grace: SignedDuration, now: Timestamp) -> Step {
    let wanted: Option<Value> = change.manifest.as_ref().and_then(|manifest| serde_json::from_str(manifest).ok());
    let plan = Plan { slot, change, wanted: wanted.as_ref(), family, grace, now };
    let done = Step::Store(ScheduleSlot {
        change: None,
        message: slot.message.clone().filter(|_| change.refused),
        // A schedule that is gone can be applied in any cluster.
        site: Some(slot.site.clone()).filter(|_| family.parent.is_some()).unwrap_or_default(),
        ..slot.clone()
    });
    let Some(parent) = &family.parent else {
        return match wanted.clone() {
            _ if change.refused => done,
            Some(mut wanted) => plan.drain().unwrap_or_else(|| {
                wanted["metadata"]["annotations"][CHANGE] = change.id.clone().into();
                Step::Create(wanted)
            }),
            None => plan.drain().unwrap_or(done),
        };
    };
    if parent["metadata"]["deletionTimestamp"].is_string() {
        return plan.wait("the old ScheduledSparkApplication to be deleted");
    }
    if parent["metadata"]["annotations"][CHANGE] != *change.id && !change.refused {
        if change.may_not_update {
            let message =
                "the change is refused: someone else has created the schedule, and its caller may not update it";
            let change = Some(Change { refused: true, ..change.clone() });
            return Step::Store(ScheduleSlot { change, message: Some(message.into()), ..slot.clone() });
        }
        return Step::Write { object: plan.first_write(parent), is_manifest: wanted.is_some() };
    }
    let Some(suspension) = suspension_of(parent) else { return done };
    // What an overtaken change still owes is due even if this one is refused.
    let wind_up =
        || plan.status_patch(parent, suspension).map_or_else(|| resume(parent, suspension), Step::PatchStatus);
    if change.refused {
        return wind_up();
    }
    if let Some(step) = plan.drain().or((now < suspension.since + SETTLE).then_some(Step::Wait)) {
        return step;
    }
    if wanted.is_none() {
        return Step::DeleteParent;
    }
    wind_up()
}

fn resume(parent: &Value, suspension: Suspension) -> Step {
    let mut object = parent.clone();
    object["spec"]["suspend"] = if suspension.suspend { true.into() } else { Value::Null };
    object["metadata"]["annotations"].as_object_mut().map(|annotations| annotations.remove(SUSPENSION));
    Step::Write { object, is_manifest: false }
}

struct Plan<'a> {
    slot: &'a ScheduleSlot,
    change: &'a Change,
    wanted: Option<&'a Value>,
    family: &'a Family,
    grace: SignedDuration,
    now: Timestamp,
}

impl Plan<'_> {
    fn first_write(&self, parent: &Value) -> Value {
        let (earlier, mut object) = (suspension_of(parent), parent.clone());
        let mut suspension = Suspension { suspend: parent["spec"]["suspend"] == true, ..Suspension::default() };
        suspension = Suspension { since: self.now, ..earlier.unwrap_or(suspension) };
        let mut must_suspend = true;
        if let Some(wanted) = self.wanted {
            let differs = |pointer: &str| wanted.pointer(pointer) != parent.pointer(pointer);
            // As with kubectl apply, a manifest that is silent leaves a suspension in place.
            suspension.suspend = wanted["spec"]["suspend"].as_bool().unwrap_or(suspension.suspend);
            suspension.reset_status |= differs("/spec/schedule")
                || differs("/spec/timeZone")
                || parent["status"]["scheduleState"] == "FailedValidation";
            let new_template =
                wanted["metadata"]["labels"][TEMPLATE_LABEL] != parent["metadata"]["labels"][TEMPLATE_LABEL];
            let may_drain = self.change.rollout != Rollout::Next && (new_template || self.victims().next().is_some());
            must_suspend = may_drain || suspension.reset_status || earlier.is_some();
            object["spec"] = wanted["spec"].clone();
            for field in ["labels", "annotations"] {
                object["metadata"][field] = wanted["metadata"][field].clone();
            }
        }
        object["metadata"]["annotations"][CHANGE] = self.change.id.clone().into();
        if must_suspend {
            object["metadata"]["annotations"][SUSPENSION] = json!(suspension).to_string().into();
        }
        object["spec"]["suspend"] = if must_suspend || suspension.suspend { true.into() } else { Value::Null };
        object
    }

    fn is_live(&self, child: &Child) -> bool {
        child.application.is_live(&child.pods(&self.family.pods))
    }

    fn victims(&self) -> impl Iterator<Item = &Child> {
        self.family.children.iter().filter(|child| match (self.wanted, self.change.rollout) {
            // Children of a schedule that is gone are being collected.
            _ if child.application.deleting || self.family.parent.is_none() => true,
            (None, _) => true,
            (Some(_), Rollout::Next) => false,
            (Some(wanted), rollout) => {
                self.is_live(child)
                    && child.is_outdated(wanted)
                    && (rollout == Rollout::Now || child.is_stuck(&self.family.pods, self.now - self.grace))
            }
        })
    }

    /// The next step in removing the victims and their pods, or `None` once they are gone for good.
    fn drain(&self) -> Option<Step> {
        let victims: Vec<_> = self.victims().map(|child| child.application.clone()).collect();
        let has_child =
            |pod: &Pod| self.family.children.iter().any(|it| pod.application.as_ref() == Some(&it.application.name));
        let orphans: Vec<_> = self.family.pods.iter().filter(|pod| !has_child(pod)).cloned().collect();
        let remains = Remains {
            applications: &victims,
            // A child's pods become orphans once it has gone, and all orphans are then deleted together.
            pods: if victims.is_empty() { &orphans } else { &[] },
            leftovers: &Observation::Absent,
            strangers: &self.family.strangers,
            forced: &[],
        };
        // A child has no finalizer of ours to keep it. `before_deleting` allows for its submission instead.
        let Ok(Progress { actions, blocker }) = drain(&remains, |_| false) else { return Some(Step::Wait) };
        let Some(blocker) = blocker else {
            return (Some(self.now) < self.change.quiet_until).then(|| self.wait("a submission that may be in flight"));
        };
        Some(match (blocker.may_start_driver(), actions.into_iter().last()) {
            (Some(child), _) if self.change.may_not_drain => {
                self.wait(&format!("someone to delete the child {}, which the caller may not", child.name))
            }
            (Some(child), Some(delete @ Action::Delete(_))) => self.before_deleting(child).unwrap_or(Step::Act(delete)),
            (None, Some(action)) if !self.change.may_not_drain => Step::Act(action),
            _ => self.wait(&describe(&blocker)),
        })
    }

    /// What must be stored first: that a replacement is due, and until when a driver may still appear.
    fn before_deleting(&self, child: &Application) -> Option<Step> {
        let mut change = self.change.clone();
        change.drained |= self.wanted.is_some() && self.family.parent.is_some();
        let report = &child.report;
        let is_unseen = report.awaits_driver() && !self.family.pods.iter().any(|pod| pod.name == report.driver_name);
        if (report.is_submitting() || is_unseen) && change.quiet_until < Some(self.now + self.grace) {
            // With room to spare, so that a slow step does not renew it for ever.
            change.quiet_until = Some(self.now + self.grace + self.grace / 2 + SETTLE);
        }
        (change != *self.change).then(|| Step::Store(ScheduleSlot { change: Some(change), ..self.slot.clone() }))
    }

    fn wait(&self, what: &str) -> Step {
        let message = Some(format!("waiting for {what}"));
        if self.slot.message == message {
            Step::Wait
        } else {
            Step::Store(ScheduleSlot { message, ..self.slot.clone() })
        }
    }

    /// What the operator's status must become before the schedule resumes, unless it already is so.
    fn status_patch(&self, parent: &Value, suspension: Suspension) -> Option<Value> {
        // A drained child's replacement is due now, not at the next tick, unless another child is at work.
        // A refused change has not waited for that child's pods.
        let replace = self.change.drained
            && !self.change.refused
            && !suspension.suspend
            && !self.family.children.iter().any(|child| self.is_live(child));
        let wanted = match (replace, suspension.reset_status) {
            (true, _) => {
                json!({"scheduleState": "Scheduled", "reason": null, "nextRun": format!("{:.0}", suspension.since - SETTLE)})
            }
            (false, true) => json!({"scheduleState": null, "reason": null, "nextRun": null}),
            (false, false) => return None,
        };
        let differs = wanted.as_object()?.iter().any(|(field, value)| parent["status"][field] != *value);
        differs
            .then(|| json!({"metadata": {"resourceVersion": parent["metadata"]["resourceVersion"]}, "status": wanted}))
    }
}

/// The words that follow "waiting for" in a status message.
fn describe(blocker: &Blocker) -> String {
    match blocker {
        Blocker::Stranger(child) => {
            format!(
                "pod {} to go: the operator would delete it with the child {}",
                child.report.driver_name, child.name
            )
        }
        Blocker::Submission(child) | Blocker::Deletion(child) | Blocker::Finalizers(child) => {
            format!("the child {} to be deleted", child.name)
        }
        Blocker::Leftover(it) => format!("{}/{} to be deleted", it.plural, it.name),
        Blocker::Pod(pod) => format!("pod {} to terminate", pod.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_change_resets_the_status_for_the_one_that_it_overtook_but_starts_no_child() {
        let suspension = json!(Suspension { reset_status: true, ..Suspension::default() }).to_string();
        let parent = json!({"metadata": {"annotations": {SUSPENSION: suspension}}, "status": {"nextRun": "2030-01-01T00:00:00Z"}});
        let family = Family { parent: Some(parent), ..Family::default() };
        let change = Change { refused: true, drained: true, ..Change::default() };
        let step = decide(&ScheduleSlot::default(), &change, &family, SignedDuration::ZERO, Timestamp::UNIX_EPOCH);
        assert!(matches!(&step, Step::PatchStatus(patch) if patch["status"]["nextRun"].is_null()), "{step:?}");
    }
}
