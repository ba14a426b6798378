//! The calls on clusters.

use std::collections::HashMap;

use sparkgate_core::{
    adapter::{Kind, ResourceType},
    name::Name,
    observed::Unreadable,
    schedule,
    slot::Slot,
};
use sparkgate_proto::{self as api, ClusterList, ClusterOperator, CordonParams, ErrorReason, Problem};
use sparkgate_text::{brief, quoted};

use super::{
    Service,
    problems::{check_object_name, from_cluster, in_time, unavailable},
};
use crate::{
    access::{Caller, Right},
    clusters::Cluster,
    telemetry::Effect,
};

const RESOURCE: ResourceType = ResourceType { group: "sparkgate.dev", kind: "SparkTarget", plural: "sparktargets" };
const MAX_REASON_CHARS: usize = 1024;

impl Service {
    pub async fn list_clusters(&self, caller: &Caller) -> Result<ClusterList, Problem> {
        caller.require(&[Right::new("list", RESOURCE, &Name::new(self.store.lease_namespace(), ""))]).await?;
        // A drain takes a count of none for an empty cluster.
        let fault = self
            .store
            .scopes()
            .find_map(|scope| self.store.slots_fault(scope).filter(|it| !matches!(it, Unreadable::Forbidden(_))));
        match fault.or_else(|| self.store.targets.cache.fault(self.store.lease_namespace())) {
            Some(fault) => Err(unavailable(fault)),
            None => Ok(ClusterList { clusters: self.present_clusters(&self.clusters.all_counted()) }),
        }
    }

    /// Without parameters it lifts the cordon.
    pub async fn set_cordon(
        &self,
        caller: &Caller,
        cluster: &str,
        params: Option<CordonParams>,
    ) -> Result<api::Cluster, Problem> {
        check_object_name("cluster", Some(cluster))?;
        let name = Name::new(self.store.lease_namespace(), cluster);
        caller.record.note().name = Some(name.clone());
        let given = params.as_ref().and_then(|it| it.reason.as_deref()).map(str::trim).filter(|text| !text.is_empty());
        if given.is_some_and(|text| text.chars().count() > MAX_REASON_CHARS || text.contains(char::is_control)) {
            let rule = format!("reason must have at most {MAX_REASON_CHARS} characters, and no control characters");
            return Err(Problem::invalid("reason", rule));
        }
        let earlier = self.store.targets.cache.last_seen(&name).and_then(|it| it.spec.cordoned.clone());
        let reason = params
            .as_ref()
            .map(|_| given.or(earlier.as_deref().filter(|it| !it.is_empty())).unwrap_or("no reason given"));
        in_time(async {
            caller.require(&self.to_change_cluster(cluster)).await?;
            let stored = self.store.set_cordon(cluster, reason, params.as_ref().is_some_and(|it| it.drain)).await;
            let exists = stored.map_err(|error| match error.code() {
                Some(404) if !error.is_missing_namespace() => {
                    ErrorReason::Rejected.because("the cluster has no CRD sparktargets.sparkgate.dev")
                }
                _ => from_cluster(&name, error),
            })?;
            let all = self.present_clusters(&self.clusters.all_counted());
            let found = all.into_iter().find(|it| exists && it.name == cluster);
            let found = found
                .ok_or_else(|| ErrorReason::NotFound.because(format!("there is no SparkTarget {}", quoted(cluster))))?;
            caller.record.note().effect = Some(Effect::Recorded);
            Ok(found)
        })
        .await
    }

    /// Either is enough to cordon the cluster, or to abandon a run in it.
    pub fn to_change_cluster(&self, cluster: &str) -> [Right; 2] {
        ["update", "patch"].map(|verb| Right::new(verb, RESOURCE, &Name::new(self.store.lease_namespace(), cluster)))
    }

    pub(super) fn present_clusters(&self, all: &[Cluster]) -> Vec<api::Cluster> {
        let (mut stale, slots) = (HashMap::<&str, i64>::new(), self.store.last_seen_all_slots());
        for Slot { site, runs, .. } in slots.iter().map(|slot| &slot.value) {
            let count = runs.iter().filter(|run| self.is_stale(run)).count() as i64;
            let has_it = |it: &&Cluster| it.site.as_ref().map_or(it.name() == site.target, |own| own.is(site));
            if let Some(cluster) = all.iter().filter(|_| count > 0).find(has_it) {
                *stale.entry(cluster.name()).or_default() += count;
            }
        }
        all.iter().map(|it| present(it, stale.get(it.name()).copied().unwrap_or(0))).collect()
    }
}

fn present(cluster: &Cluster, stale: i64) -> api::Cluster {
    let Cluster { definition, target, counts, .. } = cluster;
    let operator = |resource: ResourceType| {
        let api_version = target.last_seen_definition(resource)?.api_version.clone()?;
        Some(ClusterOperator { api_version, kind: resource.kind.into() })
    };
    let unseen = || Some(target.scopes().iter().find_map(|scope| target.fault(scope, None))?.to_string());
    api::Cluster {
        name: cluster.name().into(),
        labels: definition.labels.clone(),
        weight: cluster.weight().into(),
        namespaces: definition.spec.namespaces.clone(),
        reachable: cluster.is_reachable(),
        message: cluster.fault.clone().or_else(unseen).as_deref().map(brief),
        cordoned: cluster.cordon().map(Into::into),
        draining: cluster.is_emptying(),
        removed: cluster.is_removed,
        operators: Kind::all().map(Kind::resource).chain([schedule::RESOURCE]).filter_map(operator).collect(),
        runs: counts.runs as i64,
        stale,
        names: counts.names as i64,
        schedules: counts.schedules as i64,
        abandoned: counts.abandoned as i64,
    }
}
