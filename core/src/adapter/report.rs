//! What an operator says about its object, in the same terms for every operator.

use crate::run::{SeenDriver, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Report {
    pub phase: Phase,
    /// The operator's own word for the state.
    pub state: Option<String>,
    pub stage: SubmissionStage,
    pub restart: Restart,
    /// How long the operator waits before it runs the job again.
    pub retry_delay_seconds: i64,
    pub executions: i32,
    /// Names the submission that this report is about, as the pod that it made does too.
    pub submission: Option<String>,
    pub submission_ids: SubmissionIds,
    pub driver_name: String,
    pub driver_container: String,
    pub spark_application_id: Option<String>,
    pub ui_url: Option<String>,
    pub executors_finished: i32,
    pub executors_failed: i32,
}

impl Report {
    /// Whether it is about the submission that made this driver.
    pub fn is_about(&self, driver: &SeenDriver) -> bool {
        let is_later = self.submission_ids == SubmissionIds::Reused && self.executions > driver.execution;
        self.submission == driver.submission && !is_later
    }

    pub fn is_submitting(&self) -> bool {
        self.stage == SubmissionStage::InFlight
    }

    pub fn awaits_driver(&self) -> bool {
        self.stage == SubmissionStage::AwaitsDriver
    }
}

/// Whether a driver that nobody has seen yet may be on its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SubmissionStage {
    /// None is, or the operator's own finalizer keeps the object until it has arrived.
    #[default]
    Settled,
    /// The operator may be creating a driver at this moment.
    InFlight,
    /// The submission has succeeded, and the operator has not seen its driver end.
    AwaitsDriver,
}

/// When the operator would run the job again, by its restart policy and the restarts that are left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Restart {
    #[default]
    Never,
    AfterFailure,
    Always,
    /// The policy is `Always`, and allows no further restart after a failure.
    AlwaysExhausted,
    /// It is a service, which has no end of its own.
    Endless,
}

impl Restart {
    /// Whether a failed driver would be followed by another.
    pub fn retries(self) -> bool {
        matches!(self, Self::AfterFailure | Self::Always | Self::Endless)
    }

    /// Whether a driver's success is not yet the job's: another may follow, or it may be an earlier execution's.
    pub fn repeats(self) -> bool {
        matches!(self, Self::Always | Self::AlwaysExhausted | Self::Endless)
    }

    /// The value for which [`Self::repeats`] and [`Self::retries`] give these answers.
    pub fn of(repeats: bool, retries: bool) -> Self {
        match (repeats, retries) {
            (false, false) => Self::Never,
            (false, true) => Self::AfterFailure,
            (true, true) => Self::Always,
            (true, false) => Self::AlwaysExhausted,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SubmissionIds {
    #[default]
    Unique,
    /// Every execution has the same id, so only their count tells them apart.
    Reused,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    /// The operator has reported nothing.
    #[default]
    New,
    Suspended,
    /// The operator follows a driver.
    Active,
    /// The operator is going to submit again, for this reason.
    Restarting(String),
    Succeeded,
    Failed(Failure, Verdict),
}

impl Phase {
    /// Whether the operator is done with the application.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(..))
    }
}

/// What an operator's failure rests on, which decides how far to believe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// It did not find the driver, perhaps only because its cache lagged.
    DriverMissing,
    /// A pod held the driver's name, perhaps the run's own driver.
    Collision,
    /// It saw the driver fail.
    Driver,
    /// Its own decision, such as a failed submission.
    Operator,
}
