//! Removes what a name's runs have in a cluster that the name is not in: strays, and what was abandoned.

use jiff::{SignedDuration, Timestamp};

use super::{
    Memory, Step,
    decision::{Decision, is_of},
    step::Decided,
};
use crate::{action::Action, evidence::Evidence, site::Site, slot::Slot};

/// As [`decide`](super::decide), with the evidence of `site`.
pub fn decide_on_remains(
    stored: Option<&Slot>,
    site: &Site,
    evidence: &Evidence,
    memory: &mut Memory,
    grace: SignedDuration,
    now: Timestamp,
) -> Step {
    let slot = stored.cloned().unwrap_or_default();
    if slot.site.is(site) {
        return Step::Wait(None);
    }
    memory.observe(evidence.seen(), now);
    let mut decision = Decision::new(slot, evidence, memory, grace, now);
    if let Err(halt) = decision.remove_remains(site) {
        return halt.into();
    }
    match (decision.next_action(), stored.is_some_and(|stored| *stored != decision.slot), evidence) {
        (None, false, _) => Step::Wait(decision.wake),
        (.., Evidence::Cached(_)) => Step::Confirm,
        (Some(action), ..) => Step::Act(action),
        (None, ..) => Step::Store(decision.slot),
    }
}

impl Decision<'_> {
    fn remove_remains(&mut self, site: &Site) -> Decided {
        let abandoned_at = self.slot.abandoned_in(site).map(|it| it.at);
        // An abandoned run may have outlasted its own retention, so there every run's label counts.
        let is_over = |run_id: &Option<String>, retry: usize| {
            let holder = self.slot.holding_run().filter(|run| is_of(run_id, run));
            let has_ended = || self.has_ended(run_id) || (abandoned_at.is_some() && run_id.is_some());
            holder.map_or_else(has_ended, |run| retry < run.retry_number())
        };
        let (applications, others): (Vec<_>, Vec<_>) =
            self.applications()?.into_iter().partition(|it| is_over(&it.run_id, it.retry));
        let pods = Vec::from_iter(self.pods()?.into_iter().filter(|it| is_over(&it.run_id, it.retry)));
        // A cluster that has just come back may be in the middle of a submission. A stray gets no time to start.
        let asked_at = if abandoned_at.is_some() { self.now } else { self.now - self.grace };
        let is_clean = self.drain(&applications, &pods, asked_at, false)?.is_none();
        for other in others.into_iter().filter(|it| it.has_finalizer()) {
            if other.run_id.as_ref().is_none_or(|id| self.slot.by_id(id).is_none()) {
                self.act(Action::Release(other));
            }
        }
        // A create may have been on its way when the run was abandoned.
        if is_clean && abandoned_at.is_some_and(|at| self.reached(at + self.grace)) {
            self.slot.abandoned.retain(|it| !it.site.is(site));
        }
        Ok(())
    }
}
