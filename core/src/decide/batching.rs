//! Lets small changes wait for a larger one to share a write with, which spares etcd.

use jiff::SignedDuration;

use super::decision::Decision;
use crate::{
    run::{Details, Reason, Run, State},
    slot::Slot,
};

/// How long a change of mere details waits for a change of status.
pub const DETAIL_DELAY: SignedDuration = SignedDuration::from_secs(3);
/// The same for a new message under the same reason, which a drain has for each pod that goes.
const MESSAGE_DELAY: SignedDuration = SignedDuration::from_millis(500);

impl Decision<'_> {
    pub(super) fn worth_storing(&mut self, stored: &Slot) -> bool {
        if self.slot == *stored {
            self.memory.details_since = None;
            return false;
        }
        // The new slot with what can wait taken back. If that leaves it as it is stored, all of it can wait.
        let mut urgent_part = self.slot.clone();
        for (new, old) in urgent_part.runs.iter_mut().zip(&stored.runs) {
            let Details { executions, driver, .. } = new.attempt.details.clone();
            new.attempt.details = Details { executions, driver, ..old.attempt.details.clone() };
            if is_plain_start(old) && is_plain_start(new) && self.actions.is_empty() {
                (new.reason, new.message, new.history) = (old.reason.clone(), old.message.clone(), old.history.clone());
                new.attempt.details = old.attempt.details.clone();
                (new.attempt.last_driver, new.manifest) = (old.attempt.last_driver.clone(), old.manifest.clone());
            }
        }
        let delay = if urgent_part == *stored { DETAIL_DELAY } else { MESSAGE_DELAY };
        for (new, old) in urgent_part.runs.iter_mut().zip(&stored.runs) {
            new.message = old.message.clone();
        }
        let since = *self.memory.details_since.get_or_insert(self.now);
        urgent_part != *stored || self.reached(since + delay)
    }
}

/// It is on its way to a first driver, with nothing amiss. The steps of that are details.
fn is_plain_start(run: &Run) -> bool {
    let is_waiting = run.has_reason(Reason::WaitingForOperator) || run.has_reason(Reason::WaitingForDriver);
    let has_no_end =
        run.attempt.last_driver.as_ref().is_none_or(|driver| driver.outcome.is_none() && driver.execution == 1);
    run.state == State::Starting && is_waiting && has_no_end
}
