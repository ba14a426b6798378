//! Chooses the cluster that a call's manifest is checked against, which is the one that is to run it.

use std::sync::Arc;

use sparkgate_core::{
    adapter::{Kind, ResourceType},
    intake::{self, Document, Schema},
    name::Name,
    profile::{Profile, check_entry},
    run::ClusterWish,
    site::{HOME, Site},
    slot::RunRef,
};
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::{brief, quoted};

use super::{
    Service,
    problems::{check_object_name, invalid_manifest, refused, unavailable},
};
use crate::{
    clusters::{Cluster, Needs},
    kubernetes::Selector,
    target::Target,
};

const MAX_SELECTOR_BYTES: usize = 1024;

pub(super) struct Question<'a> {
    pub name: &'a Name,
    pub resource: ResourceType,
    pub document: &'a Document,
    pub profiles: &'a [Profile],
    pub wish: &'a ClusterWish,
    pub leaning: &'a Leaning,
}

/// What is known of the name before the choice.
#[derive(Default)]
pub(super) struct Leaning {
    /// Calls with the same one are given the same cluster, as long as nothing changes.
    pub seed: String,
    /// The cluster that has checked the key's first call. A replay must be read as that was.
    pub first_checked_in: Option<String>,
    /// The cluster of the live run. Its successor stays there if it can.
    pub live_in: Option<Site>,
}

pub(super) struct Choice {
    pub cluster: String,
    pub target: Arc<Target>,
    pub schema: Arc<Schema>,
    /// Where the run can go now, or why it must wait.
    pub site: Result<Site, String>,
    /// Why no new run can be made. A known key replays all the same.
    pub bar: Option<Problem>,
}

/// Checks what a caller has asked for.
pub(super) fn wish_of(name: Option<String>, selector: Option<String>) -> Result<ClusterWish, Problem> {
    check_object_name("cluster", name.as_deref())?;
    let invalid = |detail: &str| Problem::invalid("clusterSelector", detail);
    match selector.as_deref() {
        Some(_) if name.is_some() => return Err(invalid("give either cluster or clusterSelector, and not both")),
        Some(text) if text.trim().is_empty() || text.len() > MAX_SELECTOR_BYTES => {
            return Err(invalid(&format!("clusterSelector must have 1 to {MAX_SELECTOR_BYTES} characters")));
        }
        text => Selector::parse(text.unwrap_or_default()).map_err(|problem| invalid(&problem.detail))?,
    };
    Ok(ClusterWish { name, selector })
}

/// A caller who has named no cluster gets the selector of the last profile that has one.
pub(super) fn with_profiles(given: &ClusterWish, profiles: &[Profile]) -> Result<ClusterWish, Problem> {
    let found = profiles.iter().rev().find_map(|profile| Some((profile, profile.run.cluster_selector.clone()?)));
    let Some((profile, selector)) = found.filter(|_| *given == ClusterWish::default()) else {
        return Ok(given.clone());
    };
    let invalid = |problem: Problem| refused(profile.invalid(&format!("spec.run.clusterSelector: {}", problem.detail)));
    wish_of(None, Some(selector)).map_err(invalid)
}

pub(super) fn none_at_hand(why: &str) -> Problem {
    unavailable(format!("no cluster can take it now: {why}"))
}

impl Service {
    /// Whether there is anything to choose.
    pub(super) fn has_choice(&self, wish: &ClusterWish) -> bool {
        self.clusters.are_defined() || *wish != ClusterWish::default()
    }

    /// For a manifest whose cluster is settled.
    pub(super) async fn no_choice(&self, site: Site, question: &Question<'_>) -> Result<Choice, Problem> {
        let target = self.clusters.target(&site);
        let schema = schema(&target, question.resource, question.document).await?;
        Ok(Choice { cluster: site.name().into(), target, schema, site: Ok(site), bar: None })
    }

