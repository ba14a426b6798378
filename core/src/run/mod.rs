//! A run: one accepted request to run an application, from its acceptance to its verdict.

mod attempt;
mod in_queue;
mod placement;
mod reason;
mod recovery;
mod request;
mod retries;
mod state;
mod status;
mod turns;
mod whereabouts;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use self::{
    attempt::{Attempt, Details, Driver, Executors, SeenDriver},
    in_queue::InQueue,
    placement::{ClusterWish, Placement},
    reason::{Reason, success},
    recovery::{EndedAttempt, Options, Recovery, Retry},
    request::{DelayedCancel, KeptManifest, Request, Verb},
    retries::MAX_RETRY_DELAY_SECONDS,
    state::{State, Stop, Transition, Verdict},
};
use crate::name::{Key, Name};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Run {
    pub id: String,
    pub name: Name,
    pub key: Key,
    /// The keys of Replaces that have kept this run, oldest first. Each gets a SparkRun of its own.
    pub kept_by: Vec<Key>,
    pub api_version: Option<String>,
    pub kind: Option<String>,
    /// The manifest's labels.
    pub labels: BTreeMap<String, String>,
    /// What this is a run of, if the caller has said so. Otherwise that is the name.
    pub job: Option<String>,
    /// The id of the run whose manifest and options it has.
    pub rerun_of: Option<String>,
    /// The profile that the caller has named.
    pub profile: Option<String>,
    /// Whom Spark acts as, which Livy's clients are told.
    pub proxy_user: Option<String>,
    pub submitted_by: Option<String>,
    /// The span that accepted the run, in W3C Trace Context.
    pub traceparent: Option<String>,
    /// What was asked for. A key that was cancelled before it arrived has none.
    pub request: Option<Request>,
    /// The object to create, as JSON. Dropped once the last attempt has a driver, or the run is stopping.
    pub manifest: Option<String>,
    pub kept_manifest: KeptManifest,
    /// The highest fence that a Submit has sent.
    pub fence: Option<i64>,
    pub delayed_cancel: Option<DelayedCancel>,
    pub stop: Option<Stop>,
    pub state: State,
    /// A [`Reason`] as text, since a later release may have stored one that this one does not know.
    pub reason: Option<String>,
    pub message: Option<String>,
    pub retryable: bool,
    /// Starts at 1, and rises with each stored change that callers can see.
    pub sequence: i64,
    pub history: Vec<Transition>,
    pub accepted_at: Timestamp,
    /// When a driver first ran.
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// The present attempt, or the last.
    pub attempt: Attempt,
    pub recovery: Recovery,
    pub queue: Option<InQueue>,
    /// `None` if it was accepted while there were no targets.
    pub placement: Option<Box<Placement>>,
}

impl Run {
    /// Whether it has its verdict.
    pub fn is_final(&self) -> bool {
        self.state.is_final()
    }

    pub fn job_or_name(&self) -> &str {
        self.job.as_deref().unwrap_or(&self.name.name)
    }

    /// Whether it has no verdict, and nothing has yet decided to stop it.
    pub fn goes_on(&self) -> bool {
        !self.is_final() && self.stop.is_none()
    }

    /// Whether the key means this run.
    pub fn has_key(&self, key: &Key) -> bool {
        self.key == *key || self.kept_by.contains(key)
    }

    pub fn has_reason(&self, reason: Reason) -> bool {
        self.reason == Some(reason.to_string())
    }

    /// Whether callers would see no change from an earlier state of the same run.
    pub fn looks_like(&self, earlier: &Self) -> bool {
        fn visible(run: &Run) -> impl PartialEq {
            let Run { state, reason, message, retryable, history, started_at, finished_at, attempt, .. } = run;
            let Recovery { earlier, attempt_started_at, times_out_at, .. } = &run.recovery;
            let to_come = (times_out_at, run.delayed_cancel.as_ref().map(|cancel| cancel.at));
            let attempts = (earlier.len(), attempt_started_at, &attempt.details, run.cluster());
            (state, reason, message, retryable, history, started_at, finished_at, attempts, to_come)
        }
        visible(self) == visible(earlier)
    }
}
