//! The cookies in which a browser keeps its token. The server keeps nothing, so a session works on every replica.
//!
//! No cookie names a path. Each is set by a route at the top level, so a browser sends it to all of the gateway's routes
//! and to no others, whatever prefix an ingress has put before them.

use axum::http::{
    HeaderMap,
    header::{AUTHORIZATION, COOKIE},
};
use cookie::{Cookie, SameSite, time::Duration};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sparkgate_proto::Problem;

use super::identity::unauthenticated;

/// A browser keeps 4,096 bytes in a cookie, and a token with many groups has more.
const PART_BYTES: usize = 3800;
const PARTS: usize = 4;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

fn part_name(part: usize) -> String {
    format!("sparkgate-token-{part}")
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut all = lines.flat_map(Cookie::split_parse).flatten();
    all.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

/// A bearer token comes before the cookies. Another scheme, such as a proxy's basic authentication, is not for us.
pub fn has_bearer(headers: &HeaderMap) -> bool {
    let scheme = |value: &axum::http::HeaderValue| {
        value.as_bytes().get(..6).is_some_and(|it| it.eq_ignore_ascii_case(b"bearer"))
    };
    headers.get_all(AUTHORIZATION).iter().any(scheme)
}

pub(super) fn token(headers: &HeaderMap) -> Option<String> {
    let escaped: String = (0..PARTS).map_while(|part| cookie(headers, &part_name(part))).collect();
    (!escaped.is_empty()).then(|| percent_decode_str(&escaped).decode_utf8_lossy().into())
}

/// A cookie that no script can read. `Lax` lets a link from another site, such as Airflow, open a page.
pub fn private_cookie(name: impl Into<String>, value: impl Into<String>) -> Cookie<'static> {
    Cookie::build((name.into(), value.into())).http_only(true).same_site(SameSite::Lax).build()
}

pub fn removal(name: impl Into<String>) -> Cookie<'static> {
    let mut cookie = private_cookie(name, "");
    cookie.set_max_age(Duration::ZERO);
    cookie
}

/// The cookies that hold this token in place of any other. With the empty token they end the session.
pub fn token_cookies(token: &str) -> Result<Vec<Cookie<'static>>, Problem> {
    let escaped = utf8_percent_encode(token, ESCAPED).to_string();
    if escaped.len() > PARTS * PART_BYTES {
        return Err(unauthenticated(format!("the token is over {} bytes, too long for cookies", PARTS * PART_BYTES)));
    }
    let part = |part: usize| match escaped.get(part * PART_BYTES..escaped.len().min((part + 1) * PART_BYTES)) {
        None | Some("") => removal(part_name(part)),
        Some(text) => private_cookie(part_name(part), text),
    };
    Ok((0..PARTS).map(part).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_comes_back_whole_whatever_its_length_and_its_characters() {
        for text in ["a.b-c_d", "a; b=\"é\"", &"x".repeat(PART_BYTES), &"x;".repeat(PART_BYTES)] {
            let cookies = token_cookies(text).unwrap();
            let kept = cookies.iter().filter(|cookie| cookie.max_age().is_none());
            let line = Vec::from_iter(kept.map(|cookie| cookie.stripped().to_string())).join("; ");
            assert!(cookies.iter().all(|cookie| cookie.to_string().len() < 4096));
            assert_eq!(token(&HeaderMap::from_iter([(COOKIE, line.parse().unwrap())])).as_deref(), Some(text));
        }
        assert!(token_cookies(&"x".repeat(PARTS * PART_BYTES + 1)).is_err());
    }
}
