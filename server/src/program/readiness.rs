//! `/readyz` and gRPC's health.

use std::time::Duration;

use anyhow::Result;
use tokio::{sync::watch, time::sleep};
use tonic_health::{ServingStatus, server::HealthReporter};

use super::{
    heap,
    preflight::{self, Unreachable},
};
use crate::{api::grpc, health::Health, time::backoff::Backoff};

pub struct Readiness {
    /// Why the server is not ready, unless it is.
    pub rest: watch::Sender<Option<String>>,
    pub grpc: HealthReporter,
}

impl Readiness {
    /// Ends only if the configuration turns out to be wrong. Readiness is not taken back in an outage: watchers should
    /// be told `stale`, not cut off.
    pub async fn announce(&self, health: &Health, is_checked: bool) -> Result<()> {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(5));
        while !is_checked && let Err(error) = preflight::check(&health.store, &health.clusters.home).await {
            let why = error.downcast::<Unreachable>()?.to_string();
            if self.rest.borrow().as_ref() != Some(&why) {
                tracing::warn!("waiting, not ready: {why}");
            }
            self.set(Some(why)).await;
            sleep(backoff.pause()).await;
        }
        health.until_synced().await;
        health.clusters.until_tried().await;
        heap::trim();
        self.set(None).await;
        std::future::pending().await
    }

    pub async fn set(&self, why_not: Option<String>) {
        let ready = why_not.is_none();
        for service in ["", grpc::SERVICE_NAME] {
            self.grpc
                .set_service_status(service, if ready { ServingStatus::Serving } else { ServingStatus::NotServing })
                .await;
        }
        self.rest.send_replace(why_not);
    }
}
