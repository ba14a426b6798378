//! An independent watch on the pods of several clusters, which knows nothing of the gateway but its labels.
//!
//! Clusters share no order of events. So at each new pod it lists its name's pods in all of them, and then reads the new
//! one again: what it has found in between has existed at the same time.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{StreamExt, future::try_join_all};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, WatchEvent, WatchParams},
};
use parking_lot::Mutex;
use tokio::{task::JoinSet, time::sleep};

use crate::eventually;

const NAME_LABEL: &str = "sparkoperator.k8s.io/app-name";
/// After a request to a cluster that is restarting.
const PAUSE: Duration = Duration::from_millis(100);

/// An attempt that has had a pod in a cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub run_id: String,
    pub retry: Option<String>,
    pub cluster: String,
}

#[derive(Clone, Default)]
pub struct Findings {
    /// Each with the pod's UID.
    pub drivers: BTreeSet<(Sighting, String)>,
    /// The runs of which a driver has exited 0 before any deletion.
    pub succeeded: BTreeSet<String>,
    /// A new pod's attempt, and another of its name that had a pod then.
    pub overlaps: BTreeSet<(Sighting, Sighting)>,
}

type Clusters = Arc<Vec<(String, Api<DynamicObject>)>>;

pub struct Across {
    findings: Arc<Mutex<Findings>>,
    watches: JoinSet<()>,
}

impl Across {
    /// Each cluster has a name, and its pods.
    pub async fn start<const N: usize>(clusters: [(&str, Api<DynamicObject>); N]) -> Self {
        let clusters: Clusters = Arc::new(clusters.map(|(name, pods)| (name.into(), pods)).into());
        let (findings, mut watches) = (Arc::<Mutex<Findings>>::default(), JoinSet::new());
        for (at, (_, pods)) in clusters.iter().enumerate() {
            let version = pods.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
            watches.spawn(watch(clusters.clone(), at, version, findings.clone()));
        }
        Self { findings, watches }
    }

    pub fn findings(&mut self) -> Findings {
        assert!(self.watches.try_join_next().is_none(), "a watch has stopped");
        self.findings.lock().clone()
    }

    /// Waits until this many drivers have been looked at, and gives their clusters in no order. None may have overlapped.
    pub async fn assert_no_overlap_of(&mut self, drivers: usize) -> Vec<String> {
        let found =
            eventually("the drivers", async || Some(self.findings()).filter(|it| it.drivers.len() >= drivers)).await;
        assert_eq!((found.overlaps, found.drivers.len()), (BTreeSet::new(), drivers));
        BTreeSet::from_iter(found.drivers.into_iter().map(|(it, _)| it.cluster)).into_iter().collect()
    }
}

fn sighting(pod: &DynamicObject, cluster: &str) -> Sighting {
    let label = |key: &str| pod.labels().get(key).cloned();
    Sighting {
        run_id: label("sparkgate.dev/run-id").unwrap_or_default(),
        retry: label("sparkgate.dev/retry"),
        cluster: cluster.into(),
    }
}

/// It never lists again, so it misses no pod.
async fn watch(clusters: Clusters, at: usize, mut version: String, findings: Arc<Mutex<Findings>>) {
    let (cluster, pods) = &clusters[at];
    loop {
        let Ok(events) = pods.watch(&WatchParams::default().labels(NAME_LABEL), &version).await else {
            sleep(PAUSE).await;
            continue;
        };
        let mut events = events.boxed();
        while let Some(Ok(event)) = events.next().await {
            let (pod, is_new) = match event {
                WatchEvent::Added(pod) => (pod, true),
                WatchEvent::Modified(pod) | WatchEvent::Deleted(pod) => (pod, false),
                WatchEvent::Error(status) if status.code == 410 => panic!("the watch has a gap: {status:?}"),
                _ => continue,
            };
            version = pod.resource_version().unwrap();
            let (own, others) =
                (sighting(&pod, cluster), if is_new { beside(&clusters, at, &pod).await } else { Vec::new() });
            let mut findings = findings.lock();
            findings.overlaps.extend(others.into_iter().filter(|it| *it != own).map(|other| (own.clone(), other)));
            if pod.labels().get("spark-role").is_some_and(|role| role == "driver") {
                let code = &pod.data["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"];
                findings
                    .succeeded
                    .extend((*code == 0 && pod.metadata.deletion_timestamp.is_none()).then(|| own.run_id.clone()));
                findings.drivers.insert((own, pod.uid().unwrap()));
            }
        }
    }
}

async fn beside(clusters: &Clusters, at: usize, pod: &DynamicObject) -> Vec<Sighting> {
    let selector = ListParams::default().labels(&format!("{NAME_LABEL}={}", pod.labels()[NAME_LABEL]));
    loop {
        let lists = try_join_all(clusters.iter().map(|(_, pods)| pods.list(&selector))).await;
        if let (Ok(lists), Ok(again)) = (lists, clusters[at].1.get_opt(&pod.name_any()).await) {
            let found = lists
                .iter()
                .zip(clusters.iter())
                .flat_map(|(list, (cluster, _))| list.iter().map(|it| sighting(it, cluster)));
            return found.filter(|_| again.as_ref().is_some_and(|again| again.uid() == pod.uid())).collect();
        }
        sleep(PAUSE).await;
    }
}
