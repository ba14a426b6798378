//! Submit and Replace.

use std::{borrow::Cow, sync::Arc};

use sparkgate_core::{
    adapter::Kind,
    name::{Key, Name},
    observed::Application,
    run::{KeptManifest, Request, Run, Verb},
    site::HOME,
    slot::{IfChanged, IfUnchanged, Launch, RunRef, Slot},
};
use sparkgate_proto::{self as api, ErrorReason, Problem, ReplaceParams, RunOptions, RunResult, SubmitParams};

use super::{
    Answer, ManifestCall, Service,
    choice::{Leaning, none_at_hand},
    manifest::Prepared,
    options::Wishes,
    problems::{MAX_SECONDS, in_time, refused, unavailable, within},
    profiles,
};
use crate::{access::Right, store::WriteQueue, target::Target, telemetry::Effect, time::clock};

const NOT_LIVE: &str = "the earlier run is no longer its name's latest, or no longer goes on";

impl Service {
    pub async fn submit(
        &self,
        call: ManifestCall<'_>,
        params: SubmitParams,
        options: RunOptions,
    ) -> Result<Answer, Problem> {
        in_time(self.launch(call, Verb::Submit, params, Wishes::of(options)?, IfUnchanged::Rerun, None)).await
    }

    pub async fn replace(
        &self,
        call: ManifestCall<'_>,
        params: ReplaceParams,
        options: RunOptions,
    ) -> Result<Answer, Problem> {
        let ReplaceParams { start_timeout_seconds, strict, dry_run, if_unchanged, expected_run_id } = params;
        let if_unchanged = match if_unchanged {
            api::IfUnchanged::Rerun => IfUnchanged::Rerun,
            api::IfUnchanged::Keep => IfUnchanged::Keep,
        };
        let common = SubmitParams { start_timeout_seconds, strict, dry_run, ..SubmitParams::default() };
        in_time(self.launch(call, Verb::Replace, common, Wishes::of(options)?, if_unchanged, expected_run_id)).await
    }

