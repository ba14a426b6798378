//! The routes for applications and their runs.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Extension, Json,
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, sse::Event},
};
use futures::StreamExt;
use serde::Deserialize;
use sparkgate_proto::{
    CancelOptions, CancelParams, GetParams, ListParams, ListRunsParams, Problem, ReplaceParams, Run, RunOptions,
    RunPage, RunResult, SubmitParams, WatchAllQuery, WatchEvent, WatchParams,
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::convert::{Keyed, Path, Query, QueryWith, error_event, events};
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::{Answer, ManifestCall, Service},
};

type Gateway = State<Arc<Service>>;

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes
        .call(Rpc::Submit, routes!(submit))
        .call(Rpc::Replace, routes!(replace))
        .call(Rpc::Cancel, routes!(cancel))
        .call(Rpc::Get, routes!(get))
        .call(Rpc::Get, routes!(get_run))
        .call(Rpc::Watch, routes!(watch))
        .call(Rpc::WatchAll, routes!(watch_all))
        .call(Rpc::ListRuns, routes!(list_runs))
        .call(Rpc::List, routes!(list))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Named {
    /// The Kubernetes namespace.
    pub namespace: String,
    /// A DNS-1035 label. It takes the place of the name in a manifest.
    pub name: String,
}

impl Keyed {
    pub fn manifest_call<'a>(&'a self, caller: &'a Caller, path: &'a Named) -> ManifestCall<'a> {
        ManifestCall { caller, namespace: &path.namespace, name: &path.name, key: &self.key, manifest: &self.manifest }
    }
}

/// Start a run, unless the name has a live one
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/applications/{name}/submit", tag = "applications",
    params(
        Named, SubmitParams, RunOptions,
        ("Idempotency-Key" = Option<String>, Header, nullable = false,
            description = "1 to 255 printable ASCII characters. Required, except in a dry run."),
    ),
    request_body(content = String, content_type = "application/yaml", description = "The manifest, as YAML or JSON."),
    responses(
        (status = 202, body = RunResult, description = "A new run is stored."),
        (status = 200, body = RunResult, description = "A replay or a dry run."),
    ),
)]
async fn submit(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    QueryWith(params, options): QueryWith<SubmitParams, RunOptions>,
    body: Keyed,
) -> Result<Answer, ProblemResponse> {
    Ok(service.submit(body.manifest_call(&caller, &path), params, options).await?)
}

/// Start a run in place of whatever holds the name
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/applications/{name}/replace", tag = "applications",
    params(
        Named, ReplaceParams, RunOptions,
        ("Idempotency-Key" = Option<String>, Header, nullable = false,
            description = "1 to 255 printable ASCII characters. Required, except in a dry run."),
    ),
    request_body(content = String, content_type = "application/yaml", description = "The manifest, as YAML or JSON."),
    responses(
        (status = 202, body = RunResult, description = "A new run is stored."),
        (status = 200, body = RunResult, description = "A replay, a run that is kept, or a dry run."),
    ),
)]
async fn replace(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    QueryWith(params, options): QueryWith<ReplaceParams, RunOptions>,
    body: Keyed,
) -> Result<Answer, ProblemResponse> {
    Ok(service.replace(body.manifest_call(&caller, &path), params, options).await?)
}

/// Stop one run, named by its id or its key
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/applications/{name}/cancel", tag = "applications",
    params(Named, CancelParams, CancelOptions),
    responses(
        (status = 202, body = RunResult, description = "The run will be stopped."),
        (status = 200, body = RunResult, description = "Nothing is left to stop."),
    ),
)]
async fn cancel(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    QueryWith(params, options): QueryWith<CancelParams, CancelOptions>,
) -> Result<Answer, ProblemResponse> {
    Ok(service.cancel(&caller, &path.namespace, &path.name, params, options).await?)
}

