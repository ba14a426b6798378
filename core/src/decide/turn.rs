//! The wait for a queue's admission.

use super::{
    decision::{Decision, is_of, may_not_delete},
    step::Decided,
};
use crate::run::Run;

impl Decision<'_> {
    /// The turn is stored in a step of its own, so the create comes after it.
    pub(super) fn await_turn(&mut self, run: &mut Run) -> Decided {
        if self.seen.turns.contains(&(run.id.clone(), run.retry_number())) {
            run.take_turn(self.now);
            return Ok(());
        }
        run.wait_in_queue(self.now);
        self.remove_ended(run)
    }

    /// For a wait that can last for hours, which is too long for a stray to run or a finalizer to stay.
    pub(super) fn remove_ended(&mut self, run: &Run) -> Decided {
        let is_over = |run_id: &Option<String>| is_of(run_id, run) || self.has_ended(run_id);
        let (mut applications, mut pods) = (self.applications()?, self.pods()?);
        applications.retain(|it| is_over(&it.run_id));
        pods.retain(|it| is_over(&it.run_id));
        if applications.is_empty() && pods.is_empty() {
            self.vacate();
        }
        applications.retain(|it| !may_not_delete(run, Some(it.kind)));
        pods.retain(|it| !may_not_delete(run, it.kind));
        if !applications.is_empty() || !pods.is_empty() {
            self.drain(&applications, &pods, self.now - self.grace, false)?;
        }
        Ok(())
    }
}
