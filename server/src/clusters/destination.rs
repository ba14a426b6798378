//! Chooses a run's cluster.

use sparkgate_core::{
    adapter::kind_of,
    intake::{Schema, conform_stored},
    ranking::{Candidate, rank},
    run::{ClusterWish, Placement, Run},
    site::Site,
    slot::Slot,
};
use sparkgate_text::quoted;

use super::{Cluster, Clusters, Needs};
use crate::{kubernetes::Selector, target::Target};

impl Clusters {
    /// The clusters that the wish allows, in the order in which to try them; or why there is none.
    pub fn ranked(&self, wish: &ClusterWish, seed: &str) -> Result<Vec<Cluster>, String> {
        if self.are_unknown() {
            return Err("the SparkTargets cannot be read".into());
        }
        let is_allowed = allowed_by(wish)?;
        let mut allowed = Vec::from_iter(self.all().into_iter().filter(is_allowed).map(Some));
        let candidates =
            allowed.iter().flatten().map(|it| Candidate { name: it.name(), weight: it.weight(), load: it.counts.runs });
        match (rank(&Vec::from_iter(candidates), seed), wish) {
            (order, _) if !order.is_empty() => Ok(order.into_iter().filter_map(|at| allowed[at].take()).collect()),
            (_, ClusterWish { name: Some(name), .. }) => Err(format!("there is no SparkTarget {}", quoted(name))),
            (_, ClusterWish { selector: Some(labels), .. }) => {
                Err(format!("none with a weight has the labels {}", quoted(labels)))
            }
            _ => Err("all have the weight 0".into()),
        }
    }

    /// Where a run that has no cluster is to go, or why it must wait.
    pub fn destination(&self, slot: &Slot, run: &Run) -> Result<Site, String> {
        let (Some(placement), Some(needs)) = (&run.placement, needs_of(run)) else {
            return Err("this version of the gateway does not know the run's kind".into());
        };
        if let Some(site) = self.where_it_has_begun(run) {
            return Ok(site);
        }
        let mut clusters = self.ranked(&placement.wish, &format!("{}/{}", run.id, run.retry_number()))?;
        clusters.sort_by_key(|it| run.retry_number() > 0 || it.name() != placement.checked_in);
        let mut obstacles = Vec::new();
        for cluster in clusters {
            let (name, unchecked) =
                (cluster.name(), cluster.schema(&needs).filter(|_| cluster.name() != placement.checked_in));
            obstacles.push(match cluster.offer(&needs) {
                Ok(site) if slot.abandoned_in(&site).is_some() => {
                    format!("{name} may still have an abandoned run of this name")
                }
                Ok(site) => match unchecked.and_then(|schema| misfit(run, &schema)) {
                    Some(fault) => format!("{name} has another version of the operator ({fault})"),
                    None => return Ok(site),
                },
                Err(why) => why,
            });
        }
        obstacles.sort();
        Err(obstacles.join("; "))
    }

    /// After a restore of etcd, a run can have an application although its slot has it in no cluster yet.
    fn where_it_has_begun(&self, run: &Run) -> Option<Site> {
        let kind = kind_of(run)?;
        let has_it = |target: &Target| {
            let found = target.last_seen_application(&run.name, kind);
            found.is_some_and(|it| it.run_id.as_ref() == Some(&run.id) && it.retry >= run.retry_number())
        };
        let target = self.targets().into_iter().find(|it| has_it(it))?;
        self.all().into_iter().filter_map(|it| it.site).find(|site| site.uid == target.uid)
    }

    /// Tells whether a slot's latest run would get a cluster without waiting. A queue may ask that of thousands.
    pub fn room_finder(&self) -> impl Fn(&Slot) -> bool {
        let all = self.all();
        move |slot| {
            let Some(run) = slot.latest().filter(|run| run.is_unplaced()) else { return true };
            let has_offer = |(placement, needs): (&Placement, Needs)| {
                allowed_by(&placement.wish)
                    .is_ok_and(|is_allowed| all.iter().any(|it| is_allowed(it) && it.offer(&needs).is_ok()))
            };
            run.placement.as_deref().zip(needs_of(run)).is_some_and(has_offer)
                && self.target(&slot.site).fault(&run.name.namespace, kind_of(run)).is_none()
                && self.destination(slot, run).is_ok()
        }
    }
}

fn allowed_by(wish: &ClusterWish) -> Result<impl Fn(&Cluster) -> bool, String> {
    let selector = Selector::parse(wish.selector.as_deref().unwrap_or_default()).map_err(|it| it.detail)?;
    Ok(move |it: &Cluster| match &wish.name {
        _ if it.is_removed => false,
        Some(name) => it.name() == name,
        None => it.weight() > 0 && selector.matches(&it.definition.labels),
    })
}

fn needs_of(run: &Run) -> Option<Needs<'_>> {
    Some(Needs {
        namespace: &run.name.namespace,
        resource: kind_of(run)?.resource(),
        api_version: run.api_version.as_ref()?,
    })
}

/// What a cluster with this CRD would refuse of the run's manifest, or drop without a word.
fn misfit(run: &Run, schema: &Schema) -> Option<String> {
    let manifest = serde_json::from_str(run.manifest.as_ref()?).ok()?;
    let missing = || schema.missing(&manifest).first().map(|field| format!("{field}: required"));
    conform_stored(&manifest, schema).err().or_else(missing)
}
