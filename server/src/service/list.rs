//! ListRuns and List.

use futures::future::try_join_all;
use sparkgate_core::{
    adapter::{Kind, Type, kind_of},
    name::{Name, check_namespace},
    run::Run,
    slot::Slot,
};
use sparkgate_proto::{ListParams, ListRunsParams, Problem, RunPage};

use super::{
    Service,
    paging::Page,
    present,
    problems::{in_time, refused, unavailable},
    selector::Selector,
    state::is_among,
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
        let (slot, retired) = in_time(async {
            let slot = self.store.read_slot::<Slot>(&name).await.map_err(unavailable)?;
            let retired =
                self.store.list_retired(&name, slot.as_ref().map(|slot| &slot.value)).await.map_err(unavailable)?;
            Ok((slot, retired))
        })
        .await?;
        let in_slot = slot.iter().flat_map(|slot| &slot.value.runs);
        let mut runs: Vec<&Run> = in_slot.chain(retired.iter().map(|retired| &retired.run)).collect();
        runs.retain(|run| page.after.is_none_or(|last| run.accepted_at < last));
        runs.retain(|run| !is_among(run, &hidden));
        runs.sort_by_key(|run| std::cmp::Reverse(run.accepted_at));
        runs.dedup_by(|a, b| a.id == b.id);
        let (runs, next_page_token) =
            page.cut(runs.into_iter().map(|run| self.present(run)), |run| run.accepted_at.to_string());
        Ok(RunPage { runs, next_page_token })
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
        let runs = slots.iter().filter_map(|slot| slot.value.latest()).map(|run| self.present(run));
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
        let fault = filter.scopes().find_map(|scope| self.store.slots_fault(scope));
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
        namespace.map(check_namespace).transpose().map_err(refused)?;
        let scopes: Vec<&str> = namespace.map_or_else(|| self.store.scopes().collect(), |one| vec![one]);
        let all = scopes.iter().flat_map(|scope| resources.iter().map(|resource| (scope.to_string(), *resource)));
        let all: Vec<(String, Type)> = all.collect();
        let needs: Vec<[Right; 1]> =
            all.iter().map(|(scope, resource)| [Right::new(verb, *resource, &Name::new(scope, ""))]).collect();
        let allowed = try_join_all(needs.iter().map(|right| caller.may(right))).await?;
        if !allowed.contains(&true) {
            return Err(caller.denial(&Right::new(verb, resources[0], &Name::new(namespace.unwrap_or_default(), ""))));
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

    pub fn matches(&self, run: &Run) -> bool {
        if !run.key.as_str().starts_with(&self.key_prefix) {
            return false;
        }
        let kind = kind_of(run).map(Kind::resource);
        let grants = |(scope, resource): &(String, Type)| {
            (scope.is_empty() || *scope == run.name.namespace) && kind.is_none_or(|kind| kind == *resource)
        };
        self.grants.iter().any(grants) && self.selector.matches(&run.labels)
    }

    pub fn needs(&self, verb: &'static str) -> Vec<Right> {
        self.grants.iter().map(|(scope, resource)| Right::new(verb, *resource, &Name::new(scope, ""))).collect()
    }
}
