//! The pods of a simulated job.

use std::collections::BTreeMap;

use kube::{
    Api, Client,
    api::{DeleteParams, DynamicObject, PostParams},
};
use serde_json::{Value, json};

use super::{EVENT, job::PREFIX};

pub const DRIVER_CONTAINER: &str = "spark-kubernetes-driver";
pub const SIMULATED_IMAGE: &str = "simulated:1";

/// On a driver: the executors that it asks for once it runs, as JSON.
pub fn executors_annotation() -> String {
    format!("{PREFIX}executors")
}

pub fn strings(map: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(map.clone()).unwrap_or_default()
}

pub fn texts(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap_or_default()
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
    let containers: Vec<Value> =
        containers.iter().map(|name| json!({"name": name, "image": SIMULATED_IMAGE})).collect();
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"restartPolicy": "Never", "containers": containers}})
}

pub async fn create(api: &Api<DynamicObject>, object: Value) -> kube::Result<DynamicObject> {
    api.create(&PostParams::default(), &serde_json::from_value(object).map_err(kube::Error::SerdeError)?).await
}

/// An Event marks the start of a name's first submission, for tests to wait on.
pub async fn announce_submission(client: &Client, application: &Value) {
    let text = |field: &str| application["metadata"][field].as_str().unwrap_or_default();
    let about = json!({"kind": application["kind"], "namespace": text("namespace"), "name": text("name")});
    let metadata = json!({"name": format!("{}.submitting", text("name"))});
    let event = json!({"metadata": metadata, "involvedObject": about, "reason": "Submitting", "message": "a simulated submission"});
    let _ = create(&EVENT.within(client, text("namespace")), event).await;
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