    pub(super) async fn choose(&self, question: &Question<'_>) -> Result<Choice, Problem> {
        let Question { name, resource, document, wish, leaning, .. } = *question;
        let bar = self.check_cluster_exists(wish.name.as_deref()).await.err();
        if !self.has_choice(wish) {
            return self.no_choice(Site::default(), question).await;
        }
        let needs = Needs { namespace: &name.namespace, resource, api_version: &document.api_version };
        let ranked = self.clusters.ranked(wish, &leaning.seed);
        let (allowed, all) = (ranked.as_deref().unwrap_or_default(), self.clusters.all());
        let mut at_hand = Vec::from_iter(allowed.iter().filter(|it| it.offer(&needs).is_ok()));
        let has_live_run = |it: &Cluster| it.site.as_ref().zip(leaning.live_in.as_ref()).is_some_and(|(a, b)| a.is(b));
        // An application that someone else has created there is refused by Submit, and drained by Replace.
        let has_other = |it: &Cluster| self.has_others_application(&it.target, name);
        at_hand.sort_by_key(|it| (!has_live_run(it), !has_other(it)));
        let fits = |it: &Cluster, strict| it.schema(&needs).is_some_and(|schema| question.fits(&schema, strict));
        // Staying with what the name has counts for more than a field that draws a warning.
        let fitting = || {
            let best = at_hand.iter().find(|it| fits(it, !has_live_run(it) && !has_other(it)));
            best.or_else(|| at_hand.iter().find(|it| fits(it, false)))
        };
        let best = if at_hand.len() > 1 { fitting() } else { None }.or(at_hand.first()).copied();
        let first = all.iter().find(|it| leaning.first_checked_in.as_deref() == Some(it.name()));
        // A cluster that is known to lack the operator is worth no wait.
        let may_come =
            bar.is_some() || first.is_some() || allowed.is_empty() || allowed.iter().any(|it| !it.is_reachable());
        let mut in_order = first.into_iter().chain(best).chain(allowed).chain(all.iter().filter(|_| may_come));
        let why_not = || {
            let mut obstacles = Vec::from_iter(allowed.iter().filter_map(|it| it.offer(&needs).err()));
            obstacles.sort();
            ranked.as_ref().err().cloned().unwrap_or(obstacles.join("; "))
        };
        let (cluster, schema) = match in_order.find_map(|it| Some((it, it.schema(&needs)?))) {
            Some(found) => found,
            None if allowed.iter().any(|it| !it.is_reachable()) || self.clusters.are_unknown() => {
                return Err(none_at_hand(&why_not()));
            }
            None => {
                let has_crd = |it: &&Cluster| it.target.last_seen_definition(resource).is_some();
                let asked = allowed.iter().find(has_crd).or(allowed.first()).unwrap_or(&all[0]);
                (asked, schema(&asked.target, resource, document).await.map_err(|fault| bar.clone().unwrap_or(fault))?)
            }
        };
        let is_best = best.is_some_and(|best| best.name() == cluster.name());
        let site = cluster.offer(&needs).ok().filter(|_| is_best).ok_or_else(|| brief(&why_not()));
        Ok(Choice { cluster: cluster.name().into(), target: cluster.target.clone(), schema, site, bar })
    }

    /// That includes one whose run a restore of etcd has made the gateway forget.
    pub(super) fn has_others_application(&self, target: &Target, name: &Name) -> bool {
        Kind::all()
            .filter_map(|kind| target.last_seen_application(name, kind))
            .any(|it| !self.is_known(name, &it.run_id))
    }

    pub(super) fn is_known(&self, name: &Name, run_id: &Option<String>) -> bool {
        run_id.as_ref().is_some_and(|id| self.store.last_seen_run(name, &RunRef::Id(id.clone())).is_some())
    }

    /// That there is none is confirmed live, since it may be new.
    async fn check_cluster_exists(&self, cluster: Option<&str>) -> Result<(), Problem> {
        let Some(cluster) = cluster.filter(|name| *name != HOME) else { return Ok(()) };
        let (targets, name) = (&self.store.targets, Name::new(self.store.lease_namespace(), cluster));
        if targets.cache.has_group(&name) || targets.read(&name).await.map_err(unavailable)?.is_some() {
            return Ok(());
        }
        let detail =
            format!("there is no cluster {}: {} has no SparkTarget of that name", quoted(cluster), name.namespace);
        Err(Problem { field: Some("cluster".into()), ..ErrorReason::Rejected.because(detail) })
    }
}

impl Question<'_> {
    /// Whether a cluster with this CRD takes the manifest and its profiles, and if `strict` drops none of its fields.
    fn fits(&self, schema: &Schema, strict: bool) -> bool {
        let entries = self.profiles.iter().flat_map(|profile| &profile.manifests);
        let mut own = entries.filter(|entry| entry.kind().is_some_and(|kind| kind.resource() == self.resource));
        intake::conform_part(self.document, schema, self.name, strict).is_ok()
            && own.all(|entry| check_entry(0, entry, schema).is_ok())
    }
}

pub(super) async fn schema(
    target: &Target,
    resource: ResourceType,
    document: &Document,
) -> Result<Arc<Schema>, Problem> {
    let crd = resource.crd_name();
    let definition = target.definition(resource, &document.api_version).await.map_err(unavailable)?;
    let definition = definition.filter(|definition| definition.api_version.is_some()).ok_or_else(|| {
        ErrorReason::OperatorNotInstalled.because(format!("the cluster has no CRD {crd}; install its operator first"))
    })?;
    definition.schemas.get(&document.api_version).cloned().ok_or_else(|| {
        let served = definition.schemas.keys().map(String::as_str).collect::<Vec<_>>().join(" and ");
        invalid_manifest(format!("apiVersion: the cluster serves {served}, not {}", quoted(&document.api_version)))
    })
}