/// Read the latest run, or the run with a key
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}", tag = "applications",
    params(Named, GetParams),
    responses((status = 200, body = Run, description = "The run, also when a wait has run out.")),
)]
async fn get(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    Query(params): Query<GetParams>,
) -> Result<Json<Run>, ProblemResponse> {
    Ok(Json(service.get(&caller, &path.namespace, &path.name, None, params).await?))
}

/// Read the run with an id
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/runs/{runId}", tag = "applications", operation_id = "getRun",
    params(Named, ("runId" = String, Path, description = "The run's id."), GetParams),
    responses((status = 200, body = Run, description = "The run, also when a wait has run out.")),
)]
async fn get_run(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path((namespace, name, run_id)): Path<(String, String, String)>,
    Query(params): Query<GetParams>,
) -> Result<Json<Run>, ProblemResponse> {
    Ok(Json(service.get(&caller, &namespace, &name, Some(run_id), params).await?))
}

/// Follow one run to its verdict
///
/// Each event is `event: run`, with the run's sequence as `id` and the whole Run as `data`. A stream that
/// must end before the verdict ends with `event: error` and a Problem.
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/watch", tag = "applications",
    params(
        Named, WatchParams,
        ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "A sequence. Nothing older is sent, except a verdict."),
    ),
    responses((status = 200, body = String, content_type = "text/event-stream", description = "Server-sent events.")),
)]
async fn watch(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    Query(params): Query<WatchParams>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ProblemResponse> {
    let sequence = |id: &axum::http::HeaderValue| id.to_str().ok().and_then(|id| id.parse().ok());
    let after = headers.get("last-event-id").filter(|id| !id.is_empty()).map(sequence);
    let after = after
        .map(|id| id.ok_or_else(|| Problem::invalid("after", "Last-Event-ID is not a run's sequence")))
        .transpose()?;
    let changes = service.watch(&caller, &path.namespace, &path.name, params.run_id, after).await?.map(|item| {
        Ok::<_, Infallible>(match item {
            Ok(run) => run_event(&run),
            Err(problem) => error_event(&problem),
        })
    });
    Ok(events(changes))
}

fn run_event(run: &Run) -> Event {
    Event::default().event("run").id(run.sequence.to_string()).data(serde_json::to_string(run).expect("a run is JSON"))
}

/// Follow many runs
///
/// Every matching run that is retained comes first, each as `event: run` with the whole Run as `data`. Then comes
/// `event: synced`, and then each change. The stream ends only with `event: error` and a Problem.
#[utoipa::path(
    get, path = "/v1/watch", tag = "applications", operation_id = "watchAll",
    params(WatchAllQuery),
    responses((status = 200, body = String, content_type = "text/event-stream", description = "Server-sent events.")),
)]
async fn watch_all(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Query(params): Query<WatchAllQuery>,
) -> Result<impl IntoResponse, ProblemResponse> {
    Ok(events(service.watch_all(&caller, params).await?.map(|item| {
        Ok(match item {
            Ok(WatchEvent::Run(run)) => run_event(&run),
            Ok(WatchEvent::Synced) => Event::default().event("synced").data("{}"),
            Err(problem) => error_event(&problem),
        })
    })))
}

/// List the retained runs of one name, newest first
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/runs", tag = "applications", operation_id = "listRuns",
    params(Named, ListRunsParams),
    responses((status = 200, body = RunPage, description = "One page.")),
)]
async fn list_runs(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    Query(params): Query<ListRunsParams>,
) -> Result<Json<RunPage>, ProblemResponse> {
    Ok(Json(service.list_runs(&caller, &path.namespace, &path.name, params).await?))
}

/// List the latest run of each name
#[utoipa::path(
    get, path = "/v1/applications", tag = "applications", operation_id = "listApplications",
    params(ListParams),
    responses((status = 200, body = RunPage, description = "One page, ordered by namespace and name.")),
)]
async fn list(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Query(params): Query<ListParams>,
) -> Result<Json<RunPage>, ProblemResponse> {
    Ok(Json(service.list(&caller, params).await?))
}
