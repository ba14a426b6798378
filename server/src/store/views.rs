//! What the store's caches keep of each object.

use std::{collections::BTreeMap, error::Error};

use serde::Deserialize;
use serde_json::Value;
use sparkgate_core::{
    name::Name,
    object::{meta, version_of},
    profile::Profile,
    queue::{Caps, Counts, Ledger},
    schedule::ScheduleSlot,
    slot::Slot,
};
use sparkgate_crds::{Format, ProfileSpec, ProfileStatus, QueueSpec, QueueStatus, Stored, TargetSpec};

use crate::kubernetes::View;

fn decode<T: Format>(mut object: Value) -> Result<Stored<T>, Box<dyn Error>> {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    Ok(Stored::read(object)?)
}

impl View for Stored<Slot> {
    fn weight(&self) -> usize {
        self.value.manifest_bytes()
    }

    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        decode(object)
    }
}

impl View for Stored<ScheduleSlot> {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        decode(object)
    }
}

pub struct SeenProfile {
    pub profile: Profile,
    /// Why its spec cannot be decoded, if it cannot. `profile` then has only its name.
    pub fault: Option<String>,
    pub generation: Option<i64>,
    pub status: ProfileStatus,
    pub(super) version: u64,
}

impl View for SeenProfile {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        let spec = Option::<ProfileSpec>::deserialize(&object["spec"]);
        let name = Name::new(meta(&object, "namespace"), meta(&object, "name"));
        Ok(Self {
            fault: spec.as_ref().err().map(|error| format!("spec: {error}")),
            profile: spec.ok().flatten().unwrap_or_default().into_profile(name),
            generation: object["metadata"]["generation"].as_i64(),
            status: ProfileStatus::deserialize(&object["status"]).unwrap_or_default(),
            version: version_of(&object),
        })
    }
}

pub struct SeenQueue {
    pub caps: Caps,
    pub ledger: Ledger,
    /// As its status has them, if it has one.
    pub counts: Option<Counts>,
    pub(super) version: u64,
}

impl View for SeenQueue {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        let status = Option::<QueueStatus>::deserialize(&object["status"])?;
        Ok(Self {
            caps: Option::<QueueSpec>::deserialize(&object["spec"])?.unwrap_or_default().caps(),
            ledger: status.as_ref().map(QueueStatus::ledger).unwrap_or_default(),
            counts: status.as_ref().map(QueueStatus::counts),
            version: version_of(&object),
        })
    }
}

#[derive(Default)]
pub struct SeenTarget {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub created: String,
    pub spec: TargetSpec,
}

impl View for SeenTarget {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        Ok(Self {
            name: meta(&object, "name").into(),
            labels: Option::deserialize(&object["metadata"]["labels"])?.unwrap_or_default(),
            created: meta(&object, "creationTimestamp").into(),
            spec: Option::deserialize(&object["spec"])?.unwrap_or_default(),
        })
    }
}
