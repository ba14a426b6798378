//! A proxy in front of the API server that counts requests and injects faults.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::put,
    serve::ListenerExt,
};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::{oneshot, watch},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

use crate::control_plane::Access;

/// The path at which a JSON list of rules replaces those in force.
pub const FAULTS_PATH: &str = "/sandbox/faults";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// Answer with this status, such as 403, 410, 429, 500 or 503. Open watches are cut.
    Status(u16),
    /// Answer as if the resource type did not exist.
    TypeNotFound,
    /// Never answer. Open watches stay open and deliver nothing.
    Silence,
    /// Carry out the request, then drop the connection in place of the reply.
    LoseReply,
    /// Drop the connection.
    Cut,
    /// Drop the connection after this many bytes of the reply.
    CutAfter(usize),
    /// Serve only so many requests a second. One that would have to queue for longer gets a 429.
    #[serde(rename_all = "camelCase")]
    Throttle { per_second: u32, queue_millis: u64 },
    /// Hold each request for this many milliseconds. It adds to any other fault.
    Delay(u64),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub fault: Fault,
    /// Plural names, such as `pods`, or `pods/log`. Empty for all.
    #[serde(default)]
    pub resources: Vec<String>,
    /// Any of get, list, watch, create, update, patch, delete and dryrun. Empty for all.
    #[serde(default)]
    pub verbs: Vec<String>,
    /// How many new requests it hits. By default all, and watches that are already open.
    pub times: Option<u32>,
}

impl Fault {
    /// A rule for these verbs and resources, each separated by spaces.
    pub fn on(self, verbs: &str, resources: &str) -> Rule {
        let words = |text: &str| text.split_whitespace().map(Into::into).collect();
        Rule { fault: self, resources: words(resources), verbs: words(verbs), times: None }
    }
}

impl Rule {
    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    fn ends_watches(&self) -> bool {
        self.times.is_none() && !matches!(self.fault, Fault::Throttle { .. } | Fault::Delay(_))
    }

    fn hits(&self, call: &Call) -> bool {
        let covers = |list: &[String], word: &String| list.is_empty() || list.contains(word);
        self.times != Some(0) && covers(&self.verbs, &call.verb) && covers(&self.resources, &call.resource)
    }
}

/// A request, as Kubernetes' authorization would name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub verb: String,
    pub resource: String,
}

impl Call {
    fn of(method: &Method, uri: &Uri) -> Self {
        let segments: Vec<&str> = uri.path().trim_matches('/').split('/').collect();
        let (resource, named) = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => match rest {
                ["namespaces", _, resource, name @ ..] | [resource, name @ ..] => {
                    (if name.get(1) == Some(&"log") { "pods/log" } else { *resource }, !name.is_empty())
                }
                [] => ("", false),
            },
            _ => ("", false),
        };
        let has = |pair: &str| uri.query().unwrap_or_default().split('&').any(|given| given == pair);
        let verb = match method.as_str() {
            _ if has("dryRun=All") => "dryrun",
            "GET" if has("watch=true") => "watch",
            "GET" if named => "get",
            "GET" => "list",
            "POST" => "create",
            "PUT" => "update",
            "PATCH" => "patch",
            _ => "delete",
        };
        Self { verb: verb.into(), resource: resource.into() }
    }
}

struct Shared {
    http: reqwest::Client,
    upstream: String,
    rules: watch::Sender<Vec<Rule>>,
    counts: Mutex<BTreeMap<Call, usize>>,
    /// When a throttled API server has served all that it has let in.
    idle_at: Mutex<Instant>,
    lagging_reads: Mutex<usize>,
    hold: Mutex<Option<(Rule, oneshot::Sender<HeldReply>)>>,
}

impl Shared {
    /// When a throttled request is served, unless the queue is full.
    fn turn(&self, per_second: u32, queue_millis: u64) -> Option<Instant> {
        let (mut idle_at, now) = (self.idle_at.lock(), Instant::now());
        let turn = Some(now.max(*idle_at)).filter(|turn| *turn - now <= Duration::from_millis(queue_millis))?;
        *idle_at = turn + Duration::from_secs(1) / per_second.max(1);
        Some(turn)
    }
}

/// A reply that the API server has given. It goes on to the caller when this is dropped.
pub struct HeldReply {
    _release: oneshot::Sender<()>,
}

