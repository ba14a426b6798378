//! What a replica cannot see. The leader puts this on its Lease, so that every replica reports those runs `stale`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sparkgate_core::{
    adapter::{Kind, ResourceType},
    name::Name,
};

/// Past this many, the list becomes "everything".
const MAX_SPOTS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlindSpots(Vec<Spot>);

/// An empty field matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Spot {
    namespace: String,
    name: String,
    crd: String,
}

impl BlindSpots {
    /// Each broken watch is a namespace, or "" for all, and a resource. The names are those whose reads fail.
    pub fn new(broken_watches: Vec<(&str, ResourceType)>, names: Vec<Name>) -> Self {
        let spot = |(scope, resource): (&str, ResourceType)| Spot {
            namespace: scope.into(),
            name: String::new(),
            crd: resource.crd_name(),
        };
        let mut spots: Vec<Spot> = broken_watches.into_iter().map(spot).collect();
        if spots.len() + names.len() > MAX_SPOTS {
            spots.truncate(MAX_SPOTS);
            spots.push(Spot::default());
        } else {
            spots.extend(names.into_iter().map(|Name { namespace, name }| Spot {
                namespace,
                name,
                crd: String::new(),
            }));
        }
        spots.sort();
        Self(spots)
    }

    /// The other spots are only reads that fail, and might on any replica.
    fn broken_watches(&self) -> BTreeSet<&Spot> {
        self.0.iter().filter(|spot| !spot.crd.is_empty()).collect()
    }

    pub fn has_broken_watch(&self) -> bool {
        !self.broken_watches().is_empty()
    }

    /// Whether this replica has all the broken watches of the other, and more.
    pub fn is_worse_than(&self, other: &Self) -> bool {
        let (these, those) = (self.broken_watches(), other.broken_watches());
        these.is_superset(&those) && these != those
    }

    pub fn cover(&self, name: &Name, kind: Option<Kind>) -> bool {
        let fits = |pattern: &str, value: &str| pattern.is_empty() || pattern == value;
        self.0.iter().any(|spot| {
            fits(&spot.namespace, &name.namespace)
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
