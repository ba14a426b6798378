//! Verifies an OpenID Connect provider's JWTs against the keys that it publishes.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{Jwk, PublicKeyUse},
};
use parking_lot::RwLock;
use serde::Deserialize;
use serde_json::Value;
use sparkgate_proto::Problem;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::identity::{Identity, check_prefix, unauthenticated, unchecked};
use crate::flags::AuthFlags;

/// Keys are fetched again at this age, so that a withdrawn one stops working.
const REFRESH_AT: Duration = Duration::from_secs(300);
/// While the issuer is down, they serve up to this age.
const MAX_AGE: Duration = Duration::from_secs(3600);
/// Tokens with unknown keys cause no more fetches than one in this time.
const FETCH_GAP: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const LEEWAY_SECONDS: u64 = 5;

pub struct Oidc {
    issuer: String,
    audiences: Vec<String>,
    user_claim: String,
    groups_claim: String,
    prefix: String,
    pub http: reqwest::Client,
    keys: RwLock<Option<Arc<Keys>>>,
    /// When the last fetch began, and how it ended.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
}

/// Each text follows the words "the token".
#[derive(Debug, thiserror::Error)]
enum ClaimError {
    #[error("has no claim {0}")]
    Missing(String),
    #[error("has an email address that is not verified")]
    EmailUnverified,
}

struct Keys {
    fetched: Instant,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

impl Keys {
    fn matching(&self, id: &Option<String>) -> impl Iterator<Item = &DecodingKey> {
        self.by_id.iter().filter(move |(known, _)| id.is_none() || known == id).map(|(_, key)| key)
    }
}

/// Whoever can change what comes over a plain connection could sign any token.
pub fn secure(url: &str) -> Result<Url> {
    let url = Url::parse(url)?;
    let is_local = matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
    ensure!(url.scheme() == "https" || (url.scheme() == "http" && is_local), "{url} is not an https URL");
    Ok(url)
}

impl Oidc {
    pub fn new(flags: &AuthFlags) -> Result<Self> {
        let audiences = Vec::from_iter(flags.oidc_audiences.iter().chain(&flags.oidc_client_id).cloned());
        let (Some(issuer), false) = (flags.oidc_issuer.clone(), audiences.is_empty()) else {
            bail!("--auth oidc needs --oidc-issuer and --oidc-audience");
        };
        let prefix = flags.oidc_prefix.clone();
        check_prefix("--oidc-prefix", &prefix)?;
        let mut http = reqwest::Client::builder().timeout(FETCH_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        if secure(&issuer).context("cannot use --oidc-issuer")?.scheme() == "http" {
            http = http.no_proxy().tls_certs_only([]);
        } else if let Some(file) = &flags.oidc_ca_file {
            let pem = std::fs::read(file).with_context(|| format!("cannot read --oidc-ca-file {}", file.display()))?;
            let roots = reqwest::Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
            http = http.tls_certs_only(roots.context("--oidc-ca-file holds no certificate")?);
        }
        Ok(Self {
            issuer,
            audiences,
            user_claim: flags.oidc_user_claim.clone(),
            groups_claim: flags.oidc_groups_claim.clone(),
            prefix,
            http: http.build()?,
            keys: RwLock::default(),
            last_fetch: tokio::sync::Mutex::default(),
        })
    }

    /// Whether the token claims to be this issuer's.
    pub fn is_named_in(&self, token: &str) -> bool {
        jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token)
            .is_ok_and(|claims| claims["iss"] == *self.issuer)
    }

