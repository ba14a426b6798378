//! What the gateway answers with.

use std::{collections::BTreeMap, fmt, str::FromStr};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Attempt, Cause, ProfileChange, RunQueue};

/// Where a run is. SUCCEEDED, FAILED, CANCELLED and REPLACED are final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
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

impl State {
    /// In the order of a run's life.
    pub const ALL: [Self; 9] = {
        use State::*;
        [Pending, Queued, Starting, Running, Stopping, Succeeded, Failed, Cancelled, Replaced]
    };

    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled | Self::Replaced)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(text));
        known.ok_or_else(|| format!("expected one of {}", Self::ALL.map(|state| state.to_string()).join(", ")))
    }
}

/// One accepted request to run an application, from acceptance to verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// Opaque, and a valid label value.
    pub run_id: String,
    pub namespace: String,
    pub name: String,
    pub idempotency_key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub kind: Option<String>,
    /// The manifest's labels.
    pub labels: BTreeMap<String, String>,
    pub state: State,
    /// The state is a verdict and will never change.
    #[serde(rename = "final")]
    pub is_final: bool,
    /// Why the run is in its state, such as DRIVER_OOM_KILLED. New reasons may appear.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reason: Option<String>,
    /// The cause, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub message: Option<String>,
    /// The cause of the failure was the infrastructure, not the job.
    pub retryable: bool,
    /// Starts at 1 and rises with each stored change.
    pub sequence: i64,
    /// The number of its latest attempt, counting the gateway's retries and the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub attempt: Option<i32>,
    /// The gateway cannot see the cluster, so the run may have moved on.
    pub stale: bool,
    /// Up to 32 changes of state or reason, oldest first.
    pub history: Vec<Transition>,
    /// The state that the operator reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub operator_state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub spark_application_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub ui_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub driver: Option<Driver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub executors: Option<Executors>,
    /// The user who asked for the run, if callers are authenticated.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub submitted_by: Option<String>,
    pub accepted_at: Timestamp,
    /// When the driver first ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub started_at: Option<Timestamp>,
    /// When the verdict was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub finished_at: Option<Timestamp>,
    /// What this is a run of, across changing names. The name, unless the caller has said otherwise.
    #[serde(default)]
    pub job: String,
    /// Oldest first. The last is the present one.
    #[serde(default)]
    pub attempts: Vec<Attempt>,
    /// The id of the run whose manifest and options this one has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub rerun_of: Option<String>,
    /// It is cancelled if no heartbeat comes for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub heartbeat_seconds: Option<i64>,
    /// When its time limit will strike. It has none before a driver has run, or while it is QUEUED.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub times_out_at: Option<Timestamp>,
    /// When a delayed Cancel will strike.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cancels_at: Option<Timestamp>,
    /// Why its last driver failed. Only callers who may read logs see this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cause: Option<Cause>,
    /// Its page in the console, if the gateway knows its own public address.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub console_url: Option<String>,
    /// The profile that its caller has named.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub profile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub queue: Option<RunQueue>,
    /// Where its latest attempt is, once that is decided. The gateway's own cluster is `home`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cluster: Option<String>,
}

/// One change of state.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Transition {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub reason: Option<String>,
    pub time: Timestamp,
}

/// A run's driver pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Driver {
    pub pod_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub exit_code: Option<i32>,
}

/// A run's executors, by phase. The counts may lag by some seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
pub struct Executors {
    pub pending: i32,
    pub running: i32,
    pub finished: i32,
    pub failed: i32,
}

/// The answer to Submit, Replace and Cancel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunResult {
    /// The run. A dry run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub run: Option<Run>,
    /// The request had been made before, and this is its run.
    pub replayed: bool,
    /// The live run goes on in place of a new one.
    pub kept: bool,
    pub warnings: Vec<String>,
    /// For a dry run, the manifest that would be created.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = BTreeMap<String, serde_json::Value>, required = false)]
    pub manifest: Option<serde_json::Value>,
    /// What profiles have added or overridden.
    #[serde(rename = "profileChanges", default, skip_serializing_if = "Vec::is_empty")]
    pub profile_changes: Vec<ProfileChange>,
}

/// One page of runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunPage {
    pub runs: Vec<Run>,
    /// Fetches the next page. Left out on the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub next_page_token: Option<String>,
}

/// One item of WatchAll.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchEvent {
    Run(Box<Run>),
    /// Every matching run has been sent once. What follows are changes.
    Synced,
}
