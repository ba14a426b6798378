//! Cancel.

use jiff::SignedDuration;
use sparkgate_core::{
    adapter::Kind,
    name::Name,
    run::Run,
    slot::{self, Cancel, RunRef, Slot},
};
use sparkgate_proto::{CancelParams, Problem};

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
            let ask = Cancel {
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
