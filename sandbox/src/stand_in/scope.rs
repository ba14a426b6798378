//! What a stand-in's controller serves, and what it does after an error.

use std::time::Duration;

use kube::{Api, Client, api::DynamicObject, runtime::controller::Action};

use super::{SparkSubmit, Type};

/// The part of a cluster that a stand-in serves.
#[derive(Clone)]
pub struct Scope {
    pub client: Client,
    pub namespace: Option<String>,
    /// What an operator calls for jobs that are not simulated. It takes a real node.
    pub spark: Option<SparkSubmit>,
}

impl Scope {
    pub fn new(client: &Client, namespace: Option<&str>) -> Self {
        Self { client: client.clone(), namespace: namespace.map(Into::into), spark: None }
    }

    pub(super) fn all(&self, kind: Type) -> Api<DynamicObject> {
        match &self.namespace {
            Some(namespace) => kind.within(&self.client, namespace),
            None => Api::all_with(self.client.clone(), &kind.resource()),
        }
    }
}

pub fn try_again<K, C>(_: std::sync::Arc<K>, error: &kube::Error, _: std::sync::Arc<C>) -> Action {
    tracing::debug!("a stand-in will try again: {error}");
    Action::requeue(Duration::from_millis(100))
}
