//! An API server in memory, for tests of timing on a paused clock. It has one collection, whatever the path.
//!
//! What the real one answers is tested in `tests/`.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use http::{Method, Request, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sparkgate_core::object::{meta, version_of};
use tokio::time::{Instant, sleep};

use super::{Connection, budget::Budget};
use crate::concurrency::Changes;

pub const WATCH_PERIOD: Duration = Duration::from_secs(10);

/// What one client's requests meet.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Link {
    #[default]
    Up,
    /// Requests get this code, and open watches are cut.
    Refused(u16),
    /// Nothing arrives, and nothing ends.
    Silent,
}

#[derive(Default)]
pub struct Objects {
    pub current: BTreeMap<String, Value>,
    /// Every write, as a watch reports it. An object's version is its place here, from 1.
    written: Vec<Value>,
    pub lists: usize,
}

impl Objects {
    pub fn put(&mut self, mut object: Value) -> Value {
        object["metadata"]["resourceVersion"] = (self.written.len() + 1).to_string().into();
        self.written.push(object.clone());
        self.current.insert(meta(&object, "name").into(), object.clone());
        object
    }
}

#[derive(Clone, Default)]
pub struct Fake {
    pub objects: Arc<Mutex<Objects>>,
    pub link: Arc<Mutex<Link>>,
}

impl Fake {
    /// The same server, over a link of its own.
    pub fn other_client(&self) -> Self {
        Self { objects: self.objects.clone(), link: Arc::default() }
    }

    pub fn connect(&self) -> Connection {
        let fake = self.clone();
        let service = tower::service_fn(move |request| fake.clone().answer(request));
        Connection {
            endpoint: super::endpoint::Endpoint::of_home(kube::Client::new(service, "default")),
            default_namespace: "default".into(),
            budget: Budget::new(),
            server: "fake".into(),
            namespaces: [String::new()].into(),
            watch_period: WATCH_PERIOD,
            changes: Changes::new(),
        }
    }

    async fn answer(self, request: Request<kube::client::Body>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let sent: Value = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let query: HashMap<String, String> = serde_urlencoded::from_str(head.uri.query().unwrap_or_default()).unwrap();
        let link = *self.link.lock();
        if link == Link::Silent {
            std::future::pending::<()>().await;
        }
        let name = if sent.is_null() { head.uri.path().rsplit('/').next().unwrap() } else { meta(&sent, "name") };
        let failure = |code: u16| (code, json!({"status": "Failure", "code": code, "details": {"name": name}}));
        let mut objects = self.objects.lock();
        let stored = objects.current.get(name).cloned();
        let (code, reply) = match (link, head.method) {
            (Link::Refused(code), _) => failure(code),
            (_, Method::GET) if query.contains_key("watch") => {
                let number = |key: &str| query[key].parse::<u64>().unwrap();
                return Ok(Response::new(self.watch(number("resourceVersion"), number("timeoutSeconds"))));
            }
            (_, Method::GET) if query.contains_key("resourceVersionMatch") => {
                let then = objects.written.iter().take(query["resourceVersion"].parse().unwrap());
                let mut named =
                    then.filter(|it| query["fieldSelector"] == format!("metadata.name={}", meta(it, "name")));
                (200, json!({"metadata": {}, "items": Vec::from_iter(named.next_back())}))
            }
            (_, Method::GET) if let Some(limit) = query.get("limit") => {
                objects.lists += usize::from(limit != "1");
                let metadata = json!({"resourceVersion": objects.written.len().to_string()});
                (200, json!({"metadata": metadata, "items": Vec::from_iter(objects.current.values())}))
            }
            (_, Method::GET) => stored.map_or_else(|| failure(404), |object| (200, object)),
            _ if stored.as_ref().map_or(0, version_of) != version_of(&sent) => failure(409),
            _ => (200, objects.put(sent.clone())),
        };
        Ok(Response::builder().status(code).body(reply.to_string().into()).unwrap())
    }

    fn watch(&self, after: u64, seconds: u64) -> Body {
        let (fake, end) = (self.clone(), Instant::now() + Duration::from_secs(seconds));
        let events = stream::unfold((fake, after as usize), move |(fake, sent)| async move {
            loop {
                let (link, next) = (*fake.link.lock(), fake.objects.lock().written.get(sent).cloned());
                match (link, next) {
                    (Link::Up, Some(object)) => {
                        return Some((json!({"type": "MODIFIED", "object": object}), (fake, sent + 1)));
                    }
                    (Link::Up, None) if Instant::now() >= end => return None,
                    (Link::Refused(_), _) => return None,
                    _ => sleep(Duration::from_millis(10)).await,
                }
            }
        });
        Body::from_stream(events.map(|event| Ok::<_, Infallible>(Bytes::from(format!("{event}\n")))))
    }
}
