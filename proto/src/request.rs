//! Each call's parameters. An unknown one is refused, since a misspelt `dryRun` would start a job.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::State;

/// What Submit does with a key that is known with another verb or manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfChanged {
    #[default]
    Reject,
    Replay,
}

/// What Replace does when the live run has the same manifest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfUnchanged {
    #[default]
    Rerun,
    Keep,
}

/// How far a run must get before Get answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Until {
    Running,
    Final,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SubmitParams {
    /// How long the run may take to start. The server has a default.
    #[param(minimum = 1, maximum = 31536000)]
    pub start_timeout_seconds: Option<i64>,
    /// Refuse unknown fields and duplicate keys in the manifest instead of warning.
    pub strict: bool,
    /// Validate against the cluster and store nothing. Needs no key.
    pub dry_run: bool,
    /// What to do when the key is known with another verb or manifest.
    pub if_changed: IfChanged,
    /// Protects the run from any Cancel with a lower fence.
    pub fence: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReplaceParams {
    /// How long the run may take to start. The server has a default.
    #[param(minimum = 1, maximum = 31536000)]
    pub start_timeout_seconds: Option<i64>,
    /// Refuse unknown fields and duplicate keys in the manifest instead of warning.
    pub strict: bool,
    /// Validate against the cluster and store nothing. Needs no key.
    pub dry_run: bool,
    /// What to do when the live run has the same manifest.
    pub if_unchanged: IfUnchanged,
    /// Fail with RUN_MISMATCH unless this is the latest run.
    pub expected_run_id: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CancelParams {
    /// The run to stop.
    pub run_id: Option<String>,
    /// The key of the run to stop. An unknown key is recorded as a cancelled run.
    pub idempotency_key: Option<String>,
    /// Change nothing if the run has seen a higher fence.
    pub fence: Option<i64>,
    /// Take effect after this long, unless a higher fence arrives first.
    #[param(minimum = 0, maximum = 31536000)]
    pub delay_seconds: Option<i64>,
    /// Becomes the run's message.
    pub message: Option<String>,
    /// Delete the run's pods without grace, for a lost node.
    pub force: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct GetParams {
    /// The run with this key.
    pub idempotency_key: Option<String>,
    /// Hold the answer until the run gets this far.
    pub until: Option<Until>,
    /// The longest that `until` holds the answer: at most 60, and 30 by default.
    #[param(minimum = 0, maximum = 60)]
    pub wait_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WatchParams {
    /// The run to follow; the latest by default.
    pub run_id: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WatchAllParams {
    /// Only this namespace; all served ones by default.
    pub namespace: Option<String>,
    /// Only runs whose labels match this Kubernetes label selector.
    pub label_selector: Option<String>,
}

/// All that WatchAll takes. A new field in [`WatchAllParams`] would break the programs that name each of its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WatchAllQuery {
    /// Only this namespace; all served ones by default.
    pub namespace: Option<String>,
    /// Only runs whose labels match this Kubernetes label selector.
    pub label_selector: Option<String>,
    /// Only runs whose idempotency key begins with this, whatever their name.
    pub key_prefix: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListRunsParams {
    /// 100 by default. More than 1000 counts as 1000.
    #[param(minimum = 0)]
    pub page_size: Option<i64>,
    /// The previous page's `nextPageToken`.
    pub page_token: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    /// Only this namespace; all served ones by default.
    pub namespace: Option<String>,
    /// Only runs in this state.
    pub state: Option<State>,
    /// Only runs whose labels match this Kubernetes label selector.
    pub label_selector: Option<String>,
    /// 100 by default. More than 1000 counts as 1000.
    #[param(minimum = 0)]
    pub page_size: Option<i64>,
    /// The previous page's `nextPageToken`.
    pub page_token: Option<String>,
}
