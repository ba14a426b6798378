//! ListRuns and List.

use futures::future::try_join_all;
use sparkgate_crds::Record;
use sparkgate_proto::{ListParams, ListRunsParams, Problem, RunPage};

use super::{Service, in_time, is_among, paging::Page, selector::Selector, unavailable};
use crate::{
    access::{Caller, Need},
    adapter::{Kind, Type, kind_of},
    name::{Name, check_namespace},
};

impl Service {
    pub async fn list_runs(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        params: ListRunsParams,
    ) -> Result<RunPage, Problem> {
        let name = self.enter(caller, namespace, name, |name| Need::on_any_kind("list", name)).await?;
        let hidden = self.hidden_kinds(caller, "list", &name).await?;
        let page = Page::by_time(params.page_size, params.page_token)?;
        let (slot, archived) = in_time(async {
            let slot = self.cluster.read_slot(&name).await.map_err(unavailable)?;
            let archived = self.cluster.list_archived(&name, slot.as_deref()).await.map_err(unavailable)?;
            Ok((slot, archived))
        })
        .await?;
        let in_slot = slot.iter().flat_map(|slot| &slot.spec.runs);
        let mut records: Vec<&Record> = in_slot.chain(archived.iter().map(|run| &run.record)).collect();
        records.retain(|record| page.after.is_none_or(|last| record.run.accepted_at < last));
        records.retain(|record| !is_among(record, &hidden));
        records.sort_by_key(|record| std::cmp::Reverse(record.run.accepted_at));
        records.dedup_by(|a, b| a.run.run_id == b.run.run_id);
        let (runs, next_page_token) =
            page.cut(records.into_iter().map(|record| self.present(record)), |run| run.accepted_at.to_string());
        Ok(RunPage { runs, next_page_token })
    }

    pub async fn list(&self, caller: &Caller, params: ListParams) -> Result<RunPage, Problem> {
        let page = Page::by_name(params.page_size, params.page_token)?;
        let filter = self.filter(caller, "list", params.namespace.as_deref(), params.label_selector.as_deref()).await?;
        let namespace = params.namespace.as_deref().unwrap_or_default();
        let wanted =
            |record: &Record| params.state.is_none_or(|state| record.run.state == state) && filter.matches(record);
        let slots = self
            .cluster
            .slots
            .page(namespace, page.after.as_ref(), page.size + 1, |slot| slot.spec.latest().is_some_and(wanted));
        let runs = slots.iter().filter_map(|slot| slot.spec.latest()).map(|record| self.present(record));
        let (runs, next_page_token) = page.cut(runs, |run| format!("{}/{}", run.namespace, run.name));
        Ok(RunPage { runs, next_page_token })
    }

    pub(super) async fn filter(
        &self,
        caller: &Caller,
        verb: &'static str,
        namespace: Option<&str>,
        labels: Option<&str>,
    ) -> Result<Filter, Problem> {
        let selector = Selector::parse(labels.unwrap_or_default())?;
        let kinds: Vec<Type> = Kind::all().map(Kind::resource).collect();
        let filter =
            Filter { grants: self.grants(caller, verb, &kinds, namespace).await?, selector, key_prefix: String::new() };
        // A cache that is behind could show a predecessor's verdict as a name's latest.
        let fault = filter.scopes().find_map(|scope| self.cluster.slots.fault(scope));
        fault.map_or(Ok(filter), |fault| Err(unavailable(fault)))
    }

    /// Each namespace that a list covers, where "" stands for all, with each resource that the caller may see there.
    pub(super) async fn grants(
        &self,
        caller: &Caller,
        verb: &'static str,
        resources: &[Type],
        namespace: Option<&str>,
    ) -> Result<Vec<(String, Type)>, Problem> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        namespace.map(check_namespace).transpose()?;
        let scopes: Vec<&str> = namespace.map_or_else(|| self.cluster.connection.scopes().collect(), |one| vec![one]);
        let all = scopes.iter().flat_map(|scope| resources.iter().map(|resource| (scope.to_string(), *resource)));
        let all: Vec<(String, Type)> = all.collect();
        let needs: Vec<[Need; 1]> =
            all.iter().map(|(scope, resource)| [Need::new(verb, *resource, &Name::new(scope, ""))]).collect();
        let allowed = try_join_all(needs.iter().map(|need| caller.may(need))).await?;
        if !allowed.contains(&true) {
            return Err(caller.denial(&Need::new(verb, resources[0], &Name::new(namespace.unwrap_or_default(), ""))));
        }
        namespace.map(|namespace| self.check_served(namespace)).transpose()?;
        Ok(all.into_iter().zip(allowed).filter_map(|(grant, allowed)| allowed.then_some(grant)).collect())
    }
}

/// The runs that a List or a WatchAll asks for, and that its caller may see.
pub(super) struct Filter {
    grants: Vec<(String, Type)>,
    selector: Selector,
    key_prefix: String,
}

impl Filter {
    pub fn with_key_prefix(self, key_prefix: String) -> Self {
        Self { key_prefix, ..self }
    }

    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.grants.iter().map(|(scope, _)| scope.as_str())
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.scopes().any(|scope| scope.is_empty() || scope == namespace)
    }

    pub fn matches(&self, record: &Record) -> bool {
        if !record.run.idempotency_key.starts_with(&self.key_prefix) {
            return false;
        }
        let kind = kind_of(record).map(Kind::resource);
        let grants = |(scope, resource): &(String, Type)| {
            (scope.is_empty() || *scope == record.run.namespace) && kind.is_none_or(|kind| kind == *resource)
        };
        self.grants.iter().any(grants) && self.selector.matches(&record.run.labels)
    }

    pub fn needs(&self, verb: &'static str) -> Vec<Need> {
        self.grants.iter().map(|(scope, resource)| Need::new(verb, *resource, &Name::new(scope, ""))).collect()
    }
}
