//! The REST face of the service, and the OpenAPI document that its routes generate.

mod applications;
mod convert;
mod logs;
mod schedules;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode, Uri, header::CONTENT_TYPE},
    routing::get,
};
use sparkgate_proto::{ErrorReason, IfChanged, IfUnchanged, LogChunk, Problem, Rollout, Until};
use tokio::sync::watch;
use utoipa::openapi::{
    ContentBuilder, HeaderBuilder, ObjectBuilder, OpenApi, Ref, ResponseBuilder, Type,
    security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use self::convert::Refusal;
use crate::{service::Service, text::quoted};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "sparkgate", description = "Submit, replace, cancel and watch Spark jobs on Kubernetes, without races."),
    components(schemas(Problem, LogChunk, IfChanged, IfUnchanged, Until, Rollout)),
    tags(
        (name = "applications", description = "Runs of a Spark application, under one lock for each name."),
        (name = "schedules", description = "ScheduledSparkApplications, and the rollout of their templates."),
    )
)]
struct Document;

fn routes() -> (Router<Arc<Service>>, OpenApi) {
    let (router, mut document) = OpenApiRouter::with_openapi(<Document as utoipa::OpenApi>::openapi())
        .merge(applications::routes())
        .merge(logs::routes())
        .merge(schedules::routes())
        .split_for_parts();
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let seconds = ObjectBuilder::new().schema_type(Type::Integer);
    let wait = HeaderBuilder::new()
        .schema(Some(seconds))
        .description(Some("Seconds to wait, if the problem is retryable."))
        .build();
    let failure = ResponseBuilder::new()
        .description("The call failed.")
        .header("Retry-After", wait)
        .content("application/problem+json", problem)
        .build();
    let items = document.paths.paths.values_mut();
    for operation in items.flat_map(|item| [&mut item.get, &mut item.post, &mut item.put, &mut item.delete]).flatten() {
        operation.responses.responses.insert("default".into(), failure.clone().into());
        if operation.request_body.is_some() {
            operation.extensions = Some([("x-codegen-request-body-name", "manifest")].into_iter().collect());
        }
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    // The empty requirement stands for a server without --auth.
    document.security = Some(vec![SecurityRequirement::new("bearer", [""; 0]), SecurityRequirement::default()]);
    (router, document)
}

pub fn openapi() -> OpenApi {
    routes().1
}

pub fn router(service: Arc<Service>, why_not_ready: watch::Receiver<Option<String>>) -> Router {
    let (router, document) = routes();
    let readiness = move || async move {
        match &*why_not_ready.borrow() {
            None => (StatusCode::OK, "ok\n".into()),
            Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{why}\n")),
        }
    };
    let docs = SwaggerUi::new("/docs").url("/openapi.json", document).config(Config::default().validator_url("none"));
    let metrics = async |State(service): State<Arc<Service>>| {
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], service.metrics())
    };
    router
        .route("/metrics", get(metrics))
        .with_state(service)
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness))
        .merge(docs)
        .fallback(|uri: Uri| async move {
            Refusal(
                ErrorReason::NotFound.because(format!("there is no route {}; /docs lists them", quoted(uri.path()))),
            )
        })
        .method_not_allowed_fallback(|method: Method| async move {
            let detail = format!("this route does not take {}; /docs lists the methods", quoted(method.as_str()));
            Refusal(Problem { status: 405, ..ErrorReason::InvalidArgument.because(detail) })
        })
}
