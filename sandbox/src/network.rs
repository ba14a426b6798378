//! Starts a program on the machine's network, or on a real node's.

use std::{ffi::OsStr, process::Command};

use crate::process::Process;

/// The network that a program runs in.
#[derive(Clone, Copy, Debug)]
pub enum Network {
    Host,
    /// A real node's. The API server has one loopback port both there and on the host, so one kubeconfig serves both.
    Node {
        process: u32,
        api_port: u16,
    },
}

impl Network {
    /// A command for [`Process::start`]. The program keeps the user's identity and files.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let Self::Node { process, .. } = self else { return Process::command(program) };
        let mut command = Process::command("nsenter");
        command.arg(format!("--target={process}")).args(["--user", "--net", "--preserve-credentials"]).arg(program);
        command
    }
}
