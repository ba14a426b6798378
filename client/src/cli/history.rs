//! `sparkgate history` and `sparkgate jobs`

use jiff::Timestamp;
use sparkgate_proto::{HistoryPage, HistoryParams, JobPage, JobSummary, Run, Spread, State};

use super::{
    exit::Failure,
    history_args::HistoryArgs,
    output::{self, RUN_HEADINGS},
    session::Session,
    table::{Cell, Give, Table},
};

/// One page, or several as one.
#[derive(Default)]
struct Listing<T> {
    items: Vec<T>,
    next_page_token: Option<String>,
    warnings: Vec<String>,
}

impl Session {
    async fn gather<T: Default>(
        &self,
        args: HistoryArgs,
        page: impl AsyncFn(&HistoryParams) -> Result<Listing<T>, Failure>,
    ) -> Result<Listing<T>, Failure> {
        let namespace = args.name.as_ref().map_or(Ok(self.namespace.as_deref()), |target| self.namespace_of(target))?;
        let mut params = HistoryParams::default();
        (params.namespace, params.name) = (namespace.map(Into::into), args.name.map(|target| target.name));
        (params.since, params.until, params.job, params.state) = (args.since, args.until, args.job, args.state);
        (params.reason, params.label_selector) = (args.reason, args.selector);
        (params.submitted_by, params.cluster) = (args.submitted_by, args.cluster);
        let (limit, mut all) = (if args.limit == 0 { i64::MAX } else { args.limit.into() }, Listing::default());
        loop {
            params.page_size = Some(limit - all.items.len() as i64);
            let Listing { items, next_page_token, warnings } = page(&params).await?;
            all.items.extend(items);
            for warning in warnings {
                if !all.warnings.contains(&warning) {
                    say!("warning: {warning}");
                    all.warnings.push(warning);
                }
            }
            if next_page_token.is_none() || all.items.len() as i64 >= limit {
                next_page_token.iter().for_each(|_| say!("note: these are the first {limit}; --limit 0 lists all"));
                return Ok(Listing { next_page_token, ..all });
            }
            params.page_token = next_page_token;
        }
    }

    pub(super) async fn history(&self, args: HistoryArgs) -> Result<(), Failure> {
        let page = async |params: &HistoryParams| {
            let HistoryPage { runs, next_page_token, warnings, .. } = self.client.history(params).await?;
            Ok(Listing { items: runs, next_page_token, warnings })
        };
        let Listing { items, next_page_token, warnings } = self.gather(args, page).await?;
        let all = HistoryPage { runs: items, next_page_token, incomplete: !warnings.is_empty(), warnings };
        Ok(self.format.print(&all, |all| runs_table(&all.runs))?)
    }

    pub(super) async fn jobs(&self, args: HistoryArgs) -> Result<(), Failure> {
        let page = async |params: &HistoryParams| {
            let JobPage { jobs, next_page_token, warnings, .. } = self.client.jobs(params).await?;
            Ok(Listing { items: jobs, next_page_token, warnings })
        };
        let Listing { items, next_page_token, warnings } = self.gather(args, page).await?;
        let all = JobPage { jobs: items, next_page_token, incomplete: !warnings.is_empty(), warnings };
        Ok(self.format.print(&all, |all| jobs_table(&all.jobs))?)
    }
}

fn runs_table(runs: &[Run]) -> String {
    let widened = |[namespace, name, id, state, reason, age]: [Cell; 6], ran: &str, cause: &str| {
        [namespace, name, id, state, reason, age, ran.into(), cause.into()]
    };
    let row = |run: &Run| {
        let ran = run.started_at.map(|start| output::span(start, run.finished_at.unwrap_or_else(Timestamp::now)));
        let cause = run.cause.as_ref().filter(|_| run.state == State::Failed).map_or("", |cause| &cause.summary);
        widened(output::run_row(run), &ran.unwrap_or_default(), cause)
    };
    let headings = widened(RUN_HEADINGS.map(Cell::from), "RAN", "CAUSE");
    let give = [Give::Cut, Give::Cut, Give::Hide, Give::Never, Give::Cut, Give::Never, Give::Never, Give::Cut];
    Table::new(give).lines([headings].into_iter().chain(runs.iter().map(row)))
}

fn jobs_table(jobs: &[JobSummary]) -> String {
    let spread = |spread: Option<Spread>| {
        let both =
            |it: Spread| [it.median_seconds, it.p95_seconds].map(|seconds| output::seconds(seconds as i64)).join("/");
        spread.map(both).unwrap_or_default()
    };
    let row = |job: &JobSummary| {
        let [runs, succeeded, failed] =
            [job.counts.total(), job.counts.succeeded, job.counts.failed].map(|it| it.to_string());
        let latest = job.last_runs.first().map(|run| run.state.to_string()).unwrap_or_default();
        [
            job.namespace.clone(),
            job.job.clone(),
            latest,
            runs,
            succeeded,
            failed,
            spread(job.wait),
            spread(job.duration),
        ]
        .map(Cell::from)
    };
    let headings = ["NAMESPACE", "JOB", "LATEST", "RUNS", "SUCCEEDED", "FAILED", "WAIT P50/P95", "RAN P50/P95"];
    let give = [Give::Cut, Give::Cut, Give::Never, Give::Never, Give::Hide, Give::Never, Give::Hide, Give::Never];
    Table::new(give).lines([headings.map(Cell::from)].into_iter().chain(jobs.iter().map(row)))
}
