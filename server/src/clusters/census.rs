//! What the slots have in each cluster.

use std::collections::{BTreeMap, BTreeSet};

use sparkgate_core::site::Site;
use sparkgate_crds::Stored;

use crate::store::Store;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Those without a verdict.
    pub runs: usize,
    pub names: usize,
    pub schedules: usize,
    pub abandoned: usize,
}

#[derive(Default)]
pub struct Presence {
    /// As one of its slots has it.
    pub site: Site,
    pub counts: Counts,
    pub namespaces: BTreeSet<String>,
    /// Each context that has led to it, with its SparkTarget's name.
    pub contexts: BTreeMap<String, String>,
}

/// By the cluster's UID.
pub type Census = BTreeMap<String, Presence>;

pub fn take(store: &Store) -> Census {
    fn counts<'a, T>(census: &'a mut Census, site: &Site, slot: &Stored<T>) -> &'a mut Counts {
        let presence =
            census.entry(site.uid.clone()).or_insert_with(|| Presence { site: site.clone(), ..Presence::default() });
        presence.namespaces.extend(slot.metadata.namespace.clone());
        if !site.is_home() && !presence.contexts.contains_key(&site.context) {
            presence.contexts.insert(site.context.clone(), site.target.clone());
        }
        &mut presence.counts
    }

    let mut census = Census::new();
    for slot in store.last_seen_all_slots() {
        let (site, is_running) =
            (&slot.value.site, slot.value.holding_run().is_some_and(|run| run.may_have_object() && !run.is_unplaced()));
        if is_running || !site.is_home() {
            let counts = counts(&mut census, site, &slot);
            (counts.runs, counts.names) = (counts.runs + usize::from(is_running), counts.names + 1);
        }
        slot.value.abandoned.iter().for_each(|it| counts(&mut census, &it.site, &slot).abandoned += 1);
    }
    for slot in store.last_seen_all_schedule_slots().iter().filter(|slot| !slot.value.site.is_home()) {
        counts(&mut census, &slot.value.site, slot).schedules += 1;
    }
    census
}
