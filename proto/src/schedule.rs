//! The shapes of the schedule calls, and their gRPC messages.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{State, convert::to_message, v1};

/// Which live children with an outdated template are drained: `auto` those that are failing, retrying or
/// `Always`; `now` all; `next` none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Rollout {
    #[default]
    Auto,
    Now,
    Next,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplyScheduleParams {
    /// Which live children with an outdated template are drained.
    pub rollout: Rollout,
    /// Refuse unknown fields in the manifest instead of warning.
    pub strict: bool,
    /// Validate against the cluster and store nothing. Needs no key.
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListSchedulesParams {
    /// Only this namespace; all served ones by default.
    pub namespace: Option<String>,
    /// Only schedules whose labels match this Kubernetes label selector.
    pub label_selector: Option<String>,
    /// 100 by default. More than 1000 counts as 1000.
    #[param(minimum = 0)]
    pub page_size: Option<i64>,
    /// The previous page's `nextPageToken`.
    pub page_token: Option<String>,
}

/// Where a schedule is. INVALID means that the operator refuses it, and DELETED appears only in a replay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ScheduleState {
    #[default]
    Applying,
    Active,
    Suspended,
    Invalid,
    Deleting,
    Deleted,
}

impl std::fmt::Display for ScheduleState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A ScheduledSparkApplication and its children.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub namespace: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// The cron expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub schedule: Option<String>,
    pub state: ScheduleState,
    /// What a change waits for, or what is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub last_run: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_run: Option<Timestamp>,
    /// Newest first.
    pub children: Vec<Child>,
    /// The child that keeps the schedule from firing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub blocked_by: Option<String>,
}

/// An application that the operator has made for a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Child {
    pub name: String,
    pub state: State,
    /// It was made from an earlier template.
    pub outdated: bool,
}

/// The answer to ApplySchedule and DeleteSchedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ScheduleResult {
    /// The schedule as it is now. A dry run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub schedule: Option<Schedule>,
    /// The request had been made before, and nothing new was done.
    pub replayed: bool,
    pub warnings: Vec<String>,
    /// For a dry run, the manifest that would be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = BTreeMap<String, serde_json::Value>, required = false)]
    pub manifest: Option<serde_json::Value>,
}

/// One page of schedules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SchedulePage {
    pub schedules: Vec<Schedule>,
    /// Fetches the next page. Left out on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_page_token: Option<String>,
}

impl From<Schedule> for v1::Schedule {
    fn from(schedule: Schedule) -> Self {
        let child =
            |Child { name, state, outdated }| v1::Child { name, state: v1::State::from(state).into(), outdated };
        let state = match schedule.state {
            ScheduleState::Applying => v1::ScheduleState::Applying,
            ScheduleState::Active => v1::ScheduleState::Active,
            ScheduleState::Suspended => v1::ScheduleState::Suspended,
            ScheduleState::Invalid => v1::ScheduleState::Invalid,
            ScheduleState::Deleting => v1::ScheduleState::Deleting,
            ScheduleState::Deleted => v1::ScheduleState::Deleted,
        };
        Self {
            namespace: schedule.namespace,
            name: schedule.name,
            labels: schedule.labels,
            schedule: schedule.schedule,
            state: state.into(),
            message: schedule.message,
            last_run: schedule.last_run.map(to_message),
            next_run: schedule.next_run.map(to_message),
            children: schedule.children.into_iter().map(child).collect(),
            blocked_by: schedule.blocked_by,
        }
    }
}

impl From<ScheduleResult> for v1::ScheduleResult {
    fn from(result: ScheduleResult) -> Self {
        Self {
            schedule: result.schedule.map(Into::into),
            replayed: result.replayed,
            warnings: result.warnings,
            manifest: result.manifest.map(|manifest| manifest.to_string()).unwrap_or_default(),
        }
    }
}

impl From<SchedulePage> for v1::SchedulePage {
    fn from(page: SchedulePage) -> Self {
        Self {
            schedules: page.schedules.into_iter().map(Into::into).collect(),
            next_page_token: page.next_page_token.unwrap_or_default(),
        }
    }
}
