//! What a replica cannot see. The leader puts this on its Lease, so that every replica reports those runs `stale`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sparkgate_core::{
    adapter::{Kind, ResourceType},
    name::Name,
    site::Site,
};

/// Past this many, a cluster's list becomes "everything".
const MAX_SPOTS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindSpots(Vec<Spot>);

/// An empty `namespace`, `name` or `crd` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Spot {
    namespace: String,
    name: String,
    crd: String,
    /// The UID of the cluster. Empty for home.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cluster: String,
    /// It covers no run, and says that the SparkTarget named in `cluster` cannot be reached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_target: bool,
}

impl BlindSpots {
    /// Adds one cluster's. Each broken watch is a namespace, or "" for all, and a resource. The names are those whose reads fail.
    pub fn add(&mut self, cluster: &str, broken_watches: Vec<(String, ResourceType)>, names: Vec<Name>) {
        let all = Spot { cluster: cluster.into(), ..Spot::default() };
        let spot =
            |(namespace, resource): (String, ResourceType)| Spot { namespace, crd: resource.crd_name(), ..all.clone() };
        let mut spots: Vec<Spot> = broken_watches.into_iter().map(spot).collect();
        if spots.len() + names.len() > MAX_SPOTS {
            spots.truncate(MAX_SPOTS);
            spots.push(all);
        } else {
            spots.extend(names.into_iter().map(|Name { namespace, name }| Spot { namespace, name, ..all.clone() }));
        }
        self.0.extend(spots);
        self.0.sort();
    }

    pub fn add_unreachable(&mut self, target: &str) {
        self.0.push(Spot { cluster: target.into(), is_target: true, ..Spot::default() });
    }

    /// What replicas compare. The other spots are only reads that fail, and might on any replica; or watches on a
    /// target, which a replica that has never reached it does not have.
    fn broken_watches(&self) -> BTreeSet<&Spot> {
        self.0.iter().filter(|spot| spot.is_target || (spot.cluster.is_empty() && !spot.crd.is_empty())).collect()
    }

    pub fn has_broken_watch(&self) -> bool {
        !self.broken_watches().is_empty()
    }

    /// Whether this replica has all the broken watches of the other, and more.
    pub fn is_worse_than(&self, other: &Self) -> bool {
        let (these, those) = (self.broken_watches(), other.broken_watches());
        these.is_superset(&those) && these != those
    }

    pub fn cover(&self, name: &Name, kind: Option<Kind>, site: &Site) -> bool {
        let fits = |pattern: &str, value: &str| pattern.is_empty() || pattern == value;
        self.0.iter().any(|spot| {
            !spot.is_target
                && spot.cluster == site.uid
                && fits(&spot.namespace, &name.namespace)
                && fits(&spot.name, &name.name)
                && kind.is_none_or(|kind| fits(&spot.crd, &kind.resource().crd_name()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_that_is_broken_for_both_does_not_count_and_neither_do_failed_reads() {
        let blind_in = |namespaces: &[&str]| {
            let spot = |namespace: &&str| Spot { namespace: (*namespace).into(), crd: "x".into(), ..Spot::default() };
            BlindSpots(namespaces.iter().map(spot).collect())
        };
        assert!(blind_in(&["gone", "etl"]).is_worse_than(&blind_in(&["gone"])));
        assert!(!blind_in(&["gone"]).is_worse_than(&blind_in(&["gone"])));
        assert!(!blind_in(&["etl"]).is_worse_than(&blind_in(&["gone"])));
        assert!(!BlindSpots(vec![Spot::default()]).is_worse_than(&blind_in(&[])));
    }
}
