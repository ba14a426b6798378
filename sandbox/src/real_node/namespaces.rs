//! The user, mount, process, network, IPC and UTS namespaces of a real node, and the ways into them.
//!
//! Their root is an unused id of the machine, and never its real root, so the kubelet can change no kernel setting
//! and no cgroup. When their first process ends, the kernel ends all others and drops every mount.

use std::{
    fs,
    net::TcpListener,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{
    init::{self, Plan},
    relay,
};
use crate::{
    network::Network,
    process::{Process, Scratch, free_port, output_of},
};

const IDS: u32 = 65_536;
/// For a root that has no range of its own. It lies above what useradd and systemd hand out.
const ROOTS_FIRST_ID: u32 = 1_900_000_000;

pub struct Namespaces {
    pub network: Network,
    first: Process,
    _relay: relay::Listening,
}

impl Namespaces {
    /// `sandbox` is the sandbox's own program. `shared` pairs paths of the machine with where the node sees them.
    pub async fn create(sandbox: &Path, shared: Vec<(PathBuf, PathBuf)>, scratch: &Scratch) -> Result<Self> {
        let (users, groups) = (first_id("/etc/subuid").await?, first_id("/etc/subgid").await?);
        let (api_port, socket) = (free_port()?, scratch.join("api.socket"));
        let plan = scratch.join("plan.json");
        fs::write(&plan, serde_json::to_vec(&Plan { shared, api_port, socket: socket.clone() })?)?;
        let mut command = Process::command("unshare");
        command.args([
            "--user",
            "--keep-caps",
            "--mount",
            "--pid",
            "--net",
            "--ipc",
            "--uts",
            "--fork",
            "--mount-proc",
        ]);
        let mut first = Process::start(command.arg(sandbox).env(init::PLAN, plan), &scratch.join("namespaces.log"))?;
        first.until_it_says(init::WAITING).await.context(
            "cannot create user namespaces. It takes `unshare` from util-linux, user.max_user_namespaces above 0, \
             and where the kernel has them, kernel.unprivileged_userns_clone=1 and \
             kernel.apparmor_restrict_unprivileged_userns=0",
        )?;
        map_ids(first.id(), "uid", users).await?;
        map_ids(first.id(), "gid", groups).await?;
        first.until_it_says(init::READY).await?;
        let relay =
            relay::from_host(TcpListener::bind(("127.0.0.1", api_port))?, move || UnixStream::connect(&socket))?;
        Ok(Self { network: Network::Node { process: first.id(), api_port }, first, _relay: relay })
    }

    /// A command for [`Process::start`], which runs as the namespaces' root.
    pub fn as_root(&self, program: &str) -> Command {
        let (mut command, process) = (Process::command("nsenter"), self.first.id());
        command.args([format!("--target={process}"), format!("--pid=/proc/{process}/ns/pid_for_children")]);
        command.args(["--user", "--mount", "--net", "--ipc", "--uts", program]);
        command.env("PATH", format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", init::BIN));
        command
    }
}

/// The start of a range of ids that this file grants to the user.
async fn first_id(file: &str) -> Result<u32> {
    let id = rustix::process::geteuid();
    if id.is_root() {
        return Ok(ROOTS_FIRST_ID);
    }
    let name = output_of(tokio::process::Command::new("id").arg("-un")).await.unwrap_or(id.as_raw().to_string());
    let user = name.trim();
    granted(&fs::read_to_string(file).unwrap_or_default(), &[user, &id.as_raw().to_string()]).with_context(|| {
        format!(
            "{file} gives {user} no range of {IDS} ids. As root, add an unused one, such as with \
             `usermod --add-subuids 100000-165535 --add-subgids 100000-165535 {user}`"
        )
    })
}

fn granted(ranges: &str, names: &[&str]) -> Option<u32> {
    ranges.lines().find_map(|line| {
        let [owner, first, count] = line.trim().split(':').collect::<Vec<_>>()[..] else { return None };
        let first = first.parse().ok().filter(|first| *first > 0)?;
        (names.contains(&owner) && count.parse::<u32>().ok()? >= IDS).then_some(first)
    })
}

async fn map_ids(process: u32, kind: &str, first: u32) -> Result<()> {
    if rustix::process::geteuid().is_root() {
        let written = fs::write(format!("/proc/{process}/{kind}_map"), format!("0 {first} {IDS}\n"));
        ensure!(written.is_ok(), "cannot use the {IDS} ids from {first} on: a container may have too few ids");
        return Ok(());
    }
    let mut command = tokio::process::Command::new(format!("new{kind}map"));
    let mapped = output_of(command.args([process, 0, first, IDS].map(|number| number.to_string()))).await;
    mapped.map(drop).with_context(|| format!("cannot map ids; it takes new{kind}map, from the package uidmap"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_must_be_the_users_large_enough_and_without_the_real_root() {
        let ranges = "other:100000:65536\nana:200000:1000\nana:0:65536\nbroken\n1000:300000:65536\n";
        assert_eq!(granted(ranges, &["ana", "1000"]), Some(300_000));
        assert_eq!(granted(ranges, &["ana", "1001"]), None);
    }
}
