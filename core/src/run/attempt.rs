//! An attempt: what the gateway knows about one object that it has created for a run, or is going to.
//!
//! The operator's own retries stay within one attempt, and are counted as its executions.

use jiff::Timestamp;

use super::state::Verdict;
use crate::cause::Cause;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attempt {
    /// When the run is stopped unless a driver runs.
    pub start_by: Option<Timestamp>,
    /// Since when that deadline has been paused.
    pub queued_since: Option<Timestamp>,
    /// The UID of the operator's object. Once it is set, the gateway creates no other.
    pub object_uid: Option<String>,
    /// UIDs of objects given up because a leftover pod had the driver's name.
    pub healed: Vec<String>,
    /// Another pod has had the driver's name, so what the operator reports may be about that pod.
    pub contested: bool,
    /// The driver pod last seen.
    pub last_driver: Option<SeenDriver>,
    pub details: Details,
}

/// What callers are shown of an attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Details {
    /// How many drivers the operator has started. The API calls this `attempt`.
    pub executions: Option<i32>,
    pub operator_state: Option<String>,
    pub spark_application_id: Option<String>,
    pub ui_url: Option<String>,
    pub driver: Option<Driver>,
    pub executors: Option<Executors>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Driver {
    pub pod_name: String,
    pub exit_code: Option<i32>,
}

/// How many executors are in each phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Executors {
    pub pending: i32,
    pub running: i32,
    pub finished: i32,
    pub failed: i32,
}

/// What outlasts a driver pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SeenDriver {
    pub uid: String,
    /// Which of the executions it is, from 1.
    pub execution: i32,
    /// The operator's id for the submission that made the pod.
    pub submission: Option<String>,
    /// How it ended, or how it is bound to: a driver that is told to stop cannot succeed.
    pub outcome: Option<Verdict>,
    /// The end of its log, with timestamps, if it failed. Only Logs serves this.
    pub last_lines: Option<String>,
    /// Why it failed, if that was its own doing and it has said why.
    pub cause: Option<Cause>,
}
