//! The cluster that one of a name's tasks looks at.
//!
//! Each name has a task for the cluster that it is in, and one for any other in which its runs have left something.

use std::sync::Arc;

use jiff::Timestamp;
use sparkgate_core::{
    decide::{Memory, Step, decide, decide_on_remains},
    evidence::Evidence,
    name::Name,
    site::Site,
    slot::Slot,
};

use super::Reconciler;
use crate::target::Target;

pub struct Post {
    pub site: Site,
    pub target: Arc<Target>,
    /// The name is not in this cluster.
    pub is_elsewhere: bool,
}

impl Reconciler {
    /// It must be made from the very slot that is decided on.
    pub(super) fn post(&self, slot: Option<&Slot>, elsewhere: Option<&Site>) -> Post {
        let site = elsewhere.or(slot.map(|slot| &slot.site)).cloned().unwrap_or_default();
        Post { target: self.clusters.target(&site), site, is_elsewhere: elsewhere.is_some() }
    }

    pub(super) fn decide(
        &self,
        post: &Post,
        slot: Option<&Slot>,
        evidence: &Evidence,
        memory: &mut Memory,
        now: Timestamp,
    ) -> Step {
        let grace = self.settings.driver_grace;
        match post.is_elsewhere {
            true => decide_on_remains(slot, &post.site, evidence, memory, grace, now),
            false => decide(slot, evidence, memory, grace, now),
        }
    }

    /// The UIDs of the other clusters that may have something of the name's.
    pub(super) fn clusters_with_remains(&self, name: &Name) -> Vec<String> {
        let slot = self.store.last_seen_slot(name);
        let own = slot.as_ref().map_or("", |slot| &slot.value.site.uid);
        let others = self.clusters.targets().into_iter().filter(|it| it.uid != own && it.has_ours(name));
        let abandoned = slot.iter().flat_map(|slot| &slot.value.abandoned).map(|it| it.site.uid.clone());
        others.map(|it| it.uid.clone()).chain(abandoned).collect()
    }
}
