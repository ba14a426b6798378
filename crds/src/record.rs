//! One stored run, in a slot or in a SparkRun.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    placement::Placement,
    recovery::Recovery,
    run::{RunStatus, State},
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub run: RunStatus,
    /// What was asked for. A key that was cancelled before it arrived has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// The object to create, as JSON. Dropped once the last attempt has a driver, or the run is stopping.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<String>,
    /// The highest fence that a Submit has sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<i64>,
    /// When the run is stopped unless a driver runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_by: Option<Timestamp>,
    /// Since when the start deadline has been paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_since: Option<Timestamp>,
    /// The UID of the operator's object. Once it is set, the gateway creates no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_uid: Option<String>,
    /// UIDs of objects given up because a leftover pod held the driver's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub healed: Vec<String>,
    /// Another pod has held the driver's name, so what the operator reports may be about that pod.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contested: bool,
    /// The driver pod last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_driver: Option<SeenDriver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delayed_cancel: Option<DelayedCancel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The keys of Replaces that have kept this run, oldest first. Each gets a SparkRun of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_by: Vec<String>,
    /// The span that accepted the run, in W3C Trace Context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    /// Only a run with retries, a time limit or a heartbeat has this, and its object has format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// Only a run in a SparkQueue has this, and its object has format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<InQueue>,
    /// Only a run that was accepted with SparkTargets has this, and its object has format 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

/// A run's standing in a SparkQueue.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InQueue {
    pub namespace: String,
    pub name: String,
    pub priority: i64,
    /// When it was accepted, or when the run was whose place it has kept.
    pub since: Timestamp,
    /// It counts against the queue's maxRunning.
    pub has_place: bool,
    /// Its present attempt may create an object.
    pub has_turn: bool,
    /// That attempt has been suspended or held by Kueue, so it no longer counts against maxStarting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_held: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Verb {
    #[default]
    Submit,
    Replace,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: Verb,
    /// SHA-256 of the manifest after intake.
    pub manifest_hash: String,
    pub start_timeout_seconds: i64,
    /// The name that the operator will give the first driver pod.
    pub driver_name: String,
    /// The manifest's time to live, which the gateway enforces in the operator's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds: Option<i64>,
    /// The CRDs whose objects the caller may not delete, so the run waits for them and does not drain them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<String>,
}

/// What outlasts a driver pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeenDriver {
    pub uid: String,
    /// The run's attempt that it belongs to.
    pub attempt: i32,
    /// The operator's id for the submission that made the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submission: Option<String>,
    /// How it ended, or how it is bound to: a driver that is told to stop cannot succeed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Verdict>,
    /// The end of its log, with timestamps, if it failed. Only Logs serves this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_lines: Option<String>,
}

/// A final state and its cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub retryable: bool,
}

/// A decision to end a run, which cannot be undone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub at: Timestamp,
    /// The verdict once the run's pods are gone.
    pub verdict: Verdict,
}

/// A Cancel that takes effect later, unless a higher fence arrives first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct DelayedCancel {
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub force: bool,
}
