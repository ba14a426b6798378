//! Starts and stops the contacts and the targets' watches, as SparkTargets and slots come to need them.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use sparkgate_core::site::HOME;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Cluster, Clusters, census,
    contact::{Prober, identity},
};
use crate::target::Target;

const EVERY: Duration = Duration::from_secs(1);
/// The most that a target which is down delays a replica's readiness.
const FIRST_TRY: Duration = Duration::from_secs(5);

/// By context, or by UID.
type Tasks = BTreeMap<String, AbortOnDropHandle<()>>;

impl Clusters {
    /// It never ends, and without a kubeconfig for targets it does nothing.
    pub async fn keep(self: Arc<Self>) {
        let Some(kubeconfig) = &self.kubeconfig else { return std::future::pending().await };
        let (mut probers, mut watches, changed) = (Tasks::new(), Tasks::new(), Arc::<Notify>::default());
        loop {
            let census = census::take(&self.store);
            self.known.write().census = census;
            self.keep_contacts(kubeconfig, &mut probers, &changed);
            if !probers.is_empty() && !matches!(self.known.read().home_uid, Some(Ok(_))) {
                let uid = identity(&self.connection).await.map_err(|fault| fault.to_string());
                self.known.write().home_uid = Some(uid);
            }
            self.keep_targets(&mut watches);
            self.wake_names();
            tokio::select! {
                () = self.store.target_changed() => {}
                () = changed.notified() => {}
                () = sleep(EVERY) => {}
            }
        }
    }

    /// Without this wait, a replica's first runs would all go to home.
    pub async fn until_tried(&self) {
        let has_all = async {
            while self.kubeconfig.is_some() && !self.all().iter().all(|it| it.is_reachable() || it.duplicates.is_some())
            {
                sleep(EVERY / 20).await;
            }
        };
        let _ = timeout(FIRST_TRY, has_all).await;
    }

    fn keep_contacts(&self, kubeconfig: &Path, probers: &mut Tasks, changed: &Arc<Notify>) {
        let mut known = self.known.write();
        let mut wanted = BTreeMap::from_iter(known.census.values().flat_map(|it| it.contexts.clone()));
        let defined = self.store.targets.cache.all().into_iter().filter(|it| it.name != HOME);
        wanted.extend(defined.filter_map(|it| Some((it.spec.context.clone()?, it.name.clone()))));
        probers.retain(|context, _| wanted.contains_key(context));
        known.contacts.retain(|context, _| wanted.contains_key(context));
        for (context, target) in wanted {
            let contact = known.contacts.entry(context.clone()).or_default().clone();
            let (home, kubeconfig, changed) = (self.connection.clone(), kubeconfig.into(), changed.clone());
            let prober = Prober { home, kubeconfig, context: context.clone(), target, contact, changed };
            probers.entry(context).or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(prober.run())));
        }
    }

    fn keep_targets(&self, watches: &mut Tasks) {
        let clusters = self.all();
        let mut known = self.known.write();
        let contacts = Vec::from_iter(known.contacts.values().map(|contact| contact.lock().clone()));
        let defined = clusters.iter().filter(|it| !it.is_removed);
        known.names = defined.filter_map(|it| Some((it.site.as_ref()?.uid.clone(), it.name().into()))).collect();
        let mut kept = HashSet::new();
        for cluster in &clusters {
            let Some(site) = cluster.site.as_ref().filter(|site| !site.is_home()) else { continue };
            let mut answering = contacts.iter().filter(|it| it.is_answering).filter_map(|it| it.reached.as_ref());
            let proven = answering.find(|(uid, _)| *uid == site.uid).map(|(_, connection)| connection);
            let in_use = known.census.get(&site.uid).map(|it| it.namespaces.clone()).unwrap_or_default();
            if proven.is_some() || known.remotes.contains_key(&site.uid) {
                let new = || Target::new(self.connection.to_target(cluster.name()).within(BTreeSet::new()), &site.uid);
                let target = known.remotes.entry(site.uid.clone()).or_insert_with(new);
                target.use_connection(proven);
                target.set_scopes(self.scopes_for(cluster, target, in_use));
                watches
                    .entry(site.uid.clone())
                    .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(target.clone().follow())));
                kept.insert(site.uid.clone());
            }
        }
        // A SparkTarget whose new context has not answered yet leaves its cluster in neither list.
        kept.extend(known.census.keys().cloned());
        watches.retain(|uid, _| kept.contains(uid));
        known.remotes.retain(|uid, _| kept.contains(uid));
    }

    /// Those that it takes, and any other in which it still has runs.
    fn scopes_for(&self, cluster: &Cluster, target: &Target, in_use: BTreeSet<String>) -> BTreeSet<String> {
        let mut scopes = match &cluster.definition.spec.namespaces {
            _ if cluster.is_removed => target.scopes(),
            all if all.is_empty() => self.store.scopes().map(Into::into).collect(),
            some => some.iter().filter(|namespace| self.store.serves(namespace)).cloned().collect(),
        };
        if !scopes.contains("") {
            scopes.extend(in_use);
        }
        scopes
    }

    /// Those that can be seen again, and those in a cluster that has begun to be emptied.
    fn wake_names(&self) {
        let emptying = self.all().into_iter().filter(Cluster::is_emptying).filter_map(|it| Some(it.site?.uid));
        let emptying = HashSet::<String>::from_iter(emptying);
        let earlier = std::mem::replace(&mut self.known.write().emptying, emptying.clone());
        let mut due = Vec::new();
        for uid in emptying.difference(&earlier) {
            due.extend(self.store.last_seen_slots(|slot| slot.site.uid == *uid).into_iter().map(|(name, _)| name));
        }
        let mut parked = self.parked.lock();
        let seen = parked.extract_if(|(uid, namespace), _| self.target_with(uid).pods_fault(namespace).is_none());
        due.into_iter()
            .chain(seen.flat_map(|(_, names)| names))
            .for_each(|name| self.connection.changes.reconcile(name));
    }
}
