//! ListRuns and List.

use sparkgate_crds::Record;
use sparkgate_proto::{ListParams, ListRunsParams, Problem, RunPage};

use super::{Service, in_time, paging::Page, selector::Selector, unavailable};

impl Service {
    pub async fn list_runs(&self, namespace: &str, name: &str, params: ListRunsParams) -> Result<RunPage, Problem> {
        let name = self.name(namespace, name)?;
        let page = Page::by_time(params.page_size, params.page_token)?;
        let (slot, archived) = in_time(async {
            let slot = self.cluster.read_slot(&name).await.map_err(unavailable)?;
            Ok((slot, self.cluster.list_archived(&name).await.map_err(unavailable)?))
        })
        .await?;
        let in_slot = slot.iter().flat_map(|slot| &slot.spec.runs);
        let mut records: Vec<&Record> = in_slot.chain(archived.iter().map(|run| &run.record)).collect();
        records.retain(|record| page.after.is_none_or(|last| record.run.accepted_at < last));
        records.sort_by_key(|record| std::cmp::Reverse(record.run.accepted_at));
        records.dedup_by(|a, b| a.run.run_id == b.run.run_id);
        let (runs, next_page_token) =
            page.cut(records.into_iter().map(|record| self.present(record)), |run| run.accepted_at.to_string());
        Ok(RunPage { runs, next_page_token })
    }

    pub fn list(&self, params: ListParams) -> Result<RunPage, Problem> {
        let page = Page::by_name(params.page_size, params.page_token)?;
        let selector = Selector::parse(params.label_selector.as_deref().unwrap_or_default())?;
        let scopes = self.scopes(params.namespace.as_deref())?;
        // A cache that is behind could show a predecessor's verdict as a name's latest.
        if let Some(fault) = scopes.iter().find_map(|scope| self.cluster.slots.fault(scope)) {
            return Err(unavailable(fault));
        }
        let mut slots = self.cluster.slots.all();
        slots.retain(|(name, _)| {
            scopes.iter().any(|scope| scope.is_empty() || *scope == name.namespace) && Some(name) > page.after.as_ref()
        });
        slots.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let wanted = |record: &&Record| {
            params.state.is_none_or(|state| record.run.state == state) && selector.matches(&record.run.labels)
        };
        let runs =
            slots.iter().filter_map(|(_, slot)| slot.spec.latest()).filter(wanted).map(|record| self.present(record));
        let (runs, next_page_token) = page.cut(runs, |run| format!("{}/{}", run.namespace, run.name));
        Ok(RunPage { runs, next_page_token })
    }
}
