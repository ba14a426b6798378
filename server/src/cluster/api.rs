//! Requests to the API server. Each has a deadline and is sent once: a retried write could land minutes late.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::{Method, Request, header::CONTENT_TYPE};
use http_body_util::BodyExt;
use kube::core::{ObjectMeta, Status, WatchEvent};
use serde::Serialize;
use serde_json::{Value, json};
use sparkgate_crds::FINALIZER;

use crate::{
    telemetry::{METRICS, labels},
    wording::{Meaning, Topic, meaning},
};

pub const READ_TIMEOUT: Duration = Duration::from_secs(4);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// Above an admission webhook's default of ten seconds. The API server is told to give up by then too.
const WRITE_TIMEOUT: Duration = Duration::from_secs(12);

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{} ({})", .0.message, .0.code)]
    Status(Box<Status>),
    #[error("the API server did not answer: {0}")]
    NoAnswer(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status(status) => Some(status.code),
            Self::NoAnswer(_) => None,
        }
    }

    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Status(status) if status.message.contains(words))
    }

    /// Someone else's write came first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// The API server looked for this very object and found none. A 404 for the resource type names no object.
    pub fn is_absence_of(&self, name: &str) -> bool {
        self.missing().is_some_and(|(_, missing)| missing == name)
    }

    /// A compare-and-swap found the object changed, created or deleted since it was read.
    pub fn is_lost_race(&self, name: &str) -> bool {
        self.is_conflict() || (self.is_absence_of(name) && !self.is_missing_namespace())
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.missing().is_some_and(|(kind, _)| kind == "namespaces") || self.says("because it is being terminated")
    }

    fn missing(&self) -> Option<(&str, &str)> {
        let Self::Status(status) = self else { return None };
        status.details.as_ref().filter(|_| status.code == 404).map(|details| (&*details.kind, &*details.name))
    }

    /// Validation or admission has looked at the object and refused it, and would again.
    /// Any other 403 is about our own rights or a quota, and may pass.
    pub fn is_refusal(&self) -> bool {
        let denied = self.says("denied the request") || self.says("denied request");
        let is_refused = matches!(self.code(), Some(400 | 413 | 422))
            || (denied && self.code().is_some_and(|code| code < 500 && code != 429));
        is_refused && self.meaning().is_none()
    }

    pub fn is_full_quota(&self) -> bool {
        self.meaning() == Some(Meaning::Queued)
    }

    fn meaning(&self) -> Option<Meaning> {
        // Validation quotes the manifest, in which any words can stand.
        let Self::Status(status) = self else { return None };
        meaning(Topic::Admission, &status.message).filter(|_| status.code != 422)
    }

    /// Without the words of validation or admission, which can quote a manifest.
    pub fn for_log(&self) -> String {
        match self {
            Self::Status(status) if self.is_refusal() || self.says("denied") => {
                format!("the cluster refuses it ({})", status.code)
            }
            _ => without_values(&self.to_string()).into(),
        }
    }

    /// The write may have happened, or may yet.
    pub fn is_in_doubt(&self) -> bool {
        self.code().is_none_or(|code| code >= 500) && !self.says("failed calling webhook")
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::NoAnswer(anyhow::Error::new(other).root_cause().to_string()),
        }
    }
}

/// A decoder's complaint goes on to quote the value that it met, so that is cut off.
pub fn without_values(cause: &str) -> &str {
    let complaint = cause.find("cannot decode").and_then(|start| Some(start + cause[start..].find(": ")?));
    &cause[..complaint.unwrap_or(cause.len())]
}

/// Counts a request, and whether it failed.
async fn counted<T>(verb: &str, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    METRICS.api_requests.get_or_create(&labels([("verb", &verb)])).inc();
    request.await.inspect_err(|error| count_error(verb, error))
}

pub fn count_error(verb: &str, error: &ApiError) {
    if !error.is_conflict() && error.missing().is_none_or(|(_, name)| name.is_empty()) {
        let code = error.code().map_or("none".into(), |code| code.to_string());
        METRICS.api_errors.get_or_create(&labels([("verb", &verb), ("code", &code)])).inc();
    }
}

fn no_answer(cause: impl ToString) -> ApiError {
    ApiError::NoAnswer(cause.to_string())
}

pub fn timed_out(limit: Duration) -> ApiError {
    no_answer(format!("timed out after {} s", limit.as_secs()))
}

/// The objects of one resource, in one namespace or in all.
#[derive(Clone)]
pub struct Collection {
    client: kube::Client,
    path: String,
}

/// A query's parameters.
pub type Query<'a> = &'a [(&'a str, &'a str)];

