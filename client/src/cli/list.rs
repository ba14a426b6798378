//! `sparkgate list`

use std::{collections::BTreeMap, io::Write, pin::pin};

use futures::TryStreamExt;
use sparkgate_proto::{ListParams, ListRunsParams, Run, RunPage, State, WatchAllParams, WatchEvent};

use super::{
    Failure, Session,
    args::Format,
    output::{self, Columns},
};

impl Session {
    pub(super) async fn list(
        &self,
        name: Option<String>,
        state: Option<State>,
        label_selector: Option<String>,
    ) -> Result<(), Failure> {
        let mut all = RunPage::default();
        loop {
            let (page_size, page_token) = (Some(1000), all.next_page_token.take());
            let page = match &name {
                Some(name) => self.application(name).runs(&ListRunsParams { page_size, page_token }).await?,
                None => {
                    let (namespace, label_selector) = (self.namespace.clone(), label_selector.clone());
                    self.client.list(&ListParams { namespace, state, label_selector, page_size, page_token }).await?
                }
            };
            all.runs.extend(page.runs);
            all.next_page_token = page.next_page_token;
            if all.next_page_token.is_none() {
                return Ok(self.format.print(&all, |all| output::runs_table(&all.runs))?);
            }
        }
    }

    /// What `list` would show, and then each run as it changes.
    pub(super) async fn list_and_watch(
        &self,
        name: Option<String>,
        state: Option<State>,
        label_selector: Option<String>,
    ) -> Result<(), Failure> {
        let namespace = self.namespace.clone().or(name.as_ref().map(|_| "default".into()));
        let mut events = pin!(self.client.watch_all(&WatchAllParams { namespace, label_selector }));
        let is_wanted = |run: &Run| {
            name.as_ref().is_none_or(|name| run.name == *name) && state.is_none_or(|state| run.state == state)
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

        let mut columns = Columns::for_changing_runs(&runs);
        if self.format == Format::Table {
            writeln!(std::io::stdout(), "{}", columns.line(&output::RUN_HEADINGS.map(String::from)))?;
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