/// Dropping it stops it. It adds no credentials of its own: callers bring theirs.
pub struct Proxy {
    pub access: Access,
    pub url: String,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl Proxy {
    /// Starts a proxy for a sandbox's API server, and writes a kubeconfig for it at `path`.
    pub async fn start(cluster: &Access, path: &Path) -> Result<Self> {
        let config = cluster.config().await?;
        let roots = config.root_cert.iter().flatten().map(|der| reqwest::Certificate::from_der(der));
        let http = reqwest::Client::builder()
            .no_proxy()
            .http1_only()
            .tls_certs_only(roots.collect::<Result<Vec<_>, _>>()?)
            .build()?;
        let upstream = config.cluster_url.to_string().trim_end_matches('/').into();
        let shared = Arc::new(Shared {
            http,
            upstream,
            rules: watch::Sender::default(),
            counts: Mutex::default(),
            idle_at: Mutex::new(Instant::now()),
            lagging_reads: Mutex::default(),
            hold: Mutex::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let token = json!(config.auth_info)["token"].as_str().unwrap_or_default().to_owned();
        let access = Access::write(path, json!({"server": url}), &token)?;
        let set = async |State(shared): State<Arc<Shared>>, Json(rules): Json<Vec<Rule>>| {
            drop(shared.rules.send_replace(rules))
        };
        let router = Router::new().route(FAULTS_PATH, put(set)).fallback(forward).with_state(shared.clone());
        let serving = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router);
        Ok(Self { access, url, shared, _task: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) })
    }

    /// Replaces the rules in force. The first that matches a request applies.
    pub fn inject(&self, rules: impl IntoIterator<Item = Rule>) {
        self.shared.rules.send_replace(rules.into_iter().collect());
    }

    pub fn heal(&self) {
        self.inject([]);
    }

    /// Keeps back the reply to the next request with these verbs and resources, so that it is outdated when it arrives.
    pub fn hold(&self, verbs: &str, resources: &str) -> oneshot::Receiver<HeldReply> {
        let (sender, receiver) = oneshot::channel();
        *self.shared.hold.lock() = Some((Fault::Silence.on(verbs, resources), sender));
        receiver
    }

    /// How many gets and lists have named a lowest resource version, which lets the API server answer from its cache.
    pub fn lagging_reads(&self) -> usize {
        *self.shared.lagging_reads.lock()
    }

    /// How many requests have arrived with these verbs and resources, as in [`Fault::on`].
    pub fn count(&self, verbs: &str, resources: &str) -> usize {
        let rule = Fault::Cut.on(verbs, resources);
        self.shared.counts.lock().iter().filter(|(call, _)| rule.hits(call)).map(|(_, count)| count).sum()
    }
}

async fn forward(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let call = Call::of(&parts.method, &parts.uri);
    *shared.counts.lock().entry(call.clone()).or_default() += 1;
    let may_lag = |query: &str| query.contains("resourceVersion=") && !query.contains("resourceVersionMatch=Exact");
    if call.verb != "watch" && parts.uri.query().is_some_and(may_lag) {
        *shared.lagging_reads.lock() += 1;
    }
    let (mut fault, mut delay) = (None, 0);
    shared.rules.send_if_modified(|rules| {
        for rule in rules.iter_mut().filter(|rule| rule.hits(&call)) {
            match rule.fault {
                Fault::Delay(millis) => delay += millis,
                _ if fault.is_some() => continue,
                first => fault = Some(first),
            }
            rule.times = rule.times.map(|times| times - 1);
        }
        false
    });
    if delay > 0 {
        sleep(Duration::from_millis(delay)).await;
    }
    match fault {
        Some(Fault::Status(code)) => return refusal(code),
        Some(Fault::TypeNotFound) => return (StatusCode::NOT_FOUND, "404 page not found\n").into_response(),
        Some(Fault::Silence) => return std::future::pending().await,
        Some(Fault::Cut) => return broken(),
        Some(Fault::Throttle { per_second, queue_millis }) => match shared.turn(per_second, queue_millis) {
            Some(turn) => sleep_until(turn).await,
            None => return ([(header::RETRY_AFTER, "1")], refusal(429)).into_response(),
        },
        Some(Fault::LoseReply | Fault::CutAfter(_) | Fault::Delay(_)) | None => {}
    }
    let hold = shared.hold.lock().take_if(|(rule, _)| rule.hits(&call));
    let Ok(body) = axum::body::to_bytes(body, 4 << 20).await else { return refusal(413) };
    let url = format!("{}{}", shared.upstream, parts.uri.path_and_query().map_or("/", |path| path.as_str()));
    let sent = shared.http.request(parts.method, url).headers(relayed(&parts.headers)).body(body).send().await;
    let (Ok(reply), false) = (sent, fault == Some(Fault::LoseReply)) else { return broken() };
    if let Some((_, holder)) = hold {
        let (release, released) = oneshot::channel();
        drop(holder.send(HeldReply { _release: release }));
        drop(released.await);
    }
    let mut allowed = if let Some(Fault::CutAfter(bytes)) = fault { bytes } else { usize::MAX };
    let (status, headers, mut chunks) = (reply.status(), relayed(reply.headers()), reply.bytes_stream());
    let mut rules = shared.rules.subscribe();
    let body = async_stream::stream! {
        loop {
            let hit = rules.wait_for(|rules| rules.iter().any(|rule| call.verb == "watch" && rule.ends_watches() && rule.hits(&call)));
            let hit = async { hit.await.is_ok_and(|rules| rules.iter().any(|rule| rule.hits(&call) && rule.fault == Fault::Silence)) };
            let silent = tokio::select! {
                biased;
                silent = hit => silent,
                chunk = chunks.next() => match chunk {
                    Some(Ok(chunk)) if chunk.len() > allowed => {
                        yield Ok(chunk.slice(..allowed));
                        // Lets the server send those bytes before it sees the error.
                        tokio::task::yield_now().await;
                        false
                    }
                    Some(chunk) => {
                        allowed -= chunk.as_ref().map_or(0, |chunk| chunk.len());
                        yield chunk.map_err(std::io::Error::other);
                        continue;
                    }
                    None => break,
                },
            };
            if silent {
                std::future::pending::<()>().await;
            }
            yield Err(std::io::Error::other("cut"));
        }
    };
    (status, headers, Body::from_stream(body)).into_response()
}

fn relayed(headers: &HeaderMap) -> HeaderMap {
    let names = [header::AUTHORIZATION, header::ACCEPT, header::CONTENT_TYPE, header::DATE, header::RETRY_AFTER];
    names.into_iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone()))).collect()
}

fn refusal(code: u16) -> Response {
    let status = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let reason = status.canonical_reason().unwrap_or_default().replace(' ', "");
    let body = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": "an injected fault"});
    (status, Json(body)).into_response()
}

/// A body that fails at once, which makes the server drop the connection.
fn broken() -> Response {
    Body::from_stream(futures::stream::once(async { Err::<Vec<u8>, _>(std::io::Error::other("cut")) })).into_response()
}
