//! The calls, once, for both protocols. REST and gRPC only convert to and from these.

mod list;
mod logs;
mod manifest;
pub mod paging;
mod read;
mod schedules;
pub mod selector;
mod write;

use std::{sync::Arc, time::Duration};

use sparkgate_crds::Record;
use sparkgate_proto::{ErrorReason, Problem, Run};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{Cluster, Lease, api::ApiError},
    lock::Locks,
    name::{Name, check_namespace},
    observed::QUEUE_LABEL,
    reconciler::decide::kind_of,
    text::brief,
};

/// The contract promises an answer within ten seconds.
const CALL_DEADLINE: Duration = Duration::from_secs(9);

pub struct Service {
    pub cluster: Arc<Cluster>,
    pub lease: Arc<Lease>,
    pub locks: Arc<Locks>,
    pub archive: Option<Arc<crate::logs::Archive>>,
    pub start_timeout: Duration,
    pub retention: jiff::SignedDuration,
    /// Ends streams and waits, so that callers move to another replica.
    pub stopping: CancellationToken,
}

/// What the calls that bring a manifest have in common.
pub struct Submission<'a> {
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
    /// The namespaces that a list covers, where "" stands for all.
    fn scopes<'a>(&'a self, namespace: Option<&'a str>) -> Result<Vec<&'a str>, Problem> {
        match namespace.filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => {
                check_namespace(namespace).and_then(|()| self.check_served(namespace)).map(|()| vec![namespace])
            }
            None => Ok(self.cluster.connection.scopes().collect()),
        }
    }

    fn name(&self, namespace: &str, name: &str) -> Result<Name, Problem> {
        let name = Name::parse(namespace, name)?;
        self.check_served(namespace).map(|()| name)
    }

    fn check_served(&self, namespace: &str) -> Result<(), Problem> {
        let unserved =
            || ErrorReason::NotFound.because(format!("this gateway does not serve the namespace {namespace}"));
        self.cluster.connection.serves(namespace).then_some(()).ok_or_else(unserved)
    }

    /// The run as callers see it. A verdict cannot change, so it is never stale.
    fn present(&self, record: &Record) -> Run {
        let run = &record.run;
        let (name, kind) = (Name::new(&run.namespace, &run.name), kind_of(record));
        let stale = !run.is_final
            && (!self.lease.has_leader()
                || (run.labels.contains_key(QUEUE_LABEL) && self.cluster.workloads.fault(&run.namespace).is_some())
                || self.lease.leader_is_blind(&name, kind)
                || self.cluster.fault(&run.namespace, kind).is_some()
                || self.cluster.connection.changes.is_blind(&name));
        Run { stale, ..run.clone() }
    }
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
