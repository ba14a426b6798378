//! Reads and writes of slots, both applications' and schedules'.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use kube::core::ObjectMeta;
use serde_json::Value;
use sparkgate_core::{
    name::Name,
    object::meta,
    observed::{Observation, Unreadable},
    schedule::ScheduleSlot,
    site::Site,
    slot::Slot,
};
use sparkgate_crds::{Format, Stored};

use super::Store;
use crate::{
    kubernetes::{ApiError, Cache, View},
    telemetry,
};

/// The lock on a name, which is changed only by compare-and-swap.
pub trait SlotKind: Format + Send + Sync + 'static {
    fn cache(store: &Store) -> &Cache<Stored<Self>>;

    fn before_write(_: &Store, _: &mut ObjectMeta) {}

    fn after_write(_: &Store, _before: Option<&Self>, _after: &Stored<Self>) {}
}

impl SlotKind for Slot {
    fn cache(store: &Store) -> &Cache<Stored<Self>> {
        &store.slots
    }

    fn before_write(store: &Store, metadata: &mut ObjectMeta) {
        store.other_gateways.sign(metadata);
    }

    fn after_write(store: &Store, before: Option<&Self>, after: &Stored<Self>) {
        telemetry::runs::stored(before, &after.value);
        store.events.record(before, after);
    }
}

impl SlotKind for ScheduleSlot {
    fn cache(store: &Store) -> &Cache<Stored<Self>> {
        &store.schedule_slots
    }
}

impl Store {
    pub async fn read_slot<T: SlotKind>(&self, name: &Name) -> Result<Option<Arc<Stored<T>>>, ApiError>
    where
        Stored<T>: View,
    {
        let slot = self.objects::<T>(&name.namespace).get(&name.name).await?;
        Ok(slot.map(|slot| T::cache(self).learn(slot)).transpose()?)
    }

    /// The targets that slots name, each with a namespace of such a slot.
    pub async fn read_sites(&self) -> Result<HashSet<(Site, String)>, ApiError> {
        let keep = |object| {
            let Stored::<Slot> { metadata, value, .. } = View::read_live(object).ok()?;
            (!value.site.is_home()).then_some((value.site, metadata.namespace?))
        };
        let mut sites = HashSet::new();
        for scope in self.scopes() {
            let found = self.objects::<Slot>(scope).select_within("", Duration::from_secs(60), keep).await?;
            sites.extend(found.into_iter().flatten());
        }
        Ok(sites)
    }

    /// Stores the slot if it is still as `before`, or still does not exist.
    pub async fn commit<T: SlotKind>(&self, name: &Name, before: Option<&Stored<T>>, after: T) -> Result<(), ApiError>
    where
        Stored<T>: View,
    {
        let new = || ObjectMeta { name: Some(name.name.clone()), ..ObjectMeta::default() };
        let mut metadata = before.map_or_else(new, |before| before.metadata.clone());
        T::before_write(self, &mut metadata);
        // A CRD of an earlier release would drop a later format's fields without a word.
        let objects = self.objects::<T>(&name.namespace).refusing_unknown_fields(after.format() > 1);
        let reply = objects.put(&name.name, before.is_some(), &after.into_object(metadata)).await?;
        T::after_write(self, before.map(|before| &before.value), &*T::cache(self).learn(reply)?);
        Ok(())
    }

    /// Deletes the slot if it is still as it was read.
    pub async fn delete_slot<T: SlotKind>(&self, name: &Name, slot: &Stored<T>) -> Result<(), ApiError> {
        self.objects::<T>(&name.namespace).delete_unchanged(&slot.metadata).await
    }

    /// From the cache. It is unreadable while the watch is broken.
    pub fn slot(&self, name: &Name) -> Observation<Arc<Stored<Slot>>> {
        self.slots.get(name)
    }

    pub fn last_seen_slot(&self, name: &Name) -> Option<Arc<Stored<Slot>>> {
        self.slots.last_seen(name)
    }

    pub fn last_seen_slots(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<(Name, Arc<Stored<Slot>>)> {
        self.slots.find(|slot| wanted(&slot.value))
    }

    pub fn last_seen_all_slots(&self) -> Vec<Arc<Stored<Slot>>> {
        self.slots.all()
    }

    /// The first `size` wanted slots that come after this name, in one namespace or with "" in all.
    pub fn last_seen_page(
        &self,
        scope: &str,
        after: Option<&Name>,
        size: usize,
        wanted: impl Fn(&Slot) -> bool,
    ) -> Vec<Arc<Stored<Slot>>> {
        self.slots.page(scope, after, size, |slot| wanted(&slot.value))
    }

    /// Every name that has a slot, even one that cannot be decoded.
    pub fn last_seen_names(&self) -> Vec<Name> {
        self.slots.groups()
    }

    /// Why the cache of the namespace's slots cannot be relied on, if it cannot.
    pub fn slots_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.slots.fault(namespace)
    }

    /// Whether the first try to list the namespace's slots is over, however it went.
    pub fn has_tried_slots(&self, namespace: &str) -> bool {
        self.slots.has_tried(namespace)
    }

    /// The size of the manifests in one namespace's slots, and in all.
    pub fn manifest_bytes(&self, namespace: &str) -> (usize, usize) {
        self.slots.weights(namespace)
    }

    /// Warns if the slot was last written by a gateway with another Lease.
    pub fn check_for_other_gateway(&self, name: &Name) {
        self.last_seen_slot(name).inspect(|slot| self.other_gateways.check(&slot.metadata));
    }

    pub fn last_seen_schedule_slot(&self, name: &Name) -> Option<Arc<Stored<ScheduleSlot>>> {
        self.schedule_slots.last_seen(name)
    }

    pub fn last_seen_all_schedule_slots(&self) -> Vec<Arc<Stored<ScheduleSlot>>> {
        self.schedule_slots.all()
    }

    pub fn last_seen_schedule_names(&self, wanted: impl Fn(&ScheduleSlot) -> bool) -> Vec<Name> {
        self.schedule_slots.find(|slot| wanted(&slot.value)).into_iter().map(|(name, _)| name).collect()
    }

    /// Those that can be decoded, in one namespace or with "" in all.
    pub async fn read_schedule_slots(&self, scope: &str) -> Result<BTreeMap<Name, ScheduleSlot>, ApiError> {
        let keep = |slot: Value| {
            let name = Name::new(meta(&slot, "namespace"), meta(&slot, "name"));
            Some((name, Stored::read(slot).ok()?.value))
        };
        Ok(self.objects::<ScheduleSlot>(scope).select("", keep).await?.into_iter().flatten().collect())
    }
}
