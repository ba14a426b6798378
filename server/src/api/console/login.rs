//! Logging in with a pasted token or through the OpenID Connect provider, and logging out.

use std::time::Duration;

use askama::Template;
use axum::{
    Form,
    extract::{FromRequest, Request, State},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{CONTENT_TYPE, ORIGIN, REFRESH, SET_COOKIE},
    },
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::Cookie;
use serde::Deserialize;
use sparkgate_proto::{ErrorReason, Problem};
use sparkgate_text::brief;

use super::{
    Console,
    frame::{Frame, Page, render},
    show::{sentence, with_query},
};
use crate::{
    access::{
        code_flow::{CodeFlow, Pending},
        session::{cookie, has_bearer, private_cookie, removal, token_cookies},
    },
    api::rest::convert::Query,
    telemetry::CallRecord,
};

/// The last login was through the provider. When its token expires, the browser goes there again unasked.
const RETURNS: &str = "sparkgate-returns";
const LOGIN_TIME: cookie::time::Duration = cookie::time::Duration::minutes(10);
const FORM_TIME: Duration = Duration::from_secs(10);
/// With the secrets of a login, it must fit in a cookie.
const MAX_NEXT_BYTES: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    /// The page to go to afterwards.
    next: String,
    token: String,
    code: String,
    state: String,
    error: String,
    error_description: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login {
    frame: Frame,
    next: String,
    takes_tokens: bool,
    provider_link: Option<String>,
    goes_to_provider: bool,
    error: Option<String>,
}

/// The route to go to, if it is one of the gateway's own pages.
fn next_page(wanted: &str) -> &str {
    let is_ours = wanted == "ui" || ["ui/", "ui?", "v1/"].iter().any(|start| wanted.starts_with(start));
    let is_plain = wanted.len() <= MAX_NEXT_BYTES && wanted.bytes().all(|byte| byte.is_ascii_graphic());
    if is_ours && is_plain && !wanted.starts_with("ui/login") { wanted } else { "ui/" }
}

/// Each login has its own, so that two tabs do not disturb each other.
fn pending_cookie(state: &str) -> String {
    format!("sparkgate-login-{state}")
}

impl Console {
    fn code_flow(&self) -> Result<&CodeFlow, Problem> {
        let code_flow = self.access.as_ref().and_then(|access| access.code_flow.as_ref());
        code_flow.ok_or_else(|| ErrorReason::NotFound.because("this gateway has no --oidc-client-id to log in with"))
    }

    fn login_page(&self, frame: Frame, next: &str, goes_to_provider: bool, failure: Option<Problem>) -> Response {
        let link = with_query(&format!("{}login", frame.root), [("next", next)]);
        let status = failure.as_ref().and_then(|it| StatusCode::from_u16(it.status).ok()).unwrap_or_default();
        let page = Login {
            next: next.into(),
            takes_tokens: self.access.as_ref().is_some_and(|access| access.takes_tokens()),
            provider_link: self.code_flow().is_ok().then_some(link),
            goes_to_provider,
            error: failure.map(|problem| sentence(&problem.detail)),
            frame,
        };
        (status, render(page)).into_response()
    }

    fn redirect(&self, to: &str, cookies: Vec<Cookie<'static>>, headers: &HeaderMap) -> Response {
        let origin = headers.get(ORIGIN).and_then(|origin| origin.to_str().ok()).map(String::from);
        let origin = origin.or(self.service.public_url.as_ref().map(|url| url.origin()));
        let line = |mut cookie: Cookie| {
            cookie.set_secure(origin.as_ref().is_some_and(|origin| origin.starts_with("https:")));
            (SET_COOKIE, cookie.to_string())
        };
        (AppendHeaders(Vec::from_iter(cookies.into_iter().map(line))), Redirect::to(to)).into_response()
    }

    /// Checks the token, and gives the cookies of its session. Each try leaves an audit line.
    async fn session(
        &self,
        token: impl Future<Output = Result<String, Problem>>,
        headers: &HeaderMap,
    ) -> Result<Vec<Cookie<'static>>, Problem> {
        let record = CallRecord::begin("Login".into(), true, "rest", headers);
        let check = async {
            let no_login = || ErrorReason::NotFound.because("this gateway has no --auth, so it needs no login");
            let (access, token) = (self.access.as_ref().ok_or_else(no_login)?, token.await?);
            let (cookies, user) = (token_cookies(&token)?, access.user_of(&token).await?);
            record.note().user = Some(user);
            Ok::<_, Problem>(cookies)
        };
        let cookies = check.await;
        record.answered(cookies.as_ref().err().map(|problem| problem.reason));
        cookies
    }
}

