//! What the reconciler remembers about one name between decisions. Losing it only makes waits start again.

use jiff::{SignedDuration, Timestamp};

use crate::{
    action::Action,
    observed::{Application, Observed, Role},
    run::Run,
    slot::Slot,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// Measured on our own clock, so that no wait depends on the cluster's.
    unchanged: Vec<(Signature, Timestamp)>,
    /// The UID of the newest driver seen.
    driver: Option<String>,
    /// An object whose driver's name was held by another pod, and the gaps in the pod watch until then.
    pub(super) collision: Option<(String, u64)>,
    pub(super) details_since: Option<Timestamp>,
    /// A driver whose end has yet to be explained, and since when.
    unexplained: Option<(String, Timestamp)>,
    /// The actions, other than creates, that failed when last tried, and why. The latest is last.
    failures: Vec<(String, String)>,
    /// A run whose create the API server may still be working on, and until when.
    pub(super) create_in_flight: Option<(String, Timestamp)>,
    pub create_failure: Option<CreateFailure>,
    /// For each run that has a heartbeat: its id, whether a beat is awaited, and since when on the stopwatch.
    heartbeats: Vec<(String, bool, SignedDuration)>,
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
    pub retries: u32,
    pub at: Timestamp,
    /// When a create was last sent that the cluster may yet carry out.
    pub unanswered_at: Option<Timestamp>,
}

impl Memory {
    pub(super) fn observe(&mut self, seen: &Observed, now: Timestamp) {
        // A new driver shows a submission in flight, however long the operator's backlog has kept it silent.
        let drivers = seen.present_pods().iter().filter(|pod| pod.role == Role::Driver).max_by_key(|pod| pod.created);
        if let Some(driver) = drivers.or(seen.departed.last()).filter(|pod| self.driver.as_ref() != Some(&pod.uid)) {
            self.driver = Some(driver.uid.clone());
            self.unchanged.clear();
        }
        let present = seen.present_applications().map(|it| (signature(it), self.unchanged_since(it, now)));
        self.unchanged = present.collect();
    }

    pub(super) fn unchanged_since(&self, application: &Application, now: Timestamp) -> Timestamp {
        let current = signature(application);
        self.unchanged.iter().find(|(known, _)| *known == current).map_or(now, |(_, since)| *since)
    }

    pub(super) fn unexplained_since(&mut self, driver_uid: &str, now: Timestamp) -> Timestamp {
        self.unexplained.take_if(|(uid, _)| uid != driver_uid);
        self.unexplained.get_or_insert_with(|| (driver_uid.into(), now)).1
    }

    pub(super) fn heartbeat_unchanged_since(&mut self, run: &Run, now: SignedDuration) -> SignedDuration {
        let is_awaited = run.recovery.awaits_heartbeat;
        self.heartbeats.retain(|(id, was_awaited, _)| *id != run.id || *was_awaited == is_awaited);
        let known = self.heartbeats.iter().find(|(id, ..)| *id == run.id).map(|(.., since)| *since);
        self.heartbeats.extend(known.is_none().then(|| (run.id.clone(), is_awaited, now)));
        known.unwrap_or(now)
    }

    pub(super) fn forget_heartbeats_except(&mut self, slot: &Slot) {
        self.heartbeats.retain(|(id, ..)| slot.by_id(id).is_some());
    }

    /// The slot could not be written, so a beat could not have been stored either.
    pub fn wait_anew_for_heartbeats(&mut self) {
        self.heartbeats.retain(|(_, is_awaited, _)| !is_awaited);
    }

    pub fn note_create_in_flight(&mut self, run_id: &str, until: Timestamp) {
        let earlier = self.create_in_flight.take().filter(|(id, _)| id == run_id);
        self.create_in_flight = earlier.max(Some((run_id.into(), until)));
    }

    pub fn note_stored(&mut self) {
        self.details_since = None;
    }

    pub fn note_result(&mut self, action: &Action, error: Option<String>) {
        let identity = action.identity();
        self.failures.retain(|(other, _)| *other != identity);
        self.failures.extend(error.map(|error| (identity, error)));
    }

    /// `None` unless the action failed when last tried. The later the failure, the higher its rank.
    pub(super) fn failure_of(&self, action: &Action) -> Option<(usize, &str)> {
        let identity = action.identity();
        self.failures
            .iter()
            .enumerate()
            .find_map(|(rank, (failed, why))| (*failed == identity).then_some((rank, &**why)))
    }

    pub fn create_failure_of(&self, run_id: &str) -> Option<CreateFailure> {
        self.create_failure.clone().filter(|failure| failure.run_id == run_id)
    }
}

/// For the model in this crate's tests.
#[doc(hidden)]
impl Memory {
    /// Makes each wait have begun at this time, for a model whose clock stands still.
    pub fn backdate(&mut self, time: Timestamp) {
        self.unchanged.iter_mut().for_each(|(_, since)| *since = time);
        if let Some(failure) = &mut self.create_failure {
            (failure.at, failure.unanswered_at) = (time, failure.unanswered_at.map(|_| time));
        }
    }

    /// Forgets what only delays a write of details, and waits that nothing depends on.
    pub fn forget_details(&mut self, has_driver: bool) {
        self.details_since = None;
        self.driver.take_if(|_| !has_driver);
    }
}
