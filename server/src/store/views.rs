//! What the store's caches keep of each object.

use std::error::Error;

use serde_json::Value;
use sparkgate_core::{object::label, run::Run, schedule::ScheduleSlot, slot::Slot};
use sparkgate_crds::{Format, NAME_LABEL, Stored};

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

/// A finished run that has moved out of its slot, into a SparkRun.
pub struct Retired {
    /// The SparkRun's.
    pub(super) uid: String,
    pub run: Run,
}

impl View for Retired {
    fn group(object: &Value) -> &str {
        label(object, NAME_LABEL).unwrap_or_default()
    }

    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        let Stored { metadata, value: run } = decode(object)?;
        Ok(Self { uid: metadata.uid.unwrap_or_default(), run })
    }
}
