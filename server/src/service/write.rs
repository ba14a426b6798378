//! Submit, Replace and Cancel: each is one compare-and-swap on the slot, and returns once that is stored.

use std::{borrow::Cow, sync::Arc};

use jiff::SignedDuration;
use sparkgate_crds::{Record, Request, Slot, Verb};
use sparkgate_proto::{CancelParams, ErrorReason, IfUnchanged, Problem, ReplaceParams, RunResult, SubmitParams};

use super::{Answer, Service, Submission, effect, from_cluster, in_time, is_among, unavailable, within};
use crate::{
    access::{Caller, Need},
    adapter::Kind,
    clock,
    cluster::{Archived, View, budget::Work},
    name::{Key, Name},
    observed::{Application, Pod},
    slot::{self, Cancel, Launch, Outcome, Target},
};

const MAX_SECONDS: i64 = 365 * 24 * 3600;

impl Service {
    pub async fn submit(&self, submission: Submission<'_>, params: SubmitParams) -> Result<Answer, Problem> {
        in_time(self.launch(submission, Verb::Submit, params, IfUnchanged::default(), None)).await
    }

    pub async fn replace(&self, submission: Submission<'_>, params: ReplaceParams) -> Result<Answer, Problem> {
        let ReplaceParams { start_timeout_seconds, strict, dry_run, if_unchanged, expected_run_id } = params;
        let common = SubmitParams { start_timeout_seconds, strict, dry_run, ..SubmitParams::default() };
        in_time(self.launch(submission, Verb::Replace, common, if_unchanged, expected_run_id)).await
    }

    async fn launch(
        &self,
        submission: Submission<'_>,
        verb: Verb,
        params: SubmitParams,
        if_unchanged: IfUnchanged,
        expected_run_id: Option<String>,
    ) -> Result<Answer, Problem> {
        let caller = submission.caller;
        caller.report.note().key = Some(submission.key.into());
        let name =
            self.enter(caller, submission.namespace, submission.name, |name| Need::on_any_kind("create", name)).await?;
        let key = (!params.dry_run).then(|| Key::parse(submission.key)).transpose()?;
        let start_timeout = within("startTimeoutSeconds", params.start_timeout_seconds, 1..=MAX_SECONDS)?;
        let prepared = self.prepare(caller, &name, submission.manifest, params.strict).await?;
        let rights = self.rights(caller, &name, verb, prepared.kind).await?;
        let Some(key) = key else {
            rights.check_predecessors()?;
            self.dry_run(&name, &prepared).await?;
            caller.report.note().effect = Some("DRY_RUN");
            let (manifest, warnings) = (Some(prepared.object()), prepared.warnings);
            return Ok(Answer { result: RunResult { manifest, warnings, ..RunResult::default() }, accepted: false });
        };
        // This bars only a new run: a known key replays whatever the cluster says today.
        let obstacle = match (self.check_room(&name), verb) {
            _ if self.cached(&name, &Target::Key(key.clone())).is_some() => {
                Err(unavailable("the key has just expired"))
            }
            (Err(full), _) => Err(full),
            (_, Verb::Replace) => self.dry_run(&name, &prepared).await,
            (_, Verb::Submit) => self.check_not_taken(&name).await,
        };
        let obstacle = obstacle.and(rights.check_predecessors()).err();
        let ask = Launch {
            run_id: name.new_run_id(&key),
            request: Request {
                verb,
                manifest_hash: prepared.hash.clone(),
                spelt_hash: prepared.spelt_hash.clone(),
                start_timeout_seconds: start_timeout.unwrap_or(self.start_timeout.as_secs() as i64),
                driver_name: prepared.driver_name.clone(),
                ttl_seconds: prepared.ttl_seconds,
                spares: rights.spared(),
            },
            api_version: prepared.api_version.clone(),
            kind: prepared.kind.resource().kind.into(),
            labels: prepared.labels.clone(),
            manifest: prepared.text.clone(),
            fence: params.fence,
            if_changed: params.if_changed,
            if_unchanged,
            expected_run_id,
            submitted_by: caller.user(),
            traceparent: caller.report.traceparent.clone(),
            name: name.clone(),
            key,
        };
        let change = |slot: &mut Slot, archived: Option<&Record>| {
            // A stopping run is already removing whatever has the name.
            let draining = verb == Verb::Submit && slot.holder().is_some();
            let kept = slot.latest().filter(|_| if_unchanged == IfUnchanged::Keep);
            let earlier = slot.by_key(ask.key.as_str()).or(archived).or(kept).and_then(|it| it.request.as_ref());
            let mut ask = Cow::Borrowed(&ask);
            if let Some(earlier) = earlier.filter(|it| it.manifest_hash != prepared.hash && prepared.was_sent_with(it))
            {
                let request = &mut ask.to_mut().request;
                let own = std::mem::replace(&mut request.manifest_hash, earlier.manifest_hash.clone());
                request.spelt_hash.get_or_insert(own);
            }
            let outcome = rights.launch(slot, archived, &ask, clock::now())?;
            let applies =
                |obstacle: &Problem| outcome.accepted && (!draining || obstacle.reason == ErrorReason::Overloaded);
            obstacle.clone().filter(applies).map_or(Ok(outcome), Err)
        };
        let _lock = self.lock(name.clone()).await;
        let mut answer = self.transact(caller, &name, &Target::Key(ask.key.clone()), change).await?;
        answer.result.warnings.extend(prepared.warnings.clone());
        Ok(answer)
    }

