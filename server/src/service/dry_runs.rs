//! Dry runs. Webhooks can make one outlast its call, so it goes on, and the repeated call takes its result.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, lazy},
};
use moka::future::Cache;
use sha2::{Digest, Sha256};
use sparkgate_core::{adapter::ResourceType, name::Name};
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::brief;
use tokio::time::Instant;

use super::problems::{CALL_DEADLINE, from_cluster, unavailable};
use crate::{kubernetes::budget::Work, target::Target};

/// From a dry run's start. The API server gives it 34 s at most.
const KEPT_FOR: Duration = Duration::from_secs(60);

type DryRun = Shared<BoxFuture<'static, Result<(), Problem>>>;

pub struct DryRuns {
    /// By the digest of the cluster and the object.
    begun: Cache<[u8; 32], DryRun>,
}

impl DryRuns {
    pub fn new() -> Self {
        Self { begun: Cache::builder().time_to_live(KEPT_FOR).build() }
    }

    /// Asks the cluster whether it would accept the object. A result is used once.
    pub(super) async fn try_out(
        &self,
        target: &Arc<Target>,
        resource: ResourceType,
        api_version: &str,
        name: &Name,
        object: Bytes,
    ) -> Result<(), Problem> {
        let (id, name) = (Sha256::new_with_prefix(&target.uid).chain_update(&object).finalize().into(), name.clone());
        let (target, api_version) = (target.clone(), api_version.to_owned());
        let begin = || {
            let began = Instant::now();
            let work = Work::current().wanted_while(move || began.elapsed() < CALL_DEADLINE);
            let task = tokio::spawn(async move {
                match work.run(target.dry_run(resource, &api_version, &name, object)).await {
                    // Quota is checked last, and a predecessor frees what its successor needs.
                    Err(error) if error.is_full_quota() => {
                        match target.exists(resource, &api_version, &name).await.map_err(unavailable)? {
                            true => Ok(()),
                            false => Err(ErrorReason::Rejected.because(brief(&error.to_string()))),
                        }
                    }
                    outcome => outcome.map_err(|error| from_cluster(&name, error)),
                }
            });
            task.map(|ended| ended.map_err(unavailable)?).boxed().shared()
        };
        let outcome = self.begun.get_with(id, lazy(|_| begin())).await.await;
        self.begun.invalidate(&id).await;
        outcome
    }
}
