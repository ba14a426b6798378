//! A Kubernetes Event on the slot for each change of state. Events are a courtesy: no run waits for one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use sparkgate_core::{name::Name, object::RUN_ID_LABEL, run::State, slot::Slot};
use sparkgate_crds::{API_VERSION, Stored};
use tokio::{
    sync::{Mutex, mpsc},
    time::{Instant, sleep_until},
};

use crate::{
    kubernetes::{
        Connection,
        budget::{Class, Work},
    },
    time::clock,
};

const QUEUE: usize = 16_384;
const CONCURRENCY: usize = 2;
/// Keeps an Event from competing with the writes that follow from the same change.
const DELAY: Duration = Duration::from_millis(200);

pub struct Events {
    queue: mpsc::Sender<Event>,
    queued: Mutex<mpsc::Receiver<Event>>,
    is_full: AtomicBool,
}

struct Event {
    due: Instant,
    name: Name,
    slot_uid: Option<String>,
    run_id: String,
    sequence: i64,
    state: State,
    why: String,
    time: Timestamp,
}

impl Events {
    pub fn new() -> Self {
        let (queue, queued) = mpsc::channel(QUEUE);
        Self { queue, queued: Mutex::new(queued), is_full: AtomicBool::new(false) }
    }

    pub async fn publish(self: Arc<Self>, connection: Connection) {
        let (connection, mut queued) = (&connection, self.queued.lock().await);
        let send = |event: Event| async move {
            sleep_until(event.due).await;
            if let Err(error) =
                connection.collection("v1", "events", &event.name.namespace).create(&event.object()).await
            {
                tracing::warn!("cannot record an Event: {}", error.for_log());
            }
        };
        let sending = stream::poll_fn(|context| queued.poll_recv(context)).for_each_concurrent(CONCURRENCY, send);
        Work::new(Class::Event).run(sending).await;
    }

    pub fn record(&self, before: Option<&Slot>, after: &Stored<Slot>) {
        for run in &after.value.runs {
            if before.and_then(|slot| slot.by_id(&run.id)).is_some_and(|old| old.state == run.state) {
                continue;
            }
            let why = [run.reason.as_deref(), run.message.as_deref()].into_iter().flatten();
            let event = Event {
                due: Instant::now() + DELAY,
                name: run.name.clone(),
                slot_uid: after.metadata.uid.clone(),
                run_id: run.id.clone(),
                sequence: run.sequence,
                state: run.state,
                why: why.map(|part| format!(": {part}")).collect(),
                time: clock::now(),
            };
            if self.queue.try_send(event).is_ok() {
                self.is_full.fetch_and(self.queue.capacity() < QUEUE / 2, Ordering::Relaxed);
            } else if !self.is_full.swap(true, Ordering::Relaxed) {
                tracing::warn!("dropping Events, since too many are waiting");
            }
        }
    }
}

impl Event {
    fn object(&self) -> Value {
        let Self { name: Name { namespace, name }, run_id, sequence, state, why, time, .. } = self;
        json!({
            "metadata": {"name": format!("{name}.{run_id}.{sequence}"), "labels": {RUN_ID_LABEL: run_id}},
            "involvedObject": {
                "apiVersion": API_VERSION, "kind": "SparkSlot", "namespace": namespace, "name": name, "uid": self.slot_uid,
            },
            "type": if *state == State::Failed { "Warning" } else { "Normal" },
            "reason": format!("{state:?}"),
            "message": format!("Run {run_id} is {state}{why}"),
            "source": {"component": "sparkgate"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        })
    }
}
