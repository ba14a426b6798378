//! `sparkgate submit` and `sparkgate replace`.

use sparkgate_proto::{ReplaceParams, RunOptions, RunResult, SubmitParams};

use super::{
    args::{Launch, Source},
    exit::{Exit, Failure},
    heartbeat::keep_heartbeat,
    manifest::{self, Manifest},
    names::{DEFAULT_NAMESPACE, Target},
    output::{self, Focus},
    session::Session,
};
use crate::{Application, Error};

/// A manifest, where it goes, and under which key.
pub struct Upload {
    pub namespace: String,
    pub name: String,
    pub key: String,
    pub bytes: Vec<u8>,
}

impl Session {
    pub(super) fn upload(&self, source: Source) -> Result<Upload, Failure> {
        let Manifest { bytes, name, namespace } = manifest::read(&source.file)?;
        let target = source.name.or(name.map(|name| Target { namespace: None, name })).ok_or_else(|| {
            Failure::Usage("the manifest has no metadata.name; add one, or give the name as an argument".into())
        })?;
        let namespace = self.namespace_of(&target)?.or(namespace.as_deref()).unwrap_or(DEFAULT_NAMESPACE).to_owned();
        let name = target.name;
        Ok(Upload { namespace, name, key: source.key.unwrap_or_else(|| uuid::Uuid::new_v4().to_string()), bytes })
    }

    /// `replacing` is set for a Replace.
    pub(super) async fn launch(&self, launch: Launch, replacing: Option<ReplaceParams>) -> Result<Exit, Failure> {
        let (strict, dry_run, start_timeout_seconds) = (launch.source.strict, launch.dry_run, launch.start_timeout);
        let Upload { namespace, name, key, bytes } = self.upload(launch.source)?;
        let application = self.client.application(&namespace, &name);
        let params = SubmitParams { start_timeout_seconds, strict, dry_run, ..Default::default() };
        let answer = send(&application, &key, bytes, params, &launch.options.into(), replacing).await;
        let result = answer.inspect_err(|error| {
            if !dry_run {
                repeat_with("--key", &key, error)
            }
        })?;
        if result.kept {
            say!("The live run has the same manifest, so it goes on.");
        }
        self.report_or_watch(&application, &result, launch.watch).await
    }

    pub(super) async fn report_or_watch(
        &self,
        application: &Application,
        result: &RunResult,
        watch: bool,
    ) -> Result<Exit, Failure> {
        match result.run.as_ref().filter(|_| watch) {
            Some(run) => {
                warn(&result.warnings, result.replayed);
                say!("{}/{}: run {}", run.namespace, run.name, run.run_id);
                let _heartbeat = keep_heartbeat(application, run);
                self.watch(application, &run.run_id).await
            }
            None => Ok(self.report(result).map(|()| Exit::Succeeded)?),
        }
    }

    pub(super) fn report(&self, result: &RunResult) -> std::io::Result<()> {
        warn(&result.warnings, result.replayed);
        self.format.print(result, |result| match &result.run {
            Some(run) => output::runs_table(std::slice::from_ref(run), Focus::Runs),
            None => output::dry_run_passed(&result.profile_changes),
        })
    }
}

/// A Submit, or with `replacing` a Replace.
pub async fn send(
    application: &Application,
    key: &str,
    manifest: Vec<u8>,
    params: SubmitParams,
    options: &RunOptions,
    replacing: Option<ReplaceParams>,
) -> Result<RunResult, Error> {
    let SubmitParams { start_timeout_seconds, strict, dry_run, .. } = params;
    match replacing {
        Some(own) => {
            application
                .replace_with(key, manifest, &ReplaceParams { start_timeout_seconds, strict, dry_run, ..own }, options)
                .await
        }
        None => application.submit_with(key, manifest, &params, options).await,
    }
}

/// `flags` end with the one that takes the key.
pub fn repeat_with(flags: &str, key: &str, error: &Error) {
    if matches!(error, Error::NoAnswer { .. }) {
        say!("The run may have been accepted. Repeat the command with {flags} {key:?}, which cannot start it twice.");
    }
}

pub fn warn(warnings: &[String], replayed: bool) {
    if replayed {
        say!("This request had been made before; nothing new was done.");
    }
    for warning in warnings {
        say!("warning: {warning}");
    }
}
