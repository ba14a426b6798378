//! Puts a decision together: which stage the name's holder is in, and which one step comes of that.

use jiff::{SignedDuration, Timestamp};

use super::{Memory, Step, decision::Decision, step::Decided};
use crate::{
    action::Action,
    evidence::Evidence,
    run::{Reason, State},
    slot::{self, Slot},
};

/// `grace` is how long to wait for a driver that may still appear.
pub fn decide(
    stored: Option<&Slot>,
    evidence: &Evidence,
    memory: &mut Memory,
    grace: SignedDuration,
    now: Timestamp,
) -> Step {
    memory.observe(evidence.seen(), now);
    let mut decision = Decision::new(stored.cloned().unwrap_or_default(), evidence, memory, grace, now);
    if let Err(halt) = if stored.is_some() { decision.advance() } else { decision.release_orphans() } {
        return halt.into();
    }
    let action = decision.next_action();
    if let Evidence::Cached(seen) = evidence {
        if decision.needs_live_read || action.as_ref().is_some_and(|action| !decision.needs_no_live_read(action)) {
            return Step::Confirm;
        }
        if let Some(pod) = decision.suspect.take().filter(|_| !seen.has_read_stranger) {
            return Step::LookFor(pod);
        }
    }
    match stored {
        Some(stored) if decision.worth_storing(stored) => {
            slot::assign_sequences(stored, &mut decision.slot);
            Step::Store(decision.slot)
        }
        _ => action.map_or(Step::Wait(decision.wake), Step::Act),
    }
}

impl Decision<'_> {
    fn advance(&mut self) -> Decided {
        self.apply_delayed_cancels();
        self.check_heartbeats();
        let Some(at) = self.slot.holder() else { return self.tidy() };
        let mut holder = self.slot.runs[at].clone();
        if holder.is_unplaced() {
            self.advance_unplaced(&mut holder)?;
            self.slot.runs[at] = holder;
            return Ok(());
        }
        let application = self.own_application(&holder)?;
        if let Some(application) = &application {
            holder.attempt.object_uid.get_or_insert_with(|| application.uid.clone());
        }
        let mut blocker = None;
        if holder.stop.is_none() {
            match holder.attempt.object_uid {
                _ if holder.recovery.retry.is_some() => self.await_next_attempt(&mut holder, application.as_ref())?,
                None if holder.awaits_turn() => self.await_turn(&mut holder)?,
                None => self.start(&mut holder)?,
                Some(_) => self.follow(&mut holder, application.as_ref())?,
            }
            self.keep_time_limit(&mut holder);
        } else {
            blocker = self.stop(&mut holder, application.as_ref())?;
        }
        let ended = holder.is_final();
        let predecessor = holder.id.clone();
        self.slot.runs[at] = holder;
        if !ended {
            self.update_successor(at, &predecessor, blocker);
        }
        self.forget_forced()
    }

    /// Releasing an object that both we and its operator are done with rests only on its version, which the write checks.
    fn needs_no_live_read(&self, action: &Action) -> bool {
        matches!(action, Action::Release(it) if it.report.phase.is_over() && !it.deleting && self.has_ended(&it.run_id))
    }

    fn apply_delayed_cancels(&mut self) {
        for position in 0..self.slot.runs.len() {
            if let Some(cancel) = self.slot.runs[position].delayed_cancel.clone()
                && self.reached(cancel.at)
            {
                slot::cancel_now(&mut self.slot, position, cancel.message.as_deref(), cancel.force, self.now);
            }
        }
    }

    /// Tells the run behind the holder what it waits for, and ends it at its deadline.
    fn update_successor(&mut self, holder: usize, predecessor: &str, blocker: Option<String>) {
        let Some(at) = (holder + 1..self.slot.runs.len()).find(|at| !self.slot.runs[*at].is_final()) else { return };
        // A predecessor that has no object ends at once, and its successor keeps its place in line meanwhile.
        if self.slot.runs[at].state == State::Queued {
            return;
        }
        let blocker = blocker.map(|what| format!(", which waits for {what}")).unwrap_or_default();
        let message = format!("waiting for the end of run {predecessor}{blocker}");
        self.slot.runs[at].set_status(State::Pending, Some((Reason::WaitingForPredecessor, &message)), self.now);
        if self.slot.runs[at].attempt.start_by.is_some_and(|deadline| self.reached(deadline)) {
            self.needs_live_read = true;
            let mut successor = self.slot.runs[at].clone();
            self.time_out_without_object(&mut successor);
            self.slot.runs[at] = successor;
        }
    }
}
