//! A schedule's objects at one moment.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::manifest::template_of;
use crate::{
    adapter::Phase,
    observed::{Application, Pod, Role, Unreadable},
    run::Reason,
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
    pub children: Vec<Child>,
    /// The pods of all children, including those that are gone.
    pub pods: Vec<Arc<Pod>>,
    /// Pods of others that have the name of a child's driver.
    pub strangers: Vec<Arc<Pod>>,
    /// Why a child or a pod is missing from the above.
    pub unreadable: Option<Unreadable>,
}

/// An application that the operator has made for a schedule.
pub struct Child {
    pub application: Arc<Application>,
    /// The digest of its template, if the gateway knew the schedule when it was made.
    template: Option<String>,
    /// Its spec as JSON, which takes far less memory than the tree.
    spec: String,
}

impl Child {
    pub fn new(application: Application, object: &Value) -> Self {
        Self {
            application: application.into(),
            template: template_of(object).map(Into::into),
            spec: object["spec"].to_string(),
        }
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
        all.iter().filter(|pod| pod.application.as_ref() == Some(&self.application.name)).cloned().collect()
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
        report.restart.repeats()
            || report.executions > 1
            || matches!(report.phase, Phase::Restarting(_))
            || self.pods(all).iter().any(cannot_start)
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
