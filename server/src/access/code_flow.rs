//! Gets an ID token for a browser, by OpenID Connect's authorization code flow with PKCE.

use std::{borrow::Cow, sync::Arc};

use anyhow::{Context, Result};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    ExtraTokenFields, HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError,
    Scope, StandardRevocableToken, StandardTokenResponse, TokenUrl,
    basic::{BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sparkgate_proto::Problem;
use sparkgate_text::brief;
use url::Url;

use super::{
    identity::{unauthenticated, unchecked},
    oidc::{Oidc, secure},
};
use crate::flags::{AuthFlags, PublicUrl};

/// The route to which the provider sends the browser back.
pub const CALLBACK: &str = "/callback";

#[derive(Clone, Debug, Serialize, Deserialize)]
struct WithIdToken {
    id_token: String,
}

impl ExtraTokenFields for WithIdToken {}

type Client<HasEndpoints> = oauth2::Client<
    BasicErrorResponse,
    StandardTokenResponse<WithIdToken, BasicTokenType>,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    HasEndpoints,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    HasEndpoints,
>;

pub struct CodeFlow {
    oidc: Arc<Oidc>,
    client: Client<EndpointNotSet>,
    scopes: Vec<Scope>,
}

/// The secrets of one login. The browser keeps them meanwhile, so any replica can finish it.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub state: String,
    nonce: String,
    verifier: String,
}

impl CodeFlow {
    pub fn new(oidc: Arc<Oidc>, client_id: &str, flags: &AuthFlags, public_url: Option<&PublicUrl>) -> Result<Self> {
        let public_url =
            public_url.context("--oidc-client-id needs --public-url, to which the provider sends users back")?;
        let mut client = Client::new(ClientId::new(client_id.into()))
            .set_redirect_uri(RedirectUrl::new(public_url.of(&CALLBACK[1..]))?);
        if let Some(secret) = &flags.oidc_client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.trim().into()));
        }
        let others = flags.oidc_scopes.iter().map(String::as_str).filter(|scope| *scope != "openid");
        Ok(Self {
            oidc,
            client,
            scopes: ["openid"].into_iter().chain(others).map(|it| Scope::new(it.into())).collect(),
        })
    }

    /// Where to send the browser.
    pub async fn begin(&self) -> Result<(Url, Pending), Problem> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (client, nonce) = (self.client().await?, CsrfToken::new_random().into_secret());
        let request = client.authorize_url(CsrfToken::new_random).add_scopes(self.scopes.clone());
        let (url, state) = request.set_pkce_challenge(challenge).add_extra_param("nonce", Cow::from(&nonce)).url();
        Ok((url, Pending { state: state.into_secret(), nonce, verifier: verifier.into_secret() }))
    }

    /// The ID token. Its signature has yet to be checked, as any token's is.
    pub async fn finish(&self, code: String, pending: Pending) -> Result<String, Problem> {
        let client = self.client().await?;
        let exchange = client.exchange_code(AuthorizationCode::new(code));
        let http = self.oidc.http.clone();
        let send = move |request| send(http.clone(), request);
        let token = match exchange.set_pkce_verifier(PkceCodeVerifier::new(pending.verifier)).request_async(&send).await
        {
            Ok(answer) => answer.extra_fields().id_token.clone(),
            Err(RequestTokenError::ServerResponse(refusal)) => {
                return Err(unauthenticated(brief(&format!("the provider has refused the login: {refusal}"))));
            }
            Err(RequestTokenError::Request(cause)) => return Err(self.unreachable(cause.into())),
            Err(_) => return Err(unauthenticated("the provider's answer has no ID token")),
        };
        let claims = jsonwebtoken::dangerous::insecure_decode_claims::<Value>(&token).unwrap_or_default();
        let is_this_login = self.oidc.is_named_in(&token) && claims["nonce"] == pending.nonce;
        if is_this_login { Ok(token) } else { Err(unauthenticated("the provider's token is not for this login")) }
    }

    async fn client(&self) -> Result<Client<EndpointSet>, Problem> {
        let configure = async {
            let discovery = self.oidc.discovery().await?;
            let url = |field: &str| secure(discovery[field].as_str().with_context(|| format!("it names no {field}"))?);
            let methods = discovery["token_endpoint_auth_methods_supported"].as_array();
            let takes_basic = methods.is_none_or(|methods| methods.contains(&"client_secret_basic".into()));
            let client = self.client.clone().set_auth_uri(AuthUrl::from_url(url("authorization_endpoint")?));
            let client = client.set_token_uri(TokenUrl::from_url(url("token_endpoint")?));
            Ok(client.set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody }))
        };
        configure.await.map_err(|cause| self.unreachable(cause))
    }

    fn unreachable(&self, cause: anyhow::Error) -> Problem {
        tracing::warn!("cannot log a user in with --oidc-issuer: {cause:#}");
        unchecked("the login", "the provider cannot be reached")
    }
}

async fn send(http: reqwest::Client, request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
    let response = http.execute(request.try_into()?).await?;
    let (status, headers) = (response.status(), response.headers().clone());
    let mut answer = HttpResponse::new(response.bytes().await?.into());
    (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
    Ok(answer)
}
