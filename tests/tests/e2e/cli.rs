//! The `sparkgate` program.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sparkgate_tests::{
    Job, PATIENCE, World,
    cli::{ended, sparkgate, start, start_anywhere},
    eventually, program,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

#[tokio::test]
async fn the_main_job_works_from_the_command_line() {
    let world = World::start().await;
    let manifest = |job: Job| serde_saphyr::to_string(&job.named("job")).unwrap();
    let (code, out, _) = sparkgate(&world, "submit -f - --key a -o json", &manifest(Job::quick().endless())).await;
    let first = serde_json::from_str::<Value>(&out).unwrap()["run"]["runId"].as_str().unwrap().to_owned();
    assert_eq!(code, 0);
    let (code, _, error) = sparkgate(&world, "submit -f -", &manifest(Job::quick())).await;
    assert!(code == 2 && error.contains("NAME_IN_USE"), "{error}");

    let (code, out, _) = sparkgate(&world, "replace -f - --watch", &manifest(Job::quick().failing())).await;
    assert!(code == 1 && out.contains("DRIVER_FAILED"), "{out}");
    assert_eq!(sparkgate(&world, "watch job --key a", "").await.0, 4);
    assert!(sparkgate(&world, "get job", "").await.1.contains("job-driver (exit code 101)"));
    assert!(sparkgate(&world, &format!("get job --run-id {first} -o yaml"), "").await.1.contains("state: REPLACED"));
    assert_eq!(sparkgate(&world, "list job", "").await.1.lines().count(), 3);
    assert_eq!(sparkgate(&world, "list --state failed", "").await.1.lines().count(), 2);

    assert_eq!(sparkgate(&world, "submit other -f - -w", &Job::quick().text()).await.0, 0);
    sparkgate(&world, "submit other -f - --key b", &Job::quick().endless().text()).await;
    assert_eq!(sparkgate(&world, "cancel other", "").await.0, 2);
    assert_eq!(sparkgate(&world, "cancel other --key b", "").await.0, 0);
    assert_eq!(sparkgate(&world, "watch other", "").await.0, 4);
}

#[tokio::test]
async fn a_call_with_no_answer_exits_5_and_gives_the_key_to_repeat() {
    let mut world = World::start().await;
    let with_tls = format!("list --retry-for 1h --server {}", world.gateway.url.replace("http:", "https:"));
    assert!(sparkgate(&world, &with_tls, "").await.2.contains("try http://"));
    world.gateway.stop().await;
    let (code, _, error) = sparkgate(&world, "submit job -f - --retry-for 0s", &Job::quick().text()).await;
    assert!(code == 5 && error.contains("--key"), "{error}");
    let mut patient = start(&world, "list --retry-for 1h", "").await;
    let mut lines = BufReader::new(patient.stderr.take().unwrap()).lines();
    let notice = tokio::time::timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().unwrap();
    assert!(notice.contains(&world.gateway.url) && notice.ends_with("still trying"), "{notice}");
    let (code, _, error) = sparkgate(&world, "submit job -f absent.yaml", "").await;
    assert!(code == 2 && error.contains("absent.yaml"), "{error}");
}

