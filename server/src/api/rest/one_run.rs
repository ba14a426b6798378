//! The routes for a run's heartbeat, manifest, rerun and Spark UI.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{ACCEPT, CACHE_CONTROL, LOCATION},
    },
    response::IntoResponse,
};
use serde::Deserialize;
use sparkgate_proto::{RerunParams, Run, RunManifest, RunResult, UiLink};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::convert::{Keyed, NoParams, Path, Query};
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::{Answer, RunCall, Service, invalid_manifest},
};

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes
        .call(Rpc::Heartbeat, routes!(heartbeat))
        .call(Rpc::GetManifest, routes!(manifest))
        .call(Rpc::Rerun, routes!(rerun))
        .call(Rpc::GetUi, routes!(ui))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Path)]
struct OneRun {
    /// The Kubernetes namespace.
    namespace: String,
    /// The application's name.
    name: String,
    /// The run's id.
    run_id: String,
}

impl OneRun {
    fn call<'a>(&'a self, caller: &'a Caller) -> RunCall<'a> {
        RunCall { caller, namespace: &self.namespace, name: &self.name, run_id: self.run_id.clone() }
    }
}

/// Say that a run's caller is still there
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/applications/{name}/runs/{runId}/heartbeat", tag = "applications",
    params(OneRun),
    responses((status = 200, body = Run, description = "The run, also if it has ended or needs no heartbeat.")),
)]
async fn heartbeat(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneRun>,
    Query(NoParams {}): Query<NoParams>,
) -> Result<Json<Run>, ProblemResponse> {
    Ok(Json(service.heartbeat(path.call(&caller)).await?))
}

/// Read a run's manifest, as it was sent and as it was created
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/runs/{runId}/manifest", tag = "applications",
    operation_id = "getManifest",
    params(OneRun),
    responses((status = 200, body = RunManifest, description = "The manifest.")),
)]
async fn manifest(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneRun>,
    Query(NoParams {}): Query<NoParams>,
) -> Result<Json<RunManifest>, ProblemResponse> {
    Ok(Json(service.manifest(path.call(&caller)).await?))
}

/// Start a new run with an earlier one's manifest and options
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/applications/{name}/runs/{runId}/rerun", tag = "applications",
    params(
        OneRun, RerunParams,
        ("Idempotency-Key" = String, Header, description = "The new run's: 1 to 255 printable ASCII characters."),
    ),
    responses(
        (status = 202, body = RunResult, description = "A new run is stored."),
        (status = 200, body = RunResult, description = "A replay."),
    ),
)]
async fn rerun(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneRun>,
    Query(params): Query<RerunParams>,
    Keyed { key, manifest }: Keyed,
) -> Result<Answer, ProblemResponse> {
    if !manifest.is_empty() {
        return Err(invalid_manifest("Rerun takes no manifest; send a changed one with Submit or Replace").into());
    }
    Ok(service.rerun(path.call(&caller), &key, params).await?)
}

/// Go to a run's Spark UI, or once it has ended to the history server
///
/// With `Accept: application/json`, the answer is the address, and no redirect.
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/runs/{runId}/ui", tag = "applications",
    operation_id = "getUi",
    params(OneRun),
    responses(
        (status = 200, body = UiLink, description = "The address."),
        (status = 302, body = UiLink, description = "A redirect to it.", headers(("Location" = String))),
    ),
)]
async fn ui(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneRun>,
    Query(NoParams {}): Query<NoParams>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ProblemResponse> {
    let link = service.ui_link(path.call(&caller)).await?;
    let accepted = headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let redirect = (!accepted.contains("application/json")).then(|| [(LOCATION, link.url.clone())]);
    let status = if redirect.is_some() { StatusCode::FOUND } else { StatusCode::OK };
    Ok((status, redirect, [(CACHE_CONTROL, "no-store")], Json(link)))
}
