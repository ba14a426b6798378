//! The shapes of the schedule calls.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{ProfileChange, State};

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
    /// Refuse unknown fields and duplicate keys in the manifest instead of warning.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cluster: Option<String>,
    /// In a list: its cluster cannot be reached, so its state is a guess and its other fields are empty.
    #[serde(default)]
    pub stale: bool,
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
    /// What profiles have added or overridden.
    #[serde(rename = "profileChanges", default, skip_serializing_if = "Vec::is_empty")]
    pub profile_changes: Vec<ProfileChange>,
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
