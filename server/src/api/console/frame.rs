//! What all pages have around them, and how each begins and ends.

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Uri, request::Parts},
    response::{Html, IntoResponse, Response},
};

use super::show::with_query;
use crate::{access::Caller, api::protocol::ProblemResponse};

/// `live.js` sends it when it fetches a page again.
const REFRESH_HEADER: &str = "sparkgate-refresh";

pub type Page = Result<Response, ProblemResponse>;

/// Who is looking.
#[derive(Clone, Default)]
pub struct Viewer {
    pub user: Option<String>,
    pub can_log_out: bool,
}

impl Viewer {
    pub fn of(caller: &Caller) -> Self {
        Self { user: caller.user(), can_log_out: caller.has_session() }
    }
}

#[derive(Clone)]
pub struct Frame {
    /// The way from this page to the top of the gateway's routes. All links begin with it, so they work under any prefix.
    pub root: String,
    pub viewer: Viewer,
    /// The one that the user has chosen, or "" for all. It goes along from page to page.
    pub namespace: String,
    pub is_refresh: bool,
    /// The entry of the menu that the page belongs to.
    pub section: &'static str,
    /// How often the page is fetched again. With 0 it is not.
    pub refresh_seconds: u32,
    /// Why what it shows may be incomplete or out of date.
    pub warnings: Vec<String>,
}

impl Frame {
    pub fn new(uri: &Uri, headers: &HeaderMap, viewer: Viewer) -> Self {
        let depth = uri.path().matches('/').count().saturating_sub(1);
        let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self {
            root: if depth == 0 { "./".into() } else { "../".repeat(depth) },
            viewer,
            namespace: query.find(|(key, _)| key == "namespace").unwrap_or_default().1.trim().into(),
            is_refresh: headers.contains_key(REFRESH_HEADER),
            section: "",
            refresh_seconds: 0,
            warnings: Vec::new(),
        }
    }

    pub fn live(self, section: &'static str, refresh_seconds: u32, mut warnings: Vec<String>) -> Self {
        warnings.sort();
        warnings.dedup();
        Self { section, refresh_seconds, warnings, ..self }
    }

    /// The link to a page of the menu.
    pub fn link(&self, page: &str) -> String {
        with_query(&format!("{}ui/{page}", self.root), [("namespace", &*self.namespace)])
    }
}

impl<S: Sync> FromRequestParts<S> for Frame {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self::new(&parts.uri, &parts.headers, parts.extensions.get().map(Viewer::of).unwrap_or_default()))
    }
}

pub fn render(page: impl Template) -> Response {
    Html(page.render().expect("a string takes any text")).into_response()
}