#[tokio::test]
async fn run_prints_the_log_and_the_status_apart_and_the_same_key_attaches() {
    let world = World::start().await;
    let file = world.scratch.join("result.json");
    let args = format!("run job -f - --key k --result-file {}", file.display());
    let (code, log, status) = sparkgate(&world, &args, &Job::quick().text()).await;
    assert_eq!((code, &log), (0, &sparkgate(&world, "logs job", "").await.1));
    assert!(
        !log.is_empty()
            && status.contains("started run")
            && status.ends_with("SUCCEEDED\n")
            && !status.contains('\x1b'),
        "{status}"
    );
    let result: sparkgate::Run = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(result, world.now(&result).await);

    let (code, again, status) = sparkgate(&world, &format!("{args} --rerun-failed"), &Job::quick().text()).await;
    assert!(code == 0 && again == log && status.contains("attached to run"), "{status}");
    let (_, printed, _) = sparkgate(&world, "run job -f - --key k -o json", &Job::quick().text()).await;
    assert_eq!(serde_json::from_str::<sparkgate::Run>(&printed).unwrap(), result);
    assert_eq!(sparkgate(&world, "run other -f - --result-file /no/such/folder", &Job::quick().text()).await.0, 2);
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn rerun_failed_reruns_a_failure_once_and_never_a_success_even_when_the_failure_has_expired() {
    let world = World::setup().flags("--auth kubernetes").start().await;
    let rights =
        ["* sparkapplications.sparkoperator.k8s.io", "create,delete,get,watch sparkapplications.sparkoperator.k8s.io"];
    for (name, rights) in ["lists", "cannot-list"].into_iter().zip(rights) {
        let token = world.caller(name, &[rights]).await;
        let run = async |flag: &str, job: Job| {
            sparkgate(&world, &format!("run {name} -f - --key k --token {token} {flag}"), &job.text()).await.0
        };
        let drivers = world.witness.all_drivers().await;
        assert_eq!(
            [run("--rerun-failed", Job::quick().failing()).await, run("", Job::quick().failing()).await],
            [1, 1]
        );
        assert_eq!([run("--rerun-failed", Job::quick()).await, run("", Job::quick()).await], [0, 0]);
        if name == "lists" {
            let expired = eventually("the failure's SparkRun", async || world.spark_runs().list().await.pop()).await;
            world.spark_runs().delete(expired["metadata"]["name"].as_str().unwrap()).await;
        }
        assert_eq!(run("--rerun-failed", Job::quick()).await, 0);
        assert_eq!(world.witness.all_drivers().await, drivers + 2);
        assert!(sparkgate(&world, &format!("cancel {name} --key k --token {token}"), "").await.1.contains("SUCCEEDED"));
        assert!(
            sparkgate(&world, &format!("cancel {name} --key typo --token {token}"), "")
                .await
                .2
                .contains("nothing was stopped")
        );
    }
    let (code, _, error) = sparkgate(&world, "list", "").await;
    assert!(code == 2 && error.contains("hint: give a valid token"), "{error}");
}

#[tokio::test]
async fn an_interrupted_run_is_cancelled_unless_it_is_detached() {
    let world = World::start().await;
    for (name, flag, signal, code) in
        [("a", "", Signal::TERM, 4), ("b", "", Signal::INT, 4), ("c", "--detach", Signal::TERM, 5)]
    {
        let child = start(&world, &format!("run {name} -f - {flag}"), &Job::quick().endless().text()).await;
        let run = eventually("the run", async || world.app(name).get(None, &Default::default()).await.ok()).await;
        world.running(&run).await;
        kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), signal).unwrap();
        assert_eq!(ended(child).await.0, code);
        assert_eq!(world.now(&run).await.state.to_string(), if code == 4 { "CANCELLED" } else { "RUNNING" });
    }
}

#[tokio::test]
async fn list_watch_shows_each_names_latest_run_and_then_its_changes_in_line() {
    let world = World::start().await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let run = world.run("job", &Job::quick().endless()).await;
    let mut child = start(&world, "list --watch", "").await;
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let column = lines.next_line().await.unwrap().unwrap().find("STATE").unwrap();
    let mut state = async || lines.next_line().await.unwrap().unwrap()[column..].split(' ').next().unwrap().to_owned();
    assert_eq!(state().await, "RUNNING");
    world.cancel(&run).await;
    while state().await != "CANCELLED" {}
    assert!(sparkgate(&world, "get job", "").await.1.contains("TIME                  STATE      FOR"));
    assert!(sparkgate(&world, "completion bash", "").await.1.contains("--rerun-failed"));
}

/// What the command shows on a terminal of 80 columns.
async fn on_terminal(world: &World, args: &str) -> String {
    let mut terminal = Command::new("python3");
    terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        "sh",
        "-c",
        r#"stty cols 80 rows 24; exec "$@""#,
        "sh",
    ]);
    terminal.arg(program("cli-under-test")).args(args.split(' ')).args([
        "-n",
        &world.namespace,
        "--server",
        &world.gateway.url,
    ]);
    let output = terminal.env("TERM", "xterm").env_remove("NO_COLOR").stdin(Stdio::null()).output().await.unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn on_a_terminal_there_is_colour_and_a_progress_line_and_tables_fit() {
    let world = World::start().await;
    let (manifest, name) = (world.scratch.join("job.json"), "revenue-by-region-and-product-line-2026-01-31-4f2a9c1b7e");
    std::fs::write(&manifest, Job::quick().simulate("runs-for", "2s").text()).unwrap();
    let shown = on_terminal(&world, &format!("run job -f {}", manifest.display())).await;
    assert!(shown.contains("\x1b[32mSUCCEEDED") && shown.contains("/job is "), "{shown:?}");

    let run = world.ends(&world.submit(name, &Job::quick().failing()).await, "FAILED DRIVER_FAILED").await;
    let nightly = Job::quick().every("1h", "Allow").text();
    sparkgate(&world, &format!("schedule apply {} -f -", &name[..39]), &nightly).await;
    for (args, kept) in [("list", "4f2a9c1b7e"), (&format!("list {name}"), &run.run_id), ("schedule list", "line-2026")]
    {
        let table = on_terminal(&world, args).await;
        let plain = ["\x1b[31m", "\x1b[32m", "\x1b[0m"].iter().fold(table, |text, colour| text.replace(colour, ""));
        assert!(plain.contains(kept) && plain.lines().all(|line| line.chars().count() <= 80), "{plain}");
    }
    assert!(sparkgate(&world, "list", "").await.1.contains(&format!("{name}  {}", run.run_id)), "a pipe gets it all");
}

