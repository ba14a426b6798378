//! What callers are told about a schedule.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;
use sparkgate_text::brief;

use super::{Child, Family, ScheduleSlot, manifest::TEMPLATE_LABEL};
use crate::{
    adapter::Phase,
    name::Name,
    observed::{Pod, Role},
    run::State,
};

pub struct Status {
    pub name: Name,
    pub labels: BTreeMap<String, String>,
    /// The cron expression.
    pub schedule: Option<String>,
    pub state: ScheduleState,
    /// What a change waits for, or what is wrong.
    pub message: Option<String>,
    pub last_run: Option<Timestamp>,
    pub next_run: Option<Timestamp>,
    /// Newest first.
    pub children: Vec<ChildStatus>,
    /// The child that keeps the schedule from firing.
    pub blocked_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScheduleState {
    Applying,
    Active,
    Suspended,
    Invalid,
    Deleting,
    Deleted,
}

pub struct ChildStatus {
    pub name: String,
    pub state: State,
    /// It was made from an earlier template.
    pub outdated: bool,
}

impl Family {
    /// While a change is in hand, this describes the schedule as it is going to be.
    pub fn describe(&self, name: &Name, slot: Option<&ScheduleSlot>, now: Timestamp) -> Status {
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
        let blocks = |newest: &&Child| match parent["spec"]["concurrencyPolicy"].as_str().unwrap_or_default() {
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
        let child = |child: &Child| ChildStatus {
            name: child.application.name.clone(),
            state: child.state(&self.pods),
            outdated: child.is_outdated(shown),
        };
        Status {
            name: name.clone(),
            labels: labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect(),
            schedule: shown["spec"]["schedule"].as_str().map(Into::into),
            state,
            message: message
                .or(status["reason"].as_str().filter(|_| state == ScheduleState::Invalid).map(brief))
                .or(self.unreadable.as_ref().map(|cause| brief(&cause.to_string()))),
            last_run: time("lastRun"),
            next_run: time("nextRun"),
            children: self.children.iter().map(child).collect(),
            blocked_by: self.children.first().filter(blocks).map(|newest| newest.application.name.clone()),
        }
    }
}

impl Child {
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
