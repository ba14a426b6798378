//! What the commands share: the client, the global options, and the ways to find and follow a run.

use std::pin::pin;

use futures::TryStreamExt;
use sparkgate_proto::{ErrorReason, GetParams, Run};

use super::{
    args::{Format, Which},
    exit::{Exit, Failure},
    names::{DEFAULT_NAMESPACE, Target},
    output::Stream,
    progress::Progress,
    reruns::{self, is_refused},
};
use crate::{Application, Client, Error};

pub struct Session {
    pub client: Client,
    pub namespace: Option<String>,
    pub format: Format,
}

impl Session {
    /// The namespace that the command line gives, in the name or with -n.
    pub(super) fn namespace_of<'a>(&'a self, target: &'a Target) -> Result<Option<&'a str>, Failure> {
        match (target.namespace.as_deref(), self.namespace.as_deref()) {
            (Some(own), Some(flag)) if own != flag => {
                Err(Failure::Usage(format!("{own}/{} is not in the namespace {flag}, which -n gives", target.name)))
            }
            (own, flag) => Ok(own.or(flag)),
        }
    }

    pub(super) fn application(&self, target: &Target) -> Result<Application, Failure> {
        Ok(self.client.application(self.namespace_of(target)?.unwrap_or(DEFAULT_NAMESPACE), &target.name))
    }

    /// The name's latest run in each namespace, or `None` if the caller may not look in all of them.
    pub(super) async fn latest_everywhere(&self, name: &str) -> Result<Option<Vec<Run>>, Error> {
        match self.latest_runs(Default::default()).await {
            Err(error) if is_refused(&error, ErrorReason::PermissionDenied) => Ok(None),
            runs => Ok(Some(runs?.into_iter().filter(|run| run.name == name).collect())),
        }
    }

    pub(super) async fn get(&self, which: &Which) -> Result<Run, Failure> {
        let application = self.application(&which.name)?;
        let params = GetParams {
            idempotency_key: reruns::newest_key(&application, which.key.clone()).await?,
            ..GetParams::default()
        };
        Ok(application.get(which.run_id.as_deref(), &params).await?)
    }

    pub(super) async fn watch(&self, application: &Application, run_id: &str) -> Result<Exit, Failure> {
        let (mut changes, mut exit) = (pin!(application.watch(Some(run_id))), Exit::Unknown);
        let mut progress = (self.format == Format::Table).then(|| Progress::new(Stream::Out));
        while let Some(run) = changes.try_next().await.map_err(Failure::LostRun)? {
            match &mut progress {
                Some(progress) => progress.show(&run)?,
                None => self.format.print_change(&run)?,
            }
            exit = Exit::of(&run);
        }
        Ok(exit)
    }
}
