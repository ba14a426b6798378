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
        // The wait can last for hours, which is too long for a stray to run or a finalizer to stay.
        let is_over = |run_id: &Option<String>| is_of(run_id, run) || self.has_ended(run_id);
        let (mut applications, mut pods) = (self.applications()?, self.pods()?);
        applications.retain(|it| is_over(&it.run_id) && !may_not_delete(run, Some(it.kind)));
        pods.retain(|it| is_over(&it.run_id) && !may_not_delete(run, it.kind));
        if !applications.is_empty() || !pods.is_empty() {
            self.drain(&applications, &pods, self.now - self.grace, false)?;
        }
        Ok(())
    }
}
