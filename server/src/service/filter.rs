//! Which runs a call on many names asks for, and which of those its caller may see.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use kube::core::Expression;
use sparkgate_core::{
    adapter::{Kind, ResourceType, kind_of},
    name::{Name, check_namespace},
    run::Run,
};
use sparkgate_proto::Problem;

use super::{
    Service,
    problems::{refused, unavailable},
};
use crate::{
    access::{Caller, Right},
    history::Grant,
    kubernetes::Selector,
    store::PackedRun,
};

impl Service {
    pub(super) async fn filter(
        &self,
        caller: &Caller,
        verb: &'static str,
        namespace: Option<&str>,
        labels: Option<&str>,
    ) -> Result<Filter, Problem> {
        let filter = self.filter_even_if_blind(caller, verb, namespace, labels).await?;
        // A cache that is behind could show a predecessor's verdict as a name's latest.
        let fault = filter.scopes().find_map(|scope| self.store.slots_fault(scope));
        fault.map_or(Ok(filter), |fault| Err(unavailable(fault)))
    }

    /// For an answer that says so if the caches cannot be relied on.
    pub(super) async fn filter_even_if_blind(
        &self,
        caller: &Caller,
        verb: &'static str,
        namespace: Option<&str>,
        labels: Option<&str>,
    ) -> Result<Filter, Problem> {
        let selector = Selector::parse(labels.unwrap_or_default())?;
        let kinds: Vec<ResourceType> = Kind::all().map(Kind::resource).collect();
        Ok(Filter { grants: self.grants(caller, verb, &kinds, namespace).await?, selector, key_prefix: String::new() })
    }

    /// Each namespace that a list covers, where "" stands for all, with each resource that the caller may see there.
    pub(super) async fn grants(
        &self,
        caller: &Caller,
        verb: &'static str,
        resources: &[ResourceType],
        namespace: Option<&str>,
    ) -> Result<Vec<(String, ResourceType)>, Problem> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        namespace.map(check_namespace).transpose().map_err(refused)?;
        let scopes: Vec<&str> = namespace.map_or_else(|| self.store.scopes().collect(), |one| vec![one]);
        let all = scopes.iter().flat_map(|scope| resources.iter().map(|resource| (scope.to_string(), *resource)));
        let all: Vec<(String, ResourceType)> = all.collect();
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
    grants: Vec<(String, ResourceType)>,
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
        self.admits(&run.name.namespace, kind_of(run), run.key.as_str()) && self.selector.matches(&run.labels)
    }

    pub fn matches_retired(&self, namespace: &str, run: &PackedRun) -> bool {
        self.admits(namespace, run.kind, &run.key)
            && (self.selector.0.is_empty() || self.selector.matches(&run.labels()))
    }

    fn admits(&self, namespace: &str, kind: Option<Kind>, key: &str) -> bool {
        let kind = kind.map(Kind::resource);
        let grants = |(scope, resource): &(String, ResourceType)| {
            (scope.is_empty() || scope == namespace) && kind.is_none_or(|kind| kind == *resource)
        };
        key.starts_with(&self.key_prefix) && self.grants.iter().any(grants)
    }

    /// The same rights as in `matches`, for a search of the history.
    pub fn grants(&self) -> Vec<Grant> {
        let grant = |scope: &str| {
            let hidden = Kind::all().map(Kind::resource).filter(|it| !self.grants.contains(&(scope.into(), *it)));
            Grant { scope: scope.into(), hidden: hidden.map(|resource| resource.crd_name()).collect() }
        };
        BTreeSet::from_iter(self.scopes()).into_iter().map(grant).collect()
    }

    pub fn labels(&self) -> Vec<Expression> {
        self.selector.0.clone()
    }

    pub fn needs(&self, verb: &'static str) -> Vec<Right> {
        self.grants.iter().map(|(scope, resource)| Right::new(verb, *resource, &Name::new(scope, ""))).collect()
    }
}
