//! The limit on a run's time: from its first driver's start, across attempts, less the time in QUEUED.

use jiff::SignedDuration;

use super::decision::Decision;
use crate::run::{Reason, Run, State};

impl Decision<'_> {
    pub(super) fn keep_time_limit(&mut self, run: &mut Run) {
        let (Some(seconds), Some(started)) = (run.recovery.options.timeout_seconds, run.started_at) else { return };
        if !run.goes_on() {
            return;
        }
        let recovery = &mut run.recovery;
        // The start's date is the node's, whose clock may be ahead.
        let limit = recovery.times_out_at.get_or_insert(started.min(self.now) + SignedDuration::from_secs(seconds));
        if run.state == State::Queued {
            recovery.queued_since.get_or_insert(self.now);
            return;
        }
        *limit += recovery.queued_since.take().map(|since| self.now.duration_since(since)).unwrap_or_default();
        if self.reached(*limit) && !self.seems_to_have_succeeded(run) {
            self.needs_live_read = true;
            run.stop(Reason::RunTimeout.job_failure(&format!("the run has passed its limit of {seconds} s")), self.now);
        }
    }
}