    pub(super) async fn launch(
        &self,
        call: ManifestCall<'_>,
        verb: Verb,
        params: SubmitParams,
        wishes: Wishes,
        if_unchanged: IfUnchanged,
        expected_run_id: Option<String>,
    ) -> Result<Answer, Problem> {
        let caller = call.caller;
        caller.record.note().key = Some(call.key.into());
        let name = self.enter(caller, call.namespace, call.name, |name| Right::on_any_kind("create", name)).await?;
        let key = (!params.dry_run).then(|| Key::parse(call.key)).transpose().map_err(refused)?;
        let start_timeout = within("startTimeoutSeconds", params.start_timeout_seconds, 1..=MAX_SECONDS)?;
        self.read_missing_runs(&name, key.as_ref()).await?;
        let (profile, leaning) = (wishes.given.profile.as_deref(), self.leaning(&name, key.as_ref()));
        let prepared =
            self.prepare(caller, &name, call.manifest, params.strict, profile, (&wishes.cluster, &leaning)).await?;
        let targets = self.targets_in_the_way(&name, &prepared);
        let rights = self.rights(caller, &name, verb, prepared.kind, &targets).await?;
        let settled = async {
            prepared.bar.clone().map_or(Ok(()), Err)?;
            let settled = wishes.settle(&prepared, start_timeout)?;
            Ok::<_, Problem>((self.entry(&name, &settled).await?, settled))
        };
        let settled = settled.await;
        let bar = settled.as_ref().err().cloned();
        let (entry, settled) = settled.unwrap_or_default();
        let (to_run, profile_changes) = (prepared.to_run(), profiles::shown(settled.changes.clone()));
        let Some(key) = key else {
            drop(entry);
            bar.map_or(Ok(()), Err)?;
            rights.check_predecessors()?;
            self.dry_run(&name, &prepared).await?;
            caller.record.note().effect = Some(Effect::DryRun);
            let (manifest, warnings) = (Some(prepared.object()), to_run.warnings.clone());
            let result = RunResult { manifest, warnings, profile_changes, ..RunResult::default() };
            return Ok(Answer { result, accepted: false });
        };
        // Like the bar, this stops only a new run: a known key replays whatever the cluster says today.
        let obstacle = match (self.check_room(&name), verb) {
            _ if bar.is_some() => Ok(()),
            _ if self.store.last_seen_run(&name, &RunRef::Key(key.clone())).is_some() => {
                Err(unavailable("the key has just expired"))
            }
            (Err(full), _) => Err(full),
            // With nothing to harm, a Replace waits for a cluster as a Submit does.
            (_, Verb::Replace)
                if prepared.choice.site.is_err() && self.check_not_taken(&name, &targets).await.is_ok() =>
            {
                Ok(())
            }
            (_, Verb::Replace) => self.dry_run(&name, &prepared).await,
            (_, Verb::Submit) => self.check_not_taken(&name, &targets).await,
        };
        let obstacle = obstacle.and(rights.check_predecessors()).err();
        let kept_manifest = prepared.kept_form(call.manifest, &settled.changes).await?;
        let is_too_large = kept_manifest == KeptManifest::TooLarge;
        let ask = Launch {
            run_id: name.new_run_id(&key, fastrand::u32(..)),
            request: Request {
                verb,
                manifest_hash: prepared.hash.clone(),
                spelt_hash: prepared.spelt_hash.clone(),
                start_timeout_seconds: settled.start_timeout_seconds.unwrap_or(self.start_timeout.as_secs() as i64),
                driver_name: to_run.driver_name.clone(),
                ttl_seconds: settled.ttl_seconds,
                may_not_delete: rights.may_not_delete(),
            },
            api_version: prepared.api_version.clone(),
            kind: prepared.kind.resource().kind.into(),
            labels: to_run.labels.clone(),
            manifest: to_run.text.clone(),
            kept_manifest,
            options: settled.options,
            job: wishes.given.job,
            profile: wishes.given.profile,
            proxy_user: to_run.proxy_user.clone(),
            queue: entry.queue.clone(),
            placement: prepared.placement.clone(),
            is_clear_at_home: !self.clusters.home.has_any(&name),
            rerun_of: wishes.rerun_of,
            fence: params.fence,
            if_changed: match params.if_changed {
                api::IfChanged::Reject => IfChanged::Reject,
                api::IfChanged::Replay => IfChanged::Replay,
            },
            if_unchanged,
            expected_run_id,
            submitted_by: caller.user(),
            traceparent: caller.record.traceparent.clone(),
            name: name.clone(),
            key,
        };
        let change = |slot: &mut Slot, retired: Option<&Run>| {
            // A stopping run is already removing whatever has the name.
            let draining = verb == Verb::Submit && slot.holder().is_some();
            let kept = slot.latest().filter(|_| if_unchanged == IfUnchanged::Keep);
            let earlier = slot.by_key(&ask.key).or(retired).or(kept);
            let earlier =
                earlier.filter(|run| run.request.as_ref().is_some_and(|it| it.manifest_hash != prepared.hash));
            let live = slot.latest().filter(|latest| latest.goes_on());
            let unmet = match &prepared.choice.site {
                _ if wishes.if_live && live.map(|run| &run.id) != ask.rerun_of.as_ref() => {
                    Some(ErrorReason::RunMismatch.because(NOT_LIVE))
                }
                Err(why)
                    if verb == Verb::Replace && live.is_some_and(|run| run.may_have_object() && !run.is_unplaced()) =>
                {
                    Some(none_at_hand(why))
                }
                _ => None,
            };
            let mut ask = Cow::Borrowed(&ask);
            if let Some(earlier) = earlier.filter(|run| prepared.was_sent_for(run)).and_then(|run| run.request.as_ref())
            {
                let request = &mut ask.to_mut().request;
                let own = std::mem::replace(&mut request.manifest_hash, earlier.manifest_hash.clone());
                request.spelt_hash.get_or_insert(own);
            }
            let outcome = match (rights.launch(slot, retired, &ask, clock::now()), &bar) {
                (Ok(outcome), _) if !outcome.accepted => outcome,
                (Err(reused), _) if reused.reason == ErrorReason::IdempotencyKeyReused => return Err(reused),
                (_, Some(bar)) => return Err(bar.clone()),
                (outcome, None) => unmet.map_or(outcome, Err)?,
            };
            slot.by_id(&outcome.run_id).filter(|_| outcome.accepted).map_or(Ok(()), |run| entry.check_room(run))?;
            let applies =
                |obstacle: &Problem| outcome.accepted && (!draining || obstacle.reason == ErrorReason::Overloaded);
            obstacle.clone().filter(applies).map_or(Ok(outcome), Err)
        };
        let mut answer =
            self.change_slot(caller, WriteQueue::Slot, &name, &RunRef::Key(ask.key.clone()), change).await?;
        // Today's profiles say nothing about a run that was there before.
        if answer.accepted {
            answer.result.profile_changes = profile_changes;
        }
        answer.result.warnings.extend(if answer.accepted { to_run } else { &prepared.sent }.warnings.clone());
        if is_too_large {
            answer.result.warnings.push("the manifest is too large to keep, so it cannot be read back or rerun".into());
        }
        Ok(answer)
    }

