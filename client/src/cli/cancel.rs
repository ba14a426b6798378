//! `sparkgate cancel`

use sparkgate_proto::{CancelOptions, CancelParams, GetParams, Run, State};

use super::{
    args::{CancelArgs, Format},
    exit::Failure,
    reruns::newest_key,
    session::Session,
};
use crate::Application;

impl Session {
    pub(super) async fn cancel(&self, args: CancelArgs) -> Result<(), Failure> {
        let CancelArgs { which, selector, yes, message, force, abandon, must_stop } = args;
        let params = CancelParams { message, force, ..CancelParams::default() };
        let Some(which) = which else { return self.cancel_all(selector.unwrap_or_default(), params, yes).await };
        let application = self.application(&which.name)?;
        let idempotency_key = newest_key(&application, which.key).await?;
        let params = CancelParams { run_id: which.run_id, idempotency_key, ..params };
        let mut options = CancelOptions::default();
        options.abandon = abandon;
        let result = application.cancel_with(&params, &options).await?;
        let Some(run) = &result.run else { return Ok(self.report(&result)?) };
        // For a key that it does not know, the gateway records a cancelled run that has no kind.
        let is_unknown = run.kind.is_none();
        if !is_unknown || self.format != Format::Table {
            self.report(&result)?;
        }
        let Run { namespace, name, state, .. } = run;
        let mut said = if is_unknown {
            format!(
                "nothing was stopped: no job of {namespace}/{name} has this key, and one that arrives with it will not start"
            )
        } else if run.is_final && *state != State::Cancelled && !abandon {
            format!("nothing was stopped: the run had already ended as {state}")
        } else {
            return Ok(());
        };
        for Run { namespace, name, state, run_id, idempotency_key, .. } in self.live_runs(&application, name).await {
            said += &format!(
                "; {namespace}/{name} is still {state} under the key {idempotency_key:?}, and stops with: sparkgate cancel {namespace}/{name} --run-id {run_id}"
            );
        }
        if must_stop {
            return Err(Failure::Usage(said));
        }
        say!("warning: {said}");
        Ok(())
    }

    /// The name's live run, or else those in other namespaces, as far as the caller may see them.
    async fn live_runs(&self, application: &Application, name: &str) -> Vec<Run> {
        let latest = match application.get(None, &GetParams::default()).await {
            Ok(run) if !run.is_final => vec![run],
            _ => self.latest_everywhere(name).await.ok().flatten().unwrap_or_default(),
        };
        latest.into_iter().filter(|run| !run.is_final).collect()
    }
}
