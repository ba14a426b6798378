//! What the reconciler remembers about one name between turns. Losing it only makes waits start again.

use jiff::Timestamp;

use crate::observed::{Application, Observation, Observed};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Measured on our own clock, so that no wait depends on the cluster's.
    unchanged: Vec<(Signature, Timestamp)>,
    /// An object whose driver's name was held by another pod, and the gaps in the pod watch until then.
    pub(super) collision: Option<(String, u64)>,
    pub(super) details_since: Option<Timestamp>,
    /// Why the last action other than a create failed, if it did.
    pub failed_write: Option<String>,
    pub create_failure: Option<CreateFailure>,
}

/// What changes when an operator has something new to say.
type Signature = (String, Option<String>, Option<String>, bool);

fn signature(application: &Application) -> Signature {
    let report = &application.report;
    (application.uid.clone(), report.state.clone(), report.submission.clone(), application.deleting)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CreateFailure {
    pub run_id: String,
    pub message: String,
    /// The cluster will never accept the object.
    pub refused: bool,
    pub attempts: u32,
    pub at: Timestamp,
    /// When a create was last sent that the cluster may yet carry out.
    pub unanswered_at: Option<Timestamp>,
}

impl Memory {
    pub(super) fn observe(&mut self, seen: &Observed, now: Timestamp) {
        let present = seen.applications.iter().filter_map(|(_, seen)| match seen {
            Observation::Present(application) => Some((signature(application), self.unchanged_since(application, now))),
            _ => None,
        });
        self.unchanged = present.collect();
    }

    pub(super) fn unchanged_since(&self, application: &Application, now: Timestamp) -> Timestamp {
        let current = signature(application);
        self.unchanged.iter().find(|(known, _)| *known == current).map_or(now, |(_, since)| *since)
    }

    pub fn create_failure_of(&self, run_id: &str) -> Option<CreateFailure> {
        self.create_failure.clone().filter(|failure| failure.run_id == run_id)
    }
}
