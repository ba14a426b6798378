//! Creates an application again whose submission failed only because another pod had the driver's name.

use std::sync::Arc;

use super::decision::Decision;
use crate::{
    adapter::{Failure, Phase},
    observed::{Application, Pod},
    run::{Reason, Run},
};

const MAX_HEALS: usize = 3;

impl Decision<'_> {
    /// Gives up an object whose submission ran into another pod, so that `start` creates it again.
    ///
    /// That is safe only if no driver of this attempt ever existed. The other pod is the evidence; once it has
    /// gone, an unbroken watch on pods is.
    pub(super) fn heal(&mut self, run: &mut Run, application: &Application, others: &[Arc<Pod>]) -> bool {
        let report = &application.report;
        let evidence = Some((application.uid.clone(), self.seen.pod_watch_gaps));
        if others.iter().chain(&self.seen.strangers).any(|pod| pod.name == report.driver_name) {
            self.memory.collision = evidence.clone();
        }
        if run.manifest.is_none() || run.attempt.last_driver.is_some() || run.attempt.healed.len() >= MAX_HEALS {
            return false;
        }
        let stuck = match report.phase {
            Phase::Failed(Failure::Collision, _) => true,
            Phase::New => self.silent_for_grace(application),
            _ => false,
        };
        // An operator's backlog leaves thousands of objects blank, so those cost one read, and no list of pods.
        self.suspect = stuck.then(|| report.driver_name.clone());
        self.needs_live_read |= stuck && (report.phase != Phase::New || self.memory.collision == evidence);
        if !stuck || self.memory.collision != evidence {
            return false;
        }
        run.attempt.healed.extend(run.attempt.object_uid.take());
        (run.attempt.details.operator_state, run.attempt.contested) = (None, false);
        let message =
            format!("pod {} held the driver's name; the application will be created again", report.driver_name);
        run.wait_to_create(Reason::WaitingForPredecessor, &message, self.now);
        true
    }
}
