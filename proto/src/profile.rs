//! The shapes of what profiles do.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// One value that a profile has put into a manifest, or given to an option.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ProfileChange {
    /// Its namespace and name, such as `etl/default`.
    pub profile: String,
    /// Such as `spec.image`, or `retries`.
    pub field: String,
    /// As JSON. A long one is cut short.
    pub value: String,
    /// It has taken the place of the manifest's own.
    pub overrides: bool,
}

/// What ApplySchedule takes beside its own parameters. Start from `ScheduleOptions::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct ScheduleOptions {
    /// A SparkProfile to apply to the template, beside the default ones.
    #[param(min_length = 1, max_length = 253)]
    pub profile: Option<String>,
    /// The cluster to run in: a SparkTarget's name, or `home`.
    #[param(min_length = 1, max_length = 253)]
    pub cluster: Option<String>,
    /// Or else the labels that the cluster must have, as a Kubernetes label selector.
    #[param(min_length = 1, max_length = 1024)]
    pub cluster_selector: Option<String>,
}
