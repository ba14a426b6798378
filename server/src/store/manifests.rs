//! Reads and writes of SparkManifests. They are never listed or watched, and without their CRD none is kept.

use std::sync::Once;

use jiff::SignedDuration;
use kube::core::ObjectMeta;
use serde_json::json;
use sparkgate_core::{name::Name, run::Run};
use sparkgate_crds::{API_VERSION, KeptManifest, NAME_LABEL, SparkManifest};

use super::Store;
use crate::{
    kubernetes::{ApiError, Collection},
    time::clock,
};

/// A missing right may be granted in a moment. After this long the slot is rid of the manifest all the same.
const WAIT_FOR_RIGHT: SignedDuration = SignedDuration::from_mins(10);

fn object_name(name: &Name, run_id: &str) -> String {
    format!("{}.{run_id}", name.name)
}

impl Store {
    fn manifests(&self, namespace: &str) -> Collection {
        self.connection.collection(API_VERSION, "sparkmanifests", namespace)
    }

    /// Copies the manifest that the run has in its slot, if it has one. After a success the slot can do without it.
    pub async fn keep_manifest(&self, run: &Run) -> Result<(), ApiError> {
        let slot_uid = self.last_seen_slot(&run.name).and_then(|slot| slot.metadata.uid.clone());
        let (Some(packed), Some(slot_uid)) = (run.kept_manifest.in_slot(), slot_uid) else { return Ok(()) };
        // The slot outlives all its runs, so the garbage collector removes what retention misses.
        let owner = json!({"apiVersion": API_VERSION, "kind": "SparkSlot", "name": run.name.name, "uid": slot_uid});
        let metadata = ObjectMeta {
            name: Some(object_name(&run.name, &run.id)),
            labels: Some([(NAME_LABEL.into(), run.name.name.clone())].into()),
            owner_references: serde_json::from_value(json!([owner])).ok(),
            ..ObjectMeta::default()
        };
        let object = SparkManifest { metadata, spec: KeptManifest { format: 1, packed: packed.into() } };
        let is_old = clock::now().duration_since(run.accepted_at) > WAIT_FOR_RIGHT;
        match self.manifests(&run.name.namespace).create(&object).await {
            Err(error) if error.is_conflict() => Ok(()),
            Err(error) if error.code() == Some(404) || error.is_refusal() || (error.code() == Some(403) && is_old) => {
                static WARNING: Once = Once::new();
                WARNING.call_once(|| {
                    tracing::warn!("cannot create SparkManifests, so runs cannot be rerun: {}", error.for_log())
                });
                Ok(())
            }
            created => created.map(drop),
        }
    }

    /// In its packed form. Without the CRD it fails, with 404.
    pub async fn read_manifest(&self, name: &Name, run_id: &str) -> Result<Option<String>, ApiError> {
        let found = self.manifests(&name.namespace).get(&object_name(name, run_id)).await?;
        Ok(found.and_then(|object| object["spec"]["packed"].as_str().map(Into::into)))
    }

    pub(super) async fn delete_manifest(&self, run: &Run) -> Result<(), ApiError> {
        match self.manifests(&run.name.namespace).delete_by_name(&object_name(&run.name, &run.id)).await {
            // Without the CRD, or the right to it, none was made.
            Err(error) if !matches!(error.code(), Some(403 | 404)) => Err(error),
            _ => Ok(()),
        }
    }
}
