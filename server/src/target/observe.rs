//! Builds the core's picture of one name from the caches.

use std::collections::BTreeSet;

use sparkgate_core::{
    adapter::Kind,
    name::Name,
    observed::{Observation, Observed},
};

use super::Target;

impl Target {
    /// The fields that come from the store are left empty.
    pub fn observe(&self, name: &Name) -> Observed {
        let application = |kind: Kind| match self.applications(kind).api_version() {
            Observation::Present(_) => Some((kind, self.applications(kind).objects.get(name))),
            Observation::Unreadable(cause) => Some((kind, Observation::Unreadable(cause))),
            Observation::Absent => None,
        };
        let mut seen = Observed {
            applications: Kind::all().filter_map(application).collect(),
            // Read in this order, a driver that is deleted in between is among the present or the departed.
            pods: self.pods.group(name),
            departed: self.pods.departed(name),
            pod_watch_gaps: self.pods.lists(&name.namespace),
            workloads: match self.workloads.api_version() {
                Observation::Present(_) => self.workloads.objects.group(name),
                missing => missing.known().map(|_| None).into(),
            },
            ..Observed::default()
        };
        let driver_names: BTreeSet<&String> = seen.drivers().map(|pod| &pod.name).collect();
        let events = |pod: &String| self.pod_events.last_seen_group(&Name::new(&name.namespace, pod));
        seen.events = driver_names.into_iter().flat_map(events).collect();
        seen.misses_events = self.pod_events.fault(&name.namespace).is_some();
        seen
    }
}
