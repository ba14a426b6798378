//! Dry runs. Webhooks can make one outlast its call, so it goes on, and the repeated call takes its result.

use std::time::Duration;

use bytes::Bytes;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, lazy},
};
use moka::future::Cache;
use sha2::{Digest, Sha256};
use sparkgate_proto::{ErrorReason, Problem};
use tokio::time::Instant;

use super::{CALL_DEADLINE, from_cluster, unavailable};
use crate::{
    cluster::{api::Collection, budget::Work},
    name::Name,
    text::brief,
};

/// From a dry run's start. The API server gives it 34 s at most.
const KEPT_FOR: Duration = Duration::from_secs(60);

type Trial = Shared<BoxFuture<'static, Result<(), Problem>>>;

/// By the digest of the object.
pub struct Trials(Cache<[u8; 32], Trial>);

impl Trials {
    pub fn new() -> Self {
        Self(Cache::builder().time_to_live(KEPT_FOR).build())
    }

    /// Asks the cluster whether it would accept the object. A result is used once.
    pub(super) async fn try_out(&self, collection: Collection, name: &Name, object: Bytes) -> Result<(), Problem> {
        let (id, name) = (Sha256::digest(&object).into(), name.clone());
        let begin = || {
            let began = Instant::now();
            let work = Work::current().wanted_while(move || began.elapsed() < CALL_DEADLINE);
            let task = tokio::spawn(async move {
                match work.run(collection.dry_run(object)).await {
                    // Quota is checked last, and a predecessor frees what its successor needs.
                    Err(error) if error.is_full_quota() => {
                        match collection.get(&name.name).await.map_err(unavailable)? {
                            Some(_) => Ok(()),
                            None => Err(ErrorReason::Rejected.because(brief(&error.to_string()))),
                        }
                    }
                    outcome => outcome.map_err(|error| from_cluster(&name, error)),
                }
            });
            task.map(|ended| ended.map_err(unavailable)?).boxed().shared()
        };
        let outcome = self.0.get_with(id, lazy(|_| begin())).await.await;
        self.0.invalidate(&id).await;
        outcome
    }
}
