//! Notices another gateway, with another Lease, in a namespace that this one serves. Both would then act on each run.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use kube::core::ObjectMeta;
use parking_lot::Mutex;

use crate::{telemetry::METRICS, time::clock};

/// On a slot: the namespace of its last writer's Lease, and when it was written.
const WRITER: &str = "sparkgate.dev/writer";
const WARN_EVERY: Duration = Duration::from_secs(600);

pub struct OtherGateways {
    lease_namespace: String,
    began: Instant,
    warned: Mutex<Option<Instant>>,
}

impl OtherGateways {
    pub fn new(lease_namespace: &str) -> Self {
        Self { lease_namespace: lease_namespace.into(), began: Instant::now(), warned: Mutex::default() }
    }

    pub(super) fn sign(&self, slot: &mut ObjectMeta) {
        slot.annotations
            .get_or_insert_default()
            .insert(WRITER.into(), format!("{} {:.0}", self.lease_namespace, clock::now()));
    }

    /// What was written before this replica began is no sign of another: a gateway may have moved.
    pub fn check(&self, slot: &ObjectMeta) {
        let signature = slot.annotations.as_ref().and_then(|all| all.get(WRITER)?.split_once(' '));
        let Some((other, time)) = signature.filter(|(other, _)| *other != self.lease_namespace) else { return };
        if !time
            .parse::<Timestamp>()
            .is_ok_and(|time| time + Duration::from_secs(1) > clock::now() - self.began.elapsed())
        {
            return;
        }
        METRICS.rival_writes.inc();
        let mut warned = self.warned.lock();
        if warned.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            *warned = Some(Instant::now());
            tracing::warn!(
                "another gateway, whose Lease is in {other:?}, also serves the namespace {}; stop one, or give both one --lease-namespace",
                slot.namespace.as_deref().unwrap_or_default()
            );
        }
    }
}
