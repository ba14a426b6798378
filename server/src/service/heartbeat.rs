//! Heartbeat.

use sparkgate_core::{
    run::Run,
    slot::{self, Outcome, RunRef, Slot},
};
use sparkgate_proto::{self as api, Problem};

use super::{
    RunCall, Service,
    problems::{in_time, refused},
    read::run_id,
    shared::is_among,
};
use crate::{access::Right, store::WriteQueue};

impl Service {
    /// The slot is always read live. A cache that lags would hide that the leader has asked for this beat.
    pub async fn heartbeat(
        &self,
        RunCall { caller, namespace, name, run_id: id }: RunCall<'_>,
    ) -> Result<api::Run, Problem> {
        in_time(async {
            let name = self.enter(caller, namespace, name, |name| Right::on_any_kind("delete", name)).await?;
            let (hidden, which) = (self.hidden_kinds(caller, "delete", &name).await?, RunRef::Id(run_id(id)?));
            let change = |slot: &mut Slot, retired: Option<&Run>| {
                slot::heartbeat(slot, &which);
                let run = slot.runs.iter().chain(retired).find(|run| which.is(run) && !is_among(run, &hidden));
                let run_id = run.ok_or_else(|| refused(which.not_found(&name)))?.id.clone();
                Ok(Outcome { run_id, ..Outcome::default() })
            };
            let answer = self.change_slot(caller, WriteQueue::Cancel, &name, &which, change).await?;
            answer.result.run.ok_or_else(|| refused(which.not_found(&name)))
        })
        .await
    }
}
