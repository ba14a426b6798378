//! Where a run is, and how it ends. `docs/concepts/verdicts.md` says what each state means.

use std::fmt;

use jiff::Timestamp;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    #[default]
    Pending,
    Queued,
    Starting,
    Running,
    Stopping,
    Succeeded,
    Failed,
    Cancelled,
    Replaced,
}

impl State {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled | Self::Replaced)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_uppercase())
    }
}

/// One change of state or reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transition {
    pub state: State,
    pub reason: Option<String>,
    pub time: Timestamp,
}

/// A final state and its cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Verdict {
    pub state: State,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub retryable: bool,
}

/// A decision to end a run, which cannot be undone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stop {
    pub at: Timestamp,
    /// The verdict once the run's pods are gone.
    pub verdict: Verdict,
}
