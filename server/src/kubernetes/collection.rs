//! Requests to the API server. Each takes its share of the budget, and has a deadline. Only one that was refused with
//! a 429 is sent again: any other write could land twice, or minutes late.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{
    HeaderMap, Method, Request,
    header::{CONTENT_TYPE, DATE, HeaderName, RETRY_AFTER},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use jiff::fmt::rfc2822::DateTimeParser;
use kube::{
    client::Body,
    core::{ObjectMeta, Status, WatchEvent},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use sparkgate_core::{name::Name, object::version_of, observed::Unreadable};
use tokio::time::{Instant, timeout};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::{
    ApiError,
    budget::{Budget, Need},
    endpoint::Endpoint,
};
use crate::time::clock;

pub const READ_TIMEOUT: Duration = Duration::from_secs(4);
pub const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// The most that the API server gives any write, with all its webhooks. It is told to give up by then too.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(34);
/// A page of a list has at most this many objects, and this many bytes unless it has only one.
const PAGE_OBJECTS: usize = 500;
const PAGE_BYTES: usize = 8 << 20;
/// The time of a larger reply says more about its size than about the API server.
const SMALL_BYTES: usize = 64 << 10;

fn malformed(cause: impl ToString) -> ApiError {
    ApiError::Malformed(cause.to_string())
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// An object as it is sent. In this form it takes least memory while it waits.
pub fn encode(object: &impl Serialize) -> Result<Bytes, ApiError> {
    Ok(serde_json::to_vec(object).map_err(malformed)?.into())
}

fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, ApiError> {
    let undecodable =
        |error: serde_json::Error| Unreadable::Undecodable { object: "the reply".into(), cause: error.to_string() };
    Ok(serde_json::from_slice(json).map_err(undecodable)?)
}

/// The objects of one resource, in one namespace or in all.
#[derive(Clone)]
pub struct Collection {
    pub(super) endpoint: Arc<Endpoint>,
    budget: Arc<Budget>,
    /// Empty for all.
    namespace: String,
    path: String,
    is_strict: bool,
}

/// A query's parameters.
pub type Query<'a> = &'a [(&'a str, &'a str)];

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

impl Page<'_> {
    fn version(&self) -> u64 {
        self.metadata["resourceVersion"].as_str().and_then(|version| version.parse().ok()).unwrap_or(0)
    }
}

impl Collection {
    pub(super) fn new(
        endpoint: &Arc<Endpoint>,
        budget: &Arc<Budget>,
        api_version: &str,
        plural: &str,
        namespace: &str,
    ) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        let path = format!("/{root}/{api_version}{scope}/{plural}");
        Self { endpoint: endpoint.clone(), budget: budget.clone(), namespace: namespace.into(), path, is_strict: false }
    }

    /// Whether a write fails if the API server would drop one of its fields.
    pub fn refusing_unknown_fields(self, is_strict: bool) -> Self {
        Self { is_strict, ..self }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    fn request(&self, method: Method, name: &str, query: Query, body: Bytes) -> Result<Request<Bytes>, ApiError> {
        let slash = if name.is_empty() { "" } else { "/" };
        let query = serde_urlencoded::to_string(query).map_err(malformed)?;
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let builder = Request::builder().method(method).uri(format!("{}{slash}{name}?{query}", self.path));
        builder.header(CONTENT_TYPE, content).body(body).map_err(malformed)
    }

    /// Sends a request once, and gives the body of a reply that is no error.
    async fn open(&self, request: &Request<Bytes>) -> Result<Body, ApiError> {
        let began = Instant::now();
        let (head, body) = self.endpoint.client()?.send(request.clone().map(Body::from)).await?.into_parts();
        if head.status.is_success() {
            // All stored times go by home's clock.
            if self.endpoint.is_home()
                && let Some(date) =
                    header(&head.headers, DATE).and_then(|it| DateTimeParser::new().parse_timestamp(it).ok())
            {
                clock::learn(date, began.elapsed());
            }
            return Ok(body);
        }
        // Neither a 429 nor a 404 for a resource type comes as a Status.
        let bytes = body.collect_bytes().await?;
        let plain = |_| Status::failure(String::from_utf8_lossy(&bytes).trim(), "");
        let mut status = decode::<Status>(&bytes).unwrap_or_else(plain).with_code(head.status.as_u16());
        if let Some(seconds) = header(&head.headers, RETRY_AFTER).and_then(|it| it.parse::<u32>().ok()) {
            status.details = serde_json::from_value(json!({"retryAfterSeconds": seconds})).ok();
        }
        Err(ApiError::Status(status.boxed()))
    }

    /// Counts one sending of a request, and whether it failed or took too long.
    async fn counted<T>(
        &self,
        verb: &str,
        limit: Duration,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        self.endpoint.count_request(verb);
        let outcome = timeout(limit, request).await.unwrap_or(Err(ApiError::TimedOut(limit)));
        outcome.inspect_err(|error| self.endpoint.count_error(verb, error))
    }

    /// The whole reply, or `None` if it has more than `most` bytes.
    async fn read(
        &self,
        name: &str,
        query: Query<'_>,
        limit: Duration,
        most: usize,
    ) -> Result<Option<Bytes>, ApiError> {
        let request = self.request(Method::GET, name, query, Bytes::new())?;
        let whole = || async {
            match Limited::new(self.open(&request).await?, most).collect().await {
                Err(error) if error.is::<LengthLimitError>() => Ok(None),
                body => Ok(Some(body.map_err(|error| ApiError::NoAnswer(error.to_string()))?.to_bytes())),
            }
        };
        let is_gauge = |outcome: &Result<Option<Bytes>, ApiError>| match outcome {
            Ok(body) => !name.is_empty() && body.as_ref().is_some_and(|body| body.len() < SMALL_BYTES),
            Err(ApiError::TimedOut(_)) => true,
            Err(error) => error.is_absence_of(name),
        };
        let send = || self.counted("GET", limit + self.budget.allowance(), whole());
        self.budget.spend(Need::Request, &self.namespace, is_gauge, send).await
    }

    async fn write(
        &self,
        need: Need,
        method: Method,
        name: &str,
        query: Query<'_>,
        body: Bytes,
    ) -> Result<Value, ApiError> {
        let seconds = format!("{}s", WRITE_TIMEOUT.as_secs());
        // The API server would send a header for each unknown field, and a reply with over 100 headers cannot be read.
        let always =
            [("timeout", seconds.as_str()), ("fieldValidation", if self.is_strict { "Strict" } else { "Ignore" })];
        let request = self.request(method, name, &[query, &always].concat(), body)?;
        let whole = || async { Ok(self.open(&request).await?.collect_bytes().await?) };
        let send = || self.counted(request.method().as_str(), WRITE_TIMEOUT, whole());
        decode(&self.budget.spend(need, &self.namespace, |_| false, send).await?)
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, ApiError> {
        match self.read(name, &[], READ_TIMEOUT, usize::MAX).await {
            Err(error) if error.is_absence_of(name) => Ok(None),
            answer => answer?.map(|body| decode(&body)).transpose(),
        }
    }

    /// Whether this failure of a request comes from the cluster's lacking the resource. Any account may ask for that.
    pub async fn is_not_installed(&self, error: &ApiError) -> bool {
        #[derive(Deserialize)]
        struct Group {
            resources: Vec<Value>,
        }

        let steps = Vec::from_iter(self.path.split('/'));
        let group = Self { path: steps[..4].join("/"), ..self.clone() };
        let is_this = |resource: &Value| resource["name"].as_str() == steps.last().copied();
        matches!(error.code(), Some(403 | 404))
            && matches!(
                group.read("", &[], READ_TIMEOUT, usize::MAX).await.map(|body| decode::<Group>(&body.unwrap_or_default())),
                Ok(Ok(Group { resources })) if !resources.iter().any(is_this)
            )
    }

    /// Passes every matching object to `each`, and returns the list's resource version. `limit` is for one page.
    pub async fn list(&self, filter: Query<'_>, limit: Duration, mut each: impl FnMut(Value)) -> Result<u64, ApiError> {
        let (mut next, mut size) = (String::new(), PAGE_OBJECTS);
        loop {
            let (objects, most) = (size.to_string(), if size > 1 { PAGE_BYTES } else { usize::MAX });
            let query = [filter, &[("limit", &objects), ("continue", &next)]].concat();
            let Some(body) = self.read("", &query, limit, most).await? else {
                size = size.div_ceil(8);
                continue;
            };
            let page: Page = decode(&body)?;
            for item in &page.items {
                each(decode(item.get().as_bytes())?);
            }
            next = page.metadata["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                return Ok(page.version());
            }
            size = if body.len() < PAGE_BYTES / 4 { PAGE_OBJECTS.min(size * 2) } else { size };
        }
    }

    /// Checks that the collection can be listed, and returns its resource version as of now.
    pub async fn probe(&self, filter: Query<'_>) -> Result<u64, ApiError> {
        let body = self.read("", &[filter, &[("limit", "1")]].concat(), READ_TIMEOUT, usize::MAX).await?;
        Ok(decode::<Page>(&body.unwrap_or_default())?.version())
    }

    /// The version that an object had when etcd was at this revision, if it matched the filter then. The answer is 410
    /// once etcd has compacted the revision.
    pub(super) async fn version_at(
        &self,
        filter: Query<'_>,
        id: &Name,
        revision: u64,
    ) -> Result<Option<u64>, ApiError> {
        // Within a namespace, the API server reads just the one object.
        let mut within = self.clone();
        if let Some((group, plural)) = self.path.rsplit_once('/').filter(|_| self.namespace != id.namespace) {
            within.path = format!("{group}/namespaces/{}/{plural}", id.namespace);
        }
        let (fields, mut query): (Vec<_>, Vec<_>) = filter.iter().partition(|(key, _)| *key == "fieldSelector");
        // An Event's name may have any of the selector's own signs.
        let name = id.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let fields = fields.iter().fold(format!("metadata.name={name}"), |all, (_, more)| format!("{all},{more}"));
        let revision = revision.to_string();
        query.extend([("fieldSelector", &*fields), ("resourceVersion", &revision), ("resourceVersionMatch", "Exact")]);
        let body = within.read("", &query, READ_TIMEOUT, usize::MAX).await?.unwrap_or_default();
        decode::<Page>(&body)?.items.first().map(|item| Ok(version_of(&decode(item.get().as_bytes())?))).transpose()
    }

    /// What `keep` leaves of each object of a short list, under the deadline of a single read.
    pub async fn select<T>(&self, labels: &str, keep: impl Fn(Value) -> T) -> Result<Vec<T>, ApiError> {
        self.select_within(labels, READ_TIMEOUT, keep).await
    }

    pub async fn select_within<T>(
        &self,
        labels: &str,
        limit: Duration,
        keep: impl Fn(Value) -> T,
    ) -> Result<Vec<T>, ApiError> {
        let mut kept = Vec::new();
        self.list(&[("labelSelector", labels)], limit, |object| kept.push(keep(object))).await?;
        Ok(kept)
    }

    /// The events after a version. The caller sets the deadline.
    pub async fn watch(
        &self,
        filter: Query<'_>,
        after: u64,
        seconds: u64,
    ) -> Result<impl Stream<Item = Result<WatchEvent<Value>, ApiError>> + use<>, ApiError> {
        let (after, seconds) = (after.to_string(), seconds.to_string());
        let watch = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &after),
            ("timeoutSeconds", &seconds),
        ];
        let request = self.request(Method::GET, "", &[filter, &watch].concat(), Bytes::new())?;
        let send = || {
            self.endpoint.count_request("WATCH");
            self.open(&request)
        };
        let body = self.budget.spend(Need::Request, &self.namespace, |_| false, send).await?;
        // kube's own reader takes a dropped connection for the watch's proper end.
        let bytes = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        let lines = FramedRead::new(bytes, LinesCodec::new()).map_err(|_| ApiError::WatchCut);
        Ok(lines.map(|line| decode(line?.as_bytes())))
    }

    /// A body that is read as it comes. Only its start has a deadline.
    pub async fn stream(
        &self,
        name: &str,
        query: Query<'_>,
    ) -> Result<impl Stream<Item = Result<Bytes, ApiError>> + use<>, ApiError> {
        let request = self.request(Method::GET, name, query, Bytes::new())?;
        let send = || self.counted("LOG", READ_TIMEOUT + self.budget.allowance(), self.open(&request));
        let body = self.budget.spend(Need::Request, &self.namespace, |_| false, send).await?;
        Ok(body.into_data_stream().map(|bytes| Ok(bytes?)))
    }

    pub async fn create(&self, object: &impl Serialize) -> Result<Value, ApiError> {
        self.write(Need::Request, Method::POST, "", &[], encode(object)?).await
    }

    /// Creates an operator's object, which its webhooks may hold up.
    pub async fn create_job(&self, object: Bytes) -> Result<Value, ApiError> {
        self.write(Need::Create, Method::POST, "", &[], object).await
    }

    /// Has validation and admission look at a create. The name's being taken is checked after both.
    pub async fn dry_run(&self, object: Bytes) -> Result<(), ApiError> {
        match self.write(Need::Create, Method::POST, "", &[("dryRun", "All")], object).await {
            Err(ApiError::Status(status)) if status.reason == "AlreadyExists" => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// A compare-and-swap on the object's resource version.
    pub async fn replace(&self, name: &str, object: &impl Serialize) -> Result<Value, ApiError> {
        self.write(Need::Request, Method::PUT, name, &[], encode(object)?).await
    }

    /// Replaces the object if it is meant to exist, and else creates it.
    pub async fn put(&self, name: &str, exists: bool, object: &impl Serialize) -> Result<Value, ApiError> {
        if exists { self.replace(name, object).await } else { self.create(object).await }
    }

    pub async fn patch(&self, name: &str, patch: &Value) -> Result<Value, ApiError> {
        self.write(Need::Request, Method::PATCH, name, &[], encode(patch)?).await
    }

    /// Takes one finalizer off the object, if it is still at this version.
    pub async fn remove_finalizer(
        &self,
        name: &str,
        uid: &str,
        version: u64,
        finalizer: &str,
        finalizers: &[String],
    ) -> Result<(), ApiError> {
        let others: Vec<&String> = finalizers.iter().filter(|other| *other != finalizer).collect();
        let patch = json!({"metadata": {"uid": uid, "resourceVersion": version.to_string(), "finalizers": others}});
        match self.patch(name, &patch).await {
            Err(error) if error.is_absence_of(name) => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Deletes the object if it is still as it was read.
    pub async fn delete_unchanged(&self, object: &ObjectMeta) -> Result<(), ApiError> {
        let (name, uid) = (object.name.as_deref().unwrap_or_default(), object.uid.as_deref().unwrap_or_default());
        self.delete(name, uid, object.resource_version.as_ref().and_then(|version| version.parse().ok()), false).await
    }

    /// Deletes the object with this UID and no other, and only at `version` if one is given.
    pub async fn delete(&self, name: &str, uid: &str, version: Option<u64>, forced: bool) -> Result<(), ApiError> {
        let options = json!({
            "preconditions": {"uid": uid, "resourceVersion": version.map(|version| version.to_string())},
            "propagationPolicy": "Background",
            "gracePeriodSeconds": forced.then_some(0),
        });
        self.delete_with(name, &options).await
    }

    /// For an object whose name is never used again.
    pub async fn delete_by_name(&self, name: &str) -> Result<(), ApiError> {
        self.delete_with(name, &json!({})).await
    }

    async fn delete_with(&self, name: &str, options: &Value) -> Result<(), ApiError> {
        match self.write(Need::Request, Method::DELETE, name, &[], encode(options)?).await {
            Err(error) if error.is_absence_of(name) => Ok(()),
            answer => answer.map(drop),
        }
    }
}
