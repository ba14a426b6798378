//! Drives the schedules' changes. It reads live and polls, but only while a change is in hand.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::try_join_all;
use sparkgate_crds::{Change, ScheduleSlot, SparkScheduleSlot};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{Reconciler, tend::MAX_STEP};
use crate::{
    clock,
    cluster::{
        api::{ApiError, encode, meta, version_of},
        budget::{Class, Need},
    },
    name::Name,
    panics,
    schedule::rollout::{Step, decide},
    text::brief,
};

const POLL: Duration = Duration::from_millis(500);
const IDLE_SCAN: Duration = Duration::from_secs(1);

impl Reconciler {
    pub(super) async fn tend_schedules(self: Arc<Self>) {
        let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
        loop {
            for (name, slot) in self.cluster.schedule_slots.find(|_| true) {
                if self.lease.is_held()
                    && (slot.spec.change.is_some() || self.has_expired(&slot))
                    && busy.insert(name.clone())
                {
                    tasks.spawn(self.clone().tend_schedule(name));
                }
            }
            tokio::select! {
                Some(ended) = tasks.join_next() => drop(busy.remove(&ended.expect("a schedule's task contains its panics"))),
                () = self.cluster.schedule_changed.notified() => {}
                () = sleep(IDLE_SCAN) => {}
            }
        }
    }

    fn has_expired(&self, slot: &SparkScheduleSlot) -> bool {
        slot.spec.change.is_none() && clock::now().duration_since(slot.spec.accepted_at) > self.settings.retention
    }

    async fn tend_schedule(self: Arc<Self>, name: Name) -> Name {
        let mut last_error = String::new();
        while self.lease.is_held() {
            let budget = &self.cluster.connection.budget;
            let place = budget.step(Class::Call, Need::Step, &name.namespace, 0, budget.ticket()).await;
            let (slots, id, began) = (self.cluster.schedule_slots.clone(), name.clone(), Instant::now());
            let change = move || Some(slots.last_seen(&id)?.spec.change.as_ref()?.id.clone());
            let in_hand = change();
            let work = self.as_leader(Class::Call, move || change() == in_hand && began.elapsed() < MAX_STEP);
            let turn = panics::contain_async(place.take(work, self.schedule_turn(&name)));
            match turn.await.unwrap_or_else(|cause| Err(ApiError::NoAnswer(cause))) {
                Ok(true) => {}
                Ok(false) => break,
                Err(ApiError::NotSent) => {}
                Err(error) => {
                    if !error.is_conflict() && std::mem::replace(&mut last_error, error.to_string()) != last_error {
                        tracing::warn!(schedule = %name, "the change is held up: {}", error.for_log());
                    }
                    sleep(POLL).await;
                }
            }
        }
        // The cache may still show work that a live read did not.
        sleep(POLL).await;
        name
    }

    /// Takes one step, and says whether there may be more.
    async fn schedule_turn(&self, name: &Name) -> Result<bool, ApiError> {
        let cluster = &self.cluster;
        let Some(slot) = cluster.read_schedule_slot(name).await? else { return Ok(false) };
        let Some(change) = &slot.spec.change else {
            if self.has_expired(&slot) {
                cluster.schedule_slots_in(&name.namespace).delete_unchanged(&slot.metadata).await?;
            }
            return Ok(false);
        };
        let schedules = cluster
            .schedules_in(&name.namespace)?
            .ok_or(ApiError::NoAnswer("the schedule's CRD is not installed".into()))?;
        let family = cluster.read_family(name).await?;
        let step = decide(&slot.spec, change, &family, self.settings.driver_grace, clock::now());
        let brings_manifest = matches!(step, Step::Create(_) | Step::Write { is_manifest: true, .. });
        let done = match step {
            _ if !self.lease.is_held() => return Ok(false),
            Step::Wait => {
                sleep(POLL).await;
                Ok(())
            }
            Step::Store(after) => return cluster.commit_schedule(name, Some(&slot), after).await.map(|()| true),
            Step::Create(object) => schedules.create_job(encode(&object)?).await.map(drop),
            Step::Write { object, .. } => schedules.replace(&name.name, &object).await.map(drop),
            Step::PatchStatus(patch) => schedules.patch(&format!("{}/status", name.name), &patch).await.map(drop),
            Step::DeleteChild(child, uid, version) => {
                cluster.children_in(&name.namespace)?.delete(&child, &uid, Some(version), false).await
            }
            Step::DeletePods(due) => {
                let pods = cluster.pods_in(&name.namespace);
                try_join_all(due.iter().take(16).map(|pod| pods.delete(&pod.name, &pod.uid, None, false)))
                    .await
                    .map(drop)
            }
            Step::DeleteParent => {
                let parent = family.parent.unwrap_or_default();
                schedules.delete(&name.name, meta(&parent, "uid"), Some(version_of(&parent)), false).await
            }
        };
        let Err(error) = done else { return Ok(true) };
        let refused = brings_manifest && error.is_refusal();
        let what =
            if refused { "the cluster has refused the change" } else { "waiting for the cluster to allow a write" };
        let message = Some(brief(&format!("{what}: {error}")));
        if !error.is_conflict()
            && !matches!(error, ApiError::NotSent)
            && message != slot.spec.message
            && !change.refused
        {
            let after =
                ScheduleSlot { message, change: Some(Change { refused, ..change.clone() }), ..slot.spec.clone() };
            cluster.commit_schedule(name, Some(&slot), after).await?;
        }
        Err(error)
    }
}
