//! The list of jobs, and one job's page.

use askama::Template;
use axum::{Extension, extract::State};
use sparkgate_proto::{JobSummary, Problem, Run};

use super::{
    Console,
    chart::Chart,
    filters::{Filters, WINDOWS},
    frame::{Frame, Page, render},
    show::{self, ShownRun},
};
use crate::{access::Caller, api::rest::convert::Query};

const JOBS: i64 = 50;
const RUNS: i64 = 60;

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    frame: Frame,
    filters: Filters,
    jobs: Vec<JobSummary>,
    next_page_token: Option<String>,
}

pub async fn list(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Query(filters): Query<Filters>,
) -> Page {
    let filters = filters.or_since("7d", service.history_reach());
    let page = service.list_jobs(&caller, filters.params(JOBS)?).await?;
    let frame = frame.live("jobs", 5, page.warnings);
    Ok(render(Jobs { frame, filters, jobs: page.jobs, next_page_token: page.next_page_token }))
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    frame: Frame,
    filters: Filters,
    summary: JobSummary,
    chart: Chart,
    runs: Vec<Run>,
    next_page_token: Option<String>,
}

pub async fn one(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
    Query(Filters { namespace, job, since, page_token, .. }): Query<Filters>,
) -> Page {
    if namespace.trim().is_empty() || job.is_empty() {
        return Err(Problem::invalid("job", "a job's page needs a namespace and a job").into());
    }
    let filters =
        Filters { namespace, job, since, page_token, ..Filters::default() }.or_since("30d", service.history_reach());
    let whole = Filters { page_token: String::new(), ..filters.clone() }.params(1)?;
    let (runs, mut jobs) =
        tokio::try_join!(service.history(&caller, filters.params(RUNS)?), service.list_jobs(&caller, whole))?;
    Ok(render(Job {
        frame: frame.live("jobs", 3, [runs.warnings, jobs.warnings].concat()),
        filters,
        summary: jobs.jobs.pop().unwrap_or_default(),
        chart: Chart::of_runs(&runs.runs),
        runs: runs.runs,
        next_page_token: runs.next_page_token,
    }))
}
