//! The log of one pod, as the kubelet serves it.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use jiff::SignedDuration;

use super::{Position, Raw};
use crate::{
    cluster::{
        Cluster,
        api::{ApiError, meta},
    },
    name::Name,
    observed::Pod,
};

/// The kubelet filters by whole seconds, and lines can be a little out of order.
const LOOK_BACK: SignedDuration = SignedDuration::from_secs(1);

/// What to ask of a pod.
pub struct PodLog<'a> {
    pub namespace: &'a str,
    pub pod: &'a Pod,
    pub follow: bool,
    pub tail_lines: Option<i64>,
    pub after: Option<Position>,
}

impl PodLog<'_> {
    /// The pod of the name with this UID, as it was last seen.
    pub fn find(cluster: &Cluster, name: &Name, uid: &str) -> Option<Arc<Pod>> {
        cluster.pods.last_seen_group(name).into_iter().find(|pod| pod.uid == uid)
    }

    /// `None` if the pod is gone.
    pub async fn open(&self, cluster: &Cluster) -> Result<Option<Raw>, ApiError> {
        let mut query = vec![
            ("timestamps", "true".to_owned()),
            ("follow", self.follow.to_string()),
            ("container", self.pod.container.clone()),
        ];
        match self.after {
            Some(position) => query.push(("sinceTime", format!("{:.0}", position.time - LOOK_BACK))),
            None => query.extend(self.tail_lines.map(|lines| ("tailLines", lines.to_string()))),
        }
        let query: Vec<(&str, &str)> = query.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let pods = cluster.pods_in(self.namespace);
        let opened = pods.stream(&format!("{}/log", self.pod.name), &query).await;
        // A log is asked for by name, which the next run's driver has too. So check whose it was, afterwards.
        if pods.get(&self.pod.name).await?.is_none_or(|live| meta(&live, "uid") != self.pod.uid) {
            return Ok(None);
        }
        Ok(Some(opened?.map_err(|error| error.to_string()).boxed()))
    }
}
