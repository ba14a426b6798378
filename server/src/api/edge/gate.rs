//! Looks up each request's route, and lets it through only as that route's policy says.

use std::sync::Arc;

use axum::{
    Router,
    extract::{MatchedPath, Request},
    http::Method,
    middleware::{Next, from_fn},
    response::Response,
};
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::quoted;
use tower::ServiceExt;

use super::{Limiter, OtherSites, connections::Peer};
use crate::api::{
    protocol::Protocol,
    routes::{Face, Policies, Policy},
};

/// Both protocols as one service.
pub fn router(rest: Face, grpc: Face, limiter: Arc<Limiter>, other_sites: OtherSites) -> Router {
    let other_sites = Arc::new(other_sites);
    let guarded = |protocol: Protocol, Face { router, policies }: Face| {
        let gate = Arc::new(Gate { protocol, policies, limiter: limiter.clone(), other_sites: other_sites.clone() });
        router.layer(from_fn(move |request, next| gate.clone().pass(request, next)))
    };
    let (rest, grpc) = (guarded(Protocol::Rest, rest), guarded(Protocol::Grpc, grpc));
    Router::new().fallback(async move |request: Request| {
        if Protocol::of(request.headers()) == Protocol::Grpc { grpc } else { rest }.oneshot(request).await
    })
}

struct Gate {
    protocol: Protocol,
    policies: Policies,
    limiter: Arc<Limiter>,
    other_sites: Arc<OtherSites>,
}

impl Gate {
    async fn pass(self: Arc<Self>, request: Request, next: Next) -> Response {
        let peer = request.extensions().get::<Peer>().expect("every connection names its peer").clone();
        let busy = peer.busy();
        if let Err(problem) = self.other_sites.check(&request) {
            return self.protocol.refuse(problem);
        }
        let method = if request.method() == Method::HEAD { Method::GET } else { request.method().clone() };
        // One route of tonic's takes all the methods of a service, so a gRPC request goes by its whole path.
        let path = match request.extensions().get::<MatchedPath>() {
            Some(matched) if self.protocol == Protocol::Rest => matched.as_str(),
            _ => request.uri().path(),
        };
        match self.policies.get(&(method, path.into())) {
            Some(Policy::Call(rpc)) => self.limiter.call(*rpc, self.protocol, &peer, busy, request, next).await,
            Some(Policy::PublicStream) => self.limiter.public_stream(self.protocol, &peer, request, next).await,
            Some(Policy::Public) => next.run(request).await,
            None => self.deny(&request, path),
        }
    }

    fn deny(&self, request: &Request, path: &str) -> Response {
        if self.protocol == Protocol::Grpc {
            return tonic::Status::unimplemented("").into_http();
        }
        self.protocol.refuse(if self.policies.keys().any(|(_, listed)| listed == path) {
            let detail =
                format!("this route does not take {}; /docs lists the methods", quoted(request.method().as_str()));
            Problem { status: 405, ..ErrorReason::InvalidArgument.because(detail) }
        } else {
            ErrorReason::NotFound
                .because(format!("there is no route {}; /docs lists them", quoted(request.uri().path())))
        })
    }
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, routing::any};
    use clap::Parser;
    use http_body_util::BodyExt;

    use super::*;
    use crate::{concurrency::FairLimit, flags::CommandLine};

    /// What a gateway answers whose routers serve anything, and whose lists have one route each.
    async fn answer(method: Method, path: &str, content_type: &str) -> (u16, Option<tonic::Code>, bool) {
        let face = |method: Method| Face {
            router: Router::new()
                .route("/listed", any(|| async { "served" }))
                .route("/forgotten", any(|| async { "served" }))
                .fallback(|| async { "served" }),
            policies: [((method, "/listed".into()), Policy::Public)].into(),
        };
        let limits = CommandLine::parse_from(["sparkgate-server"]).flags.limits;
        let gateway = router(
            face(Method::GET),
            face(Method::POST),
            Limiter::new(None, FairLimit::new(1, ""), Arc::default(), &limits),
            OtherSites::default(),
        );
        let request = Request::builder().method(method).uri(path).header("content-type", content_type);
        let request = request.extension(Peer::new(([127, 0, 0, 1], 1).into(), false)).body(Body::empty()).unwrap();
        let (head, body) = gateway.oneshot(request).await.unwrap().into_parts();
        let code = tonic::Status::from_header_map(&head.headers).map(|status| status.code());
        (head.status.as_u16(), code, body.collect().await.unwrap().to_bytes() == "served")
    }

    #[tokio::test]
    async fn a_handler_that_is_not_listed_is_never_reached() {
        assert_eq!(answer(Method::GET, "/listed", "text/plain").await, (200, None, true));
        assert_eq!(answer(Method::DELETE, "/listed", "text/plain").await, (405, None, false));
        assert_eq!(answer(Method::POST, "/listed", "application/grpc").await, (200, None, true));
        for path in ["/forgotten", "/unknown"] {
            assert_eq!(answer(Method::GET, path, "text/plain").await, (404, None, false));
            let denied = (200, Some(tonic::Code::Unimplemented), false);
            assert_eq!(answer(Method::POST, path, "application/grpc").await, denied);
        }
    }
}