    /// The checks of a launch look in the caches for the key's run, and for the runs that the name's applications belong to.
    /// While the cache of SparkRuns cannot be relied on, this puts those there.
    async fn read_missing_runs(&self, name: &Name, key: Option<&Key>) -> Result<(), Problem> {
        if self.store.retired_fault(&name.namespace).is_none() {
            return Ok(());
        }
        let mut wanted = Vec::from_iter(key.cloned().map(RunRef::Key));
        for target in self.clusters.targets() {
            let ids = Kind::all().filter_map(|kind| target.last_seen_application(name, kind)?.run_id.clone());
            wanted.extend(ids.map(RunRef::Id));
        }
        for which in wanted.iter().filter(|which| self.store.last_seen_run(name, which).is_none()) {
            self.store.read_retired(name, which).await.map_err(unavailable)?;
        }
        Ok(())
    }

    fn leaning(&self, name: &Name, key: Option<&Key>) -> Leaning {
        if !self.clusters.are_defined() {
            return Leaning::default();
        }
        let known = key.and_then(|key| self.store.last_seen_run(name, &RunRef::Key(key.clone())));
        let slot = self.store.last_seen_slot(name);
        Leaning {
            seed: format!("{name}/{}", key.map_or("", Key::as_str)),
            first_checked_in: known.map(|run| run.placement.as_ref().map_or(HOME.into(), |it| it.checked_in.clone())),
            live_in: slot.and_then(|slot| slot.value.holding_run()?.site().cloned()),
        }
    }

    /// The cluster that the name is in, the one that it is to go to, and any with a run that the gateway has forgotten.
    fn targets_in_the_way(&self, name: &Name, prepared: &Prepared) -> Vec<Arc<Target>> {
        let slot = self.store.last_seen_slot(name);
        let site = slot.as_ref().map(|slot| slot.value.site.clone()).unwrap_or_default();
        let is_named = |target: &Target| {
            [Ok(&site), prepared.choice.site.as_ref()].iter().flatten().any(|it| it.uid == target.uid)
        };
        // What was abandoned is nobody's predecessor.
        let is_abandoned =
            |target: &Target| slot.iter().flat_map(|slot| &slot.value.abandoned).any(|it| it.site.uid == target.uid);
        let has_forgotten = |target: &Target| {
            target.has_ours(name) && self.has_others_application(target, name) && !is_abandoned(target)
        };
        self.clusters.targets().into_iter().filter(|it| is_named(it) || has_forgotten(it)).collect()
    }

    /// Refuses a name whose live application the gateway did not create. A new name costs no read.
    async fn check_not_taken(&self, name: &Name, targets: &[Arc<Target>]) -> Result<(), Problem> {
        for target in targets {
            self.check_not_taken_in(name, target).await?;
        }
        Ok(())
    }

    async fn check_not_taken_in(&self, name: &Name, target: &Target) -> Result<(), Problem> {
        let pods = target.pods_of(name).known().ok().flatten().unwrap_or_default();
        let is_foreign_and_live = |it: &Application| it.is_live(&pods) && !self.is_known(name, &it.run_id);
        for kind in Kind::all() {
            if target.may_have(kind)
                && target.last_seen_application(name, kind).is_some_and(|cached| is_foreign_and_live(&cached))
                && let Some(application) = target.read_application(name, kind).await.map_err(unavailable)?
                && is_foreign_and_live(&application)
            {
                // Then only its driver makes it live, and the cache may have yet to hear of that driver's end.
                if application.report.phase.is_over() {
                    let pods = target.read_pods(name, kind).await.map_err(unavailable)?;
                    if !application.is_live(&Vec::from_iter(pods.into_iter().map(Arc::new))) {
                        continue;
                    }
                }
                // The run may be one that another replica has just accepted.
                let slot = self.store.read_slot::<Slot>(name).await.map_err(unavailable)?;
                if slot.is_some_and(|slot| application.run_id.is_some_and(|id| slot.value.by_id(&id).is_some())) {
                    continue;
                }
                let kind = kind.resource().kind;
                let detail =
                    format!("{name} is in use by a {kind} that someone else created; wait for it, or use Replace");
                return Err(ErrorReason::NameInUse.because(detail));
            }
        }
        Ok(())
    }
}
