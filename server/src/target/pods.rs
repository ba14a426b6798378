//! Requests about pods, their Events and their logs.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::Stream;
use serde_json::Value;
use sparkgate_core::{
    adapter::Kind,
    name::{Name, is_dns_subdomain, is_label_value},
    object::{label, meta, version_of},
    observed::{Observation, Pod, PodEvent},
};

use super::Target;
use crate::kubernetes::{ApiError, Collection, LIST_TIMEOUT, READ_TIMEOUT, View, budget::Work};

/// What a list may take for each pod that it goes through.
const TIME_PER_POD: Duration = Duration::from_micros(400);
/// Within two of the default Lease's durations, by which a silent connection must show as `stale`.
const MAX_TIME: Duration = Duration::from_secs(25);

impl Target {
    pub(super) fn pods_in(&self, namespace: &str) -> Collection {
        self.connection.collection("v1", "pods", namespace)
    }

    /// Checks that pods can be listed.
    pub async fn probe_pods(&self, scope: &str) -> Result<(), ApiError> {
        self.pods_in(scope).probe(&[]).await.map(drop)
    }

    pub fn pods_of(&self, name: &Name) -> Observation<Vec<Arc<Pod>>> {
        self.pods.group(name)
    }

    pub fn last_seen_pods(&self, name: &Name) -> Vec<Arc<Pod>> {
        self.pods.last_seen_group(name)
    }

    pub fn last_seen_pod(&self, name: &Name, uid: &str) -> Option<Arc<Pod>> {
        self.last_seen_pods(name).into_iter().find(|pod| pod.uid == uid)
    }

    /// The last state of the name's drivers that were deleted lately.
    pub fn departed_drivers(&self, name: &Name) -> Vec<Arc<Pod>> {
        self.pods.departed(name)
    }

    /// A live list of pods, under a deadline that grows with their number.
    ///
    /// The API server's cache would be far faster, but it lags, and the gateway's own is fed by it: both miss the same pod.
    pub(super) async fn select_pods<T>(
        &self,
        scope: &str,
        labels: &str,
        keep: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, ApiError> {
        let limit = MAX_TIME.min(READ_TIMEOUT + TIME_PER_POD * self.pods.len() as u32);
        self.pods_in(scope).select_within(labels, limit, keep).await
    }

    /// The pods that are labelled as this name's by an operator of this kind.
    ///
    /// The API server goes through the whole namespace for each list, so names that ask at the same time share one.
    pub async fn read_pods(&self, name: &Name, kind: Kind) -> Result<Vec<Pod>, ApiError> {
        // An object's name can be too long for a label, and would spoil the selector for all.
        if !is_label_value(&name.name) {
            return Ok(Vec::new());
        }
        let (key, class) = (kind.adapter().name_label(), Work::current().class);
        let list = async |names: Vec<String>| {
            let selector = format!("{key} in ({})", names.join(","));
            let keep = |pod: Value| {
                let owner = label(&pod, key).filter(|owner| *owner == Pod::application_of(&pod));
                (owner.unwrap_or_default().to_owned(), Pod::read_live(pod))
            };
            // The others still want it if the one who sends it does not.
            Work::new(class).wanted_while(|| true).run(self.select_pods(&name.namespace, &selector, keep)).await
        };
        // With the class in the question, a stop does not wait behind a list for starts.
        let listed = self.pod_lists.join((name.namespace.clone(), kind, class), &name.name, list).await;
        let pods = listed.as_ref().as_ref().map_err(Clone::clone)?.iter();
        pods.filter(|(owner, _)| *owner == name.name).map(|(_, pod)| Ok(pod.clone()?)).collect()
    }

    /// The pod of this name, unless it is this application's: then the watch has it, or is about to.
    pub async fn read_stranger(&self, name: &Name, pod: &str) -> Result<Option<Arc<Pod>>, ApiError> {
        let found = if is_dns_subdomain(pod) { self.pods_in(&name.namespace).get(pod).await? } else { None };
        let stranger = found.filter(|pod| Pod::application_of(pod) != name.name);
        Ok(stranger.map(Pod::read_live).transpose()?.map(Arc::new))
    }

    /// The Events about the pod with this UID.
    pub async fn read_events(&self, namespace: &str, uid: &str) -> Result<Vec<Arc<PodEvent>>, ApiError> {
        let (selector, mut found) = (format!("involvedObject.uid={uid}"), Vec::new());
        let keep = |event: Value| found.push(Arc::new(PodEvent::read(&event, version_of(&event))));
        let events = self.connection.collection("v1", "events", namespace);
        events.list(&[("fieldSelector", &selector)], LIST_TIMEOUT, keep).await?;
        Ok(found)
    }

    /// `options` are those of the API's `log` subresource. `None` if the pod is gone.
    pub async fn read_log(
        &self,
        namespace: &str,
        pod: &Pod,
        options: &[(&str, &str)],
    ) -> Result<Option<impl Stream<Item = Result<Bytes, ApiError>> + use<>>, ApiError> {
        let pods = self.pods_in(namespace);
        let opened = pods.stream(&format!("{}/log", pod.name), options).await;
        // A log is asked for by name, which the next run's driver has too. So check whose it was, afterwards.
        let is_its = pods.get(&pod.name).await?.is_some_and(|live| meta(&live, "uid") == pod.uid);
        is_its.then_some(opened).transpose()
    }

    pub async fn delete_pod(&self, namespace: &str, pod: &Pod, without_grace: bool) -> Result<(), ApiError> {
        self.pods_in(namespace).delete(&pod.name, &pod.uid, None, without_grace).await
    }
}
