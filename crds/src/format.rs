//! Reads and writes whole objects, and keeps replicas of different releases from damaging each other's.
//!
//! A replica writes an object back from its own types, and so drops any field that it does not know. Hence:
//!
//! - A replica does not read an object whose `spec.format` is later than its own.
//! - An object is written in the lowest format that holds it. So only what uses a new field waits for a new replica.
//! - What an earlier release can safely ignore goes in an annotation, which every release carries over.

use std::collections::BTreeMap;

use kube::core::ObjectMeta;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sparkgate_core::{run::Run, schedule::ScheduleSlot, slot::Slot};

use crate::{
    schedule::{self, SparkScheduleSlot},
    slot::{self, RetiredRun, SparkRun, SparkSlot},
};

/// The `spelt_hash` of each run that has one, as a JSON map by the run's id.
const SPELT_HASHES: &str = "sparkgate.dev/spelt-hashes";

/// A value of the core's, with the metadata of the object that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<T> {
    pub metadata: ObjectMeta,
    pub value: T,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it has format {0}, from a later sparkgate")]
    LaterFormat(i64),
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
}

/// A value of the core's that has a kind of object to itself.
pub trait Format: Sized {
    /// The latest format that this release knows for the kind.
    const LATEST: i32;
    type Object: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync;

    fn from_object(object: Self::Object) -> Stored<Self>;

    fn into_object(self, metadata: ObjectMeta) -> Self::Object;
}

impl<T: Format> Stored<T> {
    pub fn read(object: Value) -> Result<Self, ReadError> {
        if let Some(later) = object["spec"]["format"].as_i64().filter(|format| *format > T::LATEST.into()) {
            return Err(ReadError::LaterFormat(later));
        }
        Ok(T::from_object(serde_json::from_value(object)?))
    }

    pub fn version(&self) -> Option<u64> {
        self.metadata.resource_version.as_ref()?.parse().ok()
    }
}

impl Format for Slot {
    const LATEST: i32 = 1;
    type Object = SparkSlot;

    fn from_object(SparkSlot { mut metadata, spec }: SparkSlot) -> Stored<Self> {
        let mut runs: Vec<Run> = spec.runs.into_iter().map(Into::into).collect();
        take_spelt_hashes(&mut metadata, &mut runs);
        let value = Self {
            runs,
            forced: spec.forced,
            last_accepted_at: spec.last_accepted_at,
            last_retired_finish: spec.last_archived_finish,
            last_retired: spec.last_archived,
        };
        Stored { metadata, value }
    }

    fn into_object(self, mut metadata: ObjectMeta) -> SparkSlot {
        let Self { runs, forced, last_accepted_at, last_retired_finish, last_retired } = self;
        put_spelt_hashes(&mut metadata, &runs);
        let spec = slot::Slot {
            format: 1,
            runs: runs.into_iter().map(Into::into).collect(),
            forced,
            last_accepted_at,
            last_archived_finish: last_retired_finish,
            last_archived: last_retired,
        };
        SparkSlot { metadata, spec }
    }
}

impl Format for Run {
    const LATEST: i32 = 1;
    type Object = SparkRun;

    fn from_object(SparkRun { mut metadata, spec }: SparkRun) -> Stored<Self> {
        let mut value = spec.record.into();
        take_spelt_hashes(&mut metadata, std::slice::from_mut(&mut value));
        Stored { metadata, value }
    }

    fn into_object(self, mut metadata: ObjectMeta) -> SparkRun {
        put_spelt_hashes(&mut metadata, std::slice::from_ref(&self));
        SparkRun { metadata, spec: RetiredRun { format: 1, record: self.into() } }
    }
}

impl Format for ScheduleSlot {
    const LATEST: i32 = 2;
    type Object = SparkScheduleSlot;

    fn from_object(SparkScheduleSlot { metadata, spec }: SparkScheduleSlot) -> Stored<Self> {
        let value = Self {
            keys: spec.keys.into_iter().map(Into::into).collect(),
            accepted_at: spec.accepted_at,
            change: spec.change.map(Into::into),
            message: spec.message,
        };
        Stored { metadata, value }
    }

    fn into_object(self, metadata: ObjectMeta) -> SparkScheduleSlot {
        let Self { keys, accepted_at, change, message } = self;
        // A leader that knows only format 1 would make the change without these limits.
        let has_limits = change.as_ref().is_some_and(|change| change.may_not_update || change.may_not_drain);
        let spec = schedule::ScheduleSlot {
            format: if has_limits { 2 } else { 1 },
            keys: keys.into_iter().map(Into::into).collect(),
            accepted_at,
            change: change.map(Into::into),
            message,
        };
        SparkScheduleSlot { metadata, spec }
    }
}

fn take_spelt_hashes(metadata: &mut ObjectMeta, runs: &mut [Run]) {
    let Some(text) = metadata.annotations.as_mut().and_then(|all| all.remove(SPELT_HASHES)) else { return };
    let mut hashes: BTreeMap<String, String> = serde_json::from_str(&text).unwrap_or_default();
    for Run { id, request, .. } in runs {
        request.iter_mut().for_each(|request| request.spelt_hash = hashes.remove(id));
    }
}

fn put_spelt_hashes(metadata: &mut ObjectMeta, runs: &[Run]) {
    let hashes = runs.iter().filter_map(|run| Some((&run.id, run.request.as_ref()?.spelt_hash.as_ref()?)));
    let hashes = BTreeMap::from_iter(hashes);
    if !hashes.is_empty() {
        metadata.annotations.get_or_insert_default().insert(SPELT_HASHES.into(), json!(hashes).to_string());
    }
}
