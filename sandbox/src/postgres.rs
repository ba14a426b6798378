//! A real Postgres on loopback, for the history's tests and benchmark.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use rustix::process::{Signal, geteuid};

use crate::{
    process::{Process, Scratch, free_port},
    tools,
};

/// With this in its URL, a test can see that no log repeats it.
pub const PASSWORD: &str = "a-secret-of-the-database";

/// Dropping it ends the server and removes its data.
pub struct Postgres {
    process: Option<Process>,
    programs: PathBuf,
    port: u16,
    scratch: Scratch,
}

impl Postgres {
    pub async fn start() -> Result<Self> {
        let mut server = Self::new().await?;
        let mut initdb = Process::command("sh");
        initdb.args(["-c", &format!("{} {}", not_as_root(), INITDB)]);
        server.launch(initdb, "initdb.log")?.succeeded().await?;
        server.resume().await?;
        Ok(server)
    }

    /// A server whose data is on a file system of this size, which only it has mounted. It needs user namespaces, and
    /// cannot be resumed.
    pub async fn start_on_small_disk(mebibytes: u32) -> Result<Self> {
        let mut server = Self::new().await?;
        fs::create_dir(server.scratch.join("data"))?;
        let mount = format!("mount -t tmpfs -o size={mebibytes}m,mode=700 none data");
        let mut command = Process::command("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c"]);
        command.arg(format!("{mount} && {AS_ANOTHER_USER} {INITDB} && exec {AS_ANOTHER_USER} {SERVE}"));
        server.serve(command).await?;
        Ok(server)
    }

    async fn new() -> Result<Self> {
        let scratch = Scratch::new()?;
        fs::write(scratch.join("password"), PASSWORD)?;
        Ok(Self { process: None, programs: tools::postgres().await?, port: free_port()?, scratch })
    }

    fn launch(&self, mut command: Command, log: &str) -> Result<Process> {
        command.current_dir(self.scratch.path()).env("PROGRAMS", &self.programs).env("PGPORT", self.port.to_string());
        Process::start(&mut command, &self.scratch.join(log))
    }

    async fn serve(&mut self, command: Command) -> Result<()> {
        let mut process = self.launch(command, "postgres.log")?;
        let mut probe = tokio::process::Command::new(self.programs.join("pg_isready"));
        probe.env_clear().args([
            "--quiet",
            "--username=postgres",
            "--host=127.0.0.1",
            &format!("--port={}", self.port),
        ]);
        process.until(async |_| probe.status().await.ok()?.success().then_some(())).await?;
        self.process = Some(process);
        Ok(())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Of a database on this server, or behind another port that leads to it.
    pub fn url(port: u16, database: &str) -> String {
        format!("postgres://postgres:{PASSWORD}@127.0.0.1:{port}/{database}")
    }

    /// Its data folder, as the server sees it.
    pub fn data(&self) -> PathBuf {
        let root = self.process.as_ref().map_or("/".into(), |process| format!("/proc/{}/root", process.id()));
        format!("{root}{}", self.scratch.join("data").display()).into()
    }

    /// Ends it without a checkpoint, so that it must recover when it is resumed.
    pub async fn crash(&mut self) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        process.signal(Signal::QUIT)?;
        process.succeeded().await
    }

    /// Starts it again, with its data and at its port.
    pub async fn resume(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "it is running");
        let mut command = Process::command("sh");
        command.args(["-c", &format!("exec {} {SERVE}", not_as_root())]);
        self.serve(command).await
    }
}

impl Drop for Postgres {
    /// Each of its processes has a group of its own, so only it can end them. It also frees its shared memory.
    fn drop(&mut self) {
        let Some(process) = &mut self.process else { return };
        let _ = process.signal(Signal::QUIT);
        while matches!(process.exit_status(), Ok(None)) {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}

const INITDB: &str = r#""$PROGRAMS/initdb" --pgdata=data --username=postgres --pwfile=password --auth=scram-sha-256 \
    --encoding=UTF8 --no-locale --no-sync --wal-segsize=1"#;
const SERVE: &str = r#""$PROGRAMS/postgres" -D data -c listen_addresses=127.0.0.1 -c unix_socket_directories="#;
/// Postgres refuses to run as root. In a user namespace root has another id, and keeps its files.
const AS_ANOTHER_USER: &str = "unshare --map-user=1000 --map-group=1000";

fn not_as_root() -> &'static str {
    if geteuid().is_root() { AS_ANOTHER_USER } else { "" }
}
