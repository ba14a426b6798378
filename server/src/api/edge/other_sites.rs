//! Refuses a change that a browser asks for on behalf of another site's page.
//!
//! Such a request carries the user's cookies, passes an authenticating proxy, and reaches loopback. Only browsers send
//! the headers that are read here, and no page can forge them, so other programs are not affected.

use axum::{
    extract::Request,
    http::header::{HOST, ORIGIN},
};
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::quoted;
use url::{Host, Url};

#[derive(Default)]
pub struct OtherSites {
    /// The origins whose pages may ask for changes, beside the one that a request is sent to.
    pub trusted: Vec<String>,
    /// Callers need no credentials.
    pub is_open: bool,
}

impl OtherSites {
    pub fn check(&self, request: &Request) -> Result<(), Problem> {
        let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let origin = header(ORIGIN.as_str());
        if request.method().is_safe() || origin.is_some_and(|origin| self.trusted.iter().any(|it| it == origin)) {
            return Ok(());
        }
        let host = header(HOST.as_str()).or(request.uri().authority().map(|it| it.as_str()));
        let is_own = match (header("sec-fetch-site"), origin) {
            (Some(site), _) => matches!(site, "same-origin" | "none"),
            // A browser says less to a site without TLS.
            (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, from)| Some(from) == host),
            (None, None) => true,
        };
        if is_own && !(self.is_open && origin.is_some_and(can_be_rebound)) {
            return Ok(());
        }
        Err(ErrorReason::PermissionDenied.because(format!(
            "a page of {} may change nothing here; if that is the gateway's own address, give it as --public-url",
            origin.map_or("another site".into(), quoted)
        )))
    }
}

/// Whoever owns a DNS name can point it at the gateway, and their page then counts as the gateway's own. It gets none
/// of the user's cookies, and with TLS it would need the gateway's certificate.
fn can_be_rebound(origin: &str) -> bool {
    let is_named = |url: &Url| matches!(url.host(), Some(Host::Domain(name)) if name != "localhost");
    Url::parse(origin).is_ok_and(|url| url.scheme() == "http" && is_named(&url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(is_open: bool, method: &str, host: &str, origin: Option<&str>, site: Option<&str>) -> bool {
        let mut request = Request::builder().method(method).uri("/").header("host", host);
        for (name, value) in [("origin", origin), ("sec-fetch-site", site)] {
            request = value.into_iter().fold(request, |request, value| request.header(name, value));
        }
        let sites = OtherSites { trusted: vec!["http://portal.example".into()], is_open };
        sites.check(&request.body(Default::default()).unwrap()).is_ok()
    }

    #[test]
    fn only_programs_and_the_gateways_own_pages_can_change_anything() {
        let post = |origin, site| passes(false, "POST", "gate.example", origin, site);
        assert!(post(None, None));
        assert!(post(Some("http://gate.example"), None));
        assert!(post(Some("https://behind-a-proxy.example"), Some("same-origin")));
        assert!(post(Some("http://portal.example"), Some("cross-site")));
        for origin in ["http://other.example", "http://gate.example:81", "null", ""] {
            assert!(!post(Some(origin), None), "{origin}");
        }
        assert!(!post(Some("https://sibling.gate.example"), Some("same-site")));
        assert!(!post(None, Some("cross-site")));
        assert!(!passes(false, "DELETE", "gate.example", Some("http://other.example"), None));
        assert!(passes(false, "GET", "gate.example", Some("http://other.example"), Some("cross-site")));
    }

    #[test]
    fn without_auth_a_name_that_points_at_the_gateway_is_not_enough() {
        let post = |scheme: &str, host: &str| passes(true, "POST", host, Some(&format!("{scheme}://{host}")), None);
        assert!(!post("http", "other.example:8080"));
        for host in ["localhost:8080", "127.0.0.1:8080", "[::1]:8080", "portal.example"] {
            assert!(post("http", host), "{host}");
        }
        assert!(post("https", "gate.example"));
    }
}
