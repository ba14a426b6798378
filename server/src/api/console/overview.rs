//! The front page: what has failed lately and why, what waits and on what, and what runs.

use askama::Template;
use axum::{Extension, extract::State};
use jiff::{SignedDuration, Timestamp};
use sparkgate_proto::{self as api, Counts, Run};

use super::{
    Console,
    chart::Chart,
    failures::{by_cause, grouped},
    filters::{Filters, WINDOWS},
    frame::{Frame, Page, render},
    show::{self, ShownRun},
};
use crate::{access::Caller, api::rest::convert::Query, time::clock};

/// The newest failures that are read, and how many groups, and runs of a group, are shown.
const FAILURES: i64 = 500;
const GROUPS: usize = 12;
const RUNS_OF_GROUP: usize = 4;
const RUNNING: usize = 12;
const MOST_BARS: i64 = 48;
const STALE: &str = "the gateway cannot see the cluster now, so the runs that are marked stale may have moved on";

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Frame,
    filters: Filters,
    counts: Counts,
    chart: Chart,
    failures: Vec<Group>,
    /// The failures that are in no group that is shown.
    other_failures: i64,
    waits: Vec<Group>,
    waiting_count: usize,
    running: Vec<Run>,
    running_count: usize,
}

/// Runs that have the same to say.
struct Group {
    size: usize,
    /// A few of them, each with whether its job has succeeded since. Those come last.
    runs: Vec<(Run, bool)>,
    /// The page with all runs of its state and reason.
    link: String,
}

/// Spans of a round length that cover the time from `since` until now.
fn spans(since: Timestamp) -> (Timestamp, SignedDuration, i32) {
    let whole = show::between(since, None).as_secs();
    let round = [60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200].into_iter().find(|span| whole / span < MOST_BARS);
    let span = round.unwrap_or((whole / MOST_BARS / 86_400 + 1) * 86_400);
    let first = Timestamp::from_second(since.as_second().div_euclid(span) * span).unwrap_or(since);
    (first, SignedDuration::from_secs(span), (show::between(first, None).as_secs() / span + 1) as i32)
}

pub async fn page(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Query(Filters { namespace, label_selector, since, .. }): Query<Filters>,
) -> Page {
    let filters =
        Filters { namespace, label_selector, since, ..Filters::default() }.or_since("24h", service.history_reach());
    let params = filters.params(FAILURES)?;
    let spans = spans(params.since.unwrap_or_default().clamp(Timestamp::UNIX_EPOCH, clock::now()));
    let mut only_failed = params.clone();
    only_failed.state = Some(api::State::Failed);
    let (unfinished, failed, (buckets, mut warnings)) = tokio::try_join!(
        service.unfinished_runs(&caller, params.namespace.as_deref(), params.label_selector.as_deref()),
        service.history(&caller, only_failed),
        service.verdicts_over_time(&caller, params.clone(), spans),
    )?;
    warnings.extend(failed.warnings);
    warnings.extend(unfinished.iter().any(|run| run.stale).then(|| STALE.into()));

    let group = |runs: Vec<Run>| {
        let (state, reason) = (runs[0].state.to_string(), runs[0].reason.clone().unwrap_or_default());
        // The reason of a wait can be one that is not stored.
        let link =
            filters.link_with("runs", &[("state", &state), ("reason", if runs[0].is_final { &reason } else { "" })]);
        let marked = |run: Run| {
            let has_recovered = run.is_final && service.has_succeeded_since(&run);
            (run, has_recovered)
        };
        let (size, mut runs) = (runs.len(), Vec::from_iter(runs.into_iter().map(marked)));
        runs.sort_by_key(|(_, has_recovered)| *has_recovered);
        runs.truncate(RUNS_OF_GROUP);
        Group { size, runs, link }
    };
    let mut failed = failed.runs;
    failed.sort_by_key(|run| std::cmp::Reverse(run.finished_at));
    let failures = Vec::from_iter(by_cause(failed).into_iter().take(GROUPS).map(group));
    let (mut running, waiting): (Vec<Run>, Vec<Run>) =
        unfinished.into_iter().partition(|run| run.state == api::State::Running);
    let running_count = running.len();
    running.truncate(RUNNING);

    let mut counts = Counts::default();
    buckets.iter().for_each(|bucket| counts += bucket.counts);
    let between = |start: Timestamp, end: Timestamp| {
        filters.link_with("runs", &[("since", &start.to_string()), ("until", &end.to_string())])
    };
    Ok(render(Overview {
        frame: frame.live("overview", 2, warnings),
        chart: Chart::of_verdicts(&buckets, spans.1, between),
        other_failures: counts.failed - failures.iter().map(|group| group.size as i64).sum::<i64>(),
        waiting_count: waiting.len(),
        waits: grouped(waiting, |run| (run.state, run.reason.clone())).into_iter().map(group).collect(),
        counts,
        failures,
        running,
        running_count,
        filters,
    }))
}
