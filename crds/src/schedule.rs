//! What is stored for a schedule: its recent keys, and the change that is still to be made.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Site;

/// The lock on one schedule's name.
#[derive(CustomResource, Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "sparkgate.dev",
    version = "v1",
    kind = "SparkScheduleSlot",
    namespaced,
    doc = "The lock on one schedule's name, and the change in hand. Written by sparkgate only.",
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".spec.change.rollout"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".spec.message"}"#,
    printcolumn = r#"{"name":"Accepted","type":"date","jsonPath":".spec.acceptedAt"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleSlot {
    /// The version of the stored format.
    pub format: i32,
    /// Oldest first.
    pub keys: Vec<UsedKey>,
    /// When a change was last accepted.
    pub accepted_at: Timestamp,
    /// The change last accepted, until it has been made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// What the change waits for, or why it was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The cluster that the schedule is in, unless that is home. Format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsedKey {
    /// A digest of the key.
    pub key: String,
    /// A digest of what was asked for.
    pub request: String,
    pub at: Timestamp,
}

/// Which live children with an outdated template are drained: `auto` those that are failing, retrying or
/// `Always`; `now` all; `next` none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Rollout {
    #[default]
    Auto,
    Now,
    Next,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// Marks the operator's object once this change has been written to it.
    pub id: String,
    /// The object to have, as JSON. Without one, the schedule is to be deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    pub rollout: Rollout,
    /// A live child has been chosen for draining, so its replacement is due.
    pub drained: bool,
    /// The cluster has refused the manifest. What is left to do is to undo any suspension of ours.
    pub refused: bool,
    /// The caller may create a schedule, but not change one that someone else has created meanwhile. Format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spares_schedule: bool,
    /// The caller may not delete children or their pods, so the change waits for those that appear meanwhile. Format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spares_children: bool,
    /// The schedule stays suspended until then, since a child or a driver may still appear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_until: Option<Timestamp>,
}
