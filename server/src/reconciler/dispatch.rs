//! Hands each name that has changed to its task, and starts one if it has none.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use sparkgate_core::name::Name;
use tokio::{sync::Notify, task::JoinSet};

use super::{Reconciler, name_steps::NameSteps, standby::StandbyTasks, task};

/// How often a replica that does not lead checks whether it does.
const STANDBY: Duration = Duration::from_millis(500);

impl Reconciler {
    /// Reconciles the names that arrive, while this replica leads. Dropping the future stops all work.
    pub async fn run(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        // By the name, and for a task that removes remains by the UID of its cluster.
        let mut busy: HashMap<(Name, Option<String>), Arc<Notify>> = HashMap::new();
        let mut health = self.changes.health();
        let this = || self.clone();
        let mut chores = std::pin::pin!(async {
            tokio::join!(
                this().sweep(),
                this().run_schedules(),
                this().move_manifests(),
                this().check_hearing(),
                this().run_queues(),
                this().report_on_profiles(),
                self.store.lines.keep(),
            )
        });
        let (mut leading, mut standby) = (false, StandbyTasks::default());
        loop {
            let mut due = Vec::new();
            tokio::select! {
                names = self.changes.to_reconcile() => due.extend(names),
                Some(ended) = tasks.join_next() => {
                    let id: (Name, Option<String>) = ended.expect("a name's task contains its panics");
                    // A signal that came as the task was ending must not be lost.
                    if busy.remove(&id).is_some_and(|signal| signal.notified().now_or_never().is_some()) {
                        due.push(id.0);
                    }
                }
                _ = health.changed() => {}
                // The Lease can lapse and be renewed without a health signal, so it is checked on a timer too.
                () = tokio::time::sleep(STANDBY), if !leading => {}
                _ = &mut chores => {}
            }
            let was_leading = std::mem::replace(&mut leading, self.lease.is_leader());
            if leading && !was_leading {
                due.extend(self.store.last_seen_names());
                due.extend(self.clusters.targets().iter().flat_map(|target| target.names_with_finalizer()));
            }
            for name in due {
                self.store.check_for_other_gateway(&name);
                if !leading {
                    self.note_stopped_driver(name, &mut standby);
                    continue;
                }
                for elsewhere in self.clusters_with_remains(&name).into_iter().map(Some).chain([None]) {
                    match busy.entry((name.clone(), elsewhere)) {
                        Entry::Occupied(signal) => signal.get().notify_one(),
                        Entry::Vacant(vacancy) => {
                            let id = vacancy.key().clone();
                            let steps = NameSteps::new(self.clone(), name.clone(), id.1.clone());
                            tasks.spawn(task::run(steps, vacancy.insert(Arc::default()).clone()).map(|()| id));
                        }
                    }
                }
            }
        }
    }
}
