//! A client, and the part of the cluster that it serves.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use sparkgate_core::object::meta;

use super::{ApiError, Cache, Collection, View, budget::Budget, endpoint::Endpoint, watch::Watch};
use crate::concurrency::Changes;

#[derive(Clone)]
pub struct Connection {
    pub(super) endpoint: Arc<Endpoint>,
    pub budget: Arc<Budget>,
    /// The API server's URL.
    pub server: String,
    /// The namespace of the kubeconfig's context, or the pod's own.
    pub default_namespace: String,
    /// "" alone stands for all.
    pub(super) namespaces: BTreeSet<String>,
    pub(super) watch_period: Duration,
    pub changes: Arc<Changes>,
}

impl Connection {
    /// A connection to another cluster, with a budget of its own. It has no client yet.
    pub fn to_target(&self, name: &str) -> Self {
        let (endpoint, changes) = (Endpoint::of_target(name), self.changes.for_target(name));
        Self { endpoint, changes, budget: Budget::new(), server: String::new(), ..self.clone() }
    }

    /// All requests from now on go as the other's do.
    pub fn use_client_of(&self, other: &Self) {
        self.endpoint.set_client(other.endpoint.client().ok());
    }

    /// The same connection, for watches on these namespaces.
    pub fn within(&self, namespaces: BTreeSet<String>) -> Self {
        Self { namespaces, ..self.clone() }
    }

    /// The UID of the namespace `kube-system`, which lasts as long as the cluster does.
    pub async fn read_identity(&self) -> Result<String, ApiError> {
        let found = self.collection("v1", "namespaces", "").get("kube-system").await?;
        let uid = found.map(|namespace| meta(&namespace, "uid").to_owned()).filter(|uid| !uid.is_empty());
        uid.ok_or_else(|| ApiError::Unreadable("the cluster has no namespace kube-system".into()))
    }

    /// A namespace's objects, or with "" those of all.
    pub fn collection(&self, api_version: &str, plural: &str, namespace: &str) -> Collection {
        Collection::new(&self.endpoint, &self.budget, api_version, plural, namespace)
    }

    /// The served namespaces, or "" alone for all.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.namespaces.iter().map(String::as_str)
    }

    pub fn serves(&self, namespace: &str) -> bool {
        self.scopes().any(|scope| scope.is_empty() || scope == namespace)
    }

    /// Keeps the cache filled with the collection, whose namespace is `scope`. It never ends.
    pub fn watch<T: View>(
        &self,
        cache: &Arc<Cache<T>>,
        collection: Collection,
        scope: &str,
        filter: &[(&'static str, &str)],
    ) -> impl Future<Output = ()> + Send + use<T> {
        let filter = filter.iter().map(|(key, value)| (*key, (*value).to_owned())).collect();
        Watch { filter, ..self.plain_watch(cache, collection, scope) }.run()
    }

    /// The same for a resource that the cluster may lack.
    pub fn watch_optional<T: View>(
        &self,
        cache: &Arc<Cache<T>>,
        collection: Collection,
        scope: &str,
    ) -> impl Future<Output = ()> + Send + use<T> {
        Watch { is_optional: true, ..self.plain_watch(cache, collection, scope) }.run()
    }

    fn plain_watch<T>(&self, cache: &Arc<Cache<T>>, collection: Collection, scope: &str) -> Watch<T> {
        let (cache, changes, period) = (cache.clone(), self.changes.clone(), self.watch_period);
        Watch { cache, changes, collection, scope: scope.into(), filter: Vec::new(), period, is_optional: false }
    }

    /// A [`Self::watch`] for each served namespace.
    pub fn watches<T: View>(
        &self,
        cache: &Arc<Cache<T>>,
        api_version: &str,
        plural: &str,
        filter: &[(&'static str, &str)],
    ) -> Vec<impl Future<Output = ()> + Send + use<T>> {
        self.scopes()
            .map(|scope| self.watch(cache, self.collection(api_version, plural, scope), scope, filter))
            .collect()
    }
}
