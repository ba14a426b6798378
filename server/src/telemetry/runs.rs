//! The log lines, spans and metrics of a run's life.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use opentelemetry::{
    KeyValue,
    trace::{Span, SpanBuilder, Status},
};
use prometheus_client::metrics::gauge::Gauge;
use sparkgate_core::{
    run::{Reason, Run, State},
    slot::Slot,
};
use sparkgate_proto::{Cluster, Queue};

use super::{
    METRICS, labels,
    metrics::{By, Labels},
    traces,
};
use crate::time::clock;

static BY_NAMESPACE: AtomicBool = AtomicBool::new(false);

/// Call it before the first run is counted.
pub fn label_by_namespace(wanted: bool) {
    BY_NAMESPACE.store(wanted, Ordering::Relaxed);
}

/// Adds the run's namespace, if that is wanted. Prometheus keeps the label `namespace` for the pod that it scrapes.
fn of_run(run: &Run, mut labels: Labels) -> Labels {
    if BY_NAMESPACE.load(Ordering::Relaxed) {
        labels.push(("run_namespace", run.name.namespace.clone()));
    }
    labels
}

/// A stage of the run that ends now.
fn span(stage: &'static str, run: &Run, since: Timestamp, fault: Option<String>) {
    let Some(traceparent) = &run.traceparent else { return };
    let known = [
        ("k8s.namespace.name", run.name.namespace.clone()),
        ("sparkgate.name", run.name.name.clone()),
        ("sparkgate.run_id", run.id.clone()),
        ("sparkgate.state", run.state.to_string()),
    ];
    let span = SpanBuilder::from_name(stage).with_start_time(since.min(clock::now()));
    let span = span.with_attributes(known.map(|(key, value)| KeyValue::new(key, value)));
    traces::start(span, &traces::parent(Some(traceparent))).set_status(fault.map_or(Status::Unset, Status::error));
}

fn seconds_since(time: Timestamp) -> f64 {
    clock::now().duration_since(time).as_secs_f64().max(0.0)
}

fn by_status(run: &Run) -> Labels {
    of_run(run, labels([("state", &run.state), ("reason", &run.reason.as_deref().unwrap_or_default())]))
}

/// A create was sent at this time, and has succeeded or failed with a code.
pub fn created(run: &Run, sent: Timestamp, fault: Option<String>) {
    span("create", run, sent, fault);
}

/// The name is clear, and the first create is about to be sent.
pub fn drained(run: &Run) {
    span("drain", run, run.attempt_began_at(), None);
}

/// Something of this run has appeared after its end, and has been deleted.
pub fn stray(run: &Run) {
    METRICS.strays.inc();
    warn(run, "deleted a stray");
}

fn warn(run: &Run, what: &str) {
    let trace_id = traces::trace_id(&run.traceparent);
    tracing::warn!(namespace = run.name.namespace, name = run.name.name, run = run.id, trace_id, "{what}");
}

