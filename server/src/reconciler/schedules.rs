//! Carries out the schedules' changes. It reads live and polls, but only while a change is in hand.

use std::{collections::HashSet, sync::Arc, time::Duration};

use sparkgate_core::{
    name::Name,
    schedule::{
        Change, ScheduleSlot,
        rollout::{Step, decide},
    },
};
use sparkgate_text::brief;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{
    Reconciler,
    task::{self, MAX_STEP, Next, Setback, Steps},
};
use crate::{
    kubernetes::{
        ApiError,
        budget::{Class, Need},
    },
    time::clock,
};

const POLL: Duration = Duration::from_millis(500);
const IDLE_SCAN: Duration = Duration::from_secs(1);

struct ScheduleSteps {
    reconciler: Arc<Reconciler>,
    name: Name,
    last_warning: String,
}

impl Steps for ScheduleSteps {
    fn is_leader(&self) -> bool {
        self.reconciler.lease.is_leader()
    }

    /// All that a change needs is stored.
    fn is_unfinished(&self) -> bool {
        false
    }

    async fn take(&mut self, _: &Notify) -> Result<Next, Setback> {
        let Self { reconciler, name, .. } = self;
        let site = reconciler.store.last_seen_schedule_slot(name).map(|slot| slot.value.site.clone());
        let budget = &reconciler.clusters.target(&site.unwrap_or_default()).budget().clone();
        let place = budget.step(Class::Call, Need::Step, &name.namespace, 0, budget.ticket()).await;
        let (store, id, began) = (reconciler.store.clone(), name.clone(), Instant::now());
        let change = move || Some(store.last_seen_schedule_slot(&id)?.value.change.as_ref()?.id.clone());
        let in_hand = change();
        let work = reconciler.as_leader(Class::Call, move || change() == in_hand && began.elapsed() < MAX_STEP);
        match place.take(work, reconciler.schedule_step(name)).await {
            Err(ApiError::NotSent) => Ok(Next::Now),
            stepped => stepped.map_err(Setback::Write),
        }
    }

    fn report(&mut self, setback: Option<&Setback>) {
        let cause = match setback {
            Some(Setback::Read(cause)) => cause.for_log(),
            Some(Setback::Write(error)) if error.is_failure() => error.for_log(),
            _ => return,
        };
        if cause != self.last_warning {
            tracing::warn!(schedule = %self.name, "the change is held up: {cause}");
            self.last_warning = cause;
        }
    }
}

impl Reconciler {
    /// Gives a task to each schedule that has a change in hand, or a slot past its retention.
    pub(super) async fn run_schedules(self: Arc<Self>) {
        let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
        loop {
            for name in self.store.last_seen_schedule_names(|slot| slot.change.is_some() || self.has_expired(slot)) {
                if self.lease.is_leader() && busy.insert(name.clone()) {
                    let steps =
                        ScheduleSteps { reconciler: self.clone(), name: name.clone(), last_warning: String::new() };
                    tasks.spawn(async move {
                        task::run(steps, Arc::default()).await;
                        // The cache may still show work that a live read did not.
                        sleep(POLL).await;
                        name
                    });
                }
            }
            tokio::select! {
                Some(ended) = tasks.join_next() => drop(busy.remove(&ended.expect("a schedule's task contains its panics"))),
                () = self.store.schedule_changed() => {}
                () = sleep(IDLE_SCAN) => {}
            }
        }
    }

    fn has_expired(&self, slot: &ScheduleSlot) -> bool {
        // Only its slot says where a schedule is that is not in home.
        slot.change.is_none()
            && slot.site.is_home()
            && clock::now().duration_since(slot.accepted_at) > self.settings.retention
    }

    async fn schedule_step(&self, name: &Name) -> Result<Next, ApiError> {
        let store = &self.store;
        let Some(stored) = store.read_slot::<ScheduleSlot>(name).await? else { return Ok(Next::OnChange) };
        let slot = &stored.value;
        let Some(change) = &slot.change else {
            if self.has_expired(slot) {
                store.delete_slot(name, &stored).await?;
            }
            return Ok(Next::OnChange);
        };
        let target = &self.clusters.target(&slot.site);
        target.check_has_schedules(&name.namespace)?;
        let family = target.read_family(name).await?;
        let step = decide(slot, change, &family, self.settings.driver_grace, clock::now());
        let brings_manifest = matches!(step, Step::Create(_) | Step::Write { is_manifest: true, .. });
        let done = match step {
            _ if !self.lease.is_leader() => return Ok(Next::OnChange),
            Step::Wait => return Ok(Next::After(POLL)),
            Step::Store(after) => return store.commit(name, Some(&stored), after).await.map(|()| Next::Now),
            Step::Create(object) => target.create_schedule(name, &object).await,
            Step::Write { object, .. } => target.replace_schedule(name, &object).await,
            Step::PatchStatus(patch) => target.patch_schedule_status(name, &patch).await,
            Step::Act(action) => self.perform(target, name, None, &action).await,
            Step::DeleteParent => target.delete_schedule(name, &family.parent.unwrap_or_default()).await,
        };
        let Err(error) = done else { return Ok(Next::Now) };
        let refused = brings_manifest && error.is_refusal();
        let what =
            if refused { "the cluster has refused the change" } else { "waiting for the cluster to allow a write" };
        let message = Some(brief(&format!("{what}: {error}")));
        if error.is_failure() && message != slot.message && !change.refused {
            let after = ScheduleSlot { message, change: Some(Change { refused, ..change.clone() }), ..slot.clone() };
            store.commit(name, Some(&stored), after).await?;
        }
        Err(error)
    }
}
