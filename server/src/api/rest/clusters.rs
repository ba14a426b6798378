//! The routes for clusters.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use sparkgate_proto::{Cluster, ClusterList, CordonParams};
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
        .call(Rpc::ListClusters, routes!(list))
        .call(Rpc::CordonCluster, routes!(cordon))
        .call(Rpc::UncordonCluster, routes!(uncordon))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct OneCluster {
    /// Its SparkTarget's name, or `home`.
    name: String,
}

/// List the clusters, with their health, operators and counts
#[utoipa::path(
    get, path = "/v1/clusters", tag = "clusters", operation_id = "listClusters",
    responses((status = 200, body = ClusterList, description = "All of them.")),
)]
async fn list(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    _: Query<NoParams>,
) -> Result<Json<ClusterList>, ProblemResponse> {
    Ok(Json(service.list_clusters(&caller).await?))
}

/// Make a cluster take no new run
#[utoipa::path(
    post, path = "/v1/clusters/{name}/cordon", tag = "clusters", operation_id = "cordonCluster",
    params(OneCluster, CordonParams),
    responses((status = 200, body = Cluster, description = "The cluster.")),
)]
async fn cordon(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneCluster>,
    Query(params): Query<CordonParams>,
) -> Result<Json<Cluster>, ProblemResponse> {
    Ok(Json(service.set_cordon(&caller, &path.name, Some(params)).await?))
}

/// Let a cluster take runs again
#[utoipa::path(
    post, path = "/v1/clusters/{name}/uncordon", tag = "clusters", operation_id = "uncordonCluster",
    params(OneCluster),
    responses((status = 200, body = Cluster, description = "The cluster.")),
)]
async fn uncordon(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<OneCluster>,
    _: Query<NoParams>,
) -> Result<Json<Cluster>, ProblemResponse> {
    Ok(Json(service.set_cordon(&caller, &path.name, None).await?))
}
