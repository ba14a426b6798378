//! Turns the refusal of a page into a page, and gives every page its security headers.

use askama::Template;
use axum::{
    extract::Request,
    http::{
        HeaderName, HeaderValue, Uri,
        header::{self, ACCEPT, CACHE_CONTROL},
    },
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use sparkgate_proto::{ErrorReason, Problem};

use super::{
    frame::{Frame, Viewer, render},
    show::{sentence, with_query},
};
use crate::access::code_flow::CALLBACK;

const HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];
const RETRY_SECONDS: u32 = 3;

#[derive(Template)]
#[template(path = "refusal.html")]
struct Refusal {
    frame: Frame,
    heading: &'static str,
    detail: String,
    is_forbidden: bool,
    /// The same page without its filters, if one of those is at fault.
    unfiltered: Option<String>,
}

/// Runs inside the edge, where the caller is known.
pub async fn note_viewer(request: Request, next: Next) -> Response {
    let viewer = request.extensions().get().map(Viewer::of);
    let mut response = next.run(request).await;
    response.extensions_mut().insert(viewer.unwrap_or_default());
    response
}

pub async fn as_pages(request: Request, next: Next) -> Response {
    if !is_page(&request) {
        return next.run(request).await;
    }
    let (uri, frame) = (request.uri().clone(), Frame::new(request.uri(), request.headers(), Viewer::default()));
    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        let viewer = response.extensions_mut().remove().unwrap_or_default();
        response = page_for(&problem, &uri, Frame { viewer, ..frame }, response);
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// The link to a run's Spark UI is a route of the API, and people open it in a browser.
fn is_page(request: &Request) -> bool {
    let wants_html =
        || request.headers().get(ACCEPT).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("text/html"));
    match request.uri().path() {
        "/ui" | "/login" | "/logout" | CALLBACK => true,
        path => path.starts_with("/ui/") || (path.starts_with("/v1/") && path.ends_with("/ui") && wants_html()),
    }
}

fn page_for(problem: &Problem, uri: &Uri, frame: Frame, refusal: Response) -> Response {
    let is_front_page = matches!(uri.path(), "/ui" | "/ui/") && frame.namespace.is_empty();
    let heading = match problem.reason {
        // The script must see the status, since it cannot follow a redirect to a login.
        _ if frame.is_refresh => return refusal,
        ErrorReason::Unauthenticated => {
            let here = uri.path_and_query().map_or("", |it| &it.as_str()[1..]);
            return Redirect::to(&with_query(&format!("{}ui/login", frame.root), [("next", here)])).into_response();
        }
        ErrorReason::PermissionDenied if is_front_page => {
            return Redirect::to(&frame.link("namespaces")).into_response();
        }
        ErrorReason::PermissionDenied => "You may not see this",
        ErrorReason::NotFound => "Not found",
        ErrorReason::InvalidArgument => "That address is not valid",
        ErrorReason::Overloaded => "The gateway is busy",
        _ => "The gateway cannot answer now",
    };
    let frame = frame.live("", if problem.retryable { RETRY_SECONDS } else { 0 }, Vec::new());
    let detail = sentence(problem.detail.trim_end_matches("; repeat the same request"));
    let is_forbidden = problem.reason == ErrorReason::PermissionDenied;
    let list = uri.path().strip_prefix("/ui/").filter(|page| ["runs", "jobs", "schedules"].contains(page));
    let is_bad_filter = problem.reason == ErrorReason::InvalidArgument && problem.field.as_deref() != Some("namespace");
    let unfiltered = list.filter(|_| is_bad_filter).map(|page| frame.link(page));
    (refusal.status(), render(Refusal { frame, heading, detail, is_forbidden, unfiltered })).into_response()
}
