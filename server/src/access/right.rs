//! What a call needs its caller to be allowed.

use serde::Serialize;
use sparkgate_core::{
    adapter::{Kind, ResourceType},
    name::Name,
};

/// A right, as a SubjectAccessReview names it. An empty namespace or name stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Right {
    pub(super) verb: &'static str,
    pub(super) group: &'static str,
    pub(super) resource: &'static str,
    pub(super) subresource: &'static str,
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Right {
    pub fn new(verb: &'static str, resource: ResourceType, name: &Name) -> Self {
        // Kubernetes knows no name yet when it authorises a create.
        let object = if verb == "create" { "" } else { &name.name };
        let (group, resource) = (resource.group, resource.plural);
        Self { verb, group, resource, subresource: "", namespace: name.namespace.clone(), name: object.into() }
    }

    pub fn on_pods(verb: &'static str, subresource: &'static str, namespace: &str) -> Self {
        Self { verb, group: "", resource: "pods", subresource, namespace: namespace.into(), name: String::new() }
    }

    /// The verb for each kind of application.
    pub fn on_any_kind(verb: &'static str, name: &Name) -> Vec<Self> {
        Kind::all().map(|kind| Self::new(verb, kind.resource(), name)).collect()
    }

    pub(super) fn for_all_names(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }
}
