//! The fields of Kubeflow's SparkApplication that the gateway reads.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct SparkApplication {
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub suspend: Option<bool>,
    pub restart_policy: RestartPolicy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RestartPolicy {
    #[serde(rename = "type")]
    pub when: Policy,
    pub on_failure_retries: Option<i32>,
    pub on_failure_retry_interval: Option<i64>,
    pub on_submission_failure_retries: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Policy {
    Always,
    OnFailure,
    #[default]
    #[serde(other)]
    Never,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub application_state: ApplicationState,
    #[serde(rename = "submissionID")]
    pub submission_id: Option<String>,
    pub spark_application_id: Option<String>,
    pub driver_info: DriverInfo,
    pub executor_state: BTreeMap<String, String>,
    pub execution_attempts: i32,
    pub submission_attempts: i32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ApplicationState {
    /// Left as text, since a newer operator may add states.
    pub state: String,
    pub error_message: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DriverInfo {
    pub pod_name: Option<String>,
    #[serde(rename = "webUIIngressAddress")]
    pub web_ui_ingress_address: Option<String>,
}
