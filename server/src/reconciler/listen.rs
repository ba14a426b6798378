//! Notes the times in which this replica could not vouch that a heartbeat would have been stored.

use std::sync::Arc;

use tokio::time::sleep;

use super::Reconciler;
use crate::{health::CHECK_EVERY, kubernetes::budget::Class};

impl Reconciler {
    pub(super) async fn check_hearing(self: Arc<Self>) {
        let hearing = &self.health.hearing;
        loop {
            if !self.lease.is_renewed_on_time() {
                hearing.note_deaf("");
            }
            let broken = self.store.scopes().filter(|scope| self.store.slots_fault(scope).is_some());
            broken.for_each(|scope| hearing.note_deaf(scope));
            for (_, namespace) in
                self.clusters.home.budget().delayed().iter().filter(|(class, _)| *class == Class::Call)
            {
                hearing.note_deaf(namespace);
            }
            hearing.note_checked();
            sleep(CHECK_EVERY).await;
        }
    }
}
