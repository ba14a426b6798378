//! Serves every route under the path of `--public-url` too, for an ingress that does not remove it.

use axum::{Router, extract::Request, http::Uri};
use tower::ServiceExt;

pub fn under_prefix(router: Router, prefix: &str) -> Router {
    if prefix.is_empty() {
        return router;
    }
    let prefix = prefix.to_owned();
    Router::new().fallback_service(router.map_request(move |mut request: Request| {
        if let Some(uri) = without(&prefix, request.uri()) {
            *request.uri_mut() = uri;
        }
        request
    }))
}

fn without(prefix: &str, uri: &Uri) -> Option<Uri> {
    let rest = uri.path_and_query()?.as_str().strip_prefix(prefix)?;
    let mut parts = uri.clone().into_parts();
    parts.path_and_query = match rest {
        "" => "/".parse().ok(),
        rest if rest.starts_with('/') => rest.parse().ok(),
        _ => return None,
    };
    Uri::from_parts(parts).ok()
}
