//! ListRuns and List.

use std::cmp::Reverse;

use sparkgate_core::{run::Run, slot::Slot};
use sparkgate_proto::{ListParams, ListRunsParams, Problem, RunPage};

use super::{
    Service,
    paging::Page,
    present,
    problems::{in_time, unavailable},
    shared::is_among,
};
use crate::access::{Caller, Right};

impl Service {
    pub async fn list_runs(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        params: ListRunsParams,
    ) -> Result<RunPage, Problem> {
        let name = self.enter(caller, namespace, name, |name| Right::on_any_kind("list", name)).await?;
        let hidden = self.hidden_kinds(caller, "list", &name).await?;
        let page = Page::by_time(params.page_size, params.page_token)?;
        let (slot, mut retired) = in_time(async {
            let slot = self.store.read_slot::<Slot>(&name).await.map_err(unavailable)?;
            let retired =
                self.store.list_retired(&name, slot.as_ref().map(|slot| &slot.value)).await.map_err(unavailable)?;
            Ok((slot, retired))
        })
        .await?;
        // Only as many are unpacked as can be on the page.
        retired.retain(|run| page.after.is_none_or(|last| run.accepted_at < last));
        retired.retain(|run| run.kind.is_none_or(|kind| !hidden.contains(&kind)));
        retired.sort_by_key(|run| Reverse(run.accepted_at));
        retired.dedup_by(|a, b| a.id == b.id);
        let retired = Vec::from_iter(retired.iter().take(page.size + 1).map(|retired| retired.run()));
        let in_slot = slot.iter().flat_map(|slot| &slot.value.runs);
        let mut runs: Vec<&Run> = in_slot.chain(&retired).collect();
        runs.retain(|run| page.after.is_none_or(|last| run.accepted_at < last));
        runs.retain(|run| !is_among(run, &hidden));
        runs.sort_by_key(|run| Reverse(run.accepted_at));
        runs.dedup_by(|a, b| a.id == b.id);
        let (runs, next_page_token) = page.cut(runs, |run| run.accepted_at.to_string());
        Ok(RunPage { runs: self.present_all(caller, runs).await, next_page_token })
    }

    pub async fn list(&self, caller: &Caller, params: ListParams) -> Result<RunPage, Problem> {
        let page = Page::by_name(params.page_size, params.page_token)?;
        let filter = self.filter(caller, "list", params.namespace.as_deref(), params.label_selector.as_deref()).await?;
        let namespace = params.namespace.as_deref().unwrap_or_default();
        let wanted =
            |run: &Run| params.state.is_none_or(|state| present::state(run.state) == state) && filter.matches(run);
        let slots = self
            .store
            .last_seen_page(namespace, page.after.as_ref(), page.size + 1, |slot| slot.latest().is_some_and(wanted));
        let runs = slots.iter().filter_map(|slot| slot.value.latest());
        let (runs, next_page_token) = page.cut(runs, |run| run.name.to_string());
        Ok(RunPage { runs: self.present_all(caller, runs).await, next_page_token })
    }
}
