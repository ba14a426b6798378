//! Apache's SparkCluster. It runs until it is stopped; its master stands for a driver, and its workers for executors.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sparkgate_text::clip;

use super::{
    Adapter, Companion, Failure, Language, Phase, Report, ResourceType, Restart,
    apache_fields::Resource,
    layout::{self, Layout},
    submit_error,
};
use crate::{name::Name, refusal::Refusal};

pub struct ApacheCluster;

/// A StatefulSet's name must leave room for a hash in a label value, or it silently gets no pods.
const MAX_NAME: usize = 52 - "-master".len();
const POD_LABELS: [&str; 2] = [
    "/spec/masterSpec/statefulSetSpec/template/metadata/labels",
    "/spec/workerSpec/statefulSetSpec/template/metadata/labels",
];

impl Adapter for ApacheCluster {
    fn resource(&self) -> ResourceType {
        ResourceType { group: "spark.apache.org", kind: "SparkCluster", plural: "sparkclusters" }
    }

    fn language(&self) -> Language {
        Language::Java
    }

    fn layout(&self) -> &'static Layout {
        &layout::APACHE_CLUSTER
    }

    fn name_label(&self) -> &'static str {
        "spark.operator/spark-cluster-name"
    }

    fn pod_labels(&self) -> &'static [&'static str] {
        &POD_LABELS
    }

    fn prepare(&self, manifest: &mut Value) -> Result<Option<i64>, Refusal> {
        if manifest["metadata"]["name"].as_str().is_some_and(|name| name.len() > MAX_NAME) {
            return Err(Refusal::invalid_manifest(format!("a SparkCluster's name has at most {MAX_NAME} characters")));
        }
        for mut path in POD_LABELS {
            // An export has these maps only because the run's id was put in them.
            while let Some((parent, key)) = path.rsplit_once('/').filter(|_| manifest.pointer(path) == Some(&json!({})))
            {
                manifest.pointer_mut(parent).and_then(Value::as_object_mut).map(|map| map.remove(key));
                path = parent;
            }
        }
        Ok(None)
    }

    fn label_fields(&self, label: &str) -> Vec<(&'static str, String)> {
        POD_LABELS.map(|map| (map, label.into())).into()
    }

    fn own_retries(&self, _: &Value) -> Option<&'static str> {
        Some("a SparkCluster's pods are brought back by its StatefulSets")
    }

    fn guards_submissions(&self) -> bool {
        true
    }

    fn driver_name(&self, name: &Name, _: &Value) -> String {
        format!("{}-master-0", name.name)
    }

    fn companions(&self, name: &Name, _: &Value) -> Vec<Companion> {
        ["master", "worker"].map(|role| ("v1", "services", format!("{}-{role}-svc", name.name))).into()
    }

    fn pod_controllers(&self, name: &Name) -> Vec<Companion> {
        ["master", "worker"].map(|role| ("apps/v1", "statefulsets", format!("{}-{role}", name.name))).into()
    }

    fn submission_of(&self, _: &str, _: &BTreeMap<String, String>) -> Option<String> {
        None
    }

    fn report(&self, name: &Name, object: &Value) -> Result<Report, serde_json::Error> {
        let Resource { spec, status } = Resource::deserialize(object)?;
        let state = status.current_state.current_state_summary.as_str();
        let phase = match state {
            "" | "Submitted" if spec.suspend => Phase::Suspended,
            "" | "Submitted" => Phase::New,
            "SchedulingFailure" | "Failed" | "ResourceReleased" => {
                let cause = status
                    .state_transition_history
                    .values()
                    .find(|state| state.current_state_summary == "SchedulingFailure");
                Phase::Failed(Failure::Operator, submit_error::failure(&cause.unwrap_or(&status.current_state).message))
            }
            _ => Phase::Active,
        };
        Ok(Report {
            phase,
            state: (!state.is_empty()).then(|| clip(state, 64)),
            // Its StatefulSet brings the master back, however it ends.
            restart: Restart::Endless,
            driver_name: self.driver_name(name, object),
            ..Report::default()
        })
    }
}
