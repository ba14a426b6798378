//! The REST face of the service, and the OpenAPI document that its routes generate.

mod applications;
mod clusters;
pub(super) mod convert;
mod history;
mod logs;
mod one_run;
mod queues;
mod schedules;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{Method, StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use sparkgate_proto::{IfChanged, IfUnchanged, LogChunk, Problem, Rollout, Until};
use tokio::sync::watch;
use utoipa::openapi::{
    ContentBuilder, HeaderBuilder, ObjectBuilder, OpenApi, Ref, ResponseBuilder, Type,
    security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::routes::{Face, Policies, Policy, Routes};
use crate::service::Service;

/// What anyone may GET.
const PUBLIC: [&str; 7] = ["/healthz", "/readyz", "/metrics", "/openapi.json", "/docs", "/docs/", "/docs/{*rest}"];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "sparkgate", description = "Submit, replace, cancel and watch Spark jobs on Kubernetes, without races."),
    components(schemas(Problem, LogChunk, IfChanged, IfUnchanged, Until, Rollout)),
    tags(
        (name = "applications", description = "Runs of a Spark application, under one lock for each name."),
        (name = "clusters", description = "The clusters that run jobs."),
        (name = "history", description = "Every run, and each job's figures."),
        (name = "queues", description = "Caps on how many runs go on and start at once."),
        (name = "schedules", description = "ScheduledSparkApplications, and the rollout of their templates."),
    )
)]
struct Document;

fn routes() -> (Router<Arc<Service>>, Policies, OpenApi) {
    let routes = Routes::new(<Document as utoipa::OpenApi>::openapi());
    let files = [
        applications::add_to,
        one_run::add_to,
        history::add_to,
        logs::add_to,
        schedules::add_to,
        queues::add_to,
        clusters::add_to,
    ];
    let (router, policies, mut document) = files.iter().fold(routes, |routes, add_to| add_to(routes)).into_parts();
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
    (router, policies, document)
}

pub fn openapi() -> OpenApi {
    routes().2
}

pub fn face(service: Arc<Service>, why_not_ready: watch::Receiver<Option<String>>) -> Face {
    let (router, mut policies, document) = routes();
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
    let router = router
        .route("/metrics", get(metrics))
        .with_state(service)
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness))
        .merge(docs);
    policies.extend(PUBLIC.map(|path| ((Method::GET, path.into()), Policy::Public)));
    Face { router, policies }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_of_the_document_is_let_in_as_the_call_of_its_name() {
        let (_, policies, document) = routes();
        for (path, item) in serde_json::json!(document)["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let policy = policies[&(method.to_uppercase().parse().unwrap(), path.clone())];
                let id =
                    operation["operationId"].as_str().unwrap().replace("getRun", "get").replace("Applications", "");
                assert!(matches!(policy, Policy::Call(rpc) if rpc.name().eq_ignore_ascii_case(&id)), "{path}");
            }
        }
    }
}
