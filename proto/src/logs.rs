//! The shapes of the Logs call.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LogsParams {
    /// The run; the latest by default.
    pub run_id: Option<String>,
    /// Spark's id of an executor, such as 1. The driver by default.
    pub executor: Option<String>,
    /// Wait for the pod, and go on until its log ends. For the driver, that covers each further attempt.
    pub follow: bool,
    /// Begin this many lines before the end.
    #[param(minimum = 0)]
    pub tail_lines: Option<i64>,
    /// Go on after the chunk that had this cursor. It takes the place of `tailLines`.
    pub cursor: Option<String>,
}

/// What Logs takes beside [`LogsParams`]. Start from `LogsOptions::default()`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", default)]
#[into_params(parameter_in = Query)]
#[non_exhaustive]
pub struct LogsOptions {
    /// Only this attempt's log, from 1.
    #[param(minimum = 1)]
    pub attempt: Option<i32>,
}

/// A piece of a log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LogChunk {
    /// Opaque. Resumes the log right after this chunk.
    pub cursor: String,
    /// Whole lines, except that a long one can be split. Bytes that are not UTF-8 are replaced.
    pub text: String,
}