#[tokio::test]
async fn a_manifest_that_cannot_be_read_gets_its_line_and_cause() {
    let world = World::start().await;
    let good = "apiVersion: a/v1\nkind: K\nmetadata:\n  labels: {}\n";
    for (manifest, cause) in [
        (good.replace("  ", "\t"), "line 4 is indented with a tab"),
        (format!("```yaml\n{good}```\n"), "line 1 is a Markdown fence"),
        ("# nothing\n".into(), "standard input: INVALID_MANIFEST: the manifest is empty"),
        (good.into(), "the manifest has no metadata.name"),
    ] {
        let (code, _, error) = sparkgate(&world, "submit -f -", &manifest).await;
        assert!(code == 2 && error.contains(cause), "{error}");
    }
    let yaml = serde_saphyr::to_string(&Job::quick().0).unwrap() + "metadata: {name: other, name: no}\n";
    let file = world.scratch.join("windows.yaml");
    std::fs::write(&file, Vec::from_iter(format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let (code, out, error) = sparkgate(&world, &format!("submit -f {}", file.display()), "").await;
    assert!(code == 0 && out.contains("  no  ") && error.contains("duplicate key"), "{out}{error}");
}

#[tokio::test]
async fn no_control_character_of_a_manifest_reaches_the_terminal() {
    let world = World::start().await;
    let odd = "a\x1b[2J\r\u{9b}\x7f\nforged";
    let job = Job::quick()
        .set(&format!("/spec/{odd}"), "x")
        .set("/metadata/annotations/note", odd)
        .set("/spec/arguments", vec![odd]);
    let manifest = job.text().replace('\u{9b}', "\\u009b").replace('\x7f', "\\u007f");
    for flags in ["--strict", "--dry-run", "--dry-run -o json", "--dry-run -o yaml"] {
        let (_, out, error) = sparkgate(&world, &format!("submit job -f - {flags}"), &manifest).await;
        assert!(error.contains(r"spec.a\u{1b}[2J\r\u{9b}\u{7f}\nforged: unknown field"), "{error:?}");
        assert!(!out.contains(|c: char| c.is_control() && c != '\n'), "{out:?}");
        if flags.contains("-o") {
            assert_eq!(serde_saphyr::from_str::<Value>(&out).unwrap()["manifest"]["spec"]["arguments"][0], odd);
        }
    }
}

#[tokio::test]
async fn a_name_is_found_in_any_namespace_and_a_cancel_that_stops_nothing_says_so() {
    let world = World::setup().flags("--namespace default").start().await;
    let (namespace, name) = (&world.namespace, &format!("job-{}", world.namespace));
    let anywhere = async |args: String| ended(start_anywhere(&world, &args, "").await).await;
    let run = world.run(name, &Job::quick().endless()).await;
    assert!(anywhere(format!("list {name}")).await.1.contains(&run.run_id));
    assert!(anywhere(format!("get {namespace}/{name}")).await.1.contains(&run.run_id));
    assert_eq!(anywhere(format!("get {namespace}/{name} -n default")).await.0, 2);

    let remedy = format!("cancel {namespace}/{name} --run-id {}", run.run_id);
    for slip in [format!("{namespace}/{name} --key typo"), format!("{name} --key {}", run.idempotency_key)] {
        for (flag, wanted) in [("", 0), ("--must-stop", 2)] {
            let (code, out, error) = anywhere(format!("cancel {slip} {flag}")).await;
            assert_eq!((code, &*out), (wanted, ""), "{error}");
            assert!(error.contains("nothing was stopped") && error.trim_end().ends_with(&remedy), "{error}");
        }
    }
    assert_eq!(anywhere(format!("{remedy} --must-stop")).await.0, 0);
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(anywhere(format!("{remedy} --must-stop")).await.0, 0, "a repeated command still succeeds");
}
