//! The one thing that a replica stores without leading: that a driver was stopped, if the leader has missed it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sparkgate_core::{decide, evidence::Evidence, name::Name, slot::Slot};
use sparkgate_crds::Stored;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::Reconciler;
use crate::{
    kubernetes::budget::{Class, Work},
    telemetry::panics,
    time::clock,
};

/// The head start of a leader that sees, and the pause after a failed write.
const PAUSE: Duration = Duration::from_secs(1);

/// A task for each name that has something to be noted.
pub type StandbyTasks = HashMap<Name, AbortOnDropHandle<()>>;

impl Reconciler {
    pub(super) fn note_stopped_driver(self: &Arc<Self>, name: Name, tasks: &mut StandbyTasks) {
        if self.unnoted_stop(&name).is_none() {
            return;
        }
        tasks.retain(|_, task| !task.is_finished());
        let reconciler = self.clone();
        tasks.entry(name.clone()).or_insert_with(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    sleep(PAUSE).await;
                    let Some((before, after)) = reconciler.unnoted_stop(&name) else { return };
                    let commit = reconciler.store.commit(&name, Some(&before), after);
                    if let Err(error) = Work::new(Class::Verdict).run(commit).await {
                        tracing::debug!(%name, "cannot note that the driver was stopped: {}", error.for_log());
                    }
                }
            }))
        });
    }

    /// The slot as it is, and as it should be.
    fn unnoted_stop(&self, name: &Name) -> Option<(Arc<Stored<Slot>>, Slot)> {
        let before = self.store.last_seen_slot(name).filter(|slot| slot.value.holder().is_some())?;
        let seen = Evidence::Cached(self.post(Some(&before.value), None).target.observe(name));
        let after = panics::contain(|| decide::note_stopped_driver(&before.value, &seen, clock::now())).ok()??;
        Some((before, after))
    }
}
