//! Reads and writes of SparkRuns, which keep finished runs once they have left their slots.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use kube::core::ObjectMeta;
use sparkgate_core::{
    name::Name,
    observed::Unreadable,
    run::{KeptManifest, Run},
    slot::{RunRef, Slot},
};
use sparkgate_crds::{Format, NAME_LABEL, Stored};

use super::{PackedRun, Store, WriteQueue};
use crate::kubernetes::{ApiError, View};

/// The name of the SparkRun that would hold the run, unless its id is none of ours.
fn object_name(name: &Name, which: &RunRef) -> Option<String> {
    match which {
        RunRef::Id(id) => name.spark_run_of_id(id),
        RunRef::Key(key) => Some(name.spark_run_of_key(key)),
    }
}

/// All that the caches have of one name. A run can be in its slot and in several SparkRuns at once.
pub struct RunsOfName {
    slot: Option<Arc<Stored<Slot>>>,
    pub retired: Vec<Arc<PackedRun>>,
}

impl RunsOfName {
    pub fn in_slot(&self) -> impl Iterator<Item = &Run> {
        self.slot.iter().flat_map(|slot| &slot.value.runs)
    }

    pub fn ids(&self) -> HashSet<&str> {
        self.retired.iter().map(|retired| &*retired.id).chain(self.in_slot().map(|run| &*run.id)).collect()
    }

    /// Those in the slot, after the retired ones that are worth unpacking.
    pub fn runs(&self, is_worth: impl Fn(&PackedRun) -> bool) -> impl Iterator<Item = Cow<'_, Run>> {
        let retired = self.retired.iter().filter(move |retired| is_worth(retired));
        retired.map(|retired| Cow::Owned(retired.run())).chain(self.in_slot().map(Cow::Borrowed))
    }
}

impl Store {
    pub fn last_seen_retired(&self, name: &Name, which: &RunRef) -> Option<Run> {
        let object = Name::new(&name.namespace, &object_name(name, which)?);
        Some(self.retired.last_seen(&object)?.run()).filter(|run| which.is(run))
    }

    /// `wanted` also gets the namespace. Each comes with its SparkRun's own name.
    pub fn last_seen_retired_where(&self, wanted: impl Fn(&str, &PackedRun) -> bool) -> Vec<(Name, Arc<PackedRun>)> {
        self.retired.find_by_namespace(wanted)
    }

    /// When each retired run has finished, by namespace.
    pub fn last_seen_retired_finishes(&self) -> HashMap<String, Vec<Timestamp>> {
        self.retired.by_namespace(|retired| retired.finished_at)
    }

    /// The run from the slot, or else from its SparkRun. A run moves only in that direction.
    pub fn last_seen_run(&self, name: &Name, which: &RunRef) -> Option<Run> {
        let in_slot =
            self.last_seen_slot(name).and_then(|slot| slot.value.runs.iter().find(|run| which.is(run)).cloned());
        in_slot.or_else(|| self.last_seen_retired(name, which))
    }

    /// The slot is read first, so a run that moves meanwhile may come twice.
    pub fn last_seen_runs_of(&self, name: &Name) -> RunsOfName {
        RunsOfName { slot: self.last_seen_slot(name), retired: self.retired.last_seen_group(name) }
    }

    /// A name may come twice.
    pub fn last_seen_names_with_runs(&self) -> Vec<Name> {
        [self.slots.groups(), self.retired.groups()].concat()
    }

