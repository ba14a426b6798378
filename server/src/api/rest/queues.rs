//! The routes for queues.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use sparkgate_proto::{ListQueuesParams, Queue, QueueList};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::convert::{NoParams, Path, Query};
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::Service,
};

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes
        .call(Rpc::ListQueues, routes!(list))
        .call(Rpc::PauseQueue, routes!(pause))
        .call(Rpc::ResumeQueue, routes!(resume))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OneQueue {
    /// The queue's namespace.
    namespace: String,
    /// The queue's name.
    name: String,
}

/// List queues, with their counts
#[utoipa::path(
    get, path = "/v1/queues", tag = "queues", operation_id = "listQueues",
    params(ListQueuesParams),
    responses((status = 200, body = QueueList, description = "All of them.")),
)]
async fn list(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Query(params): Query<ListQueuesParams>,
) -> Result<Json<QueueList>, ProblemResponse> {
    Ok(Json(service.list_queues(&caller, params).await?))
}

/// Make a queue admit no new run
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/queues/{name}/pause", tag = "queues", operation_id = "pauseQueue",
    params(OneQueue),
    responses((status = 200, body = Queue, description = "The queue.")),
)]
async fn pause(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneQueue>,
    Query(NoParams {}): Query<NoParams>,
) -> Result<Json<Queue>, ProblemResponse> {
    Ok(Json(service.set_paused(&caller, &path.namespace, &path.name, true).await?))
}

/// Let a queue admit runs again
#[utoipa::path(
    post, path = "/v1/namespaces/{namespace}/queues/{name}/resume", tag = "queues", operation_id = "resumeQueue",
    params(OneQueue),
    responses((status = 200, body = Queue, description = "The queue.")),
)]
async fn resume(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneQueue>,
    Query(NoParams {}): Query<NoParams>,
) -> Result<Json<Queue>, ProblemResponse> {
    Ok(Json(service.set_paused(&caller, &path.namespace, &path.name, false).await?))
}
