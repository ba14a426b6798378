//! Puts the SparkTargets, the contacts and the census together, into a list of clusters.

use std::sync::Arc;

use sparkgate_core::site::{HOME, Site};

use super::{
    Cluster, Clusters,
    census::{self, Census},
    shared::Known,
};
use crate::store::SeenTarget;

impl Clusters {
    /// Home first, then by name. The counts can be a second old.
    pub fn all(&self) -> Vec<Cluster> {
        let known = self.known.read();
        self.list(&known, &known.census)
    }

    /// The same with the counts as of now, for which it goes through all slots.
    pub fn all_counted(&self) -> Vec<Cluster> {
        let census = census::take(&self.store);
        self.list(&self.known.read(), &census)
    }

    fn list(&self, known: &Known, census: &Census) -> Vec<Cluster> {
        let bare = |name: &str| Arc::new(SeenTarget { name: name.into(), ..SeenTarget::default() });
        let mut definitions = self.store.targets.cache.all();
        definitions.extend(definitions.iter().all(|it| it.name != HOME).then(|| bare(HOME)));
        // Of two that are one cluster, the older keeps it.
        definitions.sort_by(|a, b| (a.name != HOME, &a.created, &a.name).cmp(&(b.name != HOME, &b.created, &b.name)));
        let mut all: Vec<Cluster> = Vec::new();
        for definition in definitions {
            let (mut site, mut fault) = self.locate(known, &definition);
            let has = |other: &&Cluster| other.site.as_ref().zip(site.as_ref()).is_some_and(|(a, b)| a.is(b));
            let duplicates = all.iter().find(has).map(|other| other.name().to_owned());
            if let Some(other) = &duplicates {
                (site, fault) = (None, Some(format!("it is the same cluster as {other}, and is not used")));
            }
            all.push(Cluster { duplicates, ..self.cluster(known, definition, site, fault) });
        }
        for presence in census.values() {
            let site = &presence.site;
            let by_uid = all.iter().position(|it| it.site.as_ref().is_some_and(|own| own.is(site)));
            // One that has not been reached since this replica started is presumably still the same.
            let is_unreached = |it: &Cluster| it.site.is_none() && it.duplicates.is_none() && it.name() == site.target;
            let at = by_uid.or_else(|| all.iter().position(is_unreached)).unwrap_or_else(|| {
                let is_taken = all.iter().any(|it| it.name() == site.target);
                let name = if is_taken { format!("{}-{:.8}", site.target, site.uid) } else { site.target.clone() };
                let contact = known.contacts.get(&site.context).and_then(|contact| contact.lock().fault.clone());
                let fault = (!known.remotes.contains_key(&site.uid))
                    .then(|| contact.unwrap_or("no context leads to it".into()));
                all.push(Cluster {
                    is_removed: !self.are_unknown(),
                    ..self.cluster(known, bare(&name), Some(site.clone()), fault)
                });
                all.len() - 1
            });
            all[at].counts = presence.counts;
        }
        all[1..].sort_by(|a, b| a.name().cmp(b.name()));
        all
    }

    fn cluster(
        &self,
        known: &Known,
        definition: Arc<SeenTarget>,
        site: Option<Site>,
        fault: Option<String>,
    ) -> Cluster {
        let target =
            site.as_ref().and_then(|it| if it.is_home() { Some(&self.home) } else { known.remotes.get(&it.uid) });
        let target = target.unwrap_or(&self.nowhere).clone();
        Cluster { definition, site, target, fault, duplicates: None, is_removed: false, counts: Default::default() }
    }

    /// The cluster that a SparkTarget has last led to, and what is wrong with the way there.
    fn locate(&self, known: &Known, definition: &SeenTarget) -> (Option<Site>, Option<String>) {
        let unknown = |why: &str| (None, Some(why.into()));
        let context = match &definition.spec.context {
            _ if definition.name == HOME => return (Some(Site::default()), None),
            None => return unknown("its SparkTarget has no spec.context"),
            Some(_) if self.kubeconfig.is_none() => return unknown("this replica has no --targets-kubeconfig"),
            Some(context) => context,
        };
        let contact = known.contacts.get(context).map(|contact| contact.lock().clone()).unwrap_or_default();
        match (&known.home_uid, contact.reached) {
            (Some(Err(fault)), _) => unknown(&format!("it cannot be told from home: {fault}")),
            (Some(Ok(home)), Some((uid, _))) if uid == *home => (Some(Site::default()), contact.fault),
            (Some(Ok(_)), Some((uid, _))) => {
                (Some(Site { target: definition.name.clone(), context: context.clone(), uid }), contact.fault)
            }
            _ => unknown(contact.fault.as_deref().unwrap_or("it has not been reached yet")),
        }
    }
}
