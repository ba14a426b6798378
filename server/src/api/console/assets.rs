//! The style, the scripts and the icon, which are compiled into the server.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::{
    extract::Path,
    http::{
        HeaderMap, StatusCode,
        header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH},
    },
    response::{IntoResponse, Response},
};

macro_rules! assets {
    ($($file:literal),*) => { [$(($file, include_str!(concat!("../../../assets/", $file)))),*] };
}

const ASSETS: [(&str, &str); 9] = assets![
    "frame.css",
    "parts.css",
    "icon.svg",
    "actions.js",
    "live.js",
    "log.js",
    "log-stream.js",
    "morph.js",
    "times.js"
];

pub async fn serve(Path(file): Path<String>, headers: HeaderMap) -> Response {
    let Some((_, text)) = ASSETS.iter().find(|(name, _)| *name == file) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let content_type = match file.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    let tag = format!("\"{:x}\"", hasher.finish());
    let is_known = headers.get(IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let head = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-cache"), (ETAG, &tag)];
    if is_known { (StatusCode::NOT_MODIFIED, head).into_response() } else { (head, *text).into_response() }
}
