//! One call's caller, and the questions that the service asks about it.

use std::{net::IpAddr, sync::Arc, task::Context};

use axum::http::{HeaderMap, header::AUTHORIZATION};
use futures::{Stream, StreamExt, future::try_join_all, stream::BoxStream};
use sparkgate_core::{adapter::Kind, name::Name};
use sparkgate_proto::{ErrorReason, Problem};

use super::{
    Access, Right,
    identity::{Identity, only_by_proxy, unauthenticated},
    session,
};
use crate::telemetry::CallRecord;

/// Without authentication, a caller may do anything.
#[derive(Clone)]
pub struct Caller {
    credentials: Option<Arc<Credentials>>,
    pub record: Arc<CallRecord>,
}

struct Credentials {
    access: Arc<Access>,
    proof: Proof,
    identity: Arc<Identity>,
}

/// How a caller has shown who it is.
enum Proof {
    Bearer(String),
    /// A token in the cookies of the console's login.
    Session(String),
    Proxy,
}

impl Caller {
    pub async fn identify(
        access: Option<&Arc<Access>>,
        from: IpAddr,
        headers: &HeaderMap,
        record: Arc<CallRecord>,
    ) -> Result<Self, Problem> {
        let Some(access) = access.cloned() else { return Ok(Self { credentials: None, record }) };
        let by_proxy = access.proxy.as_ref().map(|proxy| proxy.identity(from, headers)).transpose()?.flatten();
        let session = session::token(headers).filter(|_| !session::has_bearer(headers));
        let (identity, proof) = match (by_proxy, session) {
            (Some(identity), _) => (Arc::new(identity), Proof::Proxy),
            _ if !access.takes_tokens() => return Err(only_by_proxy()),
            (None, Some(token)) => (access.identify(&token).await?, Proof::Session(token)),
            (None, None) => {
                let token = bearer_token(headers)?;
                (access.identify(token).await?, Proof::Bearer(token.into()))
            }
        };
        record.note().user = Some(identity.user.clone());
        Ok(Self { credentials: Some(Arc::new(Credentials { access, proof, identity })), record })
    }

    pub fn user(&self) -> Option<String> {
        self.credentials.as_ref().map(|credentials| credentials.identity.user.clone())
    }

    /// Whether it has logged in to the console, and so can log out.
    pub fn has_session(&self) -> bool {
        self.credentials.as_ref().is_some_and(|credentials| matches!(credentials.proof, Proof::Session(_)))
    }

    /// Whether any one of the needs is met. Rights on all names come first, as one cached answer serves every name.
    pub async fn may(&self, needs: &[Right]) -> Result<bool, Problem> {
        let Some(credentials) = &self.credentials else { return Ok(true) };
        let by_name = needs.iter().filter(|right| !right.name.is_empty()).cloned();
        for right in needs.iter().map(Right::for_all_names).chain(by_name).collect::<Vec<_>>() {
            if credentials.access.reviews.allows(&credentials.identity, right).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn require(&self, needs: &[Right]) -> Result<(), Problem> {
        if self.may(needs).await? { Ok(()) } else { Err(self.denial(&needs[0])) }
    }

    /// The kinds for which the verb is not allowed. A right on this one name is looked for only where `by_name` says.
    pub async fn denied_kinds(
        &self,
        verb: &'static str,
        name: &Name,
        by_name: impl Fn(Kind) -> bool,
    ) -> Result<Vec<Kind>, Problem> {
        let all_names = Name::new(&name.namespace, "");
        let right = |kind: Kind| [Right::new(verb, kind.resource(), if by_name(kind) { name } else { &all_names })];
        let needs: Vec<[Right; 1]> = Kind::all().map(right).collect();
        let allowed = try_join_all(needs.iter().map(|right| self.may(right))).await?;
        Ok(Kind::all().zip(allowed).filter(|(_, allowed)| !allowed).map(|(kind, _)| kind).collect())
    }

    pub fn denial(&self, right: &Right) -> Problem {
        let Right { verb, group, resource, subresource, namespace, .. } = right;
        let what = match (*group, *subresource) {
            ("", "") => resource.to_string(),
            ("", _) => format!("{resource}/{subresource}"),
            _ => format!("{resource}.{group}"),
        };
        let place = match &**namespace {
            "" => "across all namespaces; name one namespace, or".into(),
            _ => format!("in the namespace {namespace};"),
        };
        let user = self.user().unwrap_or_default();
        ErrorReason::PermissionDenied
            .because(format!("{user:?} may not {verb} {what} {place} ask for a role that allows it"))
    }

    /// Ends the stream once the token, or any of the needs, no longer holds. The problem is retryable, so that
    /// a client comes back with its newest token and gets the lasting answer then.
    pub fn guard<T: Send + 'static>(
        &self,
        needs: Vec<Right>,
        stream: impl Stream<Item = Result<T, Problem>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Problem>> {
        let (Some(credentials), caller) = (self.credentials.clone(), self.clone()) else { return stream.boxed() };
        let lapse = async move {
            loop {
                tokio::time::sleep(credentials.access.reviews.lifetime).await;
                // Boxed, so that each idle stream holds only its timer.
                if let Err(problem) = Box::pin(caller.review_again(&credentials, &needs)).await {
                    return Problem { retryable: true, ..problem };
                }
            }
        };
        let mut stream = stream.boxed().take_until(Box::pin(lapse));
        let poll = move |context: &mut Context<'_>| {
            stream.poll_next_unpin(context).map(|item| item.or_else(|| stream.take_result().map(Err)))
        };
        futures::stream::poll_fn(poll).boxed()
    }

    async fn review_again(&self, credentials: &Credentials, needs: &[Right]) -> Result<(), Problem> {
        let identity = match &credentials.proof {
            Proof::Bearer(token) | Proof::Session(token) => credentials.access.identify(token).await?,
            Proof::Proxy => credentials.identity.clone(),
        };
        let credentials = Arc::new(Credentials { access: credentials.access.clone(), proof: Proof::Proxy, identity });
        let now = Self { credentials: Some(credentials), record: self.record.clone() };
        for right in needs {
            now.require(std::slice::from_ref(right)).await?;
        }
        Ok(())
    }
}

fn bearer_token(headers: &HeaderMap) -> Result<&str, Problem> {
    let mut given = headers.get_all(AUTHORIZATION).iter();
    let only = given.next().filter(|_| given.next().is_none()).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = only.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    token
        .filter(|token| !token.is_empty())
        .ok_or_else(|| unauthenticated("send one header Authorization: Bearer <token>"))
}
