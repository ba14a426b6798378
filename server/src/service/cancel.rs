//! Cancel.

use jiff::SignedDuration;
use sparkgate_core::{
    adapter::Kind,
    name::Name,
    run::Run,
    site::Site,
    slot::{self, Cancel, RunRef, Slot},
};
use sparkgate_proto::{CancelOptions, CancelParams, Problem};

use super::{
    Answer, Service,
    problems::{MAX_SECONDS, in_time, refused, within},
    read::run_ref,
    shared::is_among,
};
use crate::{
    access::{Caller, Right},
    store::WriteQueue,
    time::clock,
};

impl Service {
    pub async fn cancel(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        params: CancelParams,
        options: CancelOptions,
    ) -> Result<Answer, Problem> {
        in_time(async {
            caller.record.note().key = params.idempotency_key.clone();
            let name = self.enter(caller, namespace, name, |name| Right::on_any_kind("delete", name)).await?;
            if params.force {
                caller.require(&[Right::on_pods("delete", "", namespace)]).await?;
            }
            let hidden = self.hidden_kinds(caller, "delete", &name).await?;
            let delay = within("delaySeconds", params.delay_seconds, 0..=MAX_SECONDS)?.unwrap_or(0);
            let Some(which) = run_ref(params.run_id, params.idempotency_key)? else {
                return Err(self.no_run_named(&name, &hidden).await);
            };
            if options.abandon && delay > 0 {
                return Err(Problem::invalid(
                    "abandon",
                    "abandon takes effect at once, so it cannot have delaySeconds",
                ));
            }
            let abandon = if options.abandon { Some(self.site_to_abandon(caller, &name, &which).await?) } else { None };
            let ask = Cancel {
                abandon,
                run_id: match &which {
                    RunRef::Key(key) => name.new_run_id(key, fastrand::u32(..)),
                    RunRef::Id(id) => id.clone(),
                },
                fence: params.fence,
                delay: SignedDuration::from_secs(delay),
                message: params.message.filter(|message| !message.trim().is_empty()),
                force: params.force,
                name,
                which,
            };
            let change = |slot: &mut Slot, retired: Option<&Run>| {
                if slot.runs.iter().chain(retired).any(|run| ask.which.is(run) && is_among(run, &hidden)) {
                    return Err(refused(ask.which.not_found(&ask.name)));
                }
                slot::cancel(slot, retired, &ask, clock::now()).map_err(refused)
            };
            self.change_slot(caller, WriteQueue::Cancel, &ask.name, &ask.which, change).await
        })
        .await
    }

    /// The cluster that has the name, if the caller may give up on it. A repeated call needs the same right as the first.
    async fn site_to_abandon(&self, caller: &Caller, name: &Name, which: &RunRef) -> Result<Site, Problem> {
        let (slot, retired) = self.look_up(name, which).await?;
        let slot = slot.as_ref().map(|slot| &slot.value);
        let run = slot.and_then(|slot| slot.runs.iter().find(|run| which.is(run))).or(retired.as_ref());
        let of_name = slot.map(|slot| &slot.site).filter(|site| !site.is_home());
        let given_up = slot.and_then(|slot| slot.abandoned.last()).map(|it| &it.site);
        let site = run.and_then(Run::site).or(of_name).or(given_up).cloned().unwrap_or_default();
        caller.require(&self.to_change_cluster(&self.clusters.name_of(&site))).await.map(|()| site)
    }

    async fn no_run_named(&self, name: &Name, hidden: &[Kind]) -> Problem {
        let rule = "Cancel needs a runId or an idempotencyKey, so that it cannot hit a successor";
        let slot = self.store.read_slot::<Slot>(name).await.ok().flatten();
        match slot
            .as_ref()
            .and_then(|slot| slot.value.latest())
            .filter(|latest| !is_among(latest, hidden))
            .map(|latest| &latest.id)
        {
            Some(id) => Problem::invalid("runId", format!("{rule}; the latest run is {id}")).about_run(id),
            None => Problem::invalid("runId", rule),
        }
    }
}
