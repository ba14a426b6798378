//! Tokens of an OpenID Connect issuer that the test runs.

use std::sync::Arc;

use axum::{Json, Router, routing::get};
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sparkgate_tests::{Gateway, Operator, World, rbac, refusal};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

struct Key(&'static str, Algorithm, EncodingKey);

impl Key {
    fn new(id: &'static str) -> Self {
        let pem = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_pem();
        Self(id, Algorithm::ES256, EncodingKey::from_ec_pem(pem.as_bytes()).unwrap())
    }

    fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&Header { kid: Some(self.0.into()), ..Header::new(self.1) }, claims, &self.2).unwrap()
    }
}

struct Issuer {
    url: String,
    keys: Arc<Mutex<Value>>,
    task: AbortOnDropHandle<std::io::Result<()>>,
}

impl Issuer {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, keys) = (format!("http://{}/realm", listener.local_addr().unwrap()), Arc::<Mutex<Value>>::default());
        let (discovery, shared) = (json!({"issuer": url, "jwks_uri": format!("{url}/keys")}), keys.clone());
        let router = Router::new()
            .route("/realm/.well-known/openid-configuration", get(async move || Json(discovery)))
            .route("/realm/keys", get(async move || Json(shared.lock().clone())));
        Self { url, keys, task: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future())) }
    }

    fn publish(&self, keys: &[&Key]) {
        let public = |Key(id, algorithm, key): &&Key| {
            let mut jwk = json!(Jwk::from_encoding_key(key, *algorithm).unwrap());
            jwk["kid"] = json!(id);
            jwk
        };
        *self.keys.lock() =
            json!({"keys": keys.iter().map(public).chain([json!({"kty": "unknown"})]).collect::<Vec<_>>()});
    }

    fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": ["other", "sparkgate"], "sub": "scheduler", "exp": jiff::Timestamp::now().as_second() + 3600});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }
}

#[tokio::test]
async fn a_token_passes_only_with_the_right_signature_issuer_audience_and_time_and_under_the_prefix() {
    let issuer = Issuer::start().await;
    let flags = format!("--auth kubernetes --auth oidc --oidc-issuer {} --oidc-audience sparkgate", issuer.url);
    let world = World::setup().flags(&flags).operator(Operator::None).start().await;
    // The API server's key serves as an RSA key that need not be generated.
    let pem = std::fs::read(world.access.kubeconfig.with_file_name("certs/apiserver.key")).unwrap();
    let (key, rsa) = (Key::new("first"), Key("rsa", Algorithm::RS256, EncodingKey::from_rsa_pem(&pem).unwrap()));
    let shared = Key("shared", Algorithm::HS256, EncodingKey::from_secret(&[7; 32]).unwrap());
    issuer.publish(&[&key, &rsa, &shared]);
    let get = ["get sparkapplications.sparkoperator.k8s.io"];
    for (role, kind, name) in [("a", "User", "oidc:scheduler"), ("b", "Group", "oidc:data"), ("c", "User", "bare")] {
        rbac::grant(&world.kube, &world.namespace, role, json!({"kind": kind, "name": name}), &get).await;
    }
    // 404 is the answer to a caller who is let in.
    let status = async |token: String| refusal(world.app_as(&token, "job").get(None, &Default::default()).await).status;
    let now = jiff::Timestamp::now().as_second();
    for (changes, expected) in [
        (json!({}), 404),
        (json!({"sub": "someone", "groups": ["ops", "data"]}), 404),
        (json!({"sub": "someone", "groups": "data"}), 404),
        (json!({"sub": "bare"}), 403),
        (json!({"sub": "system:admin", "groups": ["system:masters"]}), 403),
        (json!({"sub": null}), 401),
        (json!({"aud": "other"}), 401),
        (json!({"aud": null}), 401),
        (json!({"iss": "https://another.example"}), 401),
        (json!({"exp": now - 60}), 401),
        (json!({"exp": null}), 401),
        (json!({"nbf": now + 3600}), 401),
    ] {
        assert_eq!(status(key.sign(&issuer.claims(changes.clone()))).await, expected, "{changes}");
    }
    let claims = issuer.claims(json!({}));
    assert_eq!(status(rsa.sign(&claims)).await, 404);
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", key.sign(&claims).split('.').nth(1).unwrap());
    let confused = Key("first", Algorithm::HS256, EncodingKey::from_secret(&[7; 32]).unwrap());
    for forged in [Key::new("first").sign(&claims), shared.sign(&claims), confused.sign(&claims), unsigned] {
        assert_eq!(status(forged).await, 401);
    }
    assert_eq!(status(world.caller("account", &get).await).await, 404);

    let second = Key::new("second");
    assert_eq!(status(second.sign(&claims)).await, 401);
    issuer.publish(&[&second]);
    assert_eq!((status(second.sign(&claims)).await, status(key.sign(&claims)).await), (404, 401));
    *issuer.keys.lock() = Value::Null;
    issuer.task.abort();
    assert_eq!(status(second.sign(&claims)).await, 404);
    let unknown = world.request("GET", "job").bearer_auth(Key::new("third").sign(&claims));
    assert_eq!(unknown.send().await.unwrap().status(), 503);
}

#[tokio::test]
async fn settings_that_would_be_unsafe_are_refused() {
    let world = World::start().await;
    let oidc = "--auth oidc --oidc-audience a --oidc-issuer";
    for (flags, advice) in [
        ("--auth none --auth kubernetes".into(), "cannot go with"),
        ("--auth oidc".into(), "needs --oidc-issuer and --oidc-audience"),
        ("--oidc-issuer https://issuer.example".into(), "without --auth oidc"),
        (format!("{oidc} http://issuer.example"), "not an https URL"),
        (format!("{oidc} https://issuer.example --oidc-prefix="), "could pose as"),
        (format!("{oidc} https://issuer.example --oidc-prefix sys"), "could pose as"),
        (format!("{oidc} https://issuer.example --oidc-prefix system:oidc:"), "could pose as"),
        ("--tls-cert absent --tls-key absent".into(), "cannot read absent"),
    ] {
        let said = Gateway::refusal(&world.account.kubeconfig, &flags).await;
        assert!(said.contains(advice), "{said}");
    }
}
