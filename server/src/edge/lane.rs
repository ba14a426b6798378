//! A bounded number of places, of which no namespace and no name can take all.
//!
//! A namespace gets one more only while it has fewer than are free, and a name only while it has fewer than its
//! namespace could still get. So one namespace takes half at most, two a third each, and one name a third.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use parking_lot::Mutex;
use sparkgate_proto::{ErrorReason, Problem};

use crate::name::Name;

pub struct Lane {
    size: usize,
    /// The flag that sets the size.
    flag: &'static str,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    all: usize,
    namespaces: HashMap<String, usize>,
    names: HashMap<Name, usize>,
}

/// Dropping it frees the place.
pub struct Place {
    lane: Arc<Lane>,
    name: Name,
}

impl Lane {
    pub fn new(size: usize, flag: &'static str) -> Arc<Self> {
        Arc::new(Self { size, flag, taken: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, name: &Name) -> Result<Place, Problem> {
        let mut taken = self.taken.lock();
        let free = self.size - taken.all;
        let of_namespace = taken.namespaces.get(&name.namespace).copied().unwrap_or(0);
        let of_name = taken.names.get(name).copied().unwrap_or(0);
        if of_namespace + of_name >= free {
            let who = match free {
                0 => "the gateway has used all",
                _ if of_namespace >= free => "this namespace has used its share",
                _ => "this name has used its share",
            };
            return Err(ErrorReason::Overloaded.because(format!("{who} of {}; repeat the same request", self.flag)));
        }
        taken.all += 1;
        *taken.namespaces.entry(name.namespace.clone()).or_default() += 1;
        *taken.names.entry(name.clone()).or_default() += 1;
        Ok(Place { lane: self.clone(), name: name.clone() })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut taken = self.lane.taken.lock();
        taken.all -= 1;
        count_down(&mut taken.namespaces, &self.name.namespace);
        count_down(&mut taken.names, &self.name);
    }
}

fn count_down<K: Eq + Hash>(counts: &mut HashMap<K, usize>, key: &K) {
    match counts.get_mut(key) {
        Some(count @ 2..) => *count -= 1,
        _ => drop(counts.remove(key)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_always_leaves_room_for_others_and_nothing_behind() {
        let lane = Lane::new(90, "--max-calls");
        let flood = |namespace: &str, names: usize| -> Vec<Place> {
            (0..1000).filter_map(|n| lane.enter(&Name::new(namespace, &(n % names).to_string())).ok()).collect()
        };
        assert_eq!(flood("a", 1).len(), 30);
        let floods = [flood("a", 1000), flood("b", 1000), flood("c", 1000)];
        assert_eq!(floods.each_ref().map(Vec::len), [45, 23, 11]);
        assert!(lane.enter(&Name::new("d", "job")).is_ok());
        drop(floods);
        let taken = lane.taken.lock();
        assert_eq!((taken.all, taken.namespaces.len(), taken.names.len()), (0, 0, 0));
    }
}
