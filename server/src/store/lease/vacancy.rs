//! Finds out, without taking part in the election, that no replica is left.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sparkgate_core::object::version_of;
use tokio::time::{Instant, sleep};

use super::LEASE_NAME;
use crate::store::Store;

const POLL: Duration = Duration::from_millis(250);
/// Replicas that are stopping hand the Lease on, so it can be free for a moment while one still runs.
const VACANCY: Duration = Duration::from_secs(2);
/// In Lease durations.
const PATIENCE: u32 = 4;

/// Waits until no replica holds the Lease.
pub async fn wait_for_no_leader(store: &Store) -> Result<()> {
    let (began, mut last, mut since) = (Instant::now(), None, Instant::now());
    while let Some(lease) = store.leases().get(LEASE_NAME).await.context("cannot read the Lease")? {
        let duration = Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        if last.replace(version_of(&lease)) != Some(version_of(&lease)) {
            since = Instant::now();
            if !holder.is_empty() && began.elapsed() > duration * PATIENCE {
                bail!("the gateway {holder} is still running; stop every replica first");
            }
        } else if since.elapsed() > if holder.is_empty() { VACANCY } else { duration + VACANCY } {
            break;
        }
        sleep(POLL).await;
    }
    Ok(())
}
