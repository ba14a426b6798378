//! Where HTTP becomes arguments, and an answer becomes HTTP. Every refusal here is a problem document too.

use axum::{
    Json,
    body::Bytes,
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{StatusCode, Uri, request::Parts},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use http_body_util::BodyExt;
use serde::{Deserialize, de::DeserializeOwned};
use sparkgate_proto::Problem;
use sparkgate_text::brief;
use utoipa::IntoParams;

use crate::{
    api::protocol::ProblemResponse,
    service::{Answer, invalid_manifest},
};

const KEEP_ALIVE: std::time::Duration = std::time::Duration::from_secs(15);

impl<T: serde::Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        (if self.accepted { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(self.result)).into_response()
    }
}

/// Server-sent events, with keep-alives.
pub fn events(
    stream: impl futures::Stream<Item = Result<Event, std::convert::Infallible>> + Send + 'static,
) -> Response {
    // The header stops nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(stream).keep_alive(KeepAlive::new().interval(KEEP_ALIVE))).into_response()
}

pub fn error_event(problem: &Problem) -> Event {
    Event::default().event("error").data(serde_json::json!(problem).to_string())
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ProblemResponse;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ProblemResponse> {
        let path = extract::Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|rejection| Problem::invalid("name", brief(&rejection.body_text())))?.0))
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ProblemResponse;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ProblemResponse> {
        Ok(Self(parse_query(&parts.uri)?))
    }
}

/// For a call without parameters, so that an unknown one is refused there too.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// A query that has a call's released parameters, which can gain no field, and its later options.
pub struct QueryWith<T, O>(pub T, pub O);

impl<T: DeserializeOwned, O: DeserializeOwned + IntoParams, S: Send + Sync> FromRequestParts<S> for QueryWith<T, O> {
    type Rejection = ProblemResponse;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ProblemResponse> {
        let options = O::into_params(|| None);
        let is_option = |pair: &&str| {
            let key = url::form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default().0;
            options.iter().any(|option| option.name == key)
        };
        let others: Vec<_> = parts.uri.query().unwrap_or_default().split('&').filter(|pair| !is_option(pair)).collect();
        let without_options = format!("/?{}", others.join("&")).parse().map_err(bad_query)?;
        Ok(Self(parse_query(&without_options)?, parse_query(&parts.uri)?))
    }
}

fn parse_query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    extract::Query::try_from_uri(uri).map(|query| query.0).map_err(|rejection| {
        let text = rejection.body_text();
        bad_query(text.split_once(": ").map_or(&*text, |(_, cause)| cause))
    })
}

fn bad_query(cause: impl std::fmt::Display) -> Problem {
    Problem::invalid("query", brief(&format!("bad query parameter: {cause}")))
}

/// The `Idempotency-Key`, and the manifest whatever its content type.
pub struct Keyed {
    pub key: String,
    pub manifest: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Keyed {
    type Rejection = ProblemResponse;

    async fn from_request(request: Request, _: &S) -> Result<Self, ProblemResponse> {
        let (parts, body) = request.into_parts();
        // The edge has read the body, within its limits.
        let manifest = body.collect().await.map_err(|error| invalid_manifest(error.to_string()))?.to_bytes();
        let mut keys = parts.headers.get_all("idempotency-key").iter();
        let key = keys.next().map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned()).unwrap_or_default();
        if keys.next().is_some() {
            return Err(Problem::invalid("idempotencyKey", "send one Idempotency-Key header, not several").into());
        }
        Ok(Self { key, manifest })
    }
}
