//! The `sparkgate` program.

use std::process::Stdio;

use serde_json::Value;
use sparkgate_tests::{Job, World, program};
use tokio::{io::AsyncWriteExt, process::Command};

/// The exit code, standard output and standard error.
pub async fn sparkgate(world: &World, args: &str, input: &str) -> (i32, String, String) {
    let mut command = Command::new(program("cli-under-test"));
    command.env("SPARKGATE_SERVER", &world.gateway.url).args(args.split_whitespace()).args(["-n", &world.namespace]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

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
    world.gateway.stop().await;
    let (code, _, error) = sparkgate(&world, "submit job -f - --retry-for 0s", &Job::quick().text()).await;
    assert!(code == 5 && error.contains("--key"), "{error}");
    let (code, _, error) = sparkgate(&world, "submit job -f absent.yaml", "").await;
    assert!(code == 2 && error.contains("absent.yaml"), "{error}");
}
