//! What the calls share, and how each begins.

use std::{sync::Arc, time::Duration};

use sparkgate_core::{
    adapter::{Kind, kind_of},
    name::Name,
    run::Run,
};
use sparkgate_proto::{ErrorReason, Problem};
use tokio_util::sync::CancellationToken;

use super::{DryRuns, refused};
use crate::{
    access::{Caller, Right},
    clusters::Clusters,
    concurrency::{Changes, FairLimit},
    flags::{PublicUrl, UrlTemplate},
    health::Health,
    history::History,
    logs::Archive,
    store::{Store, lease::Lease},
};

pub struct Service {
    pub store: Arc<Store>,
    pub clusters: Arc<Clusters>,
    pub changes: Arc<Changes>,
    pub health: Arc<Health>,
    pub lease: Arc<Lease>,
    pub archive: Option<Arc<Archive>>,
    pub history: History,
    /// The bytes of the manifests of calls in flight.
    pub manifests: Arc<FairLimit>,
    /// The most bytes of manifests that runs without a driver may hold.
    pub max_waiting_bytes: usize,
    pub dry_runs: DryRuns,
    pub start_timeout: Duration,
    pub retention: jiff::SignedDuration,
    pub ui_url: Option<UrlTemplate>,
    pub history_url: Option<UrlTemplate>,
    pub public_url: Option<PublicUrl>,
    /// Ends streams and waits, so that callers move to another replica.
    pub stopping: CancellationToken,
}

/// What the calls that bring a manifest have in common.
pub struct ManifestCall<'a> {
    pub caller: &'a Caller,
    pub namespace: &'a str,
    pub name: &'a str,
    pub key: &'a str,
    pub manifest: &'a [u8],
}

/// A call about one run.
pub struct RunCall<'a> {
    pub caller: &'a Caller,
    pub namespace: &'a str,
    pub name: &'a str,
    pub run_id: String,
}

/// A call's result, and whether the gateway has taken on work for it.
pub struct Answer<T = sparkgate_proto::RunResult> {
    pub result: T,
    pub accepted: bool,
}

impl Service {
    /// Begins a call on one name. A caller who has none of the rights learns nothing, not even what is served.
    pub(super) async fn enter(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        needs: impl FnOnce(&Name) -> Vec<Right>,
    ) -> Result<Name, Problem> {
        let name = Name::parse(namespace, name).map_err(refused)?;
        caller.require(&needs(&name)).await?;
        self.check_served(namespace).map(|()| name)
    }

    /// The kinds for which the caller lacks the verb on this name.
    pub(super) async fn hidden_kinds(
        &self,
        caller: &Caller,
        verb: &'static str,
        name: &Name,
    ) -> Result<Vec<Kind>, Problem> {
        caller.denied_kinds(verb, name, |kind| self.clusters.may_have(kind)).await
    }

    pub(super) fn check_served(&self, namespace: &str) -> Result<(), Problem> {
        let unserved =
            || ErrorReason::NotFound.because(format!("this gateway does not serve the namespace {namespace}"));
        self.store.serves(namespace).then_some(()).ok_or_else(unserved)
    }
}

pub(super) fn is_among(run: &Run, kinds: &[Kind]) -> bool {
    kind_of(run).is_some_and(|kind| kinds.contains(&kind))
}
