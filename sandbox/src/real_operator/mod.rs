//! Operators that the user brings, run in place of the stand-ins.

mod apache;
mod kubeflow;
mod kueue;
mod webhooks;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::{apache::RealApache, kubeflow::RealKubeflow, kueue::RealKueue};
use crate::{control_plane::Access, network::Network};

/// Where an operator runs.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub access: &'a Access,
    pub network: Network,
    /// The one namespace that it serves, if not all.
    pub namespace: Option<&'a str>,
    /// For its files and its log.
    pub folder: &'a Path,
}

impl Place<'_> {
    fn command(&self, program: &Path) -> std::process::Command {
        let mut command = self.network.command(program);
        command.current_dir(self.folder).env("HOME", self.folder).env("KUBECONFIG", &self.access.kubeconfig);
        command
    }

    fn log(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}-{}.log", uuid::Uuid::new_v4().simple()))
    }

    /// For a program that listens on all addresses.
    fn must_be_isolated(&self, what: &str) -> Result<()> {
        anyhow::ensure!(matches!(self.network, Network::Node { .. }), "{what} runs only beside a real node");
        Ok(())
    }
}

fn existing(path: &Path, what: &str) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("found no {what} at {}", path.display()))
}
