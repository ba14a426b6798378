//! What both fault runs do beside their calls and their blows.

use std::time::Duration;

use fastrand::Rng;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Preconditions},
};
use tokio::time::sleep;

pub const NAMESPACE: &str = "default";

/// Deletes running drivers of the jobs that ask the gateway for retries, about every other one.
pub async fn evict_drivers(kube: kube::Client, mut random: Rng) {
    let pods = kube::Api::<Pod>::namespaced(kube, NAMESPACE);
    let running = ListParams::default().labels("evict,spark-role=driver").fields("status.phase=Running");
    loop {
        sleep(Duration::from_millis(400)).await;
        for pod in pods.list(&running).await.into_iter().flatten().filter(|_| random.u8(..4) == 0) {
            let preconditions = Preconditions { uid: pod.uid(), resource_version: pod.resource_version() };
            drop(pods.delete(&pod.name_any(), &DeleteParams::default().preconditions(preconditions)).await);
        }
    }
}

pub fn setting(name: &str, default: &str) -> Vec<usize> {
    let text = std::env::var(name).unwrap_or_else(|_| default.into());
    text.split(',').map(|number| number.parse().expect(name)).collect()
}
