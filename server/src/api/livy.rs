//! Livy's batch API. Each route is let in as the call that it comes to, with that call's limits and audit line.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::{Method, StatusCode, header::LOCATION},
    response::IntoResponse,
    routing::{delete, get, post},
};
use serde_json::{Value, json};
use sparkgate_proto::ErrorReason;
use sparkgate_text::quoted;

use super::{
    protocol::ProblemResponse,
    rest::convert::{Keyed, NoParams, Path, Query},
    routes::{Face, Policies, Policy},
    rpc::Rpc,
};
use crate::{
    access::Caller,
    service::{Batch, BatchLog, Batches, Service, Window},
};

pub const PREFIX: &str = "/livy/";

type Gateway = State<Arc<Service>>;
type Reply<T> = Result<Json<T>, ProblemResponse>;

pub fn face(service: Arc<Service>) -> Face {
    let routes = [
        (Method::POST, "", Rpc::Submit, post(create)),
        (Method::GET, "", Rpc::List, get(list)),
        (Method::GET, "/{id}", Rpc::Get, get(batch)),
        (Method::GET, "/{id}/state", Rpc::Get, get(state)),
        (Method::GET, "/{id}/log", Rpc::Logs, get(log)),
        (Method::DELETE, "/{id}", Rpc::Cancel, delete(kill)),
    ];
    let (mut router, mut policies) = (Router::new(), Policies::new());
    for (method, tail, rpc, handler) in routes {
        let path = format!("{PREFIX}{{namespace}}/batches{tail}");
        router = router.route(&path, handler);
        policies.insert((method, path), Policy::Call(rpc));
    }
    Face { router: router.with_state(service), policies }
}

fn number(id: &str) -> Result<u64, ProblemResponse> {
    Ok(id.parse().map_err(|_| ErrorReason::NotFound.because(format!("there is no batch {}", quoted(id))))?)
}

async fn create(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(namespace): Path<String>,
    Query(NoParams {}): Query<NoParams>,
    Keyed { key, manifest: body }: Keyed,
) -> Result<impl IntoResponse, ProblemResponse> {
    let batch = service.create_batch(&caller, &namespace, &key, &body).await?;
    Ok((StatusCode::CREATED, [(LOCATION, format!("batches/{}", batch.id))], Json(batch)))
}

async fn list(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path(namespace): Path<String>,
    Query(window): Query<Window>,
) -> Reply<Batches> {
    Ok(Json(service.list_batches(&caller, &namespace, window).await?))
}

async fn batch(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path((namespace, id)): Path<(String, String)>,
) -> Reply<Batch> {
    Ok(Json(service.get_batch(&caller, &namespace, number(&id)?).await?))
}

async fn state(service: Gateway, caller: Extension<Caller>, path: Path<(String, String)>) -> Reply<Value> {
    let Json(Batch { id, state, .. }) = batch(service, caller, path).await?;
    Ok(Json(json!({"id": id, "state": state})))
}

async fn log(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path((namespace, id)): Path<(String, String)>,
    Query(window): Query<Window>,
) -> Reply<BatchLog> {
    Ok(Json(service.batch_log(&caller, &namespace, number(&id)?, window).await?))
}

async fn kill(
    State(service): Gateway,
    Extension(caller): Extension<Caller>,
    Path((namespace, id)): Path<(String, String)>,
) -> Reply<Value> {
    service.delete_batch(&caller, &namespace, number(&id)?).await?;
    Ok(Json(json!({"msg": "deleted"})))
}
