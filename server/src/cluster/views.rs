//! What is kept of each watched resource.

use std::{collections::BTreeMap, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;
use sparkgate_crds::{FORMAT, NAME_LABEL, RUN_ID_LABEL, Record, SparkRun, SparkScheduleSlot, SparkSlot};

use super::{
    api::{meta, version_of},
    cache::View,
};
use crate::{
    adapter::Kind,
    intake::Schema,
    name::Name,
    observed::{Application, Pod, PodEvent, QUEUE_LABEL, Role, Workload},
};

fn decode<T: DeserializeOwned>(mut object: Value) -> Result<T, String> {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    serde_json::from_value(object).map_err(|error| error.to_string())
}

/// Writing back an object of a later format would drop the fields that this version does not know.
fn decode_stored<T: DeserializeOwned>(object: Value) -> Result<T, String> {
    match object["spec"]["format"].as_i64() {
        Some(format) if format > FORMAT.into() => Err(format!("it has format {format}, from a later sparkgate")),
        _ => decode(object),
    }
}

fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

impl View for SparkSlot {
    fn weight(&self) -> usize {
        self.spec.manifest_bytes()
    }

    fn decode(object: Value) -> Result<Self, String> {
        decode_stored(object)
    }
}

impl View for SparkScheduleSlot {
    fn decode(object: Value) -> Result<Self, String> {
        decode_stored(object)
    }
}

impl View for Workload {
    fn group(object: &Value) -> &str {
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let is_ours = |owner: &&Value| {
            owner["apiVersion"]
                .as_str()
                .zip(owner["kind"].as_str())
                .and_then(|(api, kind)| Kind::of(api, kind))
                .is_some()
        };
        owners.find(is_ours).and_then(|owner| owner["name"].as_str()).unwrap_or_default()
    }

    fn decode(object: Value) -> Result<Self, String> {
        Ok(Self::read(&object, version_of(&object)))
    }

    fn inherit(&mut self, earlier: &Self) {
        Workload::inherit(self, earlier);
    }
}

/// For a kind of which only the CRD is watched.
impl View for () {
    fn decode(_: Value) -> Result<Self, String> {
        Ok(())
    }
}

/// A SparkRun.
pub struct Archived {
    pub uid: String,
    pub record: Record,
}

impl View for Archived {
    fn group(object: &Value) -> &str {
        label(object, NAME_LABEL).unwrap_or_default()
    }

    fn decode(object: Value) -> Result<Self, String> {
        let run: SparkRun = decode_stored(object)?;
        Ok(Self { uid: run.metadata.uid.unwrap_or_default(), record: run.spec.record })
    }
}

impl View for Pod {
    fn group(object: &Value) -> &str {
        Kind::all().find_map(|kind| label(object, kind.adapter().name_label())).unwrap_or_default()
    }

    fn decode(object: Value) -> Result<Self, String> {
        decode(object).map(Self::read)
    }

    fn inherit(&mut self, earlier: &Self) {
        Pod::inherit(self, earlier);
    }

    fn outlives_deletion(&self) -> bool {
        self.role == Role::Driver && self.run_id.is_some()
    }
}

impl View for PodEvent {
    fn group(object: &Value) -> &str {
        object["involvedObject"]["name"].as_str().unwrap_or_default()
    }

    fn decode(event: Value) -> Result<Self, String> {
        Ok(Self::read(&event, version_of(&event)))
    }
}

impl View for Application {
    fn decode(object: Value) -> Result<Self, String> {
        let kind =
            Kind::of(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default());
        let kind = kind.ok_or("it is of no supported kind")?;
        let name = Name::new(meta(&object, "namespace"), meta(&object, "name"));
        let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
        Ok(Self {
            kind,
            uid: meta(&object, "uid").into(),
            version: version_of(&object),
            run_id: label(&object, RUN_ID_LABEL).map(Into::into),
            queued: label(&object, QUEUE_LABEL).is_some(),
            deleting: !meta(&object, "deletionTimestamp").is_empty(),
            finalizers: finalizers.filter_map(Value::as_str).map(Into::into).collect(),
            report: kind.adapter().report(&name, &object).map_err(|error| error.to_string())?,
        })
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
    fn decode(crd: Value) -> Result<Self, String> {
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
