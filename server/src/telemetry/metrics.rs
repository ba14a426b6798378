//! The Prometheus metrics. Every label's values come from a fixed list, or name a queue, a cluster or a namespace that
//! exists. So no caller can add values at will.

use std::sync::{LazyLock, atomic::AtomicU64};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(super) type Labels = Vec<(&'static str, String)>;
pub(super) type By<M> = Family<Labels, M>;

pub fn labels<const N: usize>(pairs: [(&'static str, &dyn ToString); N]) -> Labels {
    pairs.into_iter().map(|(name, value)| (name, value.to_string())).collect()
}

/// From 1 ms to 16 s.
fn brief() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.0, 15))
}

/// From a quarter of a second to an hour.
fn long() -> Histogram {
    Histogram::new(exponential_buckets(0.25, 2.0, 15))
}

macro_rules! metrics {
    ($($name:ident: $kind:ty $(= $new:expr)?, $help:literal;)*) => {
        pub struct Metrics {
            $(pub $name: $kind,)*
            registry: Registry,
        }

        impl Metrics {
            fn new() -> Self {
                let mut registry = Registry::with_prefix("sparkgate");
                $(
                    let $name: $kind = metrics!(@new $($new)?);
                    registry.register(stringify!($name), $help, $name.clone());
                )*
                Self { $($name,)* registry }
            }
        }
    };
    (@new) => { Default::default() };
    (@new $new:expr) => { $new };
}

metrics! {
    calls: By<Counter>, "Calls by their outcome";
    call_seconds: By<Histogram> = Family::new_with_constructor(brief), "Time until a call's answer begins, without Gets that wait";
    replays: By<Counter>, "Calls that had been made before";
    lock_wait_seconds: Histogram = brief(), "Time that a write waited for its name's earlier ones";
    drain_seconds: Histogram = long(), "Time from the decision to stop a run to its verdict";
    start_seconds: Histogram = long(), "Time from a run's acceptance until its driver ran";
    runs: By<Gauge>, "Unfinished runs";
    longest_wait_seconds: By<Gauge>, "The longest that an unfinished run has been in its state";
    stale_runs: Gauge, "Unfinished runs that this replica reports as stale";
    retained_runs: Gauge, "Finished runs that are kept";
    leader: Gauge, "1 while this replica holds the Lease";
    streams: Gauge, "Open watches, logs and waiting Gets";
    connections: Gauge, "Open connections";
    retries: By<Counter>, "Failed attempts for which this replica has planned another";
    verdicts: By<Counter>, "Verdicts that this replica has stored";
    heals: Counter, "Applications created again after a collision";
    strays: Counter, "Applications and drivers deleted because they appeared after their run's end";
    early_evictions: Counter, "Runs deleted before their retention ended";
    api_requests: By<Counter>, "Requests to the API server";
    api_errors: By<Counter>, "Requests to the API server that failed, other than by an absent object or a conflict";
    accepted: Counter, "Runs that this replica has accepted";
    dispatched: Counter, "Runs that this replica has moved on from PENDING";
    budget_limit: Gauge, "How many requests to the API server may be in flight, and as many creates up to 16";
    budget_gap_seconds: Gauge<f64, AtomicU64>, "The least time between two requests to the API server";
    budget_in_flight: By<Gauge>, "Requests to the API server that are in flight";
    budget_waiting: By<Gauge>, "Requests and steps that wait for the budget";
    budget_wait_seconds: By<Histogram> = Family::new_with_constructor(brief), "Time that a request or a step waited for the budget";
    waiting_manifest_bytes: Gauge, "The size of the manifests of runs that have no driver yet, or may be retried";
    restores: Counter, "Restores of etcd that this replica has noticed";
    rival_writes: Counter, "Signs of a gateway with another Lease in a served namespace";
    panics: Counter, "Bugs that have held up one name, or made one object unreadable";
    log_failures: By<Counter>, "Failed tries to keep a driver's log";
    queue_runs: By<Gauge>, "A queue's runs that are queued, starting, and running, which includes starting";
    queue_longest_wait_seconds: By<Gauge>, "The longest that a run has been waiting for its admission";
    queue_paused: By<Gauge>, "1 while a queue is paused";
    queue_admissions: By<Counter>, "Attempts that this replica has let start";
    cluster_up: By<Gauge>, "1 while a cluster can be reached, and is no other target's duplicate";
    cluster_cordoned: By<Gauge>, "1 while a cluster is cordoned";
    cluster_runs: By<Gauge>, "A cluster's unfinished runs";
    cluster_stale_runs: By<Gauge>, "Unfinished runs whose names are in a cluster, and which this replica reports as stale";
    cluster_abandoned: By<Gauge>, "Names whose abandoned runs are still to be removed from a cluster";
    cluster_budget_limit: By<Gauge>, "How many requests to a cluster may be in flight";
    cluster_verdicts: By<Counter>, "Verdicts that this replica has stored, of runs that were given a cluster";
    cluster_api_requests: By<Counter>, "Requests to a target's API server";
    cluster_api_errors: By<Counter>, "Those that failed, other than by an absent object or a conflict";
    invalid_profiles: Gauge, "Profiles whose status says that they are invalid";
    history_failing: Gauge, "1 while this replica cannot write runs to the history";
    tls_reload_failures: Counter, "Changes of the certificate's files that could not be used";
}

impl Metrics {
    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
