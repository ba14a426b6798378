//! Reads and writes of SparkRuns, which keep finished runs once they have left their slots.

use std::{collections::BTreeMap, sync::Arc};

use kube::core::ObjectMeta;
use sparkgate_core::{
    name::Name,
    observed::Unreadable,
    run::{KeptManifest, Run},
    slot::{RunRef, Slot},
};
use sparkgate_crds::{Format, NAME_LABEL, Stored};

use super::{Retired, Store, WriteQueue};
use crate::kubernetes::{ApiError, View};

/// The name of the SparkRun that would hold the run, unless its id is none of ours.
fn object_name(name: &Name, which: &RunRef) -> Option<String> {
    match which {
        RunRef::Id(id) => name.spark_run_of_id(id),
        RunRef::Key(key) => Some(name.spark_run_of_key(key)),
    }
}

/// All that the caches have of one name.
pub struct RunsOfName {
    slot: Option<Arc<Stored<Slot>>>,
    retired: Vec<Arc<Retired>>,
}

impl RunsOfName {
    pub fn iter(&self) -> impl Iterator<Item = &Run> {
        self.retired.iter().map(|retired| &retired.run).chain(self.slot.iter().flat_map(|slot| &slot.value.runs))
    }
}

impl Store {
    pub fn last_seen_retired(&self, name: &Name, which: &RunRef) -> Option<Arc<Retired>> {
        let object = Name::new(&name.namespace, &object_name(name, which)?);
        self.retired.last_seen(&object).filter(|retired| which.is(&retired.run))
    }

    pub fn last_seen_retired_of(&self, name: &Name) -> Vec<Arc<Retired>> {
        self.retired.last_seen_group(name)
    }

    /// Each comes with its SparkRun's own name.
    pub fn last_seen_retired_where(&self, wanted: impl Fn(&Run) -> bool) -> Vec<(Name, Arc<Retired>)> {
        self.retired.find(|retired| wanted(&retired.run))
    }

    /// The run from the slot, or else from its SparkRun. A run moves only in that direction.
    pub fn last_seen_run(&self, name: &Name, which: &RunRef) -> Option<Run> {
        let in_slot =
            self.last_seen_slot(name).and_then(|slot| slot.value.runs.iter().find(|run| which.is(run)).cloned());
        in_slot.or_else(|| Some(self.last_seen_retired(name, which)?.run.clone()))
    }

    /// The slot is read first, so a run that moves meanwhile may come twice.
    pub fn last_seen_runs_of(&self, name: &Name) -> RunsOfName {
        RunsOfName { slot: self.last_seen_slot(name), retired: self.last_seen_retired_of(name) }
    }

    /// A name may come twice.
    pub fn last_seen_names_with_runs(&self) -> Vec<Name> {
        [self.slots.groups(), self.retired.groups()].concat()
    }

    /// Why the caches may lack some of the namespace's runs, if they may.
    pub fn runs_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.slots_fault(namespace).or_else(|| self.retired_fault(namespace))
    }

    /// Whether the caches have nothing at all of this name.
    pub fn looks_new(&self, name: &Name) -> bool {
        self.last_seen_slot(name).is_none() && !self.retired.has_group(name)
    }

    pub fn last_seen_all_retired(&self) -> Vec<Arc<Retired>> {
        self.retired.all()
    }

    pub fn retired_count(&self) -> usize {
        self.retired.len()
    }

    /// Why the cache of the namespace's SparkRuns cannot be relied on, if it cannot.
    pub fn retired_fault(&self, namespace: &str) -> Option<Unreadable> {
        self.retired.fault(namespace)
    }

    pub async fn read_retired(&self, name: &Name, which: &RunRef) -> Result<Option<Arc<Retired>>, ApiError> {
        let Some(object) = object_name(name, which) else { return Ok(None) };
        Ok(self.read_object(name, &object).await?.filter(|retired| which.is(&retired.run)))
    }

    async fn read_object(&self, name: &Name, object: &str) -> Result<Option<Arc<Retired>>, ApiError> {
        let found = self.objects::<Run>(&name.namespace).get(object).await?;
        Ok(found.map(|found| self.retired.learn(found)).transpose()?)
    }

    /// All that has left this slot. It comes from the cache unless that is behind, since a live list makes the API
    /// server go through the whole namespace.
    pub async fn list_retired(&self, name: &Name, slot: Option<&Slot>) -> Result<Vec<Arc<Retired>>, ApiError> {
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
                let keep = |run| Ok(Arc::new(Retired::read_live(run)?));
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
            Some(existing) if existing.run.id == id => Ok(()),
            // An earlier use of the key, which has outlasted its slot.
            Some(expired) => {
                self.delete_retired(&Name::new(&name.namespace, &object), &expired).await.and(Err(conflict))
            }
            None => Err(conflict),
        }
    }

    /// `object` is the SparkRun's own name. The run's manifest goes too.
    pub async fn delete_retired(&self, object: &Name, retired: &Retired) -> Result<(), ApiError> {
        self.delete_manifest(&retired.run).await?;
        self.objects::<Run>(&object.namespace).delete(&object.name, &retired.uid, None, false).await
    }
}
