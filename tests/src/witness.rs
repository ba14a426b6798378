//! An independent watch on pods, which knows nothing of the gateway but its label.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, PostParams, WatchEvent, WatchParams},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::eventually;

/// A schedule's children count as the runs of its name.
const NAME_LABELS: [&str; 4] = [
    "sparkoperator.k8s.io/scheduled-app-name",
    "sparkoperator.k8s.io/app-name",
    "spark.operator/spark-app-name",
    "spark.operator/spark-cluster-name",
];

#[derive(Default)]
struct Seen {
    /// The application, run and retry of each pod that exists, by UID. A pod without a run's id has "".
    present: BTreeMap<String, (String, String, Option<String>)>,
    /// The UIDs of all drivers there have been, by run.
    drivers: BTreeMap<String, BTreeSet<String>>,
    /// The UIDs of the drivers that have yet to end, and the most that there have been.
    live_drivers: BTreeSet<String>,
    most_live_drivers: usize,
    /// The runs in the order of their first drivers.
    order: Vec<String>,
    overlaps: BTreeSet<String>,
    markers: BTreeSet<String>,
    broken: Option<String>,
}

pub struct Witness {
    pods: Api<Pod>,
    seen: Arc<Mutex<Seen>>,
    _task: AbortOnDropHandle<()>,
}

impl Witness {
    pub async fn start(pods: Api<Pod>) -> Self {
        let mut version = pods.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
        let seen = Arc::<Mutex<Seen>>::default();
        let (api, shared) = (pods.clone(), seen.clone());
        // It never lists again: a gap in what it has seen would void its testimony.
        let task = tokio::spawn(async move {
            loop {
                let mut events = match api.watch(&WatchParams::default(), &version).await {
                    Ok(events) => events.boxed(),
                    Err(error) => return shared.lock().broken = Some(error.to_string()),
                };
                while let Some(event) = events.next().await {
                    match event {
                        Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod)) => {
                            version = shared.lock().note(&pod, true)
                        }
                        Ok(WatchEvent::Deleted(pod)) => version = shared.lock().note(&pod, false),
                        Ok(WatchEvent::Bookmark(mark)) => version = mark.metadata.resource_version,
                        other => return shared.lock().broken = Some(format!("{other:?}")),
                    }
                }
            }
        });
        Self { pods, seen, _task: AbortOnDropHandle::new(task) }
    }

    /// Returns once it has seen everything that has happened so far.
    async fn catch_up(&self) {
        let name = format!("marker-{}", uuid::Uuid::new_v4().simple());
        let marker = json!({
            "metadata": {"name": name, "annotations": {"sandbox.sparkgate.dev/unschedulable": "a marker"}},
            "spec": {"schedulerName": "none", "containers": [{"name": "none", "image": "none"}]},
        });
        self.pods.create(&PostParams::default(), &serde_json::from_value(marker).unwrap()).await.unwrap();
        self.pods.delete(&name, &Default::default()).await.unwrap();
        eventually("the witness to catch up", async || {
            let seen = self.seen.lock();
            assert_eq!(seen.broken, None);
            seen.markers.contains(&name).then_some(())
        })
        .await;
    }

    /// How many driver pods the run has ever had.
    pub async fn drivers(&self, run_id: &str) -> usize {
        self.catch_up().await;
        self.seen.lock().drivers.get(run_id).map_or(0, BTreeSet::len)
    }

    pub async fn all_drivers(&self) -> usize {
        self.catch_up().await;
        self.seen.lock().drivers.values().map(BTreeSet::len).sum()
    }

    /// The most drivers that have existed at once, and had yet to end.
    pub async fn most_live_drivers(&self) -> usize {
        self.catch_up().await;
        self.seen.lock().most_live_drivers
    }

    /// The runs' ids, in the order in which their first drivers appeared.
    pub async fn order(&self) -> Vec<String> {
        self.catch_up().await;
        self.seen.lock().order.clone()
    }

    /// How many pods the run has now.
    pub async fn pods(&self, run_id: &str) -> usize {
        self.catch_up().await;
        self.seen.lock().present.values().filter(|(_, run, _)| run == run_id).count()
    }

    /// Guarantee 1: no two runs of a name, and no two attempts of a run, have ever had pods at once.
    pub async fn assert_no_overlap(&self) {
        self.catch_up().await;
        assert_eq!(self.seen.lock().overlaps, BTreeSet::new());
    }
}

impl Seen {
    fn note(&mut self, pod: &Pod, exists: bool) -> String {
        let (labels, uid) = (pod.labels(), pod.uid().unwrap());
        match NAME_LABELS.iter().find_map(|label| labels.get(*label)) {
            None => drop(self.markers.insert(pod.name_any())),
            Some(_) if !exists => drop(self.present.remove(&uid)),
            Some(name) => {
                let child = labels.get(NAME_LABELS[0]).and(labels.get(NAME_LABELS[1]));
                let run = labels.get("sparkgate.dev/run-id").or(child).cloned().unwrap_or_default();
                let retry = labels.get("sparkgate.dev/retry").cloned();
                let others =
                    self.present.values().filter(|other| other.0 == *name && (&other.1, &other.2) != (&run, &retry));
                self.overlaps.extend(others.map(|other| format!("{name}: {run:?} beside {:?}", other.1)));
                if labels.get("spark-role").is_some_and(|role| role == "driver") {
                    self.order.extend((!self.drivers.contains_key(&run)).then(|| run.clone()));
                    self.drivers.entry(run.clone()).or_default().insert(uid.clone());
                    self.live_drivers.insert(uid.clone());
                }
                self.present.insert(uid, (name.clone(), run, retry));
            }
        }
        // The pod's phase follows its container's end only some time later.
        let mut states =
            pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten()).flat_map(|it| &it.state);
        if !exists || states.any(|state| state.terminated.is_some()) {
            self.live_drivers.remove(&pod.uid().unwrap());
        }
        self.most_live_drivers = self.most_live_drivers.max(self.live_drivers.len());
        pod.resource_version().unwrap()
    }
}
