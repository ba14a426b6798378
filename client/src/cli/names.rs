//! What a name on the command line stands for.

use std::{convert::Infallible, str::FromStr};

use sparkgate_proto::{ErrorReason, Run};

use super::{Failure, Session, reruns::is_refused};
use crate::{Application, Error};

pub const DEFAULT_NAMESPACE: &str = "default";

/// `NAME`, or `NAMESPACE/NAME` as the program prints it.
#[derive(Clone)]
pub struct Target {
    pub namespace: Option<String>,
    pub name: String,
}

impl FromStr for Target {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.split_once('/') {
            Some((namespace, name)) if !namespace.is_empty() => {
                Self { namespace: Some(namespace.into()), name: name.into() }
            }
            _ => Self { namespace: None, name: text.into() },
        })
    }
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
}
