//! `sparkgate run`: a whole step of a workflow, which can be killed and started again.

use std::{fs::File, io::Write, pin::pin, time::Duration};

use futures::{FutureExt, TryStreamExt};
use indicatif::ProgressBar;
use sparkgate_proto::{CancelParams, LogsParams, ReplaceParams, Run, State, SubmitParams};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::Notify,
    time::timeout,
};

use super::{
    args::{Format, RunArgs},
    exit::{Exit, Failure},
    heartbeat::keep_heartbeat,
    launch::{Upload, repeat_with, send, warn},
    output::{Stream, description},
    progress::Progress,
    reruns::{key_of, newest_run},
    session::Session,
};
use crate::{Application, Error};

/// After the verdict, a log that is silent for this long is given up.
const LOG_SILENCE: Duration = Duration::from_secs(10);

struct Interrupts([Signal; 2]);

impl Interrupts {
    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

impl Session {
    pub(super) async fn run(&self, args: RunArgs) -> Result<Exit, Failure> {
        let (strict, has_key, start_timeout_seconds) =
            (args.source.strict, args.source.key.is_some(), args.start_timeout);
        let Upload { namespace, name, mut key, bytes } = self.upload(args.source)?;
        // Created first, so that a bad path starts no job and an earlier result cannot pass for this one's.
        let create =
            |path| File::create(&path).map_err(|error| Failure::Usage(format!("cannot write {path:?}: {error}")));
        let result_file = args.result_file.map(create).transpose()?;
        let application = self.client.application(&namespace, &name);
        if has_key && let Some((reruns, newest)) = newest_run(&application, &key).await? {
            key = match args.rerun_failed && newest.state == State::Failed {
                true => key_of(&key, reruns + 1),
                false => newest.idempotency_key,
            };
        }

        let mut interrupts = Interrupts([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]);
        let to_its_end = async {
            let params = SubmitParams { start_timeout_seconds, strict, ..Default::default() };
            let answer = send(
                &application,
                &key,
                bytes,
                params,
                &args.options.into(),
                args.replace.then(ReplaceParams::default),
            )
            .await;
            let result = answer.inspect_err(|error| repeat_with("--key", &key, error))?;
            warn(&result.warnings, false);
            let run = result.run.unwrap_or_default();
            say!("{namespace}/{name}: {} run {}", if result.replayed { "attached to" } else { "started" }, run.run_id);
            let _heartbeat = keep_heartbeat(&application, &run);
            let with_logs = !args.no_logs && self.format == Format::Table;
            follow(&application, &run.run_id, with_logs).await.map_err(Failure::LostRun)
        };
        let interrupted = async {
            interrupts.next().await;
            if !args.detach {
                say!("Cancelling the run. Interrupt again to leave without its verdict.");
                // By key, so that it also stops a Submit that is still on its way.
                let message = Some("the command that ran it was interrupted".into());
                let cancel = CancelParams { idempotency_key: Some(key.clone()), message, ..Default::default() };
                tokio::select! {
                    refused = application.cancel(&cancel).then(failure_only) => return Err(Failure::LostRun(refused)),
                    () = interrupts.next() => {}
                }
            }
            say!("The run may go on. Repeat the command with --key {key:?} to attach to it.");
            Ok(Exit::Unknown)
        };
        let run = tokio::select! {
            run = to_its_end => run?,
            exit = interrupted => return exit,
        };
        if let Some(mut file) = result_file {
            writeln!(file, "{}", serde_json::json!(run))?;
        }
        if self.format != Format::Table {
            self.format.print(&run, description)?;
        }
        Ok(Exit::of(&run))
    }
}

/// Never completes after a success.
async fn failure_only<T>(answer: Result<T, Error>) -> Error {
    match answer {
        Ok(_) => std::future::pending().await,
        Err(error) => error,
    }
}

/// Only the status decides the outcome. Output that cannot be written, and a log that cannot be read, do not.
async fn follow(application: &Application, run_id: &str, with_logs: bool) -> Result<Run, Error> {
    let (mut progress, printed) = (Progress::new(Stream::Error), Notify::new());
    let (bar, params) =
        (progress.bar(), LogsParams { run_id: Some(run_id.into()), follow: true, ..Default::default() });
    let mut log = pin!(async {
        if with_logs {
            print_log(application, &params, &bar, &printed).await
        }
    });
    let (mut changes, mut last) = (pin!(application.watch(Some(run_id))), Run::default());
    let mut has_log_ended = false;
    while !last.is_final {
        tokio::select! {
            () = &mut log, if !has_log_ended => has_log_ended = true,
            next = changes.try_next() => {
                let Some(run) = next? else { break };
                if !run.is_final {
                    drop(progress.show(&run));
                }
                last = run;
            }
        }
    }
    let silence = async { while timeout(LOG_SILENCE, printed.notified()).await.is_ok() {} };
    if !has_log_ended {
        tokio::select! {
            () = log => {}
            () = silence => bar.suspend(|| say!("warning: the log may be incomplete")),
        }
    }
    drop(progress.show(&last));
    Ok(last)
}

async fn print_log(application: &Application, params: &LogsParams, bar: &ProgressBar, printed: &Notify) {
    let mut chunks = pin!(application.logs(params));
    loop {
        match chunks.try_next().await {
            Ok(Some(chunk)) if bar.suspend(|| std::io::stdout().write_all(chunk.text.as_bytes())).is_ok() => {
                printed.notify_one()
            }
            Ok(_) => return,
            Err(error) => return bar.suspend(|| say!("warning: no more of the log: {error}")),
        }
    }
}
