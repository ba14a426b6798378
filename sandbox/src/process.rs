//! Child processes and scratch folders that go when their owner does, even after `kill -9`.
//!
//! Each has a small shell that reads a pipe from the owner. The kernel closes that pipe however the owner ends.

use std::{
    ffi::OsStr,
    fs::{self, File},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::time::{Instant, sleep};

const STARTUP_LIMIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(25);

/// A program in a process group of its own. Dropping it kills the group.
pub struct Process {
    child: Child,
    log: PathBuf,
    _leash: Option<ChildStdin>,
}

impl Process {
    /// A command for [`Process::start`]. It inherits no setting that could point it at another cluster.
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-"#, "sh"])
            .arg(program);
        command
            .env_clear()
            .envs(["PATH", "JAVA_HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command
    }

    /// Runs the command, with its output appended to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        let command = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        Ok(Self { _leash: child.stdin.take(), child, log: log.into() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    /// Waits until its output has these words.
    pub async fn until_it_says(&mut self, words: &str) -> Result<()> {
        self.until(async |process| process.output().contains(words).then_some(())).await
    }

    /// Waits until `ready` has a value. Fails with the end of the log if the process ends or takes too long.
    pub async fn until<T>(&mut self, mut ready: impl AsyncFnMut(&Self) -> Option<T>) -> Result<T> {
        let deadline = Instant::now() + STARTUP_LIMIT;
        loop {
            if let Some(value) = ready(self).await {
                return Ok(value);
            }
            let fault = self.exit_status()?.map(|status| format!("ended with {status}"));
            if let Some(fault) = fault.or((Instant::now() > deadline).then(|| "did not become ready".into())) {
                return Err(self.failure(&fault));
            }
            sleep(POLL).await;
        }
    }

    /// Waits for its end. Fails with the end of the log unless it exits with 0.
    pub async fn succeeded(&mut self) -> Result<()> {
        loop {
            match self.exit_status()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(self.failure(&format!("ended with {status}"))),
                None => sleep(POLL).await,
            }
        }
    }

    fn failure(&self, fault: &str) -> anyhow::Error {
        let output = self.output();
        let lines: Vec<&str> = output.lines().collect();
        let name = self.log.file_stem().unwrap_or_default().display();
        anyhow!("{name} {fault}:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The shell keeps the group's id in use until now, so it cannot belong to anything else.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// Runs a program to its end, and returns what it printed. A failure carries its complaint.
pub async fn output_of(command: &mut tokio::process::Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// A private temporary folder.
pub struct Scratch {
    path: PathBuf,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::adopt(tempfile::Builder::new().prefix("sparkgate-").tempdir()?.keep())
    }

    /// Takes over a folder that the caller has just made.
    pub fn adopt(path: PathBuf) -> Result<Self> {
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        // The second try is for files that a dying process wrote during the first.
        let script = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", script, "sh"]).arg(&path).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { janitor: janitor.process_group(0).spawn()?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Waiting closes the pipe.
        let _ = self.janitor.wait();
    }
}

/// A loopback port that is free, from below the range that the kernel hands to outgoing connections.
pub fn free_port() -> Result<u16> {
    let candidates = std::iter::repeat_with(|| 10_000 + (uuid::Uuid::new_v4().as_u128() % 20_000) as u16);
    candidates.take(100).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("found no free port")
}
