//! What only a target other than home has: an identity that is checked, and namespaces and credentials that change.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use sparkgate_core::{name::Name, observed::Unreadable};
use tokio::task::JoinSet;

use super::Target;
use crate::kubernetes::{ApiError, Connection};

impl Target {
    pub fn is_home(&self) -> bool {
        self.uid.is_empty()
    }

    /// Keeps the watches going, on whichever namespaces it is to have. It never ends.
    pub async fn follow(self: Arc<Self>) {
        let mut scopes = self.scopes.subscribe();
        loop {
            let (connection, mut tasks) = (self.connection.within(scopes.borrow_and_update().clone()), JoinSet::new());
            let is_served = |namespace: &str| connection.serves(namespace);
            self.pods.forget_scopes(is_served);
            self.pod_events.forget_scopes(is_served);
            self.workloads.objects.forget_scopes(is_served);
            self.applications.iter().for_each(|(_, resource)| resource.objects.forget_scopes(is_served));
            self.start(&mut tasks);
            tasks.spawn(connection.watch(&self.namespaces, connection.collection("v1", "namespaces", ""), "", &[]));
            let _ = scopes.changed().await;
            tasks.shutdown().await;
        }
    }

    pub fn set_scopes(&self, wanted: BTreeSet<String>) {
        self.scopes.send_if_modified(|scopes| std::mem::replace(scopes, wanted.clone()) != wanted);
    }

    /// `proven` is a connection that has just led to this very cluster, if any has.
    pub fn use_connection(&self, proven: Option<&Connection>) {
        proven.inspect(|proven| self.connection.use_client_of(proven));
        if self.is_silent.swap(proven.is_none(), Ordering::Relaxed) != proven.is_none() {
            self.connection.changes.health_changed();
        }
    }

    /// Home has the run's slot, and so its namespace.
    pub fn has_namespace(&self, namespace: &str) -> Result<bool, Unreadable> {
        Ok(self.is_home() || self.namespaces.get(&Name::new("", namespace)).known()?.is_some())
    }

    /// An address can come to lead to another cluster, in which all that we look for would seem gone.
    pub(super) async fn check_identity(&self) -> Result<(), ApiError> {
        let is_same = self.is_home() || self.connection.read_identity().await? == self.uid;
        is_same.then_some(()).ok_or_else(|| ApiError::Unreadable("its address now leads to another cluster".into()))
    }

    /// Whether it was last seen with something of the name's that the gateway has made.
    pub fn has_ours(&self, name: &Name) -> bool {
        let mut applications = self.applications.iter().filter_map(|(_, resource)| resource.objects.last_seen(name));
        applications.any(|it| it.run_id.is_some() || it.has_finalizer())
            || self.last_seen_pods(name).iter().any(|pod| pod.run_id.is_some())
    }
}
