//! How a run waits for its turn in a queue, and takes it.

use jiff::{SignedDuration, Timestamp};

use super::{InQueue, Reason, Run, State};

impl Run {
    /// Whether a queue has yet to let its present attempt begin. Such an attempt has no object.
    pub fn awaits_turn(&self) -> bool {
        self.queue.as_ref().is_some_and(|it| !it.has_turn)
    }

    /// Whether it has no verdict, and has or may come to have an object.
    pub fn may_have_object(&self) -> bool {
        !self.is_final() && !self.awaits_turn()
    }

    /// No start deadline runs meanwhile.
    pub fn wait_in_queue(&mut self, now: Timestamp) {
        let Some(InQueue { queue, .. }) = &self.queue else { return };
        let message = format!("waiting in the queue {queue}");
        self.set_status(State::Queued, Some((Reason::WaitingInQueue, &message)), now);
        self.attempt.start_by = None;
    }

    pub fn take_turn(&mut self, now: Timestamp) {
        let Some(own) = &mut self.queue else { return };
        (own.has_place, own.has_turn) = (true, true);
        let message = format!("admitted by the queue {}", own.queue);
        self.wait_to_create(Reason::Accepted, &message, now);
        self.attempt.start_by = Some(self.start_deadline_from(now));
    }

    pub fn start_deadline_from(&self, now: Timestamp) -> Timestamp {
        now + SignedDuration::from_secs(self.request.as_ref().map_or(0, |request| request.start_timeout_seconds))
    }
}
