//! The shapes of profiles and queues, and their gRPC messages.

use super::to_message;
use crate::{ProfileChange, Queue, QueueList, RunQueue, v1};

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
