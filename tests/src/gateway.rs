//! A server process.

use std::path::{Path, PathBuf};

use rustix::process::Signal;
use sparkgate_sandbox::process::{Process, Scratch, free_port};

use crate::{eventually, program};

pub struct Gateway {
    pub url: String,
    program: PathBuf,
    flags: Vec<String>,
    pub(crate) env: Vec<(&'static str, String)>,
    process: Option<Process>,
    scratch: Scratch,
}

impl Gateway {
    /// Starts a server, and waits until it is ready.
    pub async fn start(kubeconfig: &Path, flags: &str) -> Self {
        Self::start_with(kubeconfig, flags, Vec::new()).await
    }

    pub async fn start_with(kubeconfig: &Path, flags: &str, env: Vec<(&'static str, String)>) -> Self {
        let mut gateway = Self::spawn(kubeconfig, flags, env);
        gateway.ready().await;
        gateway
    }

    /// Starts a server that is expected to give up, and returns what it says.
    pub async fn refusal(kubeconfig: &Path, flags: &str) -> String {
        Self::spawn(kubeconfig, flags, Vec::new()).gives_up().await
    }

    pub async fn gives_up(&mut self) -> String {
        assert!(!self.exit().await.success());
        self.log()
    }

    /// Starts a server, and does not wait for it.
    pub fn spawn(kubeconfig: &Path, flags: &str, env: Vec<(&'static str, String)>) -> Self {
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let listen = if flags.contains("--listen") { String::new() } else { format!("--listen {address}") };
        let scheme = if flags.contains("--tls-cert") { "https" } else { "http" };
        let mut flags: Vec<String> =
            flags.split_whitespace().chain(listen.split_whitespace()).map(Into::into).collect();
        flags.push(format!("--kubeconfig={}", kubeconfig.display()));
        let mut gateway = Self {
            url: format!("{scheme}://{address}"),
            program: program("server-under-test"),
            flags,
            env,
            process: None,
            scratch: Scratch::new().unwrap(),
        };
        gateway.launch();
        gateway
    }

    fn launch(&mut self) {
        let mut command = Process::command(&self.program);
        // A kubeconfig of a real cluster may run a credential helper that needs these.
        let is_external = std::env::var_os("SPARKGATE_TEST_KUBECONFIG").is_some();
        command.envs(std::env::vars().filter(|(name, _)| is_external && (name == "HOME" || name.starts_with("AWS_"))));
        command.envs(self.env.clone());
        self.process = Some(Process::start(command.args(&self.flags), &self.scratch.join("gateway.log")).unwrap());
    }

    pub async fn ready(&mut self) {
        sparkgate::install_crypto();
        // A test of TLS checks the certificate itself.
        let http = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
        let url = format!("{}/readyz", self.url);
        let ready = async |_: &Process| http.get(&url).send().await.ok()?.error_for_status().ok();
        self.process.as_mut().unwrap().until(ready).await.unwrap();
    }

    async fn exit(&mut self) -> std::process::ExitStatus {
        let mut process = self.process.take().unwrap();
        eventually("the gateway to exit", async || process.exit_status().unwrap()).await
    }

    /// `kill -9`
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// SIGTERM, and a clean exit.
    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.stopped().await;
    }

    pub async fn stopped(&mut self) {
        assert!(self.exit().await.success());
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal).unwrap();
    }

    /// Starts it again at the same address.
    pub async fn resume(&mut self) {
        self.launch();
        self.ready().await;
    }

    /// Stops it, and starts another build in its place.
    pub async fn switch_to(&mut self, program: &Path) {
        self.stop().await;
        self.program = program.into();
        self.resume().await;
    }

    /// The most memory that it has had resident, in MiB.
    pub fn peak_memory(&self) -> usize {
        self.mebibytes("VmHWM:")
    }

    /// The memory that it has resident now, in MiB.
    pub fn memory(&self) -> usize {
        self.mebibytes("VmRSS:")
    }

    fn mebibytes(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.as_ref().unwrap().id())).unwrap();
        status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse::<usize>().unwrap() / 1024
    }

    /// The sum of the metrics whose name, without `sparkgate_`, and labels begin so.
    pub async fn metric(&self, begins: &str) -> f64 {
        let all = crate::http().get(format!("{}/metrics", self.url)).send().await.unwrap().text().await.unwrap();
        let found = all.lines().filter(|line| line.starts_with(&format!("sparkgate_{begins}")));
        found.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Whether it last said that it leads.
    pub fn leads(&self) -> bool {
        let log = self.log();
        let news = log.lines().rfind(|line| line.contains(" the leader") || line.contains("listening on"));
        self.process.is_some() && news.is_some_and(|line| line.contains("is the leader"))
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.scratch.join("gateway.log")).unwrap_or_default()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("the end of the gateway's log:\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
