//! `sparkgate-server release`.

use serde_json::json;
use sparkgate_sandbox::process::Process;
use sparkgate_tests::{Job, World, eventually, program};

#[tokio::test]
async fn release_refuses_while_a_gateway_runs_and_then_frees_every_application() {
    let mut world = World::setup().flags("--lease-duration 1s").start().await;
    world.run("job", &Job::quick().endless()).await;
    world.applications().patch("job", json!({"metadata": {"finalizers": ["a.io/b", "sparkgate.dev/verdict"]}})).await;
    let mut command = Process::command(program("server-under-test"));
    command.args(["release", "--namespace", &world.namespace, "--lease-namespace", &world.namespace, "--kubeconfig"]);
    command.arg(&world.access.kubeconfig);
    let log = world.scratch.join("release.log");
    let mut release = async || {
        let mut process = Process::start(&mut command, &log).unwrap();
        (eventually("its end", async || process.exit_status().unwrap()).await.success(), process.output())
    };
    let (passed, said) = release().await;
    assert!(!passed && said.contains("stop every replica first"), "{said}");
    world.gateway.kill();
    let (passed, said) = release().await;
    assert!(passed && said.contains("Released 1 "), "{said}");
    assert_eq!(world.applications().get("job").await.unwrap()["metadata"]["finalizers"], json!(["a.io/b"]));
    assert_eq!(world.pods().get("job-driver").await.unwrap()["status"]["phase"], "Running");
}
