//! What every request passes through before it is REST or gRPC: its connection, its caller's identity, and the limits.

mod admission;
mod call;
mod connections;
mod tls;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::{FromRequestParts, Request},
    http::request::Parts,
    middleware::from_fn_with_state,
    response::{IntoResponse, Response},
};
use sparkgate_proto::{ErrorReason, Problem};
use tower::{ServiceBuilder, ServiceExt};

pub use connections::serve;

pub use tls::Tls;

use self::admission::Admission;
use crate::{access::Access, flags::Limits, lane::Lane, rest::Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Rest,
    Grpc,
}

impl Protocol {
    fn name(self) -> &'static str {
        if self == Self::Grpc { "grpc" } else { "rest" }
    }

    /// Why the call was refused, if it was.
    fn refusal(self, response: &Response) -> Option<ErrorReason> {
        match self {
            Self::Rest => response.extensions().get().copied(),
            Self::Grpc => {
                let status = tonic::Status::from_header_map(response.headers())?;
                Some(Problem::from_status(&status).map_or(ErrorReason::InvalidArgument, |problem| problem.reason))
            }
        }
    }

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
pub fn router(
    rest: Router,
    grpc: Router,
    access: Option<Arc<Access>>,
    manifests: Arc<Lane>,
    limits: &Limits,
) -> Router {
    let by_protocol = async move |protocol: Protocol, request: Request| {
        if protocol == Protocol::Grpc { grpc } else { rest }.oneshot(request).await
    };
    let layers =
        ServiceBuilder::new().layer(from_fn_with_state(Admission::new(access, manifests, limits), admission::admit));
    Router::new().fallback(by_protocol).layer(layers)
}
