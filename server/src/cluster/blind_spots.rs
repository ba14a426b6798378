//! What a replica cannot see. The leader puts this on its Lease, so that every replica reports those runs `stale`.

use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::{adapter::Kind, name::Name};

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
    pub fn of(cluster: &Cluster) -> Self {
        let names = cluster.connection.changes.blind_names().into_iter();
        let mut spots: Vec<Spot> =
            names.map(|Name { namespace, name }| Spot { namespace, name, crd: String::new() }).collect();
        for scope in cluster.connection.scopes() {
            let unseen = Kind::all().filter(|kind| cluster.fault(scope, Some(*kind)).is_some());
            spots.extend(unseen.map(|kind| Spot {
                namespace: scope.into(),
                name: String::new(),
                crd: kind.resource().crd_name(),
            }));
        }
        spots.sort();
        Self(if spots.len() > MAX_SPOTS { vec![Spot::default()] } else { spots })
    }

    /// Whether a watch is broken. A spot with a name is only one read that fails, and might on any replica.
    pub fn has_broken_watch(&self) -> bool {
        self.0.iter().any(|spot| spot.name.is_empty())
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
