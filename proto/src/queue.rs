//! The shapes of queues.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// A SparkQueue's caps, and how many runs it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    pub namespace: String,
    pub name: String,
    /// It is in the gateway's namespace, so runs of every namespace can join it.
    pub shared: bool,
    /// It admits no new run.
    pub paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub max_running: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub max_starting: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub max_queued: Option<i64>,
    /// The runs that wait.
    pub queued: i64,
    /// The admitted runs whose driver has yet to run.
    pub starting: i64,
    /// The admitted runs without a verdict, also those that are starting.
    pub running: i64,
    /// When the run was accepted that has waited longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub waiting_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct QueueList {
    pub queues: Vec<Queue>,
}

/// The queue that a run has joined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct RunQueue {
    pub namespace: String,
    pub name: String,
    pub priority: i64,
    /// Where it stands among the runs that wait, from 1, at the time of this answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub position: Option<i64>,
}

/// Start from `ListQueuesParams::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct ListQueuesParams {
    /// Only this namespace's queues, and the shared ones.
    pub namespace: Option<String>,
}
