//! SparkProfiles.

use std::error::Error;

use serde::Deserialize;
use serde_json::{Value, json};
use sparkgate_core::{
    name::Name,
    object::{meta, version_of},
    profile::Profile,
};
use sparkgate_crds::{ProfileSpec, ProfileStatus};

use super::Store;
use crate::kubernetes::{ApiError, View};

pub struct SeenProfile {
    pub profile: Profile,
    /// Why its spec cannot be decoded, if it cannot. `profile` then has only its name.
    pub fault: Option<String>,
    pub generation: Option<i64>,
    pub status: ProfileStatus,
    version: u64,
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

impl Store {
    pub async fn set_profile_status(&self, seen: &SeenProfile, status: &ProfileStatus) -> Result<(), ApiError> {
        self.profiles.set_status(&seen.profile.name, seen.version, json!(status)).await
    }
}