    /// Refuses a name whose live application the gateway did not create. A new name costs no read.
    async fn check_not_taken(&self, name: &Name) -> Result<(), Problem> {
        let pods: Vec<Arc<Pod>> = self.cluster.pods.group(name).known().ok().flatten().unwrap_or_default();
        let is_foreign_and_live = |application: &Application| {
            application.is_live(&pods) && !application.run_id.as_ref().is_some_and(|id| self.is_known(name, id))
        };
        for kind in Kind::all() {
            let applications = self.cluster.applications(kind);
            if applications.objects.last_seen(name).is_some_and(|cached| is_foreign_and_live(&cached))
                && let Some(collection) = applications.collection(&name.namespace).map_err(unavailable)?
                && let Some(live) = collection.get(&name.name).await.map_err(unavailable)?
                && let application = Application::read_live(live).map_err(unavailable)?
                && is_foreign_and_live(&application)
            {
                // The run may be one that another replica has just accepted.
                let slot = self.cluster.read_slot(name).await.map_err(unavailable)?;
                if slot.is_some_and(|slot| application.run_id.is_some_and(|id| slot.spec.by_id(&id).is_some())) {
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

    pub async fn cancel(
        &self,
        caller: &Caller,
        namespace: &str,
        name: &str,
        params: CancelParams,
    ) -> Result<Answer, Problem> {
        in_time(async {
            caller.report.note().key = params.idempotency_key.clone();
            let name = self.enter(caller, namespace, name, |name| Need::on_any_kind("delete", name)).await?;
            if params.force {
                caller.require(&[Need::on_pods("delete", "", namespace)]).await?;
            }
            let hidden = self.hidden_kinds(caller, "delete", &name).await?;
            let delay = within("delaySeconds", params.delay_seconds, 0..=MAX_SECONDS)?.unwrap_or(0);
            let Some(target) = super::read::target(params.run_id, params.idempotency_key)? else {
                return Err(self.no_target(&name, &hidden).await);
            };
            let ask = Cancel {
                run_id: match &target {
                    Target::Key(key) => name.new_run_id(key),
                    Target::Id(id) => id.clone(),
                },
                fence: params.fence,
                delay: SignedDuration::from_secs(delay),
                message: params.message.filter(|message| !message.trim().is_empty()),
                force: params.force,
                name,
                target,
            };
            // Cancels have their own queue, so that they overtake a name's backlog.
            let _lock = self.lock(Name::new(namespace, &format!("cancel/{}", ask.name.name))).await;
            let change = |slot: &mut Slot, archived: Option<&Record>| {
                if slot.runs.iter().chain(archived).any(|record| ask.target.is(record) && is_among(record, &hidden)) {
                    return Err(ask.target.not_found(&ask.name));
                }
                slot::cancel(slot, archived, &ask, clock::now())
            };
            self.transact(caller, &ask.name, &ask.target, change).await
        })
        .await
    }

    async fn no_target(&self, name: &Name, hidden: &[Kind]) -> Problem {
        let rule = "Cancel needs a runId or an idempotencyKey, so that it cannot hit a successor";
        let slot = self.cluster.read_slot(name).await.ok().flatten();
        match slot
            .as_ref()
            .and_then(|slot| slot.spec.latest())
            .filter(|latest| !is_among(latest, hidden))
            .map(|latest| &latest.run.run_id)
        {
            Some(id) => Problem::invalid("runId", format!("{rule}; the latest run is {id}")).about_run(id),
            None => Problem::invalid("runId", rule),
        }
    }

    /// Applies `change` to the slot and the target's SparkRun, and again whenever another writer came first.
    async fn transact(
        &self,
        caller: &Caller,
        name: &Name,
        target: &Target,
        change: impl Fn(&mut Slot, Option<&Record>) -> Result<Outcome, Problem>,
    ) -> Result<Answer, Problem> {
        // A name that looks new is simply created. The create fails if it is not, and nothing else is decided
        // on the guess. SparkRuns never outlast their slot's retention, so a new slot has no keys to miss.
        let cluster = &self.cluster;
        let mut guessing = cluster.slots.last_seen(name).is_none() && !cluster.archive.has_group(name);
        loop {
            let (stored, archived): (_, Option<Arc<Archived>>) =
                if guessing { (None, None) } else { self.look_up(name, target).await? };
            let archived = archived.as_ref().map(|run| &run.record);
            let before = stored.as_ref().map(|slot| slot.spec.clone()).unwrap_or_default();
            let mut after = before.clone();
            let outcome = change(&mut after, archived);
            if std::mem::take(&mut guessing) && (outcome.is_err() || after == before) {
                continue;
            }
            let Outcome { run_id, replayed, kept, accepted, warning } = outcome?;
            slot::number(&before, &mut after);
            let run = after.by_id(&run_id).or(archived).map(|record| self.present(record));
            let is_change = after != before;
            if is_change {
                // A webhook can make the write outlast the call. The repeated call is then a replay.
                let (cluster, id) = (cluster.clone(), name.clone());
                match Work::finish_once_sent(async move { cluster.commit(&id, stored.as_deref(), after).await }).await {
                    Ok(_) => {}
                    Err(error) if error.is_lost_race(&name.name) => continue,
                    Err(error) => return Err(from_cluster(name, error)),
                }
            }
            let mut note = caller.report.note();
            note.effect = effect(
                accepted,
                replayed,
                if kept {
                    "KEPT"
                } else if is_change {
                    "RECORDED"
                } else {
                    "UNCHANGED"
                },
            );
            note.run_id = Some(run_id);
            let result = RunResult { run, replayed, kept, warnings: Vec::from_iter(warning), ..RunResult::default() };
            return Ok(Answer { result, accepted });
        }
    }
}
