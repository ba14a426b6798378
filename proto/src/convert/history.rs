//! The history's shapes, and their gRPC messages.

use jiff::Timestamp;

use super::to_message;
use crate::{BriefRun, Counts, HistoryPage, HistoryParams, JobPage, JobSummary, Problem, Spread, State, v1};

/// The two requests have the same fields.
macro_rules! params_from {
    ($request:ty) => {
        impl TryFrom<$request> for HistoryParams {
            type Error = Problem;

            fn try_from(request: $request) -> Result<Self, Problem> {
                let given = |text: String| (!text.is_empty()).then_some(text);
                Ok(Self {
                    namespace: given(request.namespace),
                    name: given(request.name),
                    job: given(request.job),
                    state: (request.state != 0).then(|| State::from_number(request.state)).transpose()?,
                    reason: given(request.reason),
                    label_selector: given(request.label_selector),
                    submitted_by: given(request.submitted_by),
                    cluster: given(request.cluster),
                    since: time("since", request.since)?,
                    until: time("until", request.until)?,
                    page_size: Some(request.page_size),
                    page_token: given(request.page_token),
                })
            }
        }
    };
}

params_from!(v1::HistoryRequest);
params_from!(v1::ListJobsRequest);

fn time(field: &str, given: Option<prost_types::Timestamp>) -> Result<Option<Timestamp>, Problem> {
    let time = given.map(|time| Timestamp::new(time.seconds, time.nanos)).transpose();
    time.map_err(|_| Problem::invalid(field, format!("{field} is not a time")))
}

impl From<HistoryPage> for v1::HistoryPage {
    fn from(HistoryPage { runs, next_page_token, incomplete, warnings }: HistoryPage) -> Self {
        let runs = runs.into_iter().map(Into::into).collect();
        Self { runs, next_page_token: next_page_token.unwrap_or_default(), incomplete, warnings }
    }
}

impl From<JobPage> for v1::JobPage {
    fn from(JobPage { jobs, next_page_token, incomplete, warnings }: JobPage) -> Self {
        let jobs = jobs.into_iter().map(Into::into).collect();
        Self { jobs, next_page_token: next_page_token.unwrap_or_default(), incomplete, warnings }
    }
}

impl From<JobSummary> for v1::JobSummary {
    fn from(JobSummary { namespace, job, counts, last_runs, wait, duration }: JobSummary) -> Self {
        let Counts { succeeded, failed, cancelled, replaced, unfinished } = counts;
        let spread = |Spread { median_seconds, p95_seconds }| v1::Spread { median_seconds, p95_seconds };
        Self {
            namespace,
            job,
            counts: Some(v1::Counts { succeeded, failed, cancelled, replaced, unfinished }),
            last_runs: last_runs.into_iter().map(Into::into).collect(),
            wait: wait.map(spread),
            duration: duration.map(spread),
        }
    }
}

impl From<BriefRun> for v1::BriefRun {
    fn from(BriefRun { run_id, name, state, stale, reason, accepted_at, started_at, finished_at }: BriefRun) -> Self {
        let [accepted_at, started_at, finished_at] =
            [Some(accepted_at), started_at, finished_at].map(|it| it.map(to_message));
        Self { run_id, name, state: v1::State::from(state).into(), stale, reason, accepted_at, started_at, finished_at }
    }
}
