//! Makes the requests of a live read, side by side. The core plans them, and compares their answers with the caches.

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use sparkgate_core::{
    adapter::{Companion, Kind},
    evidence::{LiveRead, ReadPlan},
    name::Name,
    object::version_of,
    observed::{Application, Leftover, Observation, Pod, Unreadable},
};

use super::{Target, custom_resource::definitions};
use crate::kubernetes::{ApiError, View};

/// After this long, a read of what no watch covers is made again.
const SLOW: Duration = Duration::from_secs(1);

impl Target {
    /// `slot_version` is the store's part of the read.
    pub async fn read_live(
        &self,
        name: &Name,
        plan: &ReadPlan<'_>,
        slot_version: impl Future<Output = Result<Option<u64>, ApiError>>,
    ) -> Result<LiveRead, ApiError> {
        let began = Instant::now();
        // A failure of one of these stops only the decisions that need it.
        let optional = async {
            Ok(tokio::join!(
                self.read_workloads(name, plan),
                self.read_applications(name, plan),
                self.read_leftovers(name, plan)
            ))
        };
        let (slot_version, pods, mut pods_with_driver_name, (), (), (workloads, mut applications, leftovers)) = tokio::try_join!(
            slot_version,
            try_join_all(plan.pod_kinds.iter().map(|kind| self.read_pods(name, *kind))),
            self.read_pods_with_driver_name(name, plan),
            self.check_uninstalled(plan.uninstalled),
            self.check_identity(),
            optional,
        )?;
        // A list can take many seconds, and what has happened meanwhile counts too.
        if began.elapsed() > SLOW {
            pods_with_driver_name = self.read_pods_with_driver_name(name, plan).await?;
        }
        // Something is left over only if its owner was still gone after it was read.
        if leftovers.as_ref().is_ok_and(|found| !found.is_empty()) {
            applications = self.read_applications(name, plan).await;
        }
        let (workloads, leftovers) = (workloads.map(Some).into(), leftovers.map(Some).into());
        let pods = pods.into_iter().flatten().collect();
        Ok(LiveRead { slot_version, applications, pods, pods_with_driver_name, workloads, leftovers })
    }

    async fn read_applications(&self, name: &Name, plan: &ReadPlan<'_>) -> Vec<(Kind, Observation<Application>)> {
        join_all(plan.kinds.iter().map(async |kind| (*kind, self.read_application(name, *kind).await.into()))).await
    }

    /// A CRD that serves no version looks like none in the cache, and yet may have objects.
    async fn check_uninstalled(&self, kind: Option<Kind>) -> Result<(), ApiError> {
        let Some(crd) = kind.map(|kind| kind.resource().crd_name()) else { return Ok(()) };
        let found = definitions(&self.connection).get(&crd).await?;
        found.map_or(Ok(()), |_| Err(Unreadable::Failed(format!("the CRD {crd} serves no version yet")).into()))
    }

    async fn read_workloads(&self, name: &Name, plan: &ReadPlan<'_>) -> Result<Vec<(String, u64)>, ApiError> {
        let mut versions = Vec::new();
        for workload in &plan.workloads {
            let found = self.workloads.installed(&name.namespace)?.get(workload).await?;
            versions.extend(found.map(|found| (workload.clone(), version_of(&found))));
        }
        Ok(versions)
    }

    async fn read_pods_with_driver_name(&self, name: &Name, plan: &ReadPlan<'_>) -> Result<Vec<Pod>, ApiError> {
        let pods = self.pods_in(&name.namespace);
        let found = try_join_all(plan.driver_names.iter().map(|driver| pods.get(driver))).await?;
        Ok(found.into_iter().flatten().map(Pod::read_live).collect::<Result<_, _>>()?)
    }

    async fn read_leftovers(&self, name: &Name, plan: &ReadPlan<'_>) -> Result<Vec<Leftover>, ApiError> {
        let reads = plan.companions.iter().map(|companion| self.read_leftover(name, plan, companion));
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    async fn read_leftover(
        &self,
        name: &Name,
        plan: &ReadPlan<'_>,
        companion: &Companion,
    ) -> Result<Option<Leftover>, ApiError> {
        let (api_version, plural, object) = companion;
        match self.connection.collection(api_version, plural, &name.namespace).get(object).await {
            // Only a scheduler's own kind can be missing, and then it has left nothing.
            Err(error) if error.code() == Some(404) && *plural == "podgroups" => Ok(None),
            found => Ok(found?.and_then(|found| plan.leftover(companion, &found))),
        }
    }
}
