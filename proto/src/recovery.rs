//! The shapes of retries, time limits, heartbeats, kept manifests, reruns and causes.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::ProfileChange;

/// What Submit and Replace take beside their own parameters. Start from `RunOptions::default()`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct RunOptions {
    /// How many further attempts may follow a retryable failure, under the same run.
    #[param(minimum = 0, maximum = 20)]
    pub retries: Option<i64>,
    /// The pause before the first retry, 10 by default. It doubles with each, up to ten minutes.
    #[param(minimum = 0, maximum = 600)]
    pub retry_delay_seconds: Option<i64>,
    /// Retry an OOM-killed driver too, with its memory multiplied by this. It needs `retries`.
    #[param(minimum = 1.1, maximum = 4)]
    pub oom_memory_factor: Option<f64>,
    /// Fail the run this long after its first driver's start, not counting time in QUEUED.
    #[param(minimum = 1, maximum = 31536000)]
    pub timeout_seconds: Option<i64>,
    /// Cancel the run once no heartbeat or replay has come for this long. That may take up to twice as long.
    #[param(minimum = 10, maximum = 31536000)]
    pub heartbeat_seconds: Option<i64>,
    /// What this is a run of, across changing names. The name by default.
    #[param(min_length = 1, max_length = 512)]
    pub job: Option<String>,
    /// A SparkProfile to apply beside the default ones. It is looked for in the run's namespace, then in the gateway's.
    #[param(min_length = 1, max_length = 253)]
    pub profile: Option<String>,
    /// The SparkQueue to wait in. It is looked for as a profile is.
    #[param(min_length = 1, max_length = 253)]
    pub queue: Option<String>,
    /// In the queue, the higher goes first. 0 by default.
    #[param(minimum = -1000000, maximum = 1000000)]
    pub priority: Option<i64>,
    /// The cluster to run in: a SparkTarget's name, or `home`.
    #[param(min_length = 1, max_length = 253)]
    pub cluster: Option<String>,
    /// Or else the labels that the cluster must have, as a Kubernetes label selector.
    #[param(min_length = 1, max_length = 1024)]
    pub cluster_selector: Option<String>,
}

/// Start from `RerunParams::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct RerunParams {
    /// Take the place of whatever holds the name.
    pub replace: bool,
    /// In place of the earlier run's. With 0, the new run needs no heartbeat.
    #[param(minimum = 0, maximum = 31536000)]
    pub heartbeat_seconds: Option<i64>,
    /// Fail with RUN_MISMATCH unless the earlier run is its name's latest, and goes on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub if_live: bool,
}

/// A run's manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunManifest {
    /// The text, as it was sent.
    pub manifest: String,
    /// The object, as it is created for the run's latest attempt.
    #[schema(value_type = BTreeMap<String, serde_json::Value>)]
    pub applied: serde_json::Value,
    /// What profiles have added or overridden.
    #[serde(rename = "profileChanges", default, skip_serializing_if = "Vec::is_empty")]
    pub profile_changes: Vec<ProfileChange>,
    /// Its operator keeps it running, so it has no end of its own.
    #[serde(default)]
    pub endless: bool,
}

/// One try at a run. Each has an application of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// Its number, from 1, as Logs takes it. If its operator has started several drivers, this is the last one's.
    pub attempt: i32,
    pub began_at: Timestamp,
    /// When its driver first ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub finished_at: Option<Timestamp>,
    /// Why it ended, unless it succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cluster: Option<String>,
}

/// Why a driver has failed, in its own words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Cause {
    /// The line that an engineer would look for.
    pub summary: String,
    /// Where it was found: `annotation`, `terminationMessage` or `log`. New sources may appear.
    pub source: String,
    /// What to try, for a common failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub hint: Option<String>,
}
