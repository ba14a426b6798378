//! What a Submit or a Replace may do beyond creating: remove a predecessor, and learn of other people's runs.

use jiff::Timestamp;
use sparkgate_crds::{Record, Slot, Verb};
use sparkgate_proto::{ErrorReason, Problem};

use super::{Service, is_among};
use crate::{
    access::{Caller, Need},
    adapter::{Kind, kind_of},
    name::Name,
    slot::{self, Launch, Outcome},
};

pub(super) struct Rights<'a> {
    caller: &'a Caller,
    name: &'a Name,
    /// The kinds that the caller may not delete, and may not get.
    spared: Vec<Kind>,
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
    ) -> Result<Rights<'a>, Problem> {
        if verb == Verb::Replace {
            caller.require(&[Need::new("delete", own.resource(), name)]).await?;
        }
        let cluster = &self.cluster;
        let applications: Vec<_> =
            Kind::all().filter_map(|kind| cluster.applications(kind).objects.last_seen(name)).collect();
        let mut predecessors: Vec<Kind> = applications.iter().filter(|it| !it.deleting).map(|it| it.kind).collect();
        let pods = cluster.pods.last_seen_group(name);
        let of_pods = pods.iter().filter(|pod| !pod.deleting).filter_map(|pod| pod.kind);
        predecessors.extend(of_pods.filter(|kind| applications.iter().all(|it| it.kind != *kind)));
        // Rights on this one name are asked about only where they could matter, since no other call shares the answer.
        let slot = cluster.slots.last_seen(name);
        let in_slot = |kind| slot.iter().flat_map(|slot| &slot.spec.runs).any(|record| kind_of(record) == Some(kind));
        let matters = |kind| predecessors.contains(&kind) || in_slot(kind) || (kind == own && verb == Verb::Replace);
        let (spared, hidden) =
            tokio::try_join!(caller.denied_kinds("delete", name, matters), caller.denied_kinds("get", name, matters))?;
        Ok(Rights { caller, name, spared, hidden, predecessors })
    }
}

impl Rights<'_> {
    /// The reconciler holds the run to these, since a predecessor can appear after the call.
    pub fn spared(&self) -> Vec<String> {
        self.spared.iter().map(|kind| kind.resource().crd_name()).collect()
    }

    fn deny(&self, verb: &'static str, kind: Option<Kind>) -> Result<(), Problem> {
        kind.map_or(Ok(()), |kind| Err(self.caller.denial(&Need::new(verb, kind.resource(), self.name))))
    }

    pub fn check_predecessors(&self) -> Result<(), Problem> {
        self.deny("delete", self.predecessors.iter().copied().find(|kind| self.spared.contains(kind)))
    }

    /// As [`slot::launch`], within these rights.
    pub fn launch(
        &self,
        slot: &mut Slot,
        archived: Option<&Record>,
        ask: &Launch,
        now: Timestamp,
    ) -> Result<Outcome, Problem> {
        let is_hidden =
            |record: &&Record| record.run.submitted_by != ask.submitted_by && is_among(record, &self.hidden);
        let known = slot.by_key(ask.key.as_str()).or(archived);
        self.deny("get", known.filter(is_hidden).and_then(kind_of))?;
        let live = slot.latest().filter(|latest| !latest.run.is_final && latest.stop.is_none() && known.is_none());
        if ask.request.verb == Verb::Replace {
            self.deny("delete", live.filter(|live| is_among(live, &self.spared)).and_then(kind_of))?;
        }
        let unseen = slot.latest().filter(is_hidden).and_then(kind_of);
        // A higher fence undoes a Cancel, which is for the run's submitter or for those who could cancel it.
        let is_anothers = known.is_some_and(|it| it.run.submitted_by != ask.submitted_by && is_among(it, &self.spared));
        let unfenced = is_anothers.then(|| Launch { fence: None, ..ask.clone() });
        match slot::launch(slot, archived, unfenced.as_ref().unwrap_or(ask), now) {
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
