//! The shapes of profiles, queues and clusters, and their gRPC messages.

use super::to_message;
use crate::{Cluster, ClusterList, ClusterOperator, ProfileChange, Queue, QueueList, RunQueue, v1};

impl From<ProfileChange> for v1::ProfileChange {
    fn from(ProfileChange { profile, field, value, overrides }: ProfileChange) -> Self {
        Self { profile, field, value, overrides }
    }
}

impl From<RunQueue> for v1::RunQueue {
    fn from(RunQueue { namespace, name, priority, position }: RunQueue) -> Self {
        Self { namespace, name, priority, position }
    }
}

impl From<v1::RunQueue> for RunQueue {
    fn from(v1::RunQueue { namespace, name, priority, position }: v1::RunQueue) -> Self {
        Self { namespace, name, priority, position }
    }
}

impl From<Queue> for v1::Queue {
    fn from(queue: Queue) -> Self {
        Self {
            namespace: queue.namespace,
            name: queue.name,
            shared: queue.shared,
            paused: queue.paused,
            max_running: queue.max_running,
            max_starting: queue.max_starting,
            max_queued: queue.max_queued,
            queued: queue.queued,
            starting: queue.starting,
            running: queue.running,
            waiting_since: queue.waiting_since.map(to_message),
        }
    }
}

impl From<QueueList> for v1::QueueList {
    fn from(list: QueueList) -> Self {
        Self { queues: list.queues.into_iter().map(Into::into).collect() }
    }
}

impl From<Cluster> for v1::Cluster {
    fn from(cluster: Cluster) -> Self {
        let operator = |ClusterOperator { api_version, kind }| v1::ClusterOperator { api_version, kind };
        Self {
            name: cluster.name,
            labels: cluster.labels,
            weight: cluster.weight,
            namespaces: cluster.namespaces,
            reachable: cluster.reachable,
            message: cluster.message,
            cordoned: cluster.cordoned,
            draining: cluster.draining,
            removed: cluster.removed,
            runs: cluster.runs,
            stale: cluster.stale,
            names: cluster.names,
            schedules: cluster.schedules,
            abandoned: cluster.abandoned,
            operators: cluster.operators.into_iter().map(operator).collect(),
        }
    }
}

impl From<ClusterList> for v1::ClusterList {
    fn from(list: ClusterList) -> Self {
        Self { clusters: list.clusters.into_iter().map(Into::into).collect() }
    }
}
