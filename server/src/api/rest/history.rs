//! The routes for the history of runs and jobs.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use sparkgate_proto::{HistoryPage, HistoryParams, JobPage};
use utoipa_axum::routes;

use super::convert::Query;
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::Service,
};

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes.call(Rpc::History, routes!(history)).call(Rpc::ListJobs, routes!(list_jobs))
}

/// List every run that the history has, newest first
#[utoipa::path(
    get, path = "/v1/runs", tag = "history",
    params(HistoryParams),
    responses((status = 200, body = HistoryPage, description = "One page.")),
)]
async fn history(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Query(params): Query<HistoryParams>,
) -> Result<Json<HistoryPage>, ProblemResponse> {
    Ok(Json(service.history(&caller, params).await?))
}

/// List jobs, each with the figures of its runs that match
#[utoipa::path(
    get, path = "/v1/jobs", tag = "history", operation_id = "listJobs",
    params(HistoryParams),
    responses((status = 200, body = JobPage, description = "One page.")),
)]
async fn list_jobs(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Query(params): Query<HistoryParams>,
) -> Result<Json<JobPage>, ProblemResponse> {
    Ok(Json(service.list_jobs(&caller, params).await?))
}
