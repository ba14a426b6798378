//! What the target's caches keep of each object.

use std::{collections::BTreeMap, error::Error, sync::Arc};

use serde_json::Value;
use sparkgate_core::{
    adapter::Kind,
    intake::Schema,
    object::{owners, version_of},
    observed::{Application, Pod, PodEvent, Workload},
};

use crate::{kubernetes::View, time::clock};

impl View for Workload {
    fn group(object: &Value) -> &str {
        let owner = owners(object).find(|owner| Kind::named_in(owner).is_some());
        owner.and_then(|owner| owner["name"].as_str()).unwrap_or_default()
    }

    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        Ok(Self::read(&object, version_of(&object)))
    }

    fn inherit(&mut self, earlier: &Self) {
        Workload::inherit(self, earlier);
    }
}

/// For a kind of which only the CRD is watched.
impl View for () {
    fn decode(_: Value) -> Result<Self, Box<dyn Error>> {
        Ok(())
    }
}

impl View for Pod {
    fn group(object: &Value) -> &str {
        Self::application_of(object)
    }

    fn decode(mut object: Value) -> Result<Self, Box<dyn Error>> {
        object["metadata"]["managedFields"].take();
        Ok(Self::read(serde_json::from_value(object)?, clock::now()))
    }

    fn inherit(&mut self, earlier: &Self) {
        Pod::inherit(self, earlier);
    }

    fn outlives_deletion(&self) -> bool {
        Pod::outlives_deletion(self)
    }
}

impl View for PodEvent {
    fn group(object: &Value) -> &str {
        object["involvedObject"]["name"].as_str().unwrap_or_default()
    }

    fn decode(event: Value) -> Result<Self, Box<dyn Error>> {
        Ok(Self::read(&event, version_of(&event)))
    }
}

impl View for Application {
    fn decode(object: Value) -> Result<Self, Box<dyn Error>> {
        Ok(Self::read(&object)?)
    }
}

/// A CRD.
pub struct Definition {
    /// The `group/version` to read objects at, once the API server serves any.
    pub api_version: Option<String>,
    /// The schema of each served `group/version`.
    pub schemas: BTreeMap<String, Arc<Schema>>,
}

impl View for Definition {
    fn decode(crd: Value) -> Result<Self, Box<dyn Error>> {
        let group = crd["spec"]["group"].as_str().unwrap_or_default();
        let api_version = |version: &Value| format!("{group}/{}", version["name"].as_str().unwrap_or_default());
        let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
        let established =
            conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let served: Vec<&Value> = versions.filter(|version| established && version["served"] == true).collect();
        let schema = |version: &Value| Arc::new(Schema::of_resource(group, &version["schema"]["openAPIV3Schema"]));
        Ok(Self {
            api_version: served
                .iter()
                .find(|version| version["storage"] == true)
                .or(served.first())
                .map(|v| api_version(v)),
            schemas: served.iter().map(|version| (api_version(version), schema(version))).collect(),
        })
    }
}
