//! The schedule whose rollout both worlds check. Its one child, the world's object, has an outdated template.

use std::sync::Arc;

use serde_json::{Value, json};
use sparkgate_core::{
    observed::{Application, Pod},
    schedule::{Change, Child, Family, Rollout, ScheduleSlot},
};

const TEMPLATE: &str = "sparkgate.dev/template";

pub fn schedule(template: &str) -> Value {
    json!({"metadata": {"labels": {TEMPLATE: template}}, "spec": {"schedule": "@daily"}})
}

/// The new template, or else the schedule's deletion.
pub fn accepted(id: &str, is_deletion: bool) -> Change {
    let manifest = (!is_deletion).then(|| schedule("new").to_string());
    Change { id: id.into(), manifest, rollout: Rollout::Now, ..Change::default() }
}

pub fn slot(change: Change) -> ScheduleSlot {
    ScheduleSlot { change: Some(change), ..ScheduleSlot::default() }
}

pub fn family(parent: Option<Value>, child: Option<Application>, pods: impl Iterator<Item = Pod>) -> Family {
    let children = child.into_iter().map(|child| Child::new(child, &schedule("old"))).collect();
    let pods = pods.map(|pod| Arc::new(Pod { application: Some("job".into()), ..pod })).collect();
    Family { parent, children, pods, ..Family::default() }
}
