//! The one thing that a replica stores without leading: that a driver was stopped, if the leader has missed it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use sparkgate_crds::{Slot, SparkSlot};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::{Reconciler, decide, observe};
use crate::{
    clock,
    cluster::budget::{Class, Work},
    name::Name,
    panics,
};

/// The head start of a leader that sees, and the pause after a failed write.
const PAUSE: Duration = Duration::from_secs(1);

/// A task for each name that has something to be noted.
pub type Witnesses = HashMap<Name, AbortOnDropHandle<()>>;

impl Reconciler {
    pub(super) fn witness(self: &Arc<Self>, name: Name, witnesses: &mut Witnesses) {
        if self.testimony(&name).is_none() {
            return;
        }
        witnesses.retain(|_, task| !task.is_finished());
        let reconciler = self.clone();
        witnesses.entry(name.clone()).or_insert_with(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    sleep(PAUSE).await;
                    let Some((before, after)) = reconciler.testimony(&name) else { return };
                    let commit = reconciler.cluster.commit(&name, Some(&before), after);
                    if let Err(error) = Work::new(Class::Verdict).run(commit).await {
                        tracing::debug!(%name, "cannot note that the driver was stopped: {}", error.for_log());
                    }
                }
            }))
        });
    }

    /// The slot as it is, and as it should be.
    fn testimony(&self, name: &Name) -> Option<(Arc<SparkSlot>, Slot)> {
        let before = self.cluster.slots.last_seen(name).filter(|slot| slot.spec.holder().is_some())?;
        let seen = observe::cached(&self.cluster, name, Timestamp::MIN);
        let after = panics::contain(|| decide::witness(&before.spec, &seen, clock::now())).ok()??;
        Some((before, after))
    }
}
