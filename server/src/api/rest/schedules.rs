//! The routes for schedules.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use sparkgate_proto::{
    ApplyScheduleParams, ListSchedulesParams, Schedule, ScheduleOptions, SchedulePage, ScheduleResult,
};
use utoipa_axum::routes;

use super::{
    applications::Named,
    convert::{Keyed, Path, Query, QueryWith},
};
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::{Answer, Service},
};

type Gateway = State<Arc<Service>>;

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes
        .call(Rpc::ApplySchedule, routes!(apply))
        .call(Rpc::GetSchedule, routes!(get))
        .call(Rpc::DeleteSchedule, routes!(delete))
        .call(Rpc::ListSchedules, routes!(list))
}

/// Create or change a schedule, and roll its template out
#[utoipa::path(
    put, path = "/v1/namespaces/{namespace}/schedules/{name}", tag = "schedules", operation_id = "applySchedule",
    params(
        Named, ApplyScheduleParams, ScheduleOptions,
        ("Idempotency-Key" = Option<String>, Header, nullable = false,
            description = "1 to 255 printable ASCII characters. Required, except in a dry run."),
    ),
    request_body(content = String, content_type = "application/yaml", description = "A ScheduledSparkApplication."),
    responses(
        (status = 202, body = ScheduleResult, description = "The change is stored."),
        (status = 200, body = ScheduleResult, description = "A replay or a dry run."),
    ),
)]
async fn apply(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    QueryWith(params, options): QueryWith<ApplyScheduleParams, ScheduleOptions>,
    body: Keyed,
) -> Result<Answer<ScheduleResult>, ProblemResponse> {
    Ok(service.apply_schedule(body.manifest_call(&caller, &path), params, options).await?)
}

/// Read a schedule, its children, and what blocks it
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/schedules/{name}", tag = "schedules", operation_id = "getSchedule",
    params(Named),
    responses((status = 200, body = Schedule, description = "The schedule.")),
)]
async fn get(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    _: Query<NoParams>,
) -> Result<Json<Schedule>, ProblemResponse> {
    Ok(Json(service.get_schedule(&caller, &path.namespace, &path.name).await?))
}

/// Drain a schedule's children, and delete it
#[utoipa::path(
    delete, path = "/v1/namespaces/{namespace}/schedules/{name}", tag = "schedules", operation_id = "deleteSchedule",
    params(
        Named,
        ("Idempotency-Key" = Option<String>, Header, nullable = false,
            description = "With one, a late repeat cannot delete a schedule that was applied since."),
    ),
    responses(
        (status = 202, body = ScheduleResult, description = "The deletion is stored."),
        (status = 200, body = ScheduleResult, description = "A replay."),
    ),
)]
async fn delete(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    _: Query<NoParams>,
    body: Keyed,
) -> Result<Answer<ScheduleResult>, ProblemResponse> {
    Ok(service.delete_schedule(&caller, &path.namespace, &path.name, &body.key).await?)
}

/// List schedules
#[utoipa::path(
    get, path = "/v1/schedules", tag = "schedules", operation_id = "listSchedules",
    params(ListSchedulesParams),
    responses((status = 200, body = SchedulePage, description = "One page, ordered by namespace and name.")),
)]
async fn list(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Query(params): Query<ListSchedulesParams>,
) -> Result<Json<SchedulePage>, ProblemResponse> {
    Ok(Json(service.list_schedules(&caller, params).await?))
}

/// Refuses any parameter, so that `?dryRun=true` cannot delete a schedule.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParams {}
