//! The console's routes, and what the edge does with each.

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::Method,
    middleware::from_fn,
    response::Redirect,
    routing::{MethodRouter, get, post},
};

use super::{Console, assets, clusters, jobs, lists, login, overview, queues, refusals, run};
use crate::{
    access::code_flow::CALLBACK,
    api::{
        routes::{Face, Policies, Policy},
        rpc::Rpc,
    },
};

const MAX_FORM_BYTES: usize = 64 * 1024;

impl Console {
    pub fn face(&self) -> Face {
        let page = |path, handler: MethodRouter<Self>| {
            (Method::GET, path, Policy::Call(Rpc::Console), handler.layer(from_fn(refusals::note_viewer)))
        };
        let routes = [
            page("/ui", get(overview::page)),
            page("/ui/", get(overview::page)),
            page("/ui/runs", get(lists::runs)),
            page("/ui/jobs", get(jobs::list)),
            page("/ui/job", get(jobs::one)),
            page("/ui/schedules", get(lists::schedules)),
            page("/ui/queues", get(queues::page)),
            page("/ui/clusters", get(clusters::page)),
            page("/ui/namespaces", get(lists::namespaces)),
            page("/ui/namespaces/{namespace}/applications/{name}/runs/{runId}", get(run::page)),
            (Method::GET, "/", Policy::Public, get(front_door)),
            (Method::GET, "/ui/assets/{file}", Policy::Public, get(assets::serve)),
            (Method::GET, "/ui/login", Policy::Public, get(login::page)),
            (Method::GET, "/login", Policy::PublicStream, get(login::begin)),
            (Method::GET, CALLBACK, Policy::PublicStream, get(login::finish)),
            (
                Method::POST,
                "/login",
                Policy::PublicStream,
                post(login::with_token).layer(DefaultBodyLimit::max(MAX_FORM_BYTES)),
            ),
            (Method::POST, "/logout", Policy::Public, post(login::log_out)),
        ];
        let (mut router, mut policies) = (Router::new(), Policies::new());
        for (method, path, policy, handler) in routes {
            router = router.route(path, handler);
            policies.insert((method, path.into()), policy);
        }
        Face { router: router.with_state(self.clone()), policies }
    }

    /// Goes around the edge, whose refusals of a page are pages too.
    pub fn around(&self, gateway: Router) -> Router {
        gateway.layer(from_fn(refusals::as_pages))
    }
}

async fn front_door(State(console): State<Console>) -> Redirect {
    Redirect::to(&console.service.public_url.as_ref().map_or("./ui/".into(), |url| url.of("ui/")))
}