    pub async fn verify(&self, token: &str) -> Result<Identity, Problem> {
        let refused = |why: &str| unauthenticated(format!("the token {why}"));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not a signed JWT"))?;
        if !self.is_named_in(token) {
            return Err(refused("is from another issuer"));
        }
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&self.audiences);
        rules.set_required_spec_claims(&["iss", "aud", "exp"]);
        (rules.validate_nbf, rules.leeway) = (true, LEEWAY_SECONDS);
        let mut why = "is not signed by a key of its issuer's";
        for key in self.keys_for(&header.kid).await?.matching(&header.kid) {
            why = match jsonwebtoken::decode::<Value>(token, key, &rules).map_err(|error| error.into_kind()) {
                Ok(verified) => return self.identity(&verified.claims).map_err(|why| refused(&why.to_string())),
                Err(ErrorKind::ExpiredSignature) => "has expired",
                Err(ErrorKind::ImmatureSignature) => "is not valid yet",
                Err(ErrorKind::InvalidAudience) => "is for another audience",
                Err(ErrorKind::MissingRequiredClaim(_)) => "lacks an audience or an expiry",
                Err(_) => why,
            };
        }
        Err(refused(why))
    }

    fn identity(&self, claims: &Value) -> Result<Identity, ClaimError> {
        let user = claims[&self.user_claim].as_str().filter(|user| !user.is_empty());
        let user = user.ok_or_else(|| ClaimError::Missing(self.user_claim.clone()))?;
        if self.user_claim == "email" && claims.get("email_verified").is_some_and(|verified| verified != true) {
            return Err(ClaimError::EmailUnverified);
        }
        let groups = &claims[&self.groups_claim];
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice).iter();
        let prefixed = |name: &str| format!("{}{name}", self.prefix);
        Ok(Identity {
            user: prefixed(user),
            groups: groups.filter_map(Value::as_str).map(prefixed).collect(),
            ..Identity::default()
        })
    }

    /// The issuer's keys, fetched again if they are old or lack this one.
    async fn keys_for(&self, id: &Option<String>) -> Result<Arc<Keys>, Problem> {
        let usable = |age| {
            self.keys.read().clone().filter(|keys| keys.fetched.elapsed() < age && keys.matching(id).next().is_some())
        };
        if let Some(keys) = usable(REFRESH_AT) {
            return Ok(keys);
        }
        let asked = Instant::now();
        let mut last = match (self.last_fetch.try_lock(), usable(MAX_AGE)) {
            (Ok(last), _) => last,
            // One caller at a time waits for an issuer that may be down.
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.last_fetch.lock().await,
        };
        if last.as_ref().is_none_or(|(began, _)| *began < asked) {
            sleep_until(last.as_ref().map_or(asked, |(began, _)| *began + FETCH_GAP)).await;
            let began = Instant::now();
            let fetched = self.fetch().await.map(|keys| *self.keys.write() = Some(Arc::new(keys)));
            *last = Some((began, fetched));
        }
        match (&*last, self.keys.read().clone()) {
            (Some((_, Ok(()))), Some(keys)) => Ok(keys),
            (Some((_, Err(cause))), _) => {
                tracing::warn!("cannot fetch the keys of {}: {cause:#}", self.issuer);
                usable(MAX_AGE).ok_or_else(|| unchecked("the token", "its issuer's keys cannot be fetched"))
            }
            _ => Err(unchecked("the token", "its issuer's keys are not known")),
        }
    }

    async fn get(&self, url: &str) -> Result<Value> {
        Ok(self.http.get(secure(url)?).send().await?.error_for_status()?.json().await?)
    }

    /// What the issuer says of itself now.
    pub async fn discovery(&self) -> Result<Value> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let discovery = self.get(&url).await?;
        ensure!(discovery["issuer"] == *self.issuer, "it calls itself {}", discovery["issuer"]);
        Ok(discovery)
    }

    async fn fetch(&self) -> Result<Keys> {
        let discovery = self.discovery().await?;
        let set = self.get(discovery["jwks_uri"].as_str().context("it names no jwks_uri")?).await?;
        let read = |key: &Value| {
            let jwk =
                Jwk::deserialize(key).ok().filter(|jwk| jwk.common.public_key_use != Some(PublicKeyUse::Encryption))?;
            // A published shared secret would let anyone sign.
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        };
        Ok(Keys {
            fetched: Instant::now(),
            by_id: set["keys"].as_array().context("it lists no keys")?.iter().filter_map(read).collect(),
        })
    }
}
