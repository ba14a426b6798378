//! Gives an attempt its cluster. The name moves there only once a live read has found nothing of it in the old one.

use super::{
    decision::Decision,
    step::{Decided, Halt},
    verdict,
};
use crate::{
    run::{Reason, Run},
    site::Site,
    slot::Slot,
};

/// What a run waits for while its name is in a cluster that is out of sight.
pub fn held_by(slot: &Slot, run: &Run) -> String {
    let (cluster, holder) = (slot.site.name(), slot.placed_before(run).map(|it| format!("the run {}", it.id)));
    let holder = holder.as_deref().unwrap_or("its last run there");
    format!("waiting for the cluster {cluster}, which has the name and cannot be reached; abandoning {holder} frees it")
}

impl Decision<'_> {
    /// Such a run has no object anywhere, so it can end, and say why it waits, with no cluster in sight.
    pub(super) fn advance_unplaced(&mut self, run: &mut Run) -> Decided {
        if let Some(stop) = run.stop.clone() {
            run.finish(stop.verdict, self.now);
            return Ok(());
        }
        let advanced = if run.awaits_turn() { self.await_turn(run) } else { self.place(run) };
        self.keep_time_limit(run);
        match advanced {
            Err(Halt::Blind(_)) if !self.slot.site.is_home() => {
                (self.needs_live_read, self.actions) = (false, Vec::new());
                if !run.awaits_turn() {
                    run.wait_to_create(Reason::WaitingForCluster, &held_by(&self.slot, run), self.now);
                }
                self.poll();
                Ok(())
            }
            advanced => advanced,
        }
    }

    fn place(&mut self, run: &mut Run) -> Decided {
        if run.attempt.start_by.is_some_and(|deadline| self.reached(deadline)) {
            self.time_out_without_object(run);
            return Ok(());
        }
        let site = match self.seen.destination.clone().ok_or(Halt::Blind("no cluster has been looked for".into()))? {
            Ok(site) => site,
            Err(why) => {
                run.wait_to_create(Reason::WaitingForCluster, &format!("no cluster can take it: {why}"), self.now);
                self.poll();
                return self.remove_ended(run);
            }
        };
        if !site.is(&self.slot.site) {
            if let Some(what) = self.clear_name(run)? {
                let message = format!("waiting for {what}, in the cluster {}", self.slot.site.name());
                run.wait_to_create(Reason::WaitingForPredecessor, &message, self.now);
                return Ok(());
            }
            self.needs_live_read = true;
        }
        run.wait_to_create(Reason::Accepted, &format!("placed in the cluster {}", site.name()), self.now);
        run.placement.iter_mut().for_each(|it| it.site = Some(site.clone()));
        self.slot.site = site;
        Ok(())
    }

    /// It has nothing to drain.
    pub(super) fn time_out_without_object(&self, run: &mut Run) {
        match verdict::timed_out(run) {
            failure if run.would_retry(&failure) => {
                run.plan_retry(failure, self.now);
                run.begin_next_attempt(self.now);
            }
            failure => run.finish(failure, self.now),
        }
    }

    /// Takes the name out of its cluster, so that an outage there cannot hold it. Call it only if its runs have nothing left.
    pub(super) fn vacate(&mut self) {
        self.needs_live_read |= !self.slot.site.is_home();
        self.slot.site = Site::default();
    }
}
