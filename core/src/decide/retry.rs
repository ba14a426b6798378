//! From an attempt's failure to the next attempt: store the failure, drain, and wait out the delay.

use std::sync::Arc;

use super::{decision::Decision, step::Decided, verdict};
use crate::{
    action::Action,
    adapter::Phase,
    observed::Application,
    run::{Reason, Retry, Run, State, Verdict},
};

impl Decision<'_> {
    /// Plans another attempt, if one is to follow this end.
    pub(super) fn retry(&mut self, run: &mut Run, end: &Verdict) -> bool {
        if run.would_retry(end) {
            self.needs_live_read = true;
            run.plan_retry(end.clone(), self.now);
            self.show_retry(run, None);
        }
        run.recovery.retry.is_some()
    }

    /// Ends the attempt with this failure, and the run too unless it is retried.
    pub(super) fn give_up_attempt(&mut self, run: &mut Run, failure: Verdict) {
        self.needs_live_read = true;
        if !self.retry(run, &failure) {
            run.stop(failure, self.now);
        }
    }

    pub(super) fn await_next_attempt(&mut self, run: &mut Run, own: Option<&Arc<Application>>) -> Decided {
        let Some(Retry { failure, failed_at, due_at, deletes_object }) = run.recovery.retry.clone() else {
            return Ok(());
        };
        self.note_driver(run, own.map(|application| &application.report))?;
        // A driver that was late, or about to start, may have reached an end of its own before it could be deleted.
        let last_word = match run.attempt.last_driver.as_ref().and_then(|driver| driver.outcome.clone()) {
            Some(end) => Some(end).filter(|end| !run.would_retry(end)),
            None => own.filter(|application| application.report.phase == Phase::Succeeded).map(|_| failure),
        };
        if let Some(verdict) = last_word {
            run.recovery.retry = None;
            run.stop(verdict, self.now);
            return Ok(());
        }
        if !deletes_object && run.attempt.object_uid.is_some() && own.is_none_or(|application| application.deleting) {
            self.needs_live_read = true;
            run.stop(verdict::deleted_externally(), self.now);
            return Ok(());
        }
        let blocker = self.drain_run(run, own, failed_at)?;
        if let Some(retry) = &mut run.recovery.retry {
            retry.deletes_object |= self.actions.iter().any(|action| matches!(action, Action::Delete(_)));
        }
        match blocker {
            None if self.reached(due_at) => {
                self.needs_live_read = true;
                self.memory.create_failure = None;
                run.begin_next_attempt(self.now);
                let message = format!("attempt {} begins", run.attempt_number());
                run.set_status(State::Starting, Some((Reason::Restarting, &message)), self.now);
            }
            Some(_) if !self.actions.is_empty() && self.failed_write().is_none() => {}
            blocker => self.show_retry(run, blocker),
        }
        Ok(())
    }

    fn show_retry(&self, run: &mut Run, blocker: Option<String>) {
        let Some(Retry { failure, due_at, .. }) = &run.recovery.retry else { return };
        let next = blocker.map_or_else(|| format!("is due at {due_at:.0}"), |what| format!("waits for {what}"));
        let (number, why) = (run.attempt_number(), failure.message.as_deref().unwrap_or_default());
        let message = format!("attempt {number} has failed, and the next {next} ({why})");
        run.set_status(State::Starting, Some((Reason::Restarting, &message)), self.now);
    }
}
