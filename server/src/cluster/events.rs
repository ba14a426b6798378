//! A Kubernetes Event on the slot for each change of state. Events are a courtesy: no run waits for one.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use sparkgate_crds::{RUN_ID_LABEL, Slot, SparkSlot};
use sparkgate_proto::State;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{Connection, OUR_API, api::meta, crowd::Crowd};
use crate::clock;

pub const QUEUE: usize = 4096;
const CONCURRENCY: usize = 2;
/// Keeps an Event from competing with the writes that follow from the same change.
const DELAY: Duration = Duration::from_millis(200);

/// How much longer it waits for a burst of callers to pass.
const GIVE_WAY: Duration = Duration::from_secs(3);

pub struct Events(pub mpsc::Sender<(Instant, Value)>);

impl Events {
    pub fn record(&self, before: Option<&Slot>, after: &SparkSlot) {
        for run in after.spec.runs.iter().map(|record| &record.run) {
            if before.and_then(|slot| slot.by_id(&run.run_id)).is_some_and(|old| old.run.state == run.state) {
                continue;
            }
            let why = [run.reason.as_deref(), run.message.as_deref()].into_iter().flatten();
            let why: String = why.map(|part| format!(": {part}")).collect();
            let now = clock::now();
            let event = json!({
                "metadata": {
                    "name": format!("{}.{}.{}", run.name, run.run_id, run.sequence),
                    "namespace": run.namespace,
                    "labels": {RUN_ID_LABEL: run.run_id},
                },
                "involvedObject": {
                    "apiVersion": OUR_API,
                    "kind": "SparkSlot",
                    "namespace": run.namespace,
                    "name": run.name,
                    "uid": after.metadata.uid,
                },
                "type": if run.state == State::Failed { "Warning" } else { "Normal" },
                "reason": format!("{:?}", run.state),
                "message": format!("Run {} is {}{why}", run.run_id, run.state),
                "source": {"component": "sparkgate"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            });
            if self.0.try_send((Instant::now() + DELAY, event)).is_err() {
                tracing::warn!(run = run.run_id, "dropped an Event, since too many are waiting");
            }
        }
    }
}

pub async fn publish(connection: Connection, crowd: Crowd, mut queued: mpsc::Receiver<(Instant, Value)>) {
    let (connection, crowd) = (&connection, &crowd);
    let send = |(due, event): (Instant, Value)| async move {
        sleep_until(due).await;
        crowd.give_way(due + GIVE_WAY).await;
        if let Err(error) = connection.collection("v1", "events", meta(&event, "namespace")).create(&event).await {
            tracing::warn!("cannot record an Event: {}", error.for_log());
        }
    };
    stream::poll_fn(|context| queued.poll_recv(context)).for_each_concurrent(CONCURRENCY, send).await;
}
