//! `sparkgate cancel -l`

use std::io::stdin;

use sparkgate_proto::{CancelParams, ListParams, RunPage, State};

use super::{
    exit::Failure,
    output::{self, Focus},
    session::Session,
};

impl Session {
    /// Each run is cancelled by its id, so one that starts while the user reads the list is spared.
    pub(super) async fn cancel_all(
        &self,
        selector: String,
        params: CancelParams,
        is_sure: bool,
    ) -> Result<(), Failure> {
        // An empty one is most likely an unset variable, and would match every run.
        if selector.trim().is_empty() {
            return Err(Failure::Usage("the selector is empty".into()));
        }
        let wanted =
            ListParams { namespace: self.namespace.clone(), label_selector: Some(selector), ..Default::default() };
        let mut live = self.latest_runs(wanted).await?;
        live.retain(|run| !run.is_final && (params.force || run.state != State::Stopping));
        if live.is_empty() {
            say!("warning: nothing was stopped: no live run matches");
            return Ok(self.print_cancelled(RunPage::default())?);
        }
        if !is_sure {
            eprintln!("{}", output::runs_table(&live, Focus::Names));
            eprint!(
                "Cancel {}? [y/N] ",
                if live.len() == 1 { "this run".into() } else { format!("these {} runs", live.len()) }
            );
            let answer = stdin().lines().next().and_then(Result::ok).unwrap_or_default();
            if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
                return Err(Failure::Usage("nothing was stopped; --yes cancels without asking".into()));
            }
        }
        let (mut cancelled, mut failure) = (RunPage::default(), None);
        for run in live {
            let params = CancelParams { run_id: Some(run.run_id), ..params.clone() };
            match self.client.application(&run.namespace, &run.name).cancel(&params).await {
                Ok(result) => cancelled.runs.extend(result.run),
                Err(error) => {
                    say!("warning: {}/{} may not have been stopped: {error}", run.namespace, run.name);
                    failure = Some(error);
                }
            }
        }
        self.print_cancelled(cancelled)?;
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    fn print_cancelled(&self, page: RunPage) -> std::io::Result<()> {
        self.format.print(&page, |page| output::runs_table(&page.runs, Focus::Names))
    }
}
