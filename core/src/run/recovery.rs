//! What a run's caller has asked for in case of trouble, and how far that has come.

use jiff::Timestamp;

use super::state::Verdict;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// How many attempts may follow the first.
    pub retries: i64,
    pub retry_delay_seconds: Option<i64>,
    /// The factor by which an OOM-killed driver's memory grows, in thousandths.
    pub oom_memory_permille: Option<i64>,
    /// The most that it may grow in all, in thousandths, if a profile limits it.
    pub max_memory_permille: Option<i64>,
    pub timeout_seconds: Option<i64>,
    pub heartbeat_seconds: Option<i64>,
}

/// It stays at its default for a run that has no options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recovery {
    pub options: Options,
    /// The attempts whose pods are gone, oldest first.
    pub earlier: Vec<EndedAttempt>,
    /// Set once the present attempt has failed, and another is to follow.
    pub retry: Option<Retry>,
    /// When the present attempt began, unless it is the first.
    pub attempt_began_at: Option<Timestamp>,
    /// When its driver first ran, unless it is the first.
    pub attempt_started_at: Option<Timestamp>,
    pub times_out_at: Option<Timestamp>,
    /// Since when that limit has been paused.
    pub queued_since: Option<Timestamp>,
    /// The leader has asked for a heartbeat, so the next one is stored.
    pub awaits_heartbeat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Retry {
    pub failure: Verdict,
    pub failed_at: Timestamp,
    /// The earliest that the next attempt begins.
    pub due_at: Timestamp,
    /// The gateway is about to delete the attempt's object. Any deletion before that is someone else's.
    pub deletes_object: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EndedAttempt {
    /// The number that callers know it by.
    pub number: i32,
    pub began_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub failed_at: Timestamp,
    pub failure: Verdict,
    pub had_driver: bool,
    pub exit_code: Option<i32>,
    /// The end of its driver's log, with timestamps.
    pub last_lines: Option<String>,
    /// `None` if it was never given one, or if the run has no placement.
    pub cluster: Option<String>,
}
