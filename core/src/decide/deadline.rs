//! The start deadline of a run whose application exists.

use jiff::SignedDuration;

use super::{decision::Decision, verdict};
use crate::{
    adapter::{Phase, Report},
    run::{Reason, Run, State},
};

const MAX_RETRY_DELAY_SECONDS: i64 = 365 * 24 * 3600;

impl Decision<'_> {
    /// Pauses, restarts or enforces the start deadline, as the run's state requires.
    pub(super) fn keep_deadline(&mut self, run: &mut Run, report: &Report) {
        if run.recovery.retry.is_some() {
            return;
        }
        if run.state == State::Queued {
            run.attempt.queued_since.get_or_insert(self.now);
            run.queue.iter_mut().for_each(|it| it.was_held = true);
            return;
        }
        let paused = run.attempt.queued_since.take().map(|since| self.now.duration_since(since)).unwrap_or_default();
        // A job that has finished is not late in starting.
        if run.state != State::Starting || report.phase == Phase::Succeeded {
            run.attempt.start_by = None;
            return;
        }
        let timeout = run.request.as_ref().map_or(0, |request| request.start_timeout_seconds);
        let allowed = SignedDuration::from_secs(timeout + report.retry_delay_seconds.clamp(0, MAX_RETRY_DELAY_SECONDS));
        let deadline = run.attempt.start_by.map_or(self.now + allowed, |deadline| deadline + paused);
        run.attempt.start_by = Some(deadline);
        if !self.reached(deadline) {
            return;
        }
        if report.restart.repeats() && run.started_at.is_some() {
            let last = run.message.clone().unwrap_or_default();
            let message = format!("no driver has run for over {timeout} s: {last}");
            run.set_status(State::Starting, Some((Reason::Stalled, &message)), self.now);
        } else {
            self.give_up_attempt(run, verdict::timed_out(run));
        }
    }
}
