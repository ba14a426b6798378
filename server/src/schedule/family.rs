//! A schedule's objects at one moment, and what callers are told about them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use sparkgate_crds::ScheduleSlot;
use sparkgate_proto::{Child, Schedule, ScheduleState, State};

use super::{TEMPLATE_LABEL, template_of};
use crate::{
    name::Name,
    observed::{Application, Phase, Pod, Role},
    reason::Reason,
    text::brief,
};

/// What the operator's webhook adds to a child's spec.
const DEFAULTS: &[&str] = &[
    "/mode",
    "/restartPolicy/type",
    "/restartPolicy/onFailureRetryInterval",
    "/restartPolicy/onSubmissionFailureRetryInterval",
    "/driver/cores",
    "/driver/memory",
    "/executor/cores",
    "/executor/memory",
    "/executor/instances",
    "/dynamicAllocation/shuffleTrackingEnabled",
];

#[derive(Default)]
pub struct Family {
    /// The ScheduledSparkApplication.
    pub parent: Option<Value>,
    /// Newest first.
    pub children: Vec<Offspring>,
    /// The pods of all children, including those that are gone.
    pub pods: Vec<Arc<Pod>>,
    /// Pods of others that have the name of a child's driver.
    pub strangers: Vec<String>,
    /// Why a child or a pod is missing from the above.
    pub unreadable: Option<String>,
}

pub struct Offspring {
    pub name: String,
    pub application: Application,
    /// The digest of its template, if the gateway knew the schedule when it was made.
    template: Option<String>,
    /// Its spec as JSON, which takes far less memory than the tree.
    spec: String,
}

impl Offspring {
    pub fn new(application: Application, object: &Value) -> Self {
        let name = object["metadata"]["name"].as_str().unwrap_or_default().into();
        Self { name, application, template: template_of(object).map(Into::into), spec: object["spec"].to_string() }
    }

    /// Whether it was made from another template than this schedule's.
    pub fn is_outdated(&self, schedule: &Value) -> bool {
        match self.template.as_deref().zip(template_of(schedule)) {
            Some((own, wanted)) => own != wanted,
            // One of the two is from before the gateway knew the schedule.
            None => {
                let template = &schedule["spec"]["template"];
                let mut spec: Value = serde_json::from_str(&self.spec).unwrap_or_default();
                for default in DEFAULTS.iter().filter(|path| template.pointer(path).is_none()) {
                    spec.pointer_mut(default).map(Value::take);
                }
                without_blanks(&spec) != without_blanks(template)
            }
        }
    }

    pub fn pods(&self, all: &[Arc<Pod>]) -> Vec<Arc<Pod>> {
        all.iter().filter(|pod| pod.application.as_ref() == Some(&self.name)).cloned().collect()
    }

    /// Whether it is failing, retrying or `Always`, and so may never make way by itself.
    /// A driver made before `overdue` should have started.
    pub fn is_stuck(&self, all: &[Arc<Pod>], overdue: Timestamp) -> bool {
        let report = &self.application.report;
        let cannot_start = |pod: &Arc<Pod>| {
            let unstarted = pod.role == Role::Driver && pod.may_run() && pod.started.is_none();
            unstarted
                && (pod.created < overdue
                    || pod
                        .waiting
                        .as_ref()
                        .is_some_and(|it| matches!(it.reason, Reason::ImagePull | Reason::ContainerConfig)))
        };
        report.repeats
            || report.executions > 1
            || matches!(report.phase, Phase::Restarting(_))
            || self.pods(all).iter().any(cannot_start)
    }

    fn state(&self, all: &[Arc<Pod>]) -> State {
        let runs = self.pods(all).iter().any(|pod| pod.role == Role::Driver && pod.may_run() && pod.started.is_some());
        match self.application.report.phase {
            _ if self.application.deleting => State::Stopping,
            _ if runs => State::Running,
            Phase::Succeeded => State::Succeeded,
            Phase::Failed(..) => State::Failed,
            Phase::Suspended => State::Queued,
            Phase::New | Phase::Active | Phase::Restarting(_) => State::Starting,
        }
    }
}

/// The operator writes a child from its own types, which drop and add empty values.
fn without_blanks(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let fields = map.iter().map(|(key, value)| (key.clone(), without_blanks(value)));
            let fields: serde_json::Map<_, _> = fields.filter(|(_, value)| !value.is_null()).collect();
            if fields.is_empty() { Value::Null } else { fields.into() }
        }
        Value::Array(items) if !items.is_empty() => items.iter().map(without_blanks).collect(),
        Value::Array(_) | Value::Bool(false) => Value::Null,
        Value::String(text) if text.is_empty() => Value::Null,
        other => other.clone(),
    }
}

impl Family {
    /// While a change is in hand, this describes the schedule as it is going to be.
    pub fn describe(&self, name: &Name, slot: Option<&ScheduleSlot>, now: Timestamp) -> Schedule {
        let change = slot.and_then(|slot| slot.change.as_ref());
        let wanted: Option<Value> = change.and_then(|change| serde_json::from_str(change.manifest.as_ref()?).ok());
        let parent = self.parent.as_ref().unwrap_or(&Value::Null);
        let (shown, status) = (wanted.as_ref().unwrap_or(parent), &parent["status"]);
        let time = |field: &str| status[field].as_str().and_then(|text| text.parse::<Timestamp>().ok());
        let message = slot.and_then(|slot| slot.message.clone());
        let state = match change {
            Some(change) if change.manifest.is_some() => ScheduleState::Applying,
            Some(_) => ScheduleState::Deleting,
            None if message.is_some() || status["scheduleState"] == "FailedValidation" => ScheduleState::Invalid,
            None if self.parent.is_none() => ScheduleState::Deleted,
            None if parent["spec"]["suspend"] == true => ScheduleState::Suspended,
            None => ScheduleState::Active,
        };
        let blocks = |newest: &&Offspring| match parent["spec"]["concurrencyPolicy"].as_str().unwrap_or_default() {
            "Forbid" => !newest.application.report.phase.is_over(),
            // 2.x blocks on an unset policy and 1.x does not, which shows only in a run that is overdue.
            "" => {
                state == ScheduleState::Active
                    && time("nextRun").is_some_and(|due| now.duration_since(due).as_secs() > 1)
            }
            _ => false,
        };
        let labels =
            shown["metadata"]["labels"].as_object().into_iter().flatten().filter(|(key, _)| *key != TEMPLATE_LABEL);
        let child = |child: &Offspring| Child {
            name: child.name.clone(),
            state: child.state(&self.pods),
            outdated: child.is_outdated(shown),
        };
        Schedule {
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            labels: labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect(),
            schedule: shown["spec"]["schedule"].as_str().map(Into::into),
            state,
            message: message
                .or(status["reason"].as_str().filter(|_| state == ScheduleState::Invalid).map(brief))
                .or(self.unreadable.as_deref().map(brief)),
            last_run: time("lastRun"),
            next_run: time("nextRun"),
            children: self.children.iter().map(child).collect(),
            blocked_by: self.children.first().filter(blocks).map(|newest| newest.name.clone()),
        }
    }
}
