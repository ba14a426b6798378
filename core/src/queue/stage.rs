//! How far a run's present attempt has come, as its queue sees it.

use crate::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    /// It needs a turn.
    Waiting,
    /// It will need one, once its predecessor's pods are gone.
    Behind,
    /// It has a turn, and its driver has yet to run.
    Starting,
    /// Its attempt has no more use for a turn: the driver has run, or it has been held, has failed, or is stopping.
    Past,
}

impl Stage {
    /// Only a slot shows that a run is `Behind`.
    pub(super) fn of(run: &Run) -> Self {
        let was_held = run.queue.as_ref().is_some_and(|it| it.was_held);
        if was_held || !run.goes_on() || run.recovery.retry.is_some() || run.attempt_started_at().is_some() {
            Self::Past
        } else if run.awaits_turn() {
            Self::Waiting
        } else {
            Self::Starting
        }
    }
}
