//! The part of a stored run that `kubectl get` shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a run is. SUCCEEDED, FAILED, CANCELLED and REPLACED are final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    #[default]
    Pending,
    Queued,
    Starting,
    Running,
    Stopping,
    Succeeded,
    Failed,
    Cancelled,
    Replaced,
}

/// One accepted request to run an application, from acceptance to verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// Opaque, and a valid label value.
    pub run_id: String,
    pub namespace: String,
    pub name: String,
    pub idempotency_key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The manifest's labels.
    pub labels: BTreeMap<String, String>,
    pub state: State,
    /// The state is a verdict and will never change.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// Why the run is in its state, such as DRIVER_OOM_KILLED. New reasons may appear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The cause, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The cause of the failure was the infrastructure, not the job.
    pub retryable: bool,
    /// Starts at 1 and rises with each stored change.
    pub sequence: i64,
    /// How many times the operator has executed the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<i32>,
    /// Always false. Format 1 requires it.
    pub stale: bool,
    /// Up to 32 changes of state or reason, oldest first.
    pub history: Vec<Transition>,
    /// The state that the operator reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spark_application_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ui_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executors: Option<Executors>,
    /// The user who asked for the run, if callers are authenticated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_by: Option<String>,
    pub accepted_at: Timestamp,
    /// When the driver first ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the verdict was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

/// One change of state.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Transition {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub time: Timestamp,
}

/// A run's driver pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Driver {
    pub pod_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

/// A run's executors, by phase. The counts may lag by some seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Executors {
    pub pending: i32,
    pub running: i32,
    pub finished: i32,
    pub failed: i32,
}
