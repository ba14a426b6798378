//! The calls, once, for both protocols. REST and gRPC only convert to and from these.

mod follower;
mod list;
mod log_reader;
mod logs;
mod manifest;
pub mod paging;
mod read;
mod rights;
mod schedules;
pub mod selector;
mod trials;
mod watch_all;
mod write;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sparkgate_crds::Record;
use sparkgate_proto::{ErrorReason, Problem, Run, State};
use tokio_util::sync::CancellationToken;

pub use self::trials::Trials;
use crate::{
    access::{Caller, Need},
    adapter::{Kind, kind_of},
    cluster::{Cluster, Lease, api::ApiError, budget::Class},
    lane::Lane,
    lock::{Lock, Locks},
    name::Name,
    observed::{Observation, QUEUE_LABEL},
    reason::Reason,
    telemetry::{self, METRICS},
    text::brief,
    url_template::UrlTemplate,
};

/// The contract promises an answer within ten seconds.
const CALL_DEADLINE: Duration = Duration::from_secs(9);
const HELD_UP: &str = "waiting its turn, since the API server takes no more requests from the gateway";

pub struct Service {
    pub cluster: Arc<Cluster>,
    pub lease: Arc<Lease>,
    pub locks: Arc<Locks>,
    pub archive: Option<Arc<crate::logs::Archive>>,
    /// The bytes of the manifests of calls in flight.
    pub manifests: Arc<Lane>,
    /// The most bytes of manifests that runs without a driver may hold.
    pub max_waiting_bytes: usize,
    pub trials: Trials,
    pub start_timeout: Duration,
    pub retention: jiff::SignedDuration,
    pub ui_url: Option<UrlTemplate>,
    pub history_url: Option<UrlTemplate>,
    /// Ends streams and waits, so that callers move to another replica.
    pub stopping: CancellationToken,
}

/// What the calls that bring a manifest have in common.
pub struct Submission<'a> {
    pub caller: &'a Caller,
    pub namespace: &'a str,
    pub name: &'a str,
    pub key: &'a str,
    pub manifest: &'a [u8],
}

/// A call's result, and whether the gateway has taken on work for it.
pub struct Answer<T = sparkgate_proto::RunResult> {
    pub result: T,
    pub accepted: bool,
}

impl Service {
    /// Begins a call on one name. A caller who meets none of the needs learns nothing, not even what is served.
    async fn enter(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        needs: impl FnOnce(&Name) -> Vec<Need>,
    ) -> Result<Name, Problem> {
        let name = Name::parse(namespace, name)?;
        caller.require(&needs(&name)).await?;
        self.check_served(namespace).map(|()| name)
    }

    async fn lock(&self, name: Name) -> Lock<'_> {
        let began = Instant::now();
        let lock = self.locks.lock(name).await;
        METRICS.lock_wait_seconds.observe(began.elapsed().as_secs_f64());
        lock
    }

    /// The kinds for which the caller lacks the verb on this name.
    async fn hidden_kinds(&self, caller: &Caller, verb: &'static str, name: &Name) -> Result<Vec<Kind>, Problem> {
        caller
            .denied_kinds(verb, name, |kind| self.cluster.applications(kind).api_version() != Observation::Absent)
            .await
    }

    fn check_served(&self, namespace: &str) -> Result<(), Problem> {
        let unserved =
            || ErrorReason::NotFound.because(format!("this gateway does not serve the namespace {namespace}"));
        self.cluster.connection.serves(namespace).then_some(()).ok_or_else(unserved)
    }

    /// The run as callers see it.
    fn present(&self, record: &Record) -> Run {
        let run = &record.run;
        let ui_url = match (&self.history_url, &self.ui_url) {
            _ if run.started_at.is_none() => run.ui_url.clone(),
            (Some(history), _) if run.is_final => history.fill(run),
            (_, Some(live)) if !run.is_final => run.ui_url.clone().or_else(|| live.fill(run)),
            _ => run.ui_url.clone(),
        };
        let mut run = Run { stale: self.is_stale(record), ui_url, ..run.clone() };
        // This is not stored, since the write would have to wait too.
        let is_held_up = |class| self.lease.is_held_up(class, &record.run.namespace);
        let waits = match run.state {
            State::Pending => is_held_up(Class::Start) || is_held_up(Class::Call),
            State::Stopping => is_held_up(Class::Stop),
            _ => false,
        };
        if waits && Reason::Accepted.is_shown(record) {
            (run.reason, run.message) = (Some(Reason::Throttled.to_string()), Some(HELD_UP.into()));
        } else if waits {
            run.message = Some(format!("{}; {HELD_UP}", run.message.unwrap_or_default()));
        }
        run
    }

    /// A verdict cannot change, so it is never stale.
    fn is_stale(&self, record: &Record) -> bool {
        let run = &record.run;
        if run.is_final {
            return false;
        }
        let (name, kind) = (Name::new(&run.namespace, &run.name), kind_of(record));
        !self.lease.has_leader()
            || (run.labels.contains_key(QUEUE_LABEL) && self.cluster.workloads.fault(&run.namespace).is_some())
            || self.lease.leader_is_blind(&name, kind)
            || self.cluster.fault(&run.namespace, kind).is_some()
            || self.cluster.connection.changes.is_blind(&name)
    }

    pub fn metrics(&self) -> String {
        let slots = self.cluster.slots.all();
        let (finished, unfinished): (Vec<&Record>, Vec<_>) =
            slots.iter().flat_map(|slot| &slot.spec.runs).partition(|record| record.run.is_final);
        METRICS.retained_runs.set((finished.len() + self.cluster.archive.len()) as i64);
        METRICS.waiting_manifest_bytes.set(self.cluster.slots.weights("").1 as i64);
        self.cluster.connection.budget.report();
        METRICS.leader.set(self.lease.is_held().into());
        telemetry::runs::scrape(unfinished.into_iter().map(|record| (&record.run, self.is_stale(record))))
    }
}

fn is_among(record: &Record, kinds: &[Kind]) -> bool {
    kind_of(record).is_some_and(|kind| kinds.contains(&kind))
}

/// What the audit line says that a change has done.
fn effect(accepted: bool, replayed: bool, otherwise: &'static str) -> Option<&'static str> {
    Some(if replayed {
        "REPLAYED"
    } else if accepted {
        "ACCEPTED"
    } else {
        otherwise
    })
}

async fn in_time<T>(call: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    tokio::time::timeout(CALL_DEADLINE, call)
        .await
        .unwrap_or_else(|_| Err(unavailable("the API server did not answer in time")))
}

fn unavailable(cause: impl ToString) -> Problem {
    ErrorReason::ClusterUnavailable.because(format!("{}; repeat the same request", brief(&cause.to_string())))
}

/// The answer to a caller whose request the API server did not carry out.
fn from_cluster(name: &Name, error: ApiError) -> Problem {
    if error.is_missing_namespace() {
        ErrorReason::NotFound.because(format!("the namespace {} does not exist, or is being deleted", name.namespace))
    } else if error.is_refusal() {
        ErrorReason::Rejected.because(brief(&error.to_string()))
    } else {
        unavailable(error)
    }
}

/// Checks an optional number against its range.
fn within(field: &str, value: Option<i64>, range: std::ops::RangeInclusive<i64>) -> Result<Option<i64>, Problem> {
    match value {
        Some(value) if !range.contains(&value) => Err(Problem::invalid(
            field,
            format!("{field} is {value}; it must be from {} to {}", range.start(), range.end()),
        )),
        _ => Ok(value),
    }
}
