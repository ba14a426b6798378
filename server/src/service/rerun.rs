//! GetManifest and Rerun.

use sparkgate_core::{
    adapter::kind_of,
    name::{Key, Name},
    observed::Application,
    run::{KeptManifest, Run, Verb},
    slot::{IfUnchanged, RunRef},
};
use sparkgate_crds::Unpacked;
use sparkgate_proto::{ErrorReason, Problem, RerunParams, RunManifest, RunOptions, RunResult, SubmitParams};

use super::{
    Answer, ManifestCall, RunCall, Service,
    options::Wishes,
    problems::{in_time, refused, unavailable},
    profiles,
    read::run_id,
};
use crate::{access::Right, telemetry::Effect};

const NEVER_KEPT: &str =
    "an earlier release handled the run, or the cluster lacked the CRD sparkmanifests.sparkgate.dev";

/// The options that ask for a run like this one.
fn options_of(run: &Run) -> RunOptions {
    let (mut same, own) = (RunOptions::default(), run.recovery.options);
    (same.retries, same.retry_delay_seconds) = (Some(own.retries), own.retry_delay_seconds);
    same.oom_memory_factor = own.oom_memory_permille.map(|permille| permille as f64 / 1000.0);
    (same.timeout_seconds, same.heartbeat_seconds) = (own.timeout_seconds, own.heartbeat_seconds);
    (same.job, same.profile) = (run.job.clone(), run.profile.clone());
    (same.queue, same.priority) = run.queue.as_ref().map(|it| (it.queue.name.clone(), it.priority)).unzip();
    let wish = run.placement.as_ref().map(|it| it.wish.clone()).unwrap_or_default();
    (same.cluster, same.cluster_selector) = (wish.name, wish.selector);
    same
}

impl Service {
    pub async fn manifest(&self, call: RunCall<'_>) -> Result<RunManifest, Problem> {
        in_time(async {
            let (name, run) = self.run_to_read(&call).await?;
            let Unpacked { sent, prepared, changes } = self.kept_manifest(&name, &run).await?;
            let kind = kind_of(&run).ok_or_else(|| unavailable("this replica does not know the run's kind"))?;
            let prepared = serde_json::from_str(prepared.get()).map_err(unavailable)?;
            let applied = kind.object_for(&run, prepared).map_err(refused)?;
            let endless = Application::read(&applied).is_ok_and(|it| it.report.restart.repeats());
            Ok(RunManifest { manifest: sent, applied, endless, profile_changes: profiles::shown(changes) })
        })
        .await
    }

    /// The manifest as it was sent, and as intake left it, without what the gateway adds for each run.
    pub async fn kept_forms(&self, call: RunCall<'_>) -> Result<Unpacked, Problem> {
        in_time(async {
            let (name, run) = self.run_to_read(&call).await?;
            self.kept_manifest(&name, &run).await
        })
        .await
    }

    pub async fn rerun(&self, call: RunCall<'_>, key: &str, params: RerunParams) -> Result<Answer, Problem> {
        in_time(async {
            call.caller.record.note().key = Some(key.into());
            let (name, earlier) = match self.run_to_read(&call).await {
                Err(gone) if matches!(gone.reason, ErrorReason::NotFound | ErrorReason::ClusterUnavailable) => {
                    return self.replay_rerun(&call, key).await.ok_or(gone);
                }
                found => found?,
            };
            let mut options = options_of(&earlier);
            let heartbeat_seconds =
                params.heartbeat_seconds.or(options.heartbeat_seconds).filter(|seconds| *seconds != 0);
            options.heartbeat_seconds = heartbeat_seconds;
            let wishes =
                Wishes { rerun_of: Some(call.run_id.clone()), if_live: params.if_live, ..Wishes::of(options)? };
            let sent = self.kept_manifest(&name, &earlier).await?.sent;
            let _permits = self.cover_manifest(&name, sent.len())?;
            let RunCall { caller, namespace, name, .. } = call;
            let call = ManifestCall { caller, namespace, name, key, manifest: sent.as_bytes() };
            let start_timeout_seconds = earlier.request.map(|request| request.start_timeout_seconds);
            let common = SubmitParams { start_timeout_seconds, ..SubmitParams::default() };
            let verb = if params.replace { Verb::Replace } else { Verb::Submit };
            let mut answer = self.launch(call, verb, common, wishes, IfUnchanged::Rerun, None).await?;
            if let Some(seconds) = heartbeat_seconds.filter(|_| params.heartbeat_seconds.is_none()) {
                let fact = format!("like the earlier run, this one needs a heartbeat every {seconds} s");
                answer.result.warnings.push(format!("{fact}; heartbeatSeconds=0 leaves that out"));
            }
            Ok(answer)
        })
        .await
    }

    /// Whoever may get a run may read its manifest, as they may its application.
    pub(super) async fn run_to_read(&self, call: &RunCall<'_>) -> Result<(Name, Run), Problem> {
        let name = self.enter(call.caller, call.namespace, call.name, |name| Right::on_any_kind("get", name)).await?;
        let which = RunRef::Id(run_id(call.run_id.clone())?);
        let (run, _) = self.resolve_for(call.caller, "get", &name, Some(which)).await?;
        Ok((name, run))
    }

    /// A Rerun that is repeated after the earlier run has expired still gets its own run.
    async fn replay_rerun(&self, call: &RunCall<'_>, key: &str) -> Option<Answer> {
        let name = Name::parse(call.namespace, call.name).ok().filter(|_| self.store.serves(call.namespace))?;
        let which = RunRef::Key(Key::parse(key).ok()?);
        let (run, _) = self.resolve_for(call.caller, "get", &name, Some(which)).await.ok()?;
        run.rerun_of.as_ref().filter(|earlier| **earlier == call.run_id)?;
        call.caller.record.note().effect = Some(Effect::Replayed);
        let run = Some(self.present(call.caller, &run).await);
        Some(Answer { result: RunResult { run, replayed: true, ..RunResult::default() }, accepted: false })
    }

    /// A manifest moves only from the slot to its own object, so one that the run no longer has is there, unless
    /// that has expired.
    async fn kept_manifest(&self, name: &Name, run: &Run) -> Result<Unpacked, Problem> {
        let missing = |why: &str| {
            ErrorReason::NotFound
                .because(format!("the manifest of run {} is not kept: {why}", run.id))
                .about_run(&run.id)
        };
        let packed = match &run.kept_manifest {
            _ if run.request.is_none() => return Err(missing("it was cancelled before it was submitted")),
            KeptManifest::TooLarge => return Err(missing("it is too large")),
            KeptManifest::InSlot(packed) => packed.clone(),
            KeptManifest::Apart => match self.store.read_manifest(name, &run.id).await {
                Ok(Some(packed)) => packed,
                Err(error) if error.code() != Some(404) => return Err(unavailable(error)),
                _ => self.expired_manifest(run).await?.ok_or_else(|| missing(NEVER_KEPT))?,
            },
        };
        Unpacked::unpack(&packed).map_err(|error| missing(&format!("what is stored is damaged ({error})")))
    }
}
