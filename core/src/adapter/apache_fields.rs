//! The fields of Apache's SparkApplication and SparkCluster that the gateway reads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodStatus;
use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub suspend: bool,
    pub application_tolerations: Tolerations,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tolerations {
    pub restart_config: RestartConfig,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RestartConfig {
    pub restart_policy: Policy,
    pub max_restart_attempts: Option<i64>,
    pub max_restart_on_failure: Option<i64>,
    pub restart_counter_reset_millis: Option<i64>,
    pub restart_backoff_millis: Option<i64>,
    pub restart_backoff_millis_for_failure: Option<i64>,
    pub restart_backoff_millis_for_scheduling_failure: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Policy {
    Always,
    OnFailure,
    OnInfrastructureFailure,
    #[default]
    #[serde(other)]
    Never,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub current_state: State,
    /// Keyed by numbers in text, which do not sort as numbers.
    pub state_transition_history: BTreeMap<String, State>,
    pub current_attempt_summary: AttemptSummary,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    /// Left as text, since a newer operator may add states.
    pub current_state_summary: String,
    pub message: String,
    pub last_observed_driver_status: Option<PodStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AttemptSummary {
    pub attempt_info: AttemptInfo,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AttemptInfo {
    /// Counts from 0.
    pub id: i32,
    pub restart_counter: Option<i64>,
    pub failure_restart_counter: i64,
}
