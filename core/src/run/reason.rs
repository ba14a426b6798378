//! The reasons that a run's status can give, and the verdicts made of them.

use serde::Serialize;
use sparkgate_text::brief;

use super::state::{State, Verdict};

/// Why a run is in its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    Accepted,
    /// Never stored. It is shown in place of `Accepted`.
    Throttled,
    WaitingForPredecessor,
    DriverNameTaken,
    CreateRetrying,
    WaitingInQueue,
    WaitingForCluster,
    Suspended,
    WaitingForQuota,
    Preempted,
    Deactivated,
    SchedulingGated,
    WaitingForOperator,
    WaitingForDriver,
    Unschedulable,
    ImagePull,
    VolumeMount,
    ContainerConfig,
    Restarting,
    Stalled,
    DriverTerminating,
    CancelRequested,
    ReplaceRequested,
    StartTimeout,
    RunTimeout,
    CallerGone,
    Abandoned,
    DeletedExternally,
    DriverFailed,
    DriverOomKilled,
    DriverEvicted,
    DriverLost,
    DriverNotFound,
    SubmissionFailed,
    Rejected,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Reason {
    pub fn ends(self, state: State, message: &str) -> Verdict {
        Verdict { state, reason: Some(self.to_string()), message: Some(brief(message)), retryable: false }
    }

    /// A failure that running the job again would repeat.
    pub fn job_failure(self, message: &str) -> Verdict {
        self.ends(State::Failed, message)
    }

    /// A failure that the infrastructure caused.
    pub fn retryable_failure(self, message: &str) -> Verdict {
        Verdict { retryable: true, ..self.job_failure(message) }
    }

    pub fn explains(self, verdict: &Verdict) -> bool {
        verdict.reason == Some(self.to_string())
    }
}

pub fn success(message: Option<&str>) -> Verdict {
    Verdict { state: State::Succeeded, reason: None, message: message.map(brief), retryable: false }
}
