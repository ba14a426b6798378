//! What the console asks beyond the contract's calls. Each answer is within the caller's rights, as theirs are.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use sparkgate_core::{
    adapter::Kind,
    name::Name,
    run::{Run, State},
};
use sparkgate_proto::{self as api, Problem};

use super::{Service, problems::in_time};
use crate::access::{Caller, Right};

/// For a caller without a right on all namespaces, each is one more question to the API server.
const MAX_NAMESPACES_ASKED: usize = 300;
const ASKED_AT_ONCE: usize = 8;

/// What a caller may do with a run that it can see.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub cancel: bool,
    pub rerun: bool,
    pub read_log: bool,
}

impl Service {
    /// Every run without a verdict, oldest first. While the gateway cannot see, they are as last seen, and `stale`.
    pub async fn unfinished_runs(
        &self,
        caller: &Caller,
        namespace: Option<&str>,
        labels: Option<&str>,
    ) -> Result<Vec<api::Run>, Problem> {
        let filter = self.filter_even_if_blind(caller, "list", namespace, labels).await?;
        let is_wanted = |run: &&Run| !run.is_final() && filter.matches(run);
        let slots = self.store.last_seen_slots(|slot| slot.runs.iter().any(|run| is_wanted(&run)));
        let mut runs = Vec::from_iter(slots.iter().flat_map(|(_, slot)| &slot.value.runs).filter(is_wanted));
        runs.sort_by_key(|run| run.accepted_at);
        Ok(self.present_all(caller, runs).await)
    }

    /// Whether a later run of the same name, job and kind has succeeded. Whoever may list the one may list the other.
    pub fn has_succeeded_since(&self, run: &api::Run) -> bool {
        let cached = self.store.last_seen_runs_of(&Name::new(&run.namespace, &run.name));
        cached.runs(|retired| retired.accepted_at > run.accepted_at).any(|later| {
            later.state == State::Succeeded
                && later.accepted_at > run.accepted_at
                && (later.job_or_name(), &later.api_version, &later.kind) == (&run.job, &run.api_version, &run.kind)
        })
    }

    pub async fn abilities(&self, caller: &Caller, run: &api::Run) -> Result<Abilities, Problem> {
        let name = Name::new(&run.namespace, &run.name);
        let kind = run.api_version.as_ref().zip(run.kind.as_ref()).and_then(|(version, kind)| Kind::of(version, kind));
        let on_kind = |verb| Vec::from_iter(kind.map(|kind| Right::new(verb, kind.resource(), &name)));
        let needs = [on_kind("delete"), on_kind("create"), vec![Right::on_pods("get", "log", &run.namespace)]];
        let (cancel, rerun, read_log) =
            tokio::try_join!(caller.may(&needs[0]), caller.may(&needs[1]), caller.may(&needs[2]))?;
        // A key that was cancelled before it arrived has no kind, and nothing to run again.
        Ok(Abilities { cancel, rerun: rerun && kind.is_some(), read_log })
    }

    /// The namespaces with retained runs in which the caller may list them, and whether it may list without naming one.
    pub async fn namespaces(&self, caller: &Caller) -> Result<(Vec<String>, bool), Problem> {
        let may_list = async |scope: String| {
            let is_allowed = caller.may(&Right::on_any_kind("list", &Name::new(&scope, ""))).await?;
            Ok::<_, Problem>(is_allowed.then_some(scope))
        };
        let named = BTreeSet::from_iter(self.store.scopes().filter(|scope| !scope.is_empty()).map(String::from));
        let in_use = || self.store.last_seen_names_with_runs().into_iter().map(|name| name.namespace).collect();
        let is_limited = !named.is_empty();
        let all: BTreeSet<String> = if is_limited { named } else { in_use() };
        in_time(async {
            if may_list(String::new()).await?.is_some() {
                return Ok((Vec::from_iter(all), true));
            }
            let asked = stream::iter(all).take(MAX_NAMESPACES_ASKED).map(&may_list).buffered(ASKED_AT_ONCE);
            let allowed = Vec::from_iter(asked.try_collect::<Vec<_>>().await?.into_iter().flatten());
            let needs_no_name = is_limited && !allowed.is_empty();
            Ok((allowed, needs_no_name))
        })
        .await
    }
}