impl Collection {
    pub fn new(client: &kube::Client, api_version: &str, plural: &str, namespace: Option<&str>) -> Self {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        Self { client: client.clone(), path: format!("/{root}/{api_version}{scope}/{plural}") }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    fn request(&self, method: Method, name: &str, query: Query, body: Vec<u8>) -> Result<Request<Vec<u8>>, ApiError> {
        let slash = if name.is_empty() { "" } else { "/" };
        let query = serde_urlencoded::to_string(query).map_err(no_answer)?;
        let content = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let builder = Request::builder().method(method).uri(format!("{}{slash}{name}?{query}", self.path));
        builder.header(CONTENT_TYPE, content).body(body).map_err(no_answer)
    }

    async fn send(&self, request: Request<Vec<u8>>, limit: Duration) -> Result<Value, ApiError> {
        let verb = request.method().clone();
        let sent = async {
            let answer = tokio::time::timeout(limit, self.client.request_text(request)).await;
            Ok(answer.map_err(|_| timed_out(limit))??)
        };
        serde_json::from_str(&counted(verb.as_str(), sent).await?).map_err(no_answer)
    }

    async fn write(
        &self,
        method: Method,
        name: &str,
        query: Query<'_>,
        body: &impl Serialize,
    ) -> Result<Value, ApiError> {
        let timeout = format!("{}s", WRITE_TIMEOUT.as_secs());
        let query = [query, &[("timeout", &timeout)]].concat();
        let request = self.request(method, name, &query, serde_json::to_vec(body).map_err(no_answer)?)?;
        self.send(request, WRITE_TIMEOUT).await
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>, ApiError> {
        match self.send(self.request(Method::GET, name, &[], Vec::new())?, READ_TIMEOUT).await {
            Err(error) if error.is_absence_of(name) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Passes every matching object to `each`, a page at a time, and returns the list's resource version.
    pub async fn list(&self, filter: Query<'_>, mut each: impl FnMut(Value)) -> Result<u64, ApiError> {
        let mut next = String::new();
        loop {
            let query = [filter, &[("limit", "500"), ("continue", &next)]].concat();
            let mut page = self.send(self.request(Method::GET, "", &query, Vec::new())?, LIST_TIMEOUT).await?;
            let Value::Array(items) = page["items"].take() else { return Err(no_answer("the reply is not a list")) };
            items.into_iter().for_each(&mut each);
            next = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                return Ok(version_of(&page));
            }
        }
    }

    /// Checks that the collection can be listed.
    pub async fn probe(&self) -> Result<(), ApiError> {
        self.send(self.request(Method::GET, "", &[("limit", "1")], Vec::new())?, READ_TIMEOUT).await.map(drop)
    }

    /// A short list, under the deadline of a single read.
    pub async fn select(&self, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.select_within(labels, READ_TIMEOUT).await
    }

    pub async fn select_within(&self, labels: &str, limit: Duration) -> Result<Vec<Value>, ApiError> {
        let (filter, mut items) = ([("labelSelector", labels)], Vec::new());
        let listed = tokio::time::timeout(limit, self.list(&filter, |item| items.push(item))).await;
        listed.map_err(|_| timed_out(limit))??;
        Ok(items)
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
        let request = self.request(Method::GET, "", &[filter, &watch].concat(), Vec::new())?;
        METRICS.api_requests.get_or_create(&labels([("verb", &"WATCH")])).inc();
        Ok(self.client.request_events::<Value>(request).await?.map(|event| Ok(event?)))
    }

    /// A body that is read as it comes. Only its start has a deadline.
    pub async fn stream(
        &self,
        name: &str,
        query: Query<'_>,
    ) -> Result<impl Stream<Item = Result<Bytes, ApiError>> + use<>, ApiError> {
        let request = self.request(Method::GET, name, query, Vec::new())?.map(Into::into);
        let opened = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            if head.status.is_success() {
                return Ok(body);
            }
            let refusal = serde_json::from_slice(&body.collect_bytes().await?);
            Err(refusal.map_or_else(|_| no_answer(head.status), ApiError::Status))
        };
        let opened = async { tokio::time::timeout(READ_TIMEOUT, opened).await.map_err(|_| timed_out(READ_TIMEOUT))? };
        let body = counted("LOG", opened).await?;
        Ok(body.into_data_stream().map(|bytes| Ok(bytes?)))
    }

    pub async fn create(&self, object: &impl Serialize) -> Result<Value, ApiError> {
        self.write(Method::POST, "", &[], object).await
    }

    /// Has validation and admission look at a create. The name's being taken is checked after both.
    pub async fn dry_run(&self, object: &Value) -> Result<(), ApiError> {
        match self.write(Method::POST, "", &[("dryRun", "All")], object).await {
            Err(ApiError::Status(status)) if status.reason == "AlreadyExists" => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// A compare-and-swap on the object's resource version.
    pub async fn replace(&self, name: &str, object: &impl Serialize) -> Result<Value, ApiError> {
        self.write(Method::PUT, name, &[], object).await
    }

    /// Replaces the object if it is meant to exist, and else creates it.
    pub async fn put(&self, name: &str, exists: bool, object: &impl Serialize) -> Result<Value, ApiError> {
        if exists { self.replace(name, object).await } else { self.create(object).await }
    }

    pub async fn patch(&self, name: &str, patch: &Value) -> Result<Value, ApiError> {
        self.write(Method::PATCH, name, &[], patch).await
    }

    /// Takes our finalizer off the object, if it is still at this version.
    pub async fn release(&self, name: &str, uid: &str, version: u64, finalizers: &[String]) -> Result<(), ApiError> {
        let others: Vec<&String> = finalizers.iter().filter(|other| *other != FINALIZER).collect();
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
        match self.write(Method::DELETE, name, &[], &options).await {
            Err(error) if error.is_absence_of(name) => Ok(()),
            answer => answer.map(drop),
        }
    }
}

/// Kubernetes guarantees that the versions of one resource are integers that rise.
pub fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok()).unwrap_or(0)
}

/// A text field of the object's metadata, or "".
pub fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}
