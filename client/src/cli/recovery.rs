//! `sparkgate rerun`, `heartbeat` and `get --manifest`, and the options of a new run.

use std::io::{IsTerminal, Write, stdout};

use sparkgate_proto::{RerunParams, RunOptions};

use super::{
    args::{Format, OptionArgs, RerunArgs, Which},
    exit::{Exit, Failure},
    launch::repeat_with,
    output,
    session::Session,
    text::inert,
};

impl From<OptionArgs> for RunOptions {
    fn from(args: OptionArgs) -> Self {
        let OptionArgs {
            retries,
            retry_delay,
            oom_memory_factor,
            timeout,
            heartbeat,
            job,
            profile,
            queue,
            priority,
            choice,
        } = args;
        let mut options = Self::default();
        (options.retries, options.retry_delay_seconds, options.oom_memory_factor) =
            (retries, retry_delay, oom_memory_factor);
        (options.timeout_seconds, options.heartbeat_seconds, options.job) = (timeout, heartbeat, job);
        (options.profile, options.queue, options.priority) = (profile, queue, priority);
        (options.cluster, options.cluster_selector) = (choice.cluster, choice.cluster_selector);
        options
    }
}

impl Session {
    pub(super) async fn rerun(&self, args: RerunArgs) -> Result<Exit, Failure> {
        let (application, earlier) = (self.application(&args.which.name)?, self.get(&args.which).await?);
        let key = args.new_key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let mut params = RerunParams::default();
        // Whoever kept the earlier run's heartbeat knows nothing of this one.
        (params.replace, params.heartbeat_seconds) = (args.replace, Some(args.heartbeat.unwrap_or(0)));
        let answer = application.rerun(&earlier.run_id, &key, &params).await;
        let same_request = format!("--run-id {} --new-key", earlier.run_id);
        let result = answer.inspect_err(|error| repeat_with(&same_request, &key, error))?;
        self.report_or_watch(&application, &result, args.watch).await
    }

    pub(super) async fn heartbeat(&self, which: &Which) -> Result<(), Failure> {
        let run_id = match &which.run_id {
            Some(id) => id.clone(),
            None => self.get(which).await?.run_id,
        };
        let run = self.application(&which.name)?.heartbeat(&run_id).await?;
        Ok(self.format.print(&run, output::status_line)?)
    }

    pub(super) async fn print_manifest(&self, which: &Which) -> Result<(), Failure> {
        let kept = self.application(&which.name)?.manifest(&self.get(which).await?.run_id).await?;
        match self.format {
            Format::Table if stdout().is_terminal() => {
                kept.manifest.lines().try_for_each(|line| writeln!(stdout(), "{}", inert(line)))?
            }
            // A file gets every byte, so that it can be edited and submitted.
            Format::Table => stdout().write_all(kept.manifest.as_bytes())?,
            _ => self.format.print(&kept, |_| String::new())?,
        }
        Ok(())
    }
}
