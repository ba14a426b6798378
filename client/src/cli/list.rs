//! `sparkgate list`

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    pin::pin,
};

use futures::TryStreamExt;
use sparkgate_proto::{
    ErrorReason::{NotFound, PermissionDenied},
    ListParams, ListRunsParams, Run, RunPage, State, WatchAllParams, WatchEvent,
};

use super::{
    args::Format,
    exit::Failure,
    names::{DEFAULT_NAMESPACE, Target},
    output::{self, Focus},
    reruns::is_refused,
    session::Session,
    table::Cell,
};
use crate::Error;

const PAGE_SIZE: Option<i64> = Some(1000);

async fn all_pages(page: impl AsyncFn(Option<String>) -> Result<RunPage, Error>) -> Result<Vec<Run>, Error> {
    let RunPage { mut runs, mut next_page_token } = page(None).await?;
    while next_page_token.is_some() {
        let next = page(next_page_token).await?;
        runs.extend(next.runs);
        next_page_token = next.next_page_token;
    }
    Ok(runs)
}

impl Session {
    pub(super) async fn latest_runs(&self, params: ListParams) -> Result<Vec<Run>, Error> {
        all_pages(async |page_token| {
            self.client.list(&ListParams { page_size: PAGE_SIZE, page_token, ..params.clone() }).await
        })
        .await
    }

    /// Newest first. With no namespace given they are those of every namespace, if the caller may list that widely.
    async fn runs_of(&self, target: &Target) -> Result<Vec<Run>, Failure> {
        let given = self.namespace_of(target)?;
        // List trails, and leaves out a name that has only cancelled keys, so one namespace is always read.
        let mut namespaces = BTreeSet::from([given.unwrap_or(DEFAULT_NAMESPACE).to_owned()]);
        let latest = if given.is_none() { self.latest_everywhere(&target.name).await? } else { None };
        namespaces.extend(latest.iter().flatten().map(|run| run.namespace.clone()));
        let mut runs = Vec::new();
        for namespace in &namespaces {
            let application = self.client.application(namespace, &target.name);
            let page = async |page_token| application.runs(&ListRunsParams { page_size: PAGE_SIZE, page_token }).await;
            let is_closed =
                |error: &Error| [NotFound, PermissionDenied].iter().any(|reason| is_refused(error, *reason));
            match all_pages(page).await {
                Err(error) if latest.is_some() && is_closed(&error) => {}
                found => runs.extend(found?),
            }
        }
        if namespaces.len() > 1 {
            runs.sort_by_key(|run| std::cmp::Reverse(run.accepted_at));
        }
        Ok(runs)
    }

    pub(super) async fn list(
        &self,
        name: Option<Target>,
        state: Option<State>,
        label_selector: Option<String>,
    ) -> Result<(), Failure> {
        let params = ListParams { namespace: self.namespace.clone(), state, label_selector, ..Default::default() };
        let (runs, focus) = match &name {
            Some(target) => (self.runs_of(target).await?, Focus::Runs),
            None => (self.latest_runs(params).await?, Focus::Names),
        };
        Ok(self.format.print(&RunPage { runs, next_page_token: None }, |all| output::runs_table(&all.runs, focus))?)
    }

    /// What `list` would show, and then each run as it changes.
    pub(super) async fn list_and_watch(
        &self,
        name: Option<Target>,
        state: Option<State>,
        label_selector: Option<String>,
    ) -> Result<(), Failure> {
        let namespace = match &name {
            None => self.namespace.clone(),
            Some(target) => match self.namespace_of(target)? {
                Some(namespace) => Some(namespace.into()),
                None => self.latest_everywhere(&target.name).await?.is_none().then(|| DEFAULT_NAMESPACE.into()),
            },
        };
        let mut events = pin!(self.client.watch_all(&WatchAllParams { namespace, label_selector }));
        let is_wanted = |run: &Run| {
            name.as_ref().is_none_or(|target| run.name == target.name) && state.is_none_or(|state| run.state == state)
        };
        let mut runs = Vec::new();
        while let Some(WatchEvent::Run(run)) = events.try_next().await? {
            runs.push(*run);
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.accepted_at));
        if name.is_none() {
            // A key that was cancelled before it arrived has no kind, and is never the latest.
            let oldest_first = runs.into_iter().rev().filter(|run| run.kind.is_some());
            let latest: BTreeMap<_, Run> =
                oldest_first.map(|run| ((run.namespace.clone(), run.name.clone()), run)).collect();
            runs = latest.into_values().collect();
        }
        runs.retain(is_wanted);

        // With room for every id, state and common reason.
        let mut columns =
            if name.is_some() { Focus::Runs } else { Focus::Names }.table().reserving([9, 12, 29, 9, 23, 3]);
        runs.iter().for_each(|run| columns.make_room_for(&output::run_row(run)));
        if self.format == Format::Table {
            writeln!(std::io::stdout(), "{}", columns.line(&output::RUN_HEADINGS.map(Cell::from)))?;
        }
        let mut shown = BTreeMap::new();
        let mut print = |run: &Run| {
            let status = (run.state, run.stale, run.reason.clone());
            let earlier =
                if run.is_final { shown.remove(&run.run_id) } else { shown.insert(run.run_id.clone(), status.clone()) };
            match self.format {
                Format::Table if earlier == Some(status) => Ok(()),
                Format::Table => writeln!(std::io::stdout(), "{}", columns.line(&output::run_row(run))),
                format => format.print_change(run),
            }
        };
        runs.iter().try_for_each(&mut print)?;
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Run(run) if is_wanted(&run) => print(&run)?,
                _ => {}
            }
        }
        Ok(())
    }
}
