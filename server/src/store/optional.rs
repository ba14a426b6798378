//! A kind of object that a platform team writes, in a served namespace or the gateway's own. A cluster may lack its CRD.

use std::sync::Arc;

use serde_json::{Value, json};
use sparkgate_core::{name::Name, observed::Observation};
use sparkgate_crds::API_VERSION;
use tokio::task::JoinSet;

use crate::kubernetes::{ApiError, Cache, Collection, Connection, View};

pub struct Optional<T> {
    pub cache: Arc<Cache<T>>,
    connection: Connection,
    plural: &'static str,
    gateway_namespace: String,
}

impl<T: View> Optional<T> {
    pub(super) fn new(
        connection: &Connection,
        plural: &'static str,
        gateway_namespace: &str,
        changed: impl Fn(Name) + Send + Sync + 'static,
    ) -> Self {
        let cache = Cache::new(&connection.changes, changed);
        Self { cache, connection: connection.clone(), plural, gateway_namespace: gateway_namespace.into() }
    }

    /// For a kind that counts only in the gateway's namespace.
    pub(super) fn only_own(self) -> Self {
        Self { connection: self.connection.within(Default::default()), ..self }
    }

    /// The namespaces that are watched, or "" alone for all.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        let own = Some(self.gateway_namespace.as_str()).filter(|own| !self.connection.serves(own));
        self.connection.scopes().chain(own)
    }

    pub(super) fn start(&self, tasks: &mut JoinSet<()>) {
        tasks
            .extend(self.scopes().map(|scope| self.connection.watch_optional(&self.cache, self.objects(scope), scope)));
    }

    pub fn has_tried(&self) -> bool {
        self.scopes().all(|scope| self.cache.has_tried(scope))
    }

    fn objects(&self, namespace: &str) -> Collection {
        self.connection.collection(API_VERSION, self.plural, namespace)
    }

    pub async fn read(&self, name: &Name) -> Result<Option<Arc<T>>, ApiError> {
        let objects = self.objects(&name.namespace);
        match objects.get(&name.name).await {
            Err(error) if objects.is_not_installed(&error).await => Ok(None),
            found => Ok(found?.map(|object| self.cache.learn(object)).transpose()?),
        }
    }

    /// From the cache, unless that cannot be relied on.
    pub async fn get(&self, name: &Name) -> Result<Option<Arc<T>>, ApiError> {
        match self.cache.get(name) {
            Observation::Present(found) => Ok(Some(found)),
            Observation::Absent => Ok(None),
            Observation::Unreadable(_) => self.read(name).await,
        }
    }

    /// Looks in the namespace, and then in the gateway's. That there is none is confirmed live, since it may be new.
    pub async fn find(&self, namespace: &str, name: &str) -> Result<Option<(Name, Arc<T>)>, ApiError> {
        for is_live in [false, true] {
            for name in [Name::new(namespace, name), Name::new(&self.gateway_namespace, name)] {
                let found = if is_live { self.read(&name).await } else { self.get(&name).await };
                if let Some(found) = found? {
                    return Ok(Some((name, found)));
                }
            }
        }
        Ok(None)
    }

    /// `None` if there is no such object.
    pub(super) async fn patch(&self, name: &Name, patch: &Value) -> Result<Option<Arc<T>>, ApiError> {
        let objects = self.objects(&name.namespace);
        match objects.patch(&name.name, patch).await {
            Err(error) if error.is_absence_of(&name.name) || objects.is_not_installed(&error).await => Ok(None),
            patched => Ok(Some(self.cache.learn(patched?)?)),
        }
    }

    pub(super) async fn create(&self, namespace: &str, object: &Value) -> Result<Arc<T>, ApiError> {
        Ok(self.cache.learn(self.objects(namespace).create(object).await?)?)
    }

    /// Stores the status if the object is still at this version.
    pub(super) async fn set_status(&self, name: &Name, version: u64, status: Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "status": status});
        let patched = self.objects(&name.namespace).patch(&format!("{}/status", name.name), &patch).await?;
        Ok(self.cache.learn(patched).map(drop)?)
    }
}
