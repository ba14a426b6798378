//! The route for logs.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response, sse::Event},
};
use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use sparkgate_proto::{LogChunk, LogsOptions, LogsParams};
use utoipa_axum::routes;

use super::{
    applications::Named,
    convert::{Path, QueryWith, error_event, events},
};
use crate::{
    access::Caller,
    api::{protocol::ProblemResponse, routes::Routes, rpc::Rpc},
    service::Service,
};

pub fn add_to(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    routes.call(Rpc::Logs, routes!(logs))
}

/// Read the log of a run's driver or executor
///
/// Plain text by default; if the log breaks off, so does the connection. With `Accept: text/event-stream` alone, each
/// `event: log` has a LogChunk as `data` and its cursor as `id`. The last is `event: end`, or `event: error`
/// with a Problem.
#[utoipa::path(
    get, path = "/v1/namespaces/{namespace}/applications/{name}/logs", tag = "applications",
    params(Named, LogsParams, LogsOptions),
    responses((status = 200, description = "The log.", content((String = "text/plain"), (String = "text/event-stream")))),
)]
async fn logs(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<Named>,
    QueryWith(mut params, options): QueryWith<LogsParams, LogsOptions>,
    headers: HeaderMap,
) -> Result<Response, ProblemResponse> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
    params.cursor = header("last-event-id").map(Into::into).or(params.cursor);
    let mut chunks = service.logs(&caller, &path.namespace, &path.name, params, options.attempt).await?.boxed();
    // A generated client accepts every type that the route has, and can read only text.
    if !header("accept")
        .is_some_and(|accepted| accepted.contains("text/event-stream") && !accepted.contains("text/plain"))
    {
        let plain = [(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
        return Ok((plain, [("x-accel-buffering", "no")], Body::from_stream(chunks.map_ok(|chunk| chunk.bytes)))
            .into_response());
    }
    Ok(events(async_stream::stream! {
        let last = loop {
            match chunks.next().await.map(|chunk| chunk.map(LogChunk::from)) {
                Some(Ok(chunk)) => yield Ok::<_, Infallible>(Event::default().event("log").id(&chunk.cursor).data(json!(chunk).to_string())),
                Some(Err(problem)) => break error_event(&problem),
                None => break Event::default().event("end").data("{}"),
            }
        };
        yield Ok(last);
    }))
}
