//! Carries out the core's actions, for an application's name or for a schedule's drain.

use std::sync::Arc;

use futures::{StreamExt, stream};
use sparkgate_core::{
    action::Action,
    name::Name,
    observed::{Pod, Role},
    run::Run,
    slot::{RunRef, Slot},
};
use sparkgate_crds::Stored;

use super::Reconciler;
use crate::{kubernetes::ApiError, target::Target, telemetry};

const CONCURRENT_DELETES: usize = 8;

impl Reconciler {
    /// `slot` is the name's as it was judged. A schedule has none.
    pub(super) async fn perform(
        &self,
        target: &Target,
        name: &Name,
        slot: Option<&Stored<Slot>>,
        action: &Action,
    ) -> Result<(), ApiError> {
        let namespace = &name.namespace;
        match action {
            Action::Create(run) => target.create_application(run).await,
            Action::Delete(application) => {
                target.delete_application(namespace, application).await?;
                let ended = self.ended_run(name, slot, &application.run_id);
                ended
                    .filter(|run| run.attempt.object_uid.as_ref() != Some(&application.uid))
                    .inspect(telemetry::runs::stray);
                Ok(())
            }
            Action::Release(application) => target.release_application(namespace, application).await,
            Action::DeletePods(due) => {
                let due = stream::iter(due.clone()).take_while(|_| std::future::ready(self.lease.is_leader()));
                let delete = |(pod, forced): (Arc<Pod>, bool)| async move {
                    target.delete_pod(namespace, &pod, forced).await?;
                    let is_at_work = pod.role == Role::Driver && pod.may_run() && !pod.deleting;
                    self.ended_run(name, slot, &pod.run_id).filter(|_| is_at_work).inspect(telemetry::runs::stray);
                    Ok(())
                };
                // A pod that cannot be deleted must not shield those behind it.
                let results: Vec<_> = due.map(delete).buffer_unordered(CONCURRENT_DELETES).collect().await;
                results.into_iter().collect()
            }
            Action::DeleteLeftover(leftover) => target.delete_leftover(namespace, leftover).await,
            Action::DeleteSlot => match slot {
                Some(slot) => self.store.delete_slot(name, slot).await,
                None => Ok(()),
            },
        }
    }

    fn ended_run(&self, name: &Name, slot: Option<&Stored<Slot>>, id: &Option<String>) -> Option<Run> {
        let id = id.as_deref()?;
        let retired = || self.store.last_seen_retired(name, &RunRef::Id(id.into()));
        slot.and_then(|slot| slot.value.by_id(id).cloned()).or_else(retired).filter(Run::is_final)
    }
}
