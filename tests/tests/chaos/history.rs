//! What the callers were told, and every change to pods, applications and slots in etcd's order.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use futures::StreamExt;
use kube::{
    Api,
    api::{DynamicObject, ListParams, WatchEvent, WatchParams},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sparkgate::Run;

/// What is known about one idempotency key, which no two names share.
#[derive(Clone, Default)]
pub struct Key {
    pub name: String,
    /// How many drivers its manifest allows.
    pub drivers: usize,
    /// How many retries it asks the gateway for.
    pub retries: usize,
    /// Some caller has asked to cancel it.
    pub cancelled: bool,
    /// Every answer that named its run.
    pub answers: Vec<Run>,
}

#[derive(Clone)]
pub struct Change {
    pub seen: Instant,
    pub is_deletion: bool,
    pub object: Value,
}

#[derive(Clone, Default)]
pub struct History {
    pub keys: BTreeMap<String, Key>,
    /// By etcd's revision.
    pub changes: BTreeMap<u64, Change>,
    /// When a frozen replica went on, or the cluster came back. Only then can a create land late.
    pub thaws: Vec<Instant>,
}

pub type Shared = Arc<Mutex<History>>;

/// Records a resource's changes. It never lists again, so its record has no gap.
pub async fn record(api: Api<DynamicObject>, history: Shared) -> impl Future<Output = ()> {
    let mut version = api.list(&ListParams::default()).await.unwrap().metadata.resource_version.unwrap();
    async move {
        loop {
            let mut events = match api.watch(&WatchParams::default(), &version).await {
                Ok(events) => events.boxed(),
                Err(_) => continue,
            };
            while let Some(Ok(event)) = events.next().await {
                let (mut object, is_deletion) = match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                    WatchEvent::Deleted(object) => (object, true),
                    WatchEvent::Error(status) if status.code == 410 => panic!("the record has a gap: {status:?}"),
                    _ => continue,
                };
                (version, object.metadata.managed_fields) = (object.metadata.resource_version.clone().unwrap(), None);
                let change = Change { seen: Instant::now(), is_deletion, object: json!(object) };
                history.lock().changes.insert(version.parse().unwrap(), change);
            }
        }
    }
}
