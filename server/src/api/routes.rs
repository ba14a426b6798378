//! The list of what is served. A route is added together with the call that it is, and the edge denies all others.

use std::collections::HashMap;

use axum::{Router, http::Method};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::rpc::Rpc;

/// What the edge does with the requests of one route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// They are authenticated, limited and recorded as this call.
    Call(Rpc),
    /// They need no token, as for a probe.
    Public,
    /// The same, and their number is limited, since each can last.
    PublicStream,
}

/// By method and path. A REST path is as the router has it, with its parameters in braces.
pub type Policies = HashMap<(Method, String), Policy>;

/// One protocol's handlers, and their policies.
pub struct Face {
    pub router: Router,
    pub policies: Policies,
}

impl Face {
    pub fn merge(mut self, other: Self) -> Self {
        self.policies.extend(other.policies);
        Self { router: self.router.merge(other.router), ..self }
    }
}

/// REST routes that are being put together.
pub struct Routes<S> {
    router: OpenApiRouter<S>,
    policies: Policies,
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub fn new(document: OpenApi) -> Self {
        Self { router: OpenApiRouter::with_openapi(document), policies: Policies::new() }
    }

    /// Adds a handler, under the method and path that its OpenAPI attribute gives.
    pub fn call(mut self, rpc: Rpc, route: UtoipaMethodRouter<S>) -> Self {
        for (path, item) in &route.1.paths {
            let all = [
                (Method::GET, &item.get),
                (Method::POST, &item.post),
                (Method::PUT, &item.put),
                (Method::PATCH, &item.patch),
                (Method::DELETE, &item.delete),
            ];
            let methods = all.into_iter().filter(|(_, operation)| operation.is_some());
            self.policies.extend(methods.map(|(method, _)| ((method, path.clone()), Policy::Call(rpc))));
        }
        Self { router: self.router.routes(route), ..self }
    }

    pub fn into_parts(self) -> (Router<S>, Policies, OpenApi) {
        let (router, document) = self.router.split_for_parts();
        (router, self.policies, document)
    }
}
