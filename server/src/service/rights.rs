//! What a Submit or a Replace may do beyond creating: remove a predecessor, and learn of other people's runs.

use std::sync::Arc;

use jiff::Timestamp;
use sparkgate_core::{
    adapter::{Kind, kind_of},
    name::Name,
    run::{Run, Verb},
    slot::{self, Launch, Outcome, Slot},
};
use sparkgate_proto::{ErrorReason, Problem};

use super::{Service, refused, shared::is_among};
use crate::{
    access::{Caller, Right},
    target::Target,
};

pub(super) struct Rights<'a> {
    caller: &'a Caller,
    name: &'a Name,
    /// The kinds that the caller may not delete.
    protected: Vec<Kind>,
    /// The kinds that the caller may not get.
    hidden: Vec<Kind>,
    /// The kinds of which something has the name now.
    predecessors: Vec<Kind>,
}

impl Service {
    pub(super) async fn rights<'a>(
        &self,
        caller: &'a Caller,
        name: &'a Name,
        verb: Verb,
        own: Kind,
        targets: &[Arc<Target>],
    ) -> Result<Rights<'a>, Problem> {
        if verb == Verb::Replace {
            caller.require(&[Right::new("delete", own.resource(), name)]).await?;
        }
        let mut predecessors = Vec::new();
        for target in targets {
            let applications = Vec::from_iter(Kind::all().filter_map(|kind| target.last_seen_application(name, kind)));
            predecessors.extend(applications.iter().filter(|it| !it.deleting).map(|it| it.kind));
            let pods = target.last_seen_pods(name);
            let of_pods = pods.iter().filter(|pod| !pod.deleting).filter_map(|pod| pod.kind);
            predecessors.extend(of_pods.filter(|kind| applications.iter().all(|it| it.kind != *kind)));
        }
        // Rights on this one name are asked about only where they could matter, since no other call shares the answer.
        let slot = self.store.last_seen_slot(name);
        let in_slot = |kind| slot.iter().flat_map(|slot| &slot.value.runs).any(|run| kind_of(run) == Some(kind));
        let matters = |kind| predecessors.contains(&kind) || in_slot(kind) || (kind == own && verb == Verb::Replace);
        let (protected, hidden) =
            tokio::try_join!(caller.denied_kinds("delete", name, matters), caller.denied_kinds("get", name, matters))?;
        Ok(Rights { caller, name, protected, hidden, predecessors })
    }
}

impl Rights<'_> {
    /// The reconciler holds the run to these, since a predecessor can appear after the call.
    pub fn may_not_delete(&self) -> Vec<String> {
        self.protected.iter().map(|kind| kind.resource().crd_name()).collect()
    }

    fn deny(&self, verb: &'static str, kind: Option<Kind>) -> Result<(), Problem> {
        kind.map_or(Ok(()), |kind| Err(self.caller.denial(&Right::new(verb, kind.resource(), self.name))))
    }

    pub fn check_predecessors(&self) -> Result<(), Problem> {
        self.deny("delete", self.predecessors.iter().copied().find(|kind| self.protected.contains(kind)))
    }

    /// As [`slot::launch`], within these rights.
    pub fn launch(
        &self,
        slot: &mut Slot,
        retired: Option<&Run>,
        ask: &Launch,
        now: Timestamp,
    ) -> Result<Outcome, Problem> {
        let is_hidden = |run: &&Run| run.submitted_by != ask.submitted_by && is_among(run, &self.hidden);
        let known = slot.by_key(&ask.key).or(retired);
        self.deny("get", known.filter(is_hidden).and_then(kind_of))?;
        let live = slot.latest().filter(|latest| latest.goes_on() && known.is_none());
        if ask.request.verb == Verb::Replace {
            self.deny("delete", live.filter(|live| is_among(live, &self.protected)).and_then(kind_of))?;
        }
        let unseen = slot.latest().filter(is_hidden).and_then(kind_of);
        // A higher fence undoes a Cancel, which is for the run's submitter or for those who could cancel it.
        let is_anothers = known.is_some_and(|it| it.submitted_by != ask.submitted_by && is_among(it, &self.protected));
        let unfenced = is_anothers.then(|| Launch { fence: None, ..ask.clone() });
        match slot::launch(slot, retired, unfenced.as_ref().unwrap_or(ask), now).map_err(refused) {
            Ok(outcome) if outcome.kept && !outcome.replayed => self.deny("get", unseen).map(|()| outcome),
            Err(problem)
                if unseen.is_some() && matches!(problem.reason, ErrorReason::NameInUse | ErrorReason::RunMismatch) =>
            {
                Err(problem.reason.because(format!("the latest run of {} is one that you may not get", self.name)))
            }
            outcome => outcome,
        }
    }
}
