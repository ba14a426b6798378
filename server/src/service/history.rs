//! History and ListJobs, and the runs that only the history still has.

use jiff::{SignedDuration, Timestamp};
use sparkgate_core::{name::Name, run::Run, slot::RunRef};
use sparkgate_proto::{self as api, HistoryPage, HistoryParams, JobPage, Problem};

use super::{Service, filter::Filter, paging::Page, present, problems::unavailable};
use crate::{
    access::Caller,
    history::{Bucket, DatabaseError, Search},
    time::clock,
};

/// A run that another replica has accepted has reached this one's caches by then.
const CACHE_LAG: SignedDuration = SignedDuration::from_mins(1);
const UNSEEN_END: &str = "Kubernetes no longer has this run, and the history lacks its end";
const LISTING: &str = "this replica has just started and is still listing finished runs, so some may be missing";
const BLIND: &str = "the gateway cannot see the cluster now, so the latest runs and verdicts may be missing";
const UNREADABLE: &str = "the history has runs that this replica cannot read, and they are left out";

/// The cause stays in the log, since it can name the database and its user.
fn unreadable(error: DatabaseError) -> Problem {
    tracing::warn!("cannot read the history: {error}");
    unavailable("the history cannot be read now")
}

/// The user, or without `--auth` the namespace.
fn tenant(caller: &Caller, params: &HistoryParams) -> String {
    caller.user().or_else(|| params.namespace.clone()).unwrap_or_default()
}

impl Service {
    /// Checks the caller's rights, as List does.
    async fn search(&self, caller: &Caller, params: HistoryParams) -> Result<(Search, Filter), Problem> {
        let (namespace, labels) = (params.namespace.as_deref(), params.label_selector.as_deref());
        let filter = self.filter_even_if_blind(caller, "list", namespace, labels).await?;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let search = Search {
            grants: filter.grants(),
            name: given(params.name),
            job: given(params.job),
            state: params.state,
            reason: given(params.reason),
            submitted_by: given(params.submitted_by),
            cluster: given(params.cluster),
            labels: filter.labels(),
            since: params.since,
            until: params.until,
        };
        search.check().map(|()| (search, filter))
    }

    /// How long a finished run stays in the history.
    pub fn history_reach(&self) -> SignedDuration {
        self.history.lasting.as_ref().and_then(|lasting| lasting.retention).unwrap_or_default().max(self.retention)
    }

    fn blindness(&self, filter: &Filter) -> Option<String> {
        let blind = filter.scopes().find(|scope| self.store.runs_fault(scope).is_some())?;
        Some(if self.store.is_listing_many_retired(blind) { LISTING } else { BLIND }.into())
    }

    pub async fn history(&self, caller: &Caller, params: HistoryParams) -> Result<HistoryPage, Problem> {
        let page = Page::by_position(params.page_size, params.page_token.clone())?;
        let tenant = tenant(caller, &params);
        let (search, filter) = &self.search(caller, params).await?;
        let (after, size) = (page.after.as_ref(), page.size + 1);
        let read = self.history.read(&tenant, |index| async move { index.runs(search, after, size).await });
        let (found, mut warnings) = read.await.map_err(unreadable)?;
        let (found, next_page_token) = page.cut(found, |(at, _)| format!("{} {}", at.accepted_at, at.id));
        warnings.extend(self.blindness(filter));
        warnings.extend(found.iter().any(|(_, run)| run.is_none()).then(|| UNREADABLE.into()));
        let shown = found.into_iter().filter_map(|(_, run)| run).map(|run| self.present_from_history(caller, run));
        let mut runs = futures::future::join_all(shown).await;
        // A run may have moved on since it was written.
        runs.retain(|(stored, _)| {
            search.state.is_none_or(|state| state == present::state(stored.state))
                && (search.reason.is_none() || search.reason == stored.reason)
        });
        let runs = runs.into_iter().map(|(_, shown)| shown).collect();
        Ok(HistoryPage { runs, next_page_token, incomplete: !warnings.is_empty(), warnings })
    }

    /// What Kubernetes has of a run comes before the history's copy, unless that has a verdict which is on its way here.
    async fn present_from_history(&self, caller: &Caller, copy: Run) -> (Run, api::Run) {
        let cached = self.store.last_seen_run(&copy.name, &RunRef::Id(copy.id.clone()));
        let is_out_of_sight = cached.is_none() && !copy.is_final();
        let (is_blind, is_recent) = (self.store.runs_fault(&copy.name.namespace).is_some(), |time| {
            clock::now().duration_since(time) <= CACHE_LAG
        });
        let is_ahead = copy.finished_at.is_some_and(|end| is_blind || is_recent(end));
        let run = cached.filter(|cached| cached.is_final() || !is_ahead).unwrap_or(copy);
        let mut shown = self.present(caller, &run).await;
        shown.stale |= is_out_of_sight;
        if is_out_of_sight && !is_recent(run.accepted_at) && !is_blind {
            shown.message = Some(UNSEEN_END.into());
        }
        (run, shown)
    }

    pub async fn list_jobs(&self, caller: &Caller, params: HistoryParams) -> Result<JobPage, Problem> {
        let page = &Page::by_job(params.page_size, params.page_token.clone())?;
        let tenant = tenant(caller, &params);
        let (search, filter) = &self.search(caller, params).await?;
        let read = self.history.read(&tenant, |index| async move {
            let names = index.job_names(search, page.after.as_ref(), page.size + 1).await?;
            let (names, token) = page.cut(names, |(namespace, job)| format!("{namespace}/{job}"));
            Ok((index.jobs(search, names).await?, token))
        });
        let ((mut jobs, next_page_token), mut warnings) = read.await.map_err(unreadable)?;
        for job in &mut jobs {
            for run in job.last_runs.iter_mut().filter(|run| !run.state.is_final()) {
                let cached =
                    self.store.last_seen_run(&Name::new(&job.namespace, &run.name), &RunRef::Id(run.run_id.clone()));
                run.stale = cached.is_none_or(|cached| self.is_stale(&cached));
            }
        }
        warnings.extend(self.blindness(filter));
        Ok(JobPage { jobs, next_page_token, incomplete: !warnings.is_empty(), warnings })
    }

    /// The verdicts in each of `count` spans of time, and why some may be missing.
    pub async fn verdicts_over_time(
        &self,
        caller: &Caller,
        params: HistoryParams,
        (start, span, count): (Timestamp, SignedDuration, i32),
    ) -> Result<(Vec<Bucket>, Vec<String>), Problem> {
        let tenant = tenant(caller, &params);
        let (search, _) = &self.search(caller, params).await?;
        let read = self.history.read(&tenant, |index| async move { index.buckets(search, start, span, count).await });
        read.await.map_err(unreadable)
    }

    /// A run that Kubernetes no longer has. A key is never looked up here, since it is free again.
    pub(super) async fn expired_run(&self, name: &Name, which: &RunRef) -> Result<Option<Run>, Problem> {
        let (Some(lasting), RunRef::Id(id)) = (&self.history.lasting, which) else { return Ok(None) };
        // Whoever waited for the verdict of one that has none would wait for ever.
        Ok(lasting.in_time(lasting.run(name, id)).await.map_err(unreadable)?.filter(Run::is_final))
    }

    /// In its packed form.
    pub(super) async fn expired_manifest(&self, run: &Run) -> Result<Option<String>, Problem> {
        let Some(lasting) = &self.history.lasting else { return Ok(None) };
        lasting.in_time(lasting.manifest(run)).await.map_err(unreadable)
    }
}
