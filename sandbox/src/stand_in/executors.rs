//! The executors of a simulated driver, which the stand-in node creates and deletes as Spark would.

use kube::{Api, ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{container::Program, pods};

/// What the driver asks for: a count and labels.
fn wanted_executors(driver: &DynamicObject) -> Value {
    let wanted = driver.annotations().get(&pods::executors_annotation());
    wanted.and_then(|wanted| serde_json::from_str(wanted).ok()).unwrap_or_default()
}

/// The number and name of each of the driver's executors.
fn executors(driver: &DynamicObject) -> impl Iterator<Item = (u64, String)> + use<> {
    let prefix = format!("{}-{:.8}", driver.name_any().trim_end_matches("-driver"), driver.uid().unwrap_or_default());
    (1..=wanted_executors(driver)["count"].as_u64().unwrap_or(0))
        .map(move |number| (number, format!("{prefix}-exec-{number}")))
}

pub async fn start(api: &Api<DynamicObject>, driver: &DynamicObject) -> kube::Result<()> {
    let (mut annotations, mut labels) = (driver.annotations().clone(), wanted_executors(driver)["labels"].take());
    annotations.remove(&pods::executors_annotation());
    annotations.remove(&Program::annotation());
    let owner = pods::owner(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": driver.metadata}), false);
    for (number, name) in executors(driver) {
        labels["spark-exec-id"] = number.to_string().into();
        let metadata = json!({"name": name, "labels": labels, "annotations": annotations, "ownerReferences": [owner]});
        match pods::create(api, pods::pod(metadata, &["spark-kubernetes-executor"])).await {
            // Spark goes on without an executor that the cluster refuses.
            Ok(_) | Err(kube::Error::Api(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// By name, since a selector would make the API server go through the whole namespace.
pub async fn delete(api: &Api<DynamicObject>, driver: &DynamicObject) -> kube::Result<()> {
    for (_, executor) in executors(driver) {
        pods::delete(api, &executor).await?;
    }
    Ok(())
}