    /// Why the caches may lack some of the namespace's runs, if they may.
    pub fn runs_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.slots_fault(namespace).or_else(|| self.retired_fault(namespace))
    }

    /// Whether the caches have nothing at all of this name, though they have listed the SparkRuns.
    pub fn looks_new(&self, name: &Name) -> bool {
        self.last_seen_slot(name).is_none() && self.retired.lists(&name.namespace) > 0 && !self.retired.has_group(name)
    }

    /// Whether the first list of the namespace's SparkRuns is going on, and has turned out to be long.
    pub fn is_listing_many_retired(&self, namespace: &str) -> bool {
        self.retired.is_first_list_long(namespace)
    }

    pub fn retired_count(&self) -> usize {
        self.retired.len()
    }

    /// Why the cache of the namespace's SparkRuns cannot be relied on, if it cannot.
    pub fn retired_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.retired.fault(namespace)
    }

    /// The cache takes in what this finds.
    pub async fn read_retired(&self, name: &Name, which: &RunRef) -> Result<Option<Run>, ApiError> {
        let Some(object) = object_name(name, which) else { return Ok(None) };
        Ok(self.read_object(name, &object).await?.map(|retired| retired.run()).filter(|run| which.is(run)))
    }

    async fn read_object(&self, name: &Name, object: &str) -> Result<Option<Arc<PackedRun>>, ApiError> {
        let found = self.objects::<Run>(&name.namespace).get(object).await?;
        Ok(found.map(|found| self.retired.learn(found)).transpose()?)
    }

    /// All that has left this slot. It comes from the cache unless that is behind, since a live list makes the API
    /// server go through the whole namespace.
    pub async fn list_retired(&self, name: &Name, slot: Option<&Slot>) -> Result<Vec<Arc<PackedRun>>, ApiError> {
        let objects = self.objects::<Run>(&name.namespace);
        let last = slot.and_then(|slot| slot.last_retired.clone()).map(RunRef::Id);
        let unseen = last.filter(|last| self.last_seen_retired(name, last).is_none());
        let is_behind = match unseen.and_then(|last| object_name(name, &last)) {
            Some(object) => objects.get(&object).await?.is_some(),
            None => false,
        };
        match self.retired.group(name).known() {
            Ok(cached) if !is_behind => Ok(cached.unwrap_or_default()),
            _ => {
                let keep = |run| Ok(Arc::new(PackedRun::read_live(run)?));
                objects.select(&format!("{NAME_LABEL}={}", name.name), keep).await?.into_iter().collect()
            }
        }
    }

    /// Copies the slot's finished runs to SparkRuns, and only then removes them from it, so a key is always in one.
    pub async fn retire_runs(&self, name: &Name, slot: &Slot) -> Result<(), ApiError> {
        let due: Vec<_> = slot.due_to_retire().collect();
        for run in &due {
            // An installation whose rights predate SparkManifests must still retire its runs.
            self.keep_manifest(run)
                .await
                .or_else(|error| if error.code() == Some(403) { Ok(()) } else { Err(error) })?;
            for key in &run.kept_by {
                self.create_object(name.spark_run_of_key(key), Run { kept_by: vec![key.clone()], ..(*run).clone() })
                    .await?;
            }
            let object = name.spark_run_of_id(&run.id).ok_or(ApiError::Malformed("a malformed run id".into()))?;
            self.create_object(object, Run { kept_by: Vec::new(), ..(*run).clone() }).await?;
        }
        // In the name's queue, so that a stream of calls cannot starve this write.
        let _lock = self.lock(WriteQueue::Slot, name).await;
        let Some(current) = self.last_seen_slot(name) else { return Ok(()) };
        let mut after = current.value.clone();
        after.retire(&due);
        self.commit(name, Some(&current), after).await
    }

    async fn create_object(&self, object: String, mut run: Run) -> Result<(), ApiError> {
        if run.kept_manifest.in_slot().is_some() {
            run.kept_manifest = KeptManifest::Apart;
        }
        let (name, id) = (run.name.clone(), run.id.clone());
        let labels = BTreeMap::from([(NAME_LABEL.into(), name.name.clone())]);
        let metadata = ObjectMeta { name: Some(object.clone()), labels: Some(labels), ..ObjectMeta::default() };
        let conflict = match self.objects::<Run>(&name.namespace).create(&run.into_object(metadata)).await {
            Ok(created) => return Ok(self.retired.learn(created).map(drop)?),
            Err(error) if error.is_conflict() => error,
            Err(error) => return Err(error),
        };
        match self.read_object(&name, &object).await? {
            Some(existing) if *existing.id == id => Ok(()),
            // An earlier use of the key, which has outlasted its slot.
            Some(expired) => {
                self.delete_retired(&Name::new(&name.namespace, &object), &expired).await.and(Err(conflict))
            }
            None => Err(conflict),
        }
    }

    /// `object` is the SparkRun's own name. The run's manifest goes too.
    pub async fn delete_retired(&self, object: &Name, retired: &PackedRun) -> Result<(), ApiError> {
        let Stored { metadata, value: run } = retired.unpack();
        self.delete_manifest(&run).await?;
        self.objects::<Run>(&object.namespace)
            .delete(&object.name, &metadata.uid.unwrap_or_default(), None, false)
            .await
    }
}
