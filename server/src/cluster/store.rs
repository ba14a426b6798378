//! Live reads and writes of slots and SparkRuns. Each reply goes into the cache, which tells the watchers.

use std::{collections::BTreeMap, sync::Arc};

use sparkgate_crds::{ArchivedRun, FORMAT, NAME_LABEL, Record, Slot, SparkRun, SparkSlot};

use super::{
    Archived, Cluster, OUR_API, View,
    api::{ApiError, Collection},
};
use crate::{
    name::{Key, Name},
    telemetry,
};

impl Cluster {
    pub fn slots_in(&self, namespace: &str) -> Collection {
        self.connection.collection(OUR_API, "sparkslots", namespace)
    }

    pub fn archive_in(&self, namespace: &str) -> Collection {
        self.connection.collection(OUR_API, "sparkruns", namespace)
    }

    pub async fn read_slot(&self, name: &Name) -> Result<Option<Arc<SparkSlot>>, ApiError> {
        let slot = self.slots_in(&name.namespace).get(&name.name).await?;
        slot.map(|slot| self.slots.learn(slot).map_err(ApiError::NoAnswer)).transpose()
    }

    /// Stores the slot if it is still as `before`, or still does not exist.
    pub async fn commit(
        &self,
        name: &Name,
        before: Option<&SparkSlot>,
        after: Slot,
    ) -> Result<Arc<SparkSlot>, ApiError> {
        let mut slot = SparkSlot::new(&name.name, after);
        slot.metadata = before.map_or(slot.metadata, |before| before.metadata.clone());
        self.rivals.sign(&mut slot.metadata);
        let stored = self.slots_in(&name.namespace).put(&name.name, before.is_some(), &slot).await?;
        let stored = self.slots.learn(stored).map_err(ApiError::NoAnswer)?;
        telemetry::runs::stored(before.map(|slot| &slot.spec), &stored.spec);
        self.events.record(before.map(|slot| &slot.spec), &stored);
        Ok(stored)
    }

    /// The cached SparkRun of this run.
    pub fn archived(&self, name: &Name, run_id: &str) -> Option<Arc<Archived>> {
        let object = Name::new(&name.namespace, &name.archive_of_id(run_id)?);
        self.archive.last_seen(&object).filter(|run| run.record.run.run_id == run_id)
    }

    /// `object` is the SparkRun's own name.
    pub async fn read_archived(&self, name: &Name, object: &str) -> Result<Option<Arc<Archived>>, ApiError> {
        let run = self.archive_in(&name.namespace).get(object).await?;
        run.map(|run| self.archive.learn(run).map_err(ApiError::NoAnswer)).transpose()
    }

    /// The SparkRuns of all that has left this slot. They come from the cache unless that is behind, since a
    /// live list makes the API server go through the whole namespace.
    pub async fn list_archived(&self, name: &Name, slot: Option<&SparkSlot>) -> Result<Vec<Arc<Archived>>, ApiError> {
        let archive = self.archive_in(&name.namespace);
        let unseen =
            slot.and_then(|slot| slot.spec.last_archived.as_ref()).filter(|id| self.archived(name, id).is_none());
        let is_behind = match unseen.and_then(|id| name.archive_of_id(id)) {
            Some(object) => archive.get(&object).await?.is_some(),
            None => false,
        };
        match self.archive.group(name).known() {
            Ok(cached) if !is_behind => Ok(cached.unwrap_or_default()),
            _ => {
                let keep = |run| Archived::read_live(run).map(Arc::new);
                archive.select(&format!("{NAME_LABEL}={}", name.name), keep).await?.into_iter().collect()
            }
        }
    }

    /// Makes sure that a SparkRun holds this finished run under each of its keys.
    pub async fn archive_run(&self, name: &Name, record: &Record) -> Result<(), ApiError> {
        for key in &record.kept_by {
            let object = name.archive_of_key(&Key::stored(key));
            self.archive_as(name, object, Record { kept_by: vec![key.clone()], ..record.clone() }).await?;
        }
        let object = name.archive_of_id(&record.run.run_id).ok_or(ApiError::NoAnswer("a malformed run id".into()))?;
        self.archive_as(name, object, Record { kept_by: Vec::new(), ..record.clone() }).await
    }

    async fn archive_as(&self, name: &Name, object: String, record: Record) -> Result<(), ApiError> {
        let mut run = SparkRun::new(&object, ArchivedRun { format: FORMAT, record: record.clone() });
        run.metadata.labels = Some(BTreeMap::from([(NAME_LABEL.into(), name.name.clone())]));
        let archive = self.archive_in(&name.namespace);
        let conflict = match archive.create(&run).await {
            Ok(created) => return self.archive.learn(created).map(drop).map_err(ApiError::NoAnswer),
            Err(error) if error.is_conflict() => error,
            Err(error) => return Err(error),
        };
        match self.read_archived(name, &object).await? {
            Some(existing) if existing.record.run.run_id == record.run.run_id => Ok(()),
            // An earlier use of the key, which has outlasted its slot.
            Some(expired) => archive.delete(&object, &expired.uid, None, false).await.and(Err(conflict)),
            None => Err(conflict),
        }
    }
}
