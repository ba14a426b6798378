//! `sparkgate-sandbox up --node real`, as a program.

use std::{collections::BTreeSet, fs, path::Path};

use rustix::process::Signal;
use sparkgate::{Client, State};
use sparkgate_sandbox::process::{Process, Scratch, free_port};
use sparkgate_tests::{Job, eventually, program};

/// Starts it through `wrapper`, with all its temporary files in the scratch folder. It gets an empty Spark, since
/// these tests need none.
fn start(scratch: &Scratch, wrapper: &[&str], port: u16) -> Process {
    fs::create_dir_all(scratch.join("spark/bin")).unwrap();
    fs::write(scratch.join("spark/bin/spark-submit"), "").unwrap();
    fs::create_dir(scratch.join("tmp")).unwrap();
    let mut command = Process::command("env");
    command.args(wrapper).arg(program("sparkgate-sandbox"));
    command.args(["up", "--node", "real", "--stop-after", "5m", "--listen", &format!("127.0.0.1:{port}")]);
    command.envs(std::env::vars_os()).env("SPARK_HOME", scratch.join("spark")).env("TMPDIR", scratch.join("tmp"));
    Process::start(&mut command, &scratch.join("log")).unwrap()
}

/// Each process's id, its parent's, and its user namespace.
fn processes() -> Vec<(u32, u32, String)> {
    let read = |folder: &Path| {
        let status = fs::read_to_string(folder.join("status")).ok()?;
        let number = |key: &str| status.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok());
        let namespace = fs::read_link(folder.join("ns/user")).ok().filter(|_| !status.contains("(zombie)"))?;
        Some((number("Pid:")?, number("PPid:")?, namespace.display().to_string()))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| read(&entry.path())).collect()
}

#[tokio::test]
async fn it_serves_the_host_and_leaves_nothing_even_when_it_is_killed() {
    let settings = [
        "/proc/self/mountinfo",
        "/proc/sys/vm/overcommit_memory",
        "/proc/sys/kernel/panic",
        "/proc/sys/net/ipv4/ip_forward",
    ];
    let machine = || settings.map(|file| fs::read_to_string(file).unwrap());
    let (before, scratch, port) = (machine(), Scratch::new().unwrap(), free_port().unwrap());
    let mut sandbox = start(&scratch, &[], port);
    sandbox.until_it_says("It stops at Ctrl-C").await.unwrap();
    let job = Client::new(&format!("http://127.0.0.1:{port}")).unwrap().application("default", "job");
    job.submit("key", Job::quick().endless().text(), &Default::default()).await.unwrap();
    let runs = async || job.get(None, &Default::default()).await.ok().filter(|run| run.state == State::Running);
    eventually("the driver to run", runs).await;

    let ours = fs::read_link("/proc/self/ns/user").unwrap().display().to_string();
    let children =
        processes().into_iter().filter(|(_, parent, namespace)| *parent == sandbox.id() && *namespace != ours);
    let namespaces: BTreeSet<String> = children.map(|(.., namespace)| namespace).collect();
    assert_eq!(namespaces.len(), 1);
    sandbox.signal(Signal::KILL).unwrap();
    let is_clean = async || {
        let any_runs = processes().iter().any(|(.., namespace)| namespaces.contains(namespace));
        (!any_runs && fs::read_dir(scratch.join("tmp")).unwrap().next().is_none()).then_some(())
    };
    eventually("its processes and files to go", is_clean).await;
    assert_eq!(machine(), before);
}

#[tokio::test]
async fn it_says_what_is_missing() {
    let no_more_namespaces = "echo 0 >/proc/sys/user/max_user_namespaces; exec \"$@\"";
    for (wrapper, words) in [
        (&["unshare", "--map-root-user", "sh", "-c", no_more_namespaces, "sh"][..], "cannot create user namespaces"),
        (&["unshare", "--map-user=54321", "--map-group=54321"], "/etc/subuid gives 54321 no range"),
        (&["SPARKGATE_SANDBOX_BIN=/none"], "/none/kubelet does not exist"),
    ] {
        let scratch = Scratch::new().unwrap();
        let failure = start(&scratch, wrapper, 0).succeeded().await.unwrap_err().to_string();
        assert!(failure.contains(words), "{failure}");
    }
}