pub async fn page(
    State(console): State<Console>,
    frame: Frame,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    let next = next_page(&fields.next);
    match console.access {
        None => Redirect::to(&format!("{}{next}", frame.root)).into_response(),
        // A page has refused that token, and would again after any login.
        Some(_) if has_bearer(&headers) && !fields.next.is_empty() => {
            let why =
                "a proxy adds a bearer token to your requests, and the gateway goes by that; renew it at the proxy";
            console.login_page(frame, next, false, Some(ErrorReason::Unauthenticated.because(why)))
        }
        Some(_) => console.login_page(frame, next, cookie(&headers, RETURNS).is_some(), None),
    }
}

pub async fn with_token(State(console): State<Console>, frame: Frame, request: Request) -> Page {
    let headers = request.headers().clone();
    let form = tokio::time::timeout(FORM_TIME, Form::<Fields>::from_request(request, &())).await;
    let Ok(Ok(Form(fields))) = form else {
        return Err(Problem::invalid("token", "the form did not arrive whole").into());
    };
    let (next, token) = (next_page(&fields.next), fields.token.trim().trim_start_matches("Bearer ").trim());
    let given = match token {
        "" => Err(ErrorReason::Unauthenticated.because("paste a token first")),
        token => Ok(token.to_owned()),
    };
    Ok(match console.session(async { given }, &headers).await {
        Ok(cookies) => {
            let mut response =
                console.redirect(&format!("./{next}"), [cookies, vec![removal(RETURNS)]].concat(), &headers);
            // The link to a Spark UI leads off this site, where the security policy lets no form's redirect go.
            if next.starts_with("v1/")
                && let Ok(refresh) = format!("0; url=./{next}").parse()
            {
                *response.status_mut() = StatusCode::OK;
                response
                    .headers_mut()
                    .extend([(REFRESH, refresh), (CONTENT_TYPE, HeaderValue::from_static("text/html"))]);
            }
            response
        }
        Err(problem) => console.login_page(frame, next, false, Some(problem)),
    })
}

pub async fn begin(
    State(console): State<Console>,
    frame: Frame,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Page {
    let next = next_page(&fields.next);
    let (provider, pending) = match console.code_flow()?.begin().await {
        Ok(begun) => begun,
        Err(problem) => return Ok(console.login_page(frame, next, false, Some(problem))),
    };
    let secrets = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!([pending, next]).to_string());
    let mut kept = private_cookie(pending_cookie(&pending.state), secrets);
    kept.set_max_age(LOGIN_TIME);
    Ok(console.redirect(provider.as_str(), vec![kept, removal(RETURNS)], &headers))
}

pub async fn finish(
    State(console): State<Console>,
    frame: Frame,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Page {
    let (code_flow, name) = (console.code_flow()?, pending_cookie(&fields.state));
    let kept = cookie(&headers, &name).and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
    let (pending, next) = kept.and_then(|json| serde_json::from_slice::<(Pending, String)>(&json).ok()).unzip();
    let token = async {
        let refused = |why: &str| Err(ErrorReason::Unauthenticated.because(brief(why)));
        match pending {
            None => refused("this login has expired, or was not begun in this browser; log in again"),
            Some(_) if !fields.error.is_empty() => {
                refused(&format!("the provider has refused the login: {} {}", fields.error, fields.error_description))
            }
            Some(pending) => code_flow.finish(fields.code, pending).await,
        }
    };
    let next = next_page(next.as_deref().unwrap_or_default());
    Ok(match console.session(token, &headers).await {
        Ok(cookies) => {
            let cookies = [cookies, vec![removal(name), private_cookie(RETURNS, "1")]].concat();
            console.redirect(&format!("./{next}"), cookies, &headers)
        }
        Err(problem) => console.login_page(frame, next, false, Some(problem)),
    })
}

pub async fn log_out(State(console): State<Console>, headers: HeaderMap) -> Page {
    Ok(console.redirect("./ui/login", [token_cookies("")?, vec![removal(RETURNS)]].concat(), &headers))
}

#[cfg(test)]
mod tests {
    use super::next_page;

    #[test]
    fn a_login_leads_only_to_the_gateways_own_pages() {
        for page in ["ui", "ui?since=3d", "ui/runs?job=a%20b", "v1/namespaces/a/applications/b/runs/c/ui"] {
            assert_eq!(next_page(page), page);
        }
        for page in ["", "//other.example", "https://other.example", "/ui/", "ui/\nx", "ui/login?next=ui/", "logout"] {
            assert_eq!(next_page(page), "ui/", "{page}");
        }
    }
}
