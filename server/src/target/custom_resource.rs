//! A custom resource that a cluster may lack, or gain while the server runs.

use std::sync::Arc;

use futures::future::join_all;
use sparkgate_core::{
    adapter::ResourceType,
    name::Name,
    observed::{Observation, Unreadable},
};

use super::Definition;
use crate::kubernetes::{ApiError, Cache, Collection, Connection, View};

pub fn definitions(connection: &Connection) -> Collection {
    connection.collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
}

pub struct CustomResource<T> {
    resource: ResourceType,
    pub objects: Arc<Cache<T>>,
    definition: Arc<Cache<Definition>>,
    connection: Connection,
}

impl<T: View> CustomResource<T> {
    pub fn new(
        connection: &Connection,
        resource: ResourceType,
        changed: impl Fn(Name) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let changes = connection.changes.clone();
        Arc::new(Self {
            resource,
            objects: Cache::new(&connection.changes, changed),
            definition: Cache::new(&connection.changes, move |_| changes.health_changed()),
            connection: connection.clone(),
        })
    }

    fn id(&self) -> Name {
        Name::new("", &self.resource.crd_name())
    }

    /// The `group/version` that the cluster serves, or `Absent` if it is known not to have the CRD.
    pub fn api_version(&self) -> Observation<String> {
        // A CRD once seen is not in doubt: the watch on its objects would fail without it.
        match self.definition.last_seen(&self.id()).and_then(|definition| definition.api_version.clone()) {
            Some(api_version) => Observation::Present(api_version),
            None => self.definition.get(&self.id()).known().map(|_| None).into(),
        }
    }

    pub fn last_seen_definition(&self) -> Option<Arc<Definition>> {
        self.definition.last_seen(&self.id()).filter(|crd| crd.api_version.is_some())
    }

    /// The CRD, confirmed by a live read unless it is cached and serves this version.
    pub async fn definition(&self, api_version: &str) -> Result<Option<Arc<Definition>>, ApiError> {
        if let Some(cached) = self.definition.last_seen(&self.id()).filter(|crd| crd.schemas.contains_key(api_version))
        {
            return Ok(Some(cached));
        }
        let crd = definitions(&self.connection).get(&self.resource.crd_name()).await?;
        Ok(crd.map(|crd| self.definition.learn(crd)).transpose()?)
    }

    /// The namespace's objects, unless the CRD is not installed.
    pub fn collection(&self, namespace: &str) -> Result<Option<Collection>, Unreadable> {
        let api_version = self.api_version().known()?;
        Ok(api_version.map(|api_version| self.connection.collection(&api_version, self.resource.plural, namespace)))
    }

    /// The same, for a request that presumes that it is.
    pub fn installed(&self, namespace: &str) -> Result<Collection, Unreadable> {
        let missing = || Unreadable::Failed(format!("the CRD {} is not installed", self.resource.crd_name()));
        self.collection(namespace)?.ok_or_else(missing)
    }

    /// Why the namespace's objects are unknown. Without the CRD there are none, which is no fault.
    pub fn fault(&self, namespace: &str) -> Option<Unreadable> {
        self.api_version().known().map_or_else(Some, |installed| installed.and_then(|_| self.objects.fault(namespace)))
    }

    /// Watches the CRD, and its objects in the connection's namespaces for as long as it is installed.
    pub async fn run(self: Arc<Self>, connection: Connection) {
        tokio::join!(self.clone().follow_definition(), self.follow_objects(&connection));
    }

    pub async fn follow_definition(self: Arc<Self>) {
        let selector = format!("metadata.name={}", self.resource.crd_name());
        self.connection
            .watch(&self.definition, definitions(&self.connection), "", &[("fieldSelector", &selector)])
            .await;
    }

    async fn follow_objects(&self, connection: &Connection) {
        let mut health = self.connection.changes.health();
        loop {
            let served = self.api_version().known().ok().flatten();
            let watches = served
                .iter()
                .flat_map(|api_version| connection.watches(&self.objects, api_version, self.resource.plural, &[]));
            let watching = async {
                join_all(watches).await;
                std::future::pending().await
            };
            let outdated = async {
                while self.api_version().known().ok().flatten() == served && health.changed().await.is_ok() {}
            };
            tokio::select! {
                () = watching => {}
                () = outdated => {}
            }
            for scope in connection.scopes().filter(|_| served.is_some()) {
                self.objects.set_fault(
                    scope,
                    Some(Unreadable::Failed(format!("the CRD {} has changed", self.resource.crd_name()))),
                );
            }
        }
    }
}