/// This replica has stored a slot.
pub fn stored(before: Option<&Slot>, after: &Slot) {
    for run in &after.runs {
        let old = before.and_then(|slot| slot.by_id(&run.id));
        if old.is_some_and(|old| old.attempt.healed.len() < run.attempt.healed.len()) {
            METRICS.heals.inc();
            warn(run, "healing a collision: the application will be created again");
        }
        if let Some(retry) = run.recovery.retry.as_ref().filter(|_| old.is_some_and(|old| old.recovery.retry.is_none()))
        {
            let reason = retry.failure.reason.as_deref().unwrap_or_default();
            METRICS.retries.get_or_create(&of_run(run, labels([("reason", &reason)]))).inc();
            warn(run, &format!("attempt {} has failed as {reason}, and is retried", run.attempt_number()));
        }
        if run.started_at.is_some() && old.is_some_and(|old| old.started_at.is_none()) {
            METRICS.start_seconds.observe(seconds_since(run.accepted_at));
        }
        if old.is_some_and(|old| old.state == run.state) {
            continue;
        }
        METRICS.accepted.inc_by((old.is_none() && !run.is_final()).into());
        // Missing the start deadline is no progress.
        let has_moved_on = old.is_some_and(|old| old.state == State::Pending) && !run.has_reason(Reason::StartTimeout);
        METRICS.dispatched.inc_by(has_moved_on.into());
        let trace_id = traces::trace_id(&run.traceparent);
        let cluster = run.placement.as_ref().and(run.cluster());
        tracing::info!(
            namespace = run.name.namespace,
            name = run.name.name,
            run = run.id,
            reason = run.reason,
            cluster,
            trace_id,
            "{}",
            run.state
        );
        if run.is_final() {
            METRICS.verdicts.get_or_create(&by_status(run)).inc();
            if let Some(cluster) = cluster {
                METRICS.cluster_verdicts.get_or_create(&labels([("cluster", &cluster), ("state", &run.state)])).inc();
            }
            if let Some(stop) = &run.stop {
                METRICS.drain_seconds.observe(seconds_since(stop.at));
                span("stop", run, stop.at, None);
            }
            let fault = run.reason.clone().filter(|_| run.state == State::Failed);
            span("verdict", run, run.started_at.unwrap_or(run.accepted_at), fault);
        }
    }
}

/// Every metric, with the gauges of runs set from these unfinished ones and their staleness, and from these queues and
/// clusters. Each cluster comes with its budget's limit.
pub fn scrape<'a>(
    unfinished: impl Iterator<Item = (&'a Run, bool)>,
    queues: &[Queue],
    clusters: &[(Cluster, usize)],
) -> String {
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock();
    METRICS.runs.clear();
    METRICS.longest_wait_seconds.clear();
    METRICS.stale_runs.set(0);
    for (run, stale) in unfinished {
        METRICS.runs.get_or_create(&by_status(run)).inc();
        METRICS.stale_runs.inc_by(stale.into());
        let in_this_state = run.history.iter().rev().take_while(|step| step.state == run.state);
        if let Some(entered) = in_this_state.last().filter(|_| run.state != State::Running) {
            let longest = METRICS.longest_wait_seconds.get_or_create(&of_run(run, labels([("state", &run.state)])));
            longest.set(longest.get().max(seconds_since(entered.time) as i64));
        }
    }
    for family in [&METRICS.queue_runs, &METRICS.queue_longest_wait_seconds, &METRICS.queue_paused] {
        family.clear();
    }
    for queue in queues {
        let name = format!("{}/{}", queue.namespace, queue.name);
        for (stage, count) in [("queued", queue.queued), ("starting", queue.starting), ("running", queue.running)] {
            METRICS.queue_runs.get_or_create(&labels([("queue", &name), ("stage", &stage)])).set(count);
        }
        let (label, waited) = (labels([("queue", &name)]), queue.waiting_since.map_or(0.0, seconds_since));
        METRICS.queue_longest_wait_seconds.get_or_create(&label).set(waited as i64);
        METRICS.queue_paused.get_or_create(&label).set(queue.paused.into());
    }
    let of_clusters = |family: &By<Gauge>, value: fn(&(Cluster, usize)) -> i64| {
        family.clear();
        for cluster in clusters {
            family.get_or_create(&labels([("cluster", &cluster.0.name)])).set(value(cluster));
        }
    };
    of_clusters(&METRICS.cluster_up, |(it, _)| it.reachable.into());
    of_clusters(&METRICS.cluster_cordoned, |(it, _)| it.cordoned.is_some().into());
    of_clusters(&METRICS.cluster_runs, |(it, _)| it.runs);
    of_clusters(&METRICS.cluster_stale_runs, |(it, _)| it.stale);
    of_clusters(&METRICS.cluster_abandoned, |(it, _)| it.abandoned);
    of_clusters(&METRICS.cluster_budget_limit, |(_, limit)| *limit as i64);
    METRICS.encode()
}
