//! The first process of a real node's namespaces. It lays out their files and network, leads to the API server,
//! and reaps orphans. All that the node writes is in memory, so nothing is left when this process ends.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::{fd::AsRawFd, unix::net::UnixListener},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change},
    process::{Gid, Uid, WaitOptions},
    thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};
use serde::{Deserialize, Serialize};

use super::relay;
use crate::stand_in::NODE;

/// The node's address, where DNS is served too. The files in `node/` repeat it.
pub const NODE_ADDRESS: &str = "10.200.0.1";
/// The address of the `kubernetes` service. There is no kube-proxy, so other services must be headless.
pub const API_ADDRESS: &str = "10.96.0.1";
/// The variable that makes the sandbox's program play this part. It names a file with the [`Plan`].
pub const PLAN: &str = "SPARKGATE_SANDBOX_NODE_PLAN";
pub const WAITING: &str = "waiting for the map of ids";
pub const READY: &str = "the namespaces are ready";
/// Where the node sees its programs.
pub const BIN: &str = "/run/sandbox/bin";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// Paths of the machine, and where the node sees them.
    pub shared: Vec<(PathBuf, PathBuf)>,
    pub api_port: u16,
    /// Where connections from the host arrive.
    pub socket: PathBuf,
}

/// Returns at once in any other process. Call it before a thread is started: ids change for one thread only.
pub fn run_if_asked() -> Result<()> {
    let Some(plan) = std::env::var_os(PLAN) else { return Ok(()) };
    ensure!(rustix::process::getpid().is_init(), "{PLAN} is for the sandbox's own use");
    let Plan { shared, api_port, socket } = serde_json::from_slice(&fs::read(plan)?)?;
    // These are opened as the user, since the namespaces' root may not enter the user's folders.
    let open =
        |(from, to): (PathBuf, PathBuf)| Ok((File::open(&from).with_context(|| from.display().to_string())?, to));
    let shared: Vec<(File, PathBuf)> = shared.into_iter().map(open).collect::<Result<_>>()?;
    let from_host = UnixListener::bind(socket)?;
    become_root()?;
    lay_out_files(&shared).context("cannot mount the node's folders")?;
    lay_out_network().context("cannot set up the node's network")?;

    let api_server = move || TcpStream::connect(("127.0.0.1", api_port));
    let from_pods = TcpListener::bind((API_ADDRESS, 443))?;
    thread::spawn(move || relay::forward(from_host.incoming(), api_server));
    thread::spawn(move || relay::forward(from_pods.incoming(), api_server));
    println!("{READY}");
    loop {
        if rustix::process::wait(WaitOptions::empty()).is_err() {
            thread::sleep(Duration::from_millis(200));
        }
    }
}

fn become_root() -> Result<()> {
    println!("{WAITING}");
    while fs::read("/proc/self/gid_map")?.is_empty() {
        thread::sleep(Duration::from_millis(5));
    }
    set_thread_groups(&[])?;
    set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
    Ok(set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?)
}

fn lay_out_files(shared: &[(File, PathBuf)]) -> Result<()> {
    rustix::process::umask(0o022.into());
    mount_change("/", MountPropagationFlags::SHARED | MountPropagationFlags::REC)?;
    for folder in ["/run", "/tmp", "/var/lib", "/var/log"] {
        mount("tmpfs", folder, "tmpfs", MountFlags::empty(), None).context(folder)?;
    }
    for (source, target) in shared {
        if source.metadata()?.is_dir() {
            fs::create_dir_all(target)?;
        } else {
            fs::create_dir_all(target.parent().unwrap_or(Path::new("/")))?;
            File::create(target)?;
        }
        let bound = mount_bind_recursive(format!("/proc/self/fd/{}", source.as_raw_fd()), target);
        bound.with_context(|| target.display().to_string())?;
    }
    Ok(())
}

fn lay_out_network() -> Result<()> {
    rustix::system::sethostname(NODE.as_bytes())?;
    // A setting of this network alone. The DNS server runs as the user, and needs port 53.
    fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0")?;
    let addresses = [NODE_ADDRESS, API_ADDRESS].map(|address| format!("address add {address}/32 dev lo"));
    for words in addresses.iter().map(String::as_str).chain(["link set lo up"]) {
        let status = Command::new(format!("{BIN}/busybox")).arg("ip").args(words.split(' ')).status()?;
        ensure!(status.success(), "ip {words} failed");
    }
    Ok(())
}
