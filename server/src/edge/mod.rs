//! What every request passes through before it is REST or gRPC: its connection, and the limits.

mod admission;
mod call;
mod connections;
mod lane;

use std::convert::Infallible;

use axum::{
    Router,
    extract::{FromRequestParts, Request},
    http::request::Parts,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
};
use sparkgate_proto::Problem;
use tower::{ServiceBuilder, ServiceExt};

pub use connections::serve;

use self::admission::Admission;
use crate::{flags::Limits, rest::Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Rest,
    Grpc,
}

impl Protocol {
    fn refuse(self, problem: Problem) -> Response {
        match self {
            Self::Rest => Refusal(problem).into_response(),
            Self::Grpc => tonic::Status::from(problem).into_http(),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Protocol {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(if call::is_grpc(request) { Self::Grpc } else { Self::Rest })
    }
}

/// Both protocols as one service.
pub fn router(rest: Router, grpc: Router, limits: &Limits) -> Router {
    let by_protocol = async move |protocol: Protocol, request: Request| {
        if protocol == Protocol::Grpc { grpc } else { rest }.oneshot(request).await
    };
    let layers = ServiceBuilder::new().layer(from_fn_with_state(Admission::new(limits), admission::admit));
    Router::new().fallback(by_protocol).layer(layers)
}
