//! The shapes of clusters.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// A cluster that runs jobs, as the replica that answers sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cluster {
    /// Its SparkTarget's name, or `home`.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub weight: i64,
    /// The namespaces whose runs it takes. Empty for all.
    pub namespaces: Vec<String>,
    /// It answers, and is no other target's duplicate.
    pub reachable: bool,
    /// Why it takes no runs, other than a cordon.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub message: Option<String>,
    /// Why it is cordoned, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cordoned: Option<String>,
    /// Its finished applications are removed.
    pub draining: bool,
    /// No SparkTarget leads to it any more. It is followed until it is empty.
    pub removed: bool,
    pub operators: Vec<ClusterOperator>,
    /// Its runs without a verdict.
    pub runs: i64,
    /// How many runs are stale because of it, also among those that wait for a name which it holds.
    pub stale: i64,
    /// The names that would be held if it went down, also by what finished runs have left.
    pub names: i64,
    /// The schedules that the gateway has applied there. Home's are not counted.
    pub schedules: i64,
    /// The names whose abandoned runs are still to be removed from it.
    pub abandoned: i64,
}

/// A kind of application that a cluster has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterOperator {
    pub api_version: String,
    pub kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ClusterList {
    /// Home comes first.
    pub clusters: Vec<Cluster>,
}

/// Start from `CordonParams::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct CordonParams {
    /// The runs that wait for the cluster show it.
    #[param(max_length = 1024)]
    pub reason: Option<String>,
    /// Also remove its finished applications, so that their names are free when it goes down.
    pub drain: bool,
}

/// What Cancel takes beside its own parameters. Start from `CancelOptions::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct CancelOptions {
    /// End the run unseen and free its name, for a cluster that cannot be reached. Its job may go on there meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abandon: bool,
}
