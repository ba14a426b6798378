//! Reads and writes whole objects, and keeps replicas of different releases from damaging each other's.
//!
//! A replica writes an object back from its own types, and so drops any field that it does not know. Hence:
//!
//! - A replica does not read an object whose `spec.format` is later than its own.
//! - An object is written in the lowest format that holds it. So only what uses a new field waits for a new replica.
//! - What an earlier release can safely ignore goes in an annotation, which every release carries over.

use kube::core::ObjectMeta;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use sparkgate_core::{
    run::{Recovery, Run},
    schedule::ScheduleSlot,
    slot::Slot,
};

use crate::{
    notes,
    placement::Site,
    schedule::{self, SparkScheduleSlot},
    slot::{self, RetiredRun, SparkRun, SparkSlot},
};

/// A value of the core's, with the metadata of the object that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored<T> {
    pub metadata: ObjectMeta,
    pub value: T,
}

impl<T> AsRef<T> for Stored<T> {
    fn as_ref(&self) -> &T {
        &self.value
    }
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

    /// The lowest format that holds this value.
    fn format(&self) -> i32;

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
    const LATEST: i32 = 2;
    type Object = SparkSlot;

    fn format(&self) -> i32 {
        let own = if self.site.is_home() && self.abandoned.is_empty() { 1 } else { 2 };
        self.runs.iter().map(Run::format).fold(own, Ord::max)
    }

    fn from_object(SparkSlot { mut metadata, spec }: SparkSlot) -> Stored<Self> {
        let mut runs: Vec<Run> = spec.runs.into_iter().map(Into::into).collect();
        notes::take(&mut metadata, &mut runs);
        let value = Self {
            runs,
            forced: spec.forced,
            last_accepted_at: spec.last_accepted_at,
            last_retired_finish: spec.last_archived_finish,
            last_retired: spec.last_archived,
            site: spec.site.unwrap_or_default().into(),
            abandoned: spec.abandoned.into_iter().map(Into::into).collect(),
        };
        Stored { metadata, value }
    }

    fn into_object(self, mut metadata: ObjectMeta) -> SparkSlot {
        let format = self.format();
        let Self { runs, forced, last_accepted_at, last_retired_finish, last_retired, site, abandoned } = self;
        notes::put(&mut metadata, &runs);
        let spec = slot::Slot {
            format,
            runs: runs.into_iter().map(Into::into).collect(),
            forced,
            last_accepted_at,
            last_archived_finish: last_retired_finish,
            last_archived: last_retired,
            site: Site::unless_home(site),
            abandoned: abandoned.into_iter().map(Into::into).collect(),
        };
        SparkSlot { metadata, spec }
    }
}

impl Format for Run {
    const LATEST: i32 = 2;
    type Object = SparkRun;

    /// A leader that knows only format 1 would neither retry such a run nor stop it, and would drop its attempts.
    /// It would also start a run that waits in a queue, and would look for every run in home.
    fn format(&self) -> i32 {
        if self.recovery == Recovery::default() && self.queue.is_none() && self.placement.is_none() { 1 } else { 2 }
    }

    fn from_object(SparkRun { mut metadata, spec }: SparkRun) -> Stored<Self> {
        let mut value = spec.record.into();
        notes::take(&mut metadata, std::slice::from_mut(&mut value));
        Stored { metadata, value }
    }

    fn into_object(self, mut metadata: ObjectMeta) -> SparkRun {
        notes::put(&mut metadata, std::slice::from_ref(&self));
        SparkRun { metadata, spec: RetiredRun { format: self.format(), record: self.into() } }
    }
}

impl Format for ScheduleSlot {
    const LATEST: i32 = 2;
    type Object = SparkScheduleSlot;

    /// A leader that knows only format 1 would make the change without these limits, and in home.
    fn format(&self) -> i32 {
        let is_limited = self.change.as_ref().is_some_and(|change| change.may_not_update || change.may_not_drain);
        if is_limited || !self.site.is_home() { 2 } else { 1 }
    }

    fn from_object(SparkScheduleSlot { metadata, spec }: SparkScheduleSlot) -> Stored<Self> {
        let value = Self {
            keys: spec.keys.into_iter().map(Into::into).collect(),
            accepted_at: spec.accepted_at,
            change: spec.change.map(Into::into),
            message: spec.message,
            site: spec.site.unwrap_or_default().into(),
        };
        Stored { metadata, value }
    }

    fn into_object(self, metadata: ObjectMeta) -> SparkScheduleSlot {
        let format = self.format();
        let Self { keys, accepted_at, change, message, site } = self;
        let spec = schedule::ScheduleSlot {
            format,
            keys: keys.into_iter().map(Into::into).collect(),
            accepted_at,
            change: change.map(Into::into),
            message,
            site: Site::unless_home(site),
        };
        SparkScheduleSlot { metadata, spec }
    }
}
