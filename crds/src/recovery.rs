//! The part of a stored run that only format 2 has: its options, and its earlier attempts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Verdict;

/// What the caller has asked for in case of trouble, and how far that has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    pub options: Options,
    /// The attempts whose pods are gone, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EndedAttempt>,
    /// Set once the present attempt has failed, and another is to follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// When the present attempt began, unless it is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt_began_at: Option<Timestamp>,
    /// When its driver first ran, unless it is the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt_started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times_out_at: Option<Timestamp>,
    /// Since when that limit has been paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_since: Option<Timestamp>,
    /// The leader has asked for a heartbeat, and none has come since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_heartbeat: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// How many attempts may follow the first.
    pub retries: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_delay_seconds: Option<i64>,
    /// The factor by which an OOM-killed driver's memory grows, in thousandths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oom_memory_permille: Option<i64>,
    /// The most that it may grow in all, in thousandths, if a profile limits it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_memory_permille: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_seconds: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    pub failure: Verdict,
    pub failed_at: Timestamp,
    /// The earliest that the next attempt begins.
    pub due_at: Timestamp,
    /// The gateway is about to delete the attempt's object. Any deletion before that is someone else's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deletes_object: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndedAttempt {
    /// The number that callers know it by.
    pub number: i32,
    pub began_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    pub failed_at: Timestamp,
    pub failure: Verdict,
    pub had_driver: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The end of its driver's log, with timestamps. Only Logs serves this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_lines: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}
