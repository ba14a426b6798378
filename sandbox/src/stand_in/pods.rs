//! The pods of a simulated job.

use std::collections::BTreeMap;

use kube::{
    Api,
    api::{DeleteParams, DynamicObject, PostParams},
};
use serde_json::{Value, json};

use super::job::PREFIX;

pub const DRIVER_CONTAINER: &str = "spark-kubernetes-driver";

/// On a driver: the executors that it asks for once it runs, as JSON.
pub fn executors_annotation() -> String {
    format!("{PREFIX}executors")
}

pub fn strings(map: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(map.clone()).unwrap_or_default()
}

pub fn owner(object: &Value, blocking: bool) -> Value {
    let metadata = &object["metadata"];
    json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"], "uid": metadata["uid"],
        "controller": true, "blockOwnerDeletion": blocking,
    })
}

/// A pod with these containers and this metadata.
pub fn pod(metadata: Value, containers: &[&str]) -> Value {
    let containers: Vec<Value> = containers.iter().map(|name| json!({"name": name, "image": "simulated"})).collect();
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"restartPolicy": "Never", "containers": containers}})
}

pub async fn create(api: &Api<DynamicObject>, object: Value) -> kube::Result<DynamicObject> {
    api.create(&PostParams::default(), &serde_json::from_value(object).map_err(kube::Error::SerdeError)?).await
}

/// Deletes by name alone, as the operators do.
pub async fn delete(api: &Api<DynamicObject>, name: &str) -> kube::Result<()> {
    match api.delete(name, &DeleteParams::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// How a pod's container has ended, if it has.
pub fn terminated<'a>(pod: &'a Value, container: &str) -> Option<&'a Value> {
    let status = pod["status"]["containerStatuses"].as_array()?.iter().find(|status| status["name"] == container)?;
    status["state"].get("terminated")
}
