//! The gateway's writes to profiles, queues and SparkTargets, and what it reads from a queue's ledger.

use std::sync::Arc;

use serde_json::json;
use sparkgate_core::{
    name::Name,
    queue::{Counts, Ledger},
    run::Run,
    site::HOME,
};
use sparkgate_crds::{API_VERSION, ProfileStatus, QueueStatus};

use super::{SeenProfile, SeenQueue, SeenTarget, Store};
use crate::kubernetes::{ApiError, View};

impl Store {
    pub async fn set_profile_status(&self, seen: &SeenProfile, status: &ProfileStatus) -> Result<(), ApiError> {
        self.profiles.set_status(&seen.profile.name, seen.version, json!(status)).await
    }

    /// Stores the ledger if neither it nor the caps have changed since they were seen.
    pub async fn commit_ledger(
        &self,
        name: &Name,
        seen: &SeenQueue,
        ledger: &Ledger,
        counts: Counts,
    ) -> Result<(), ApiError> {
        self.queues.set_status(name, seen.version, json!(QueueStatus::new(counts, ledger))).await
    }

    /// `None` if there is no such queue.
    pub async fn set_paused(&self, name: &Name, paused: bool) -> Result<Option<Arc<SeenQueue>>, ApiError> {
        self.queues.patch(name, &json!({"spec": {"paused": paused}})).await
    }

    /// Without a reason it lifts the cordon. Returns false if there is no such SparkTarget. Home gets one if it needs one.
    pub async fn set_cordon(&self, target: &str, reason: Option<&str>, is_draining: bool) -> Result<bool, ApiError> {
        let name = Name::new(&self.lease_namespace, target);
        let mut object = json!({"spec": {"cordoned": reason, "draining": is_draining.then_some(true)}});
        let exists = self.targets.patch(&name, &object).await?.is_some();
        if !exists && target == HOME && reason.is_some() {
            (object["apiVersion"], object["kind"]) = (API_VERSION.into(), "SparkTarget".into());
            object["metadata"]["name"] = HOME.into();
            self.targets.create(&name.namespace, &object).await?;
        }
        Ok(exists || target == HOME)
    }

    /// For a program that keeps no watch.
    pub async fn read_targets(&self) -> Result<Vec<SeenTarget>, ApiError> {
        let objects = self.connection.collection(API_VERSION, "sparktargets", &self.lease_namespace);
        match objects.select("", SeenTarget::read_live).await {
            Err(error) if objects.is_not_installed(&error).await => Ok(Vec::new()),
            found => Ok(found?.into_iter().collect::<Result<_, _>>()?),
        }
    }

    /// The turns that the name's runs have been given, and have yet to take. A ledger that is behind is safe to go by: a turn
    /// is struck out only once its run can no longer take it.
    pub fn last_seen_turns(&self, name: &Name) -> Vec<(String, usize)> {
        let given = |run: &Run| self.queues.cache.last_seen(&run.queue.as_ref()?.queue)?.ledger.turn_for(run);
        self.last_seen_slot(name).iter().flat_map(|slot| &slot.value.runs).filter_map(given).collect()
    }
}
