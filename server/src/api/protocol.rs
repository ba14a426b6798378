//! Tells REST from gRPC, and refuses a request in the words of either.

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use sparkgate_proto::{ErrorReason, Problem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Rest,
    Grpc,
}

impl Protocol {
    pub fn of(headers: &HeaderMap) -> Self {
        let is_grpc =
            headers.get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"));
        if is_grpc { Self::Grpc } else { Self::Rest }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Grpc { "grpc" } else { "rest" }
    }

    /// Why the call was refused, if it was.
    pub fn refusal(self, response: &Response) -> Option<ErrorReason> {
        match self {
            Self::Rest => response.extensions().get().copied(),
            Self::Grpc => {
                let status = tonic::Status::from_header_map(response.headers())?;
                Some(Problem::from_status(&status).map_or(ErrorReason::InvalidArgument, |problem| problem.reason))
            }
        }
    }

    pub fn refuse(self, problem: Problem) -> Response {
        match self {
            Self::Rest => ProblemResponse(problem).into_response(),
            Self::Grpc => tonic::Status::from(problem).into_http(),
        }
    }
}

/// A problem as a REST response.
pub struct ProblemResponse(pub Problem);

impl From<Problem> for ProblemResponse {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for ProblemResponse {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], Json(&self.0)).into_response();
        response.extensions_mut().insert(self.0.reason);
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.0.retryable {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(Problem::RETRY_AFTER.as_secs()));
        }
        // The console shows it as a page.
        response.extensions_mut().insert(self.0);
        response
    }
}
