//! The clusters' state, and the way from a site to its `Target`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use sparkgate_core::{adapter::Kind, name::Name, site::Site};

use super::{census::Census, contact::Contact};
use crate::{kubernetes::Connection, store::Store, target::Target};

pub struct Clusters {
    pub home: Arc<Target>,
    /// Stands for a cluster that has not been reached. Nothing can be read in it.
    pub(super) nowhere: Arc<Target>,
    pub(super) store: Arc<Store>,
    pub(super) connection: Connection,
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) known: RwLock<Known>,
    /// The names that wait until a namespace can be seen again, by its cluster's UID and its name.
    pub(super) parked: Mutex<HashMap<(String, String), HashSet<Name>>>,
}

#[derive(Default)]
pub(super) struct Known {
    /// Home's real UID, or why it is unknown. Without it, a target could be home under another name.
    pub home_uid: Option<Result<String, String>>,
    /// By context.
    pub contacts: BTreeMap<String, Arc<Mutex<Contact>>>,
    /// By UID.
    pub remotes: BTreeMap<String, Arc<Target>>,
    /// At most a second old.
    pub census: Census,
    /// What each cluster that has a SparkTarget is called now, by UID.
    pub names: HashMap<String, String>,
    /// The UIDs of those that keep nothing for inspection.
    pub emptying: HashSet<String>,
}

impl Clusters {
    /// Home's jobs and the store share a connection, and so its budget.
    pub fn new(connection: Connection, store: Arc<Store>, kubeconfig: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self {
            home: Target::new(connection.clone(), ""),
            nowhere: Target::new(connection.to_target("unknown"), "unknown"),
            kubeconfig: kubeconfig.filter(|path| !path.as_os_str().is_empty()),
            known: RwLock::default(),
            parked: Mutex::default(),
            store,
            connection,
        })
    }

    pub fn target(&self, site: &Site) -> Arc<Target> {
        self.target_with(&site.uid)
    }

    pub(super) fn target_with(&self, uid: &str) -> Arc<Target> {
        if uid.is_empty() {
            self.home.clone()
        } else {
            self.known.read().remotes.get(uid).unwrap_or(&self.nowhere).clone()
        }
    }

    /// Its SparkTarget may have been renamed since the site was stored.
    pub fn name_of(&self, site: &Site) -> String {
        self.known.read().names.get(&site.uid).map_or(site.name(), String::as_str).into()
    }

    /// Home, and each cluster that has been reached.
    pub fn targets(&self) -> Vec<Arc<Target>> {
        [self.home.clone()].into_iter().chain(self.known.read().remotes.values().cloned()).collect()
    }

    /// Whether there is a SparkTarget, or may be.
    pub fn are_defined(&self) -> bool {
        self.store.targets.cache.len() > 0 || self.are_unknown()
    }

    /// A gateway that has no kubeconfig for targets goes on without them if it may not list them.
    pub fn are_unknown(&self) -> bool {
        let (cache, namespace) = (&self.store.targets.cache, self.store.lease_namespace());
        self.kubeconfig.is_some() && cache.fault(namespace).is_some() && cache.lists(namespace) == 0
    }

    /// Whether any cluster has this kind's CRD, or may have.
    pub fn may_have(&self, kind: Kind) -> bool {
        self.kubeconfig.is_some() || self.home.may_have(kind)
    }

    pub fn is_emptying(&self, site: &Site) -> bool {
        !site.is_home() && self.known.read().emptying.contains(&site.uid)
    }

    /// Has the name reconciled once its pods can be seen in that cluster. Until then a dead cluster's names cost nothing.
    pub fn park(&self, site: &Site, name: &Name) {
        self.parked.lock().entry((site.uid.clone(), name.namespace.clone())).or_default().insert(name.clone());
    }

    /// The UIDs of clusters, each with a namespace in which names wait for it.
    pub fn awaited(&self) -> Vec<(String, String)> {
        self.parked.lock().keys().cloned().collect()
    }
}
