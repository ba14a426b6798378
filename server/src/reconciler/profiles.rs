//! Says in each profile's status whether it is valid. Calls do not rely on that: they check the profiles that they use.

use std::{sync::Arc, time::Duration};

use sparkgate_core::profile::check_entry;
use sparkgate_crds::ProfileStatus;
use sparkgate_text::brief;
use tokio::time::{Instant, timeout};

use super::Reconciler;
use crate::{
    kubernetes::{ApiError, Selector, budget::Class},
    store::SeenProfile,
};

/// For a change of leader, and a write that has failed.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// An operator's upgrade can make a profile valid, or invalid.
const CHECK_ALL_EVERY: Duration = Duration::from_secs(60);

impl Reconciler {
    pub(super) async fn report_on_profiles(self: Arc<Self>) {
        let mut checked_all = Instant::now();
        loop {
            let _ = timeout(LOOK_EVERY, self.store.profile_changed()).await;
            if !self.lease.is_leader() || !self.health.is_synced() {
                continue;
            }
            let is_time = checked_all.elapsed() > CHECK_ALL_EVERY;
            checked_all = if is_time { Instant::now() } else { checked_all };
            for (name, seen) in
                self.store.profiles.cache.find(|it| is_time || it.status.observed_generation != it.generation)
            {
                let reported = self.as_leader(Class::Start, || true).run(self.report_on(&seen)).await;
                if let Some(error) = reported.err().filter(|error| is_time && error.is_failure()) {
                    tracing::warn!("cannot write the status of the profile {name}: {}", error.for_log());
                }
            }
        }
    }

    async fn report_on(&self, seen: &SeenProfile) -> Result<(), ApiError> {
        let selector = Selector::parse(seen.profile.run.cluster_selector.as_deref().unwrap_or_default());
        let mut fault = seen.fault.clone().or_else(|| seen.profile.fault());
        fault =
            fault.or(selector.as_ref().err().map(|problem| format!("spec.run.clusterSelector: {}", problem.detail)));
        let clusters = self.clusters.all();
        let selected = clusters
            .iter()
            .filter(|it| selector.as_ref().is_ok_and(|selector| selector.matches(&it.definition.labels)));
        for cluster in selected.filter(|it| !it.is_removed) {
            for (at, entry) in seen.profile.manifests.iter().enumerate() {
                // An entry for an operator that the cluster lacks is used by no run there.
                let crd = entry.kind().and_then(|kind| cluster.target.last_seen_definition(kind.resource()));
                let schema =
                    crd.as_ref().and_then(|crd| crd.schemas.get(&entry.api_version).or(crd.schemas.values().next()));
                let place =
                    if clusters.len() > 1 { format!("in the cluster {}: ", cluster.name()) } else { String::new() };
                fault = fault.or_else(|| Some(place + &check_entry(at, entry, schema?).err()?));
            }
        }
        let message = fault.as_deref().map(brief);
        let status = ProfileStatus { observed_generation: seen.generation, valid: Some(fault.is_none()), message };
        if status == seen.status { Ok(()) } else { self.store.set_profile_status(seen, &status).await }
    }
}
