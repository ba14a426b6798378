//! What the gateway needs to know about a kind of application.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{layout::Layout, memory::MemoryFields, report::Report};
use crate::{name::Name, refusal::Refusal};

/// A kind of custom resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceType {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl ResourceType {
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && api_version.split_once('/').is_some_and(|(group, _)| group == self.group)
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }
}

/// An object that the operator makes beside the pods: its API version, plural and name.
pub type Companion = (&'static str, &'static str, String);

/// What an operator is written in, which decides the values that it can decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    /// Its CRDs do not say how wide an integer is.
    Java,
}

pub trait Adapter: Sync {
    fn resource(&self) -> ResourceType;

    fn language(&self) -> Language;

    /// The pod label whose value is the application's name. Only this operator may use it: the gateway deletes the
    /// pods that have it, and drops it from every manifest.
    fn name_label(&self) -> &'static str;

    /// The maps of labels that reach pods, as JSON pointers.
    fn pod_labels(&self) -> &'static [&'static str];

    /// Readies a manifest that has passed intake, or says why it cannot run. Removes and returns its time
    /// to live in seconds, since the operator would enforce that on a driver which we still follow.
    fn prepare(&self, manifest: &mut Value) -> Result<Option<i64>, Refusal>;

    /// The maps, as JSON pointers, and the keys in them that make every pod of the manifest carry this label.
    fn label_fields(&self, label: &str) -> Vec<(&'static str, String)>;

    /// Why the operator would run this manifest again after a failure, if it would.
    fn own_retries(&self, manifest: &Value) -> Option<&'static str>;

    /// Where profiles find its sizes and images.
    fn layout(&self) -> &'static Layout;

    /// Its fields for the driver's memory, beside Spark's settings.
    fn driver_memory_fields(&self) -> MemoryFields {
        MemoryFields::default()
    }

    /// The name of the object's current driver pod, or of the first if it has no status.
    fn driver_name(&self, name: &Name, object: &Value) -> String;

    /// The objects of a predecessor that could break this manifest's submission.
    fn companions(&self, name: &Name, manifest: &Value) -> Vec<Companion>;

    /// The objects that would bring this kind's pods back, so that no drain is over while they exist.
    fn pod_controllers(&self, _: &Name) -> Vec<Companion> {
        Vec::new()
    }

    /// A merge patch that the object needs just before it is deleted.
    fn before_delete(&self) -> Option<Value> {
        None
    }

    /// Whether the operator's own finalizer holds a deleted object until any submission is over.
    fn guards_submissions(&self) -> bool {
        false
    }

    /// Whether a driver can be gone the moment it exits, and its log with it.
    fn deletes_finished_drivers(&self) -> bool {
        false
    }

    /// The value that a pod shares with the [`Report`] of the submission that made it.
    fn submission_of(&self, pod_name: &str, labels: &BTreeMap<String, String>) -> Option<String>;

    fn report(&self, name: &Name, object: &Value) -> Result<Report, serde_json::Error>;
}
