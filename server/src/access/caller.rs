//! One call's caller, and the questions that the service asks about it.

use std::{sync::Arc, task::Context};

use axum::http::HeaderMap;
use futures::{Stream, StreamExt, future::try_join_all, stream::BoxStream};
use serde::Serialize;
use sparkgate_proto::{ErrorReason, Problem};

use super::{Access, Identity, bearer_token};
use crate::{
    adapter::{Kind, Type},
    name::Name,
    telemetry::Report,
};

/// A right, as a SubjectAccessReview names it. An empty namespace or name stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Need {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    subresource: &'static str,
    namespace: String,
    name: String,
}

impl Need {
    pub fn new(verb: &'static str, resource: Type, name: &Name) -> Self {
        // Kubernetes knows no name yet when it authorises a create.
        let object = if verb == "create" { "" } else { &name.name };
        let (group, resource) = (resource.group, resource.plural);
        Self { verb, group, resource, subresource: "", namespace: name.namespace.clone(), name: object.into() }
    }

    pub fn on_pods(verb: &'static str, subresource: &'static str, namespace: &str) -> Self {
        Self { verb, group: "", resource: "pods", subresource, namespace: namespace.into(), name: String::new() }
    }

    /// The verb for each kind of application.
    pub fn on_any_kind(verb: &'static str, name: &Name) -> Vec<Self> {
        Kind::all().map(|kind| Self::new(verb, kind.resource(), name)).collect()
    }

    fn for_all_names(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }
}

/// Without authentication, a caller may do anything.
#[derive(Clone)]
pub struct Caller {
    proof: Option<Arc<Proof>>,
    pub report: Arc<Report>,
}

struct Proof {
    access: Arc<Access>,
    token: String,
    identity: Arc<Identity>,
}

impl Caller {
    pub async fn identify(
        access: Option<&Arc<Access>>,
        headers: &HeaderMap,
        report: Arc<Report>,
    ) -> Result<Self, Problem> {
        let Some(access) = access.cloned() else { return Ok(Self { proof: None, report }) };
        let token = bearer_token(headers)?.to_owned();
        let identity = access.identify(&token).await?;
        report.note().user = Some(identity.user.clone());
        Ok(Self { proof: Some(Arc::new(Proof { access, token, identity })), report })
    }

    pub fn user(&self) -> Option<String> {
        self.proof.as_ref().map(|proof| proof.identity.user.clone())
    }

    /// Whether any one of the needs is met. Rights on all names come first, as one cached answer serves every name.
    pub async fn may(&self, needs: &[Need]) -> Result<bool, Problem> {
        let Some(proof) = &self.proof else { return Ok(true) };
        let by_name = needs.iter().filter(|need| !need.name.is_empty()).cloned();
        for need in needs.iter().map(Need::for_all_names).chain(by_name).collect::<Vec<_>>() {
            if proof.access.reviews.allows(&proof.identity, need).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn require(&self, needs: &[Need]) -> Result<(), Problem> {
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
        let need = |kind: Kind| [Need::new(verb, kind.resource(), if by_name(kind) { name } else { &all_names })];
        let needs: Vec<[Need; 1]> = Kind::all().map(need).collect();
        let allowed = try_join_all(needs.iter().map(|need| self.may(need))).await?;
        Ok(Kind::all().zip(allowed).filter(|(_, allowed)| !allowed).map(|(kind, _)| kind).collect())
    }

    pub fn denial(&self, need: &Need) -> Problem {
        let Need { verb, group, resource, subresource, namespace, .. } = need;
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
        needs: Vec<Need>,
        stream: impl Stream<Item = Result<T, Problem>> + Send + 'static,
    ) -> BoxStream<'static, Result<T, Problem>> {
        let (Some(proof), caller) = (self.proof.clone(), self.clone()) else { return stream.boxed() };
        let lapse = async move {
            loop {
                tokio::time::sleep(proof.access.reviews.lifetime).await;
                // Boxed, so that each idle stream holds only its timer.
                if let Err(problem) = Box::pin(caller.review_again(&proof, &needs)).await {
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

    async fn review_again(&self, proof: &Proof, needs: &[Need]) -> Result<(), Problem> {
        let identity = proof.access.identify(&proof.token).await?;
        let proof = Arc::new(Proof { access: proof.access.clone(), token: String::new(), identity });
        let now = Self { proof: Some(proof), report: self.report.clone() };
        for need in needs {
            now.require(std::slice::from_ref(need)).await?;
        }
        Ok(())
    }
}
