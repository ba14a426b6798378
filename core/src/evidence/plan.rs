//! What a live read must look at.

use serde_json::Value;

use crate::{
    adapter::{Companion, Kind, kind_of},
    name::{Name, is_dns_subdomain},
    object::{RUN_ID_LABEL, meta, owners},
    observed::{Leftover, Observation, Observed, Pod},
    run::Run,
    slot::Slot,
};

pub struct ReadPlan<'a> {
    name: &'a Name,
    holder: Option<&'a Run>,
    /// The kinds that the cluster has.
    pub kinds: Vec<Kind>,
    /// The holder's kind, if its CRD seems to be gone. That must be confirmed too.
    pub uninstalled: Option<Kind>,
    /// The kinds whose pods are to be listed. Pods can outlive their operator's CRD.
    pub pod_kinds: Vec<Kind>,
    /// The name of a driver to come, and of any that an operator would delete with its object.
    pub driver_names: Vec<String>,
    /// The names of the cached Workloads.
    pub workloads: Vec<String>,
    /// The objects that may turn out to be [`Leftover`]s.
    pub companions: Vec<Companion>,
}

impl<'a> ReadPlan<'a> {
    pub fn new(name: &'a Name, slot: Option<&'a Slot>, seen: &Observed) -> Self {
        let holder = slot.and_then(Slot::holding_run);
        let kinds: Vec<Kind> = seen.applications.iter().map(|(kind, _)| *kind).collect();
        let uninstalled = holder.and_then(kind_of).filter(|kind| !kinds.contains(kind));
        let may_have_pods = |kind: &Kind| {
            kinds.contains(kind)
                || uninstalled == Some(*kind)
                || seen.present_pods().iter().any(|pod| pod.kind == Some(*kind))
        };
        let next = holder.and_then(|run| run.request.as_ref()).map(|request| &request.driver_name);
        let current = seen.present_applications().map(|application| &application.report.driver_name);
        let mut driver_names: Vec<_> =
            next.into_iter().chain(current).filter(|it| is_dns_subdomain(it)).cloned().collect();
        driver_names.dedup();
        let workloads = match &seen.workloads {
            Observation::Present(cached) => cached.iter().map(|workload| workload.name.clone()).collect(),
            _ => Vec::new(),
        };
        Self {
            pod_kinds: Kind::all().filter(may_have_pods).collect(),
            companions: holder.and_then(|run| companions(name, run, &kinds)).unwrap_or_default(),
            name,
            holder,
            kinds,
            uninstalled,
            driver_names,
            workloads,
        }
    }

    /// The object that was found for a companion, if the drain must remove it.
    pub fn leftover(&self, (api_version, plural, name): &Companion, object: &Value) -> Option<Leftover> {
        let is_in_the_way = match self.holder.filter(|run| run.is_draining()) {
            Some(stopping) => belongs_to_run(object, stopping),
            None => was_made_for(object, self.name),
        };
        is_in_the_way.then(|| Leftover {
            api_version,
            plural,
            name: name.clone(),
            uid: meta(object, "uid").into(),
            deleting: !meta(object, "deletionTimestamp").is_empty(),
        })
    }
}

/// A stopping run must lose whatever would bring its pods back, such as a SparkCluster's StatefulSets. A run that is
/// about to be created must be rid of those of every kind, and also of what its submission would trip over, such as
/// its predecessor's UI service. Any other run needs nothing removed.
fn companions(name: &Name, run: &Run, kinds: &[Kind]) -> Option<Vec<Companion>> {
    let adapter = kind_of(run)?.adapter();
    match (run.is_draining(), &run.attempt.object_uid) {
        (true, Some(_)) => Some(adapter.pod_controllers(name)),
        (false, None) => {
            let manifest = serde_json::from_str(run.manifest.as_ref()?).ok()?;
            let controllers = kinds.iter().flat_map(|kind| kind.adapter().pod_controllers(name));
            Some(controllers.chain(adapter.companions(name, &manifest)).collect())
        }
        _ => None,
    }
}

/// Someone may have made another application of the name, which has objects of the same names.
fn belongs_to_run(object: &Value, run: &Run) -> bool {
    let has_runs_label = object["spec"]["template"]["metadata"]["labels"][RUN_ID_LABEL] == *run.id;
    owners(object).any(|owner| owner["uid"].as_str() == run.attempt.object_uid.as_deref())
        || (owners(object).next().is_none() && has_runs_label)
}

/// Whether an operator made it for some application of this name. It is removed only once there is none.
fn was_made_for(object: &Value, name: &Name) -> bool {
    owners(object).any(|owner| owner["name"] == *name.name && Kind::named_in(owner).is_some())
        || Pod::application_of(object) == name.name
}
