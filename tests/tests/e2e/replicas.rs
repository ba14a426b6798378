//! Replicas that come and go, stored objects that cannot be read, and the uninstall.

use std::{pin::pin, sync::Arc};

use futures::TryStreamExt;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;
use sparkgate::{Client, State};
use sparkgate_sandbox::{
    process::{Process, Scratch},
    proxy::Fault,
};
use sparkgate_tests::{Job, Play, World, eventually, exited, http, program, says};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

/// Passes each connection to the next of the addresses, as a Service does.
async fn balancer(backends: Arc<Mutex<Vec<String>>>) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let task = tokio::spawn(async move {
        while let Ok((mut caller, _)) = listener.accept().await {
            backends.lock().rotate_left(1);
            let backend = backends.lock()[0].replace("http://", "");
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(backend).await?).await
            });
        }
    });
    (url, AbortOnDropHandle::new(task))
}

#[tokio::test]
async fn a_rolling_restart_fails_no_call_and_a_watch_and_a_log_go_on() {
    let archive = Scratch::new().unwrap();
    let flags = format!("--shutdown-delay 5s --log-archive {}", archive.path().display());
    let world = World::setup().flags(&flags).start().await;
    let (mut first, mut second) = (world.replica().await, world.replica().await);
    let backends = Arc::new(Mutex::new(vec![first.url.clone(), second.url.clone()]));
    let (url, _balancer) = balancer(backends.clone()).await;
    let app = Client::new(&url).unwrap().application(&world.namespace, "long");
    let run = world.run("long", &Job::quick().endless()).await;
    let log = app.logs(&sparkgate::LogsParams { follow: true, ..Default::default() });
    let (verdict, log) = (app.wait(&run.run_id), log.map_ok(|chunk| chunk.text).try_collect::<String>());

    let roll = async {
        for replica in [&mut first, &mut second] {
            replica.signal(Signal::TERM);
            let is_ready = async || http().get(format!("{}/readyz", replica.url)).send().await.unwrap().status() == 200;
            eventually("it to turn unready", async || (!is_ready().await).then_some(())).await;
            backends.lock().retain(|backend| *backend != replica.url);
            replica.stopped().await;
            replica.resume().await;
            backends.lock().push(replica.url.clone());
        }
        world.cancel(&run).await;
    };
    // These are never repeated, so each must be answered at the first try.
    let calls = async {
        for number in 0.. {
            let route = format!("{url}/v1/namespaces/{}/applications/job-{}", world.namespace, number % 4);
            let replace = http().post(format!("{route}/replace")).header("idempotency-key", number);
            assert_eq!(replace.body(Job::quick().text()).send().await.unwrap().status(), 202);
            let wait = http().get(format!("{route}?until=running&waitSeconds=1"));
            assert_eq!(wait.send().await.unwrap().status(), 200);
        }
    };
    let (verdict, log, ()) = tokio::select! {
        ended = async { tokio::join!(verdict, log, roll) } => ended,
        () = pin!(calls) => unreachable!(),
    };
    assert_eq!(verdict.unwrap().state, State::Cancelled);
    let log = log.unwrap();
    assert_eq!(log.matches(log.lines().next().unwrap()).count(), 1, "{log}");
    world.witness.assert_no_overlap().await;
}

#[tokio::test]
async fn a_call_in_flight_is_answered_and_a_leader_keeps_its_lease_until_its_create_has_ended() {
    let mut world = World::setup().proxied().flags("--lease-duration 1h").start().await;
    let successor = world.replica().await;
    world.proxy().inject([Fault::Silence.on("create", "sparkapplications"), Fault::Silence.on("get", "sparkruns")]);
    let run = world.submit("job", &Job::quick()).await;
    let call = tokio::spawn(world.request("GET", "job?idempotencyKey=unknown").send());
    let in_flight =
        || world.proxy().count("create", "sparkapplications") > 0 && world.proxy().count("get", "sparkruns") > 0;
    eventually("both to be in flight", async || in_flight().then_some(())).await;
    world.gateway.signal(Signal::TERM);
    assert_eq!(call.await.unwrap().unwrap().status(), 503);
    assert!(!successor.leads());
    world.gateway.stopped().await;
    world.client = Client::new(&successor.url).unwrap();
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_does_nothing_when_it_wakes() {
    let mut world = World::setup().proxied().flags("--lease-duration 2s").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let successor = world.replica().await;
    world.gateway.signal(Signal::STOP);
    world.client = Client::new(&successor.url).unwrap();
    let next = world.running(&world.replace("job", &Job::quick().endless()).await).await;
    let writes = |world: &World| world.proxy().count("create update patch delete", "sparkslots sparkapplications pods");
    let before = writes(&world);
    world.gateway.signal(Signal::CONT);
    world.client = Client::new(&world.gateway.url).unwrap();
    world.ends(&run, "REPLACED REPLACE_REQUESTED").await;
    world.until(&next, |run| run.state == State::Running && !run.stale).await;
    assert!(successor.leads() && writes(&world) == before);
}

#[tokio::test]
async fn a_slot_that_cannot_be_read_affects_only_its_own_name() {
    let mut world = World::start().await;
    let [later, odd] =
        [world.run("later", &Job::quick().endless()).await, world.run("odd", &Job::quick().endless()).await];
    world.slots().patch("later", json!({"spec": {"format": 2}})).await;
    // The schema allows this time, and the gateway's type for times does not.
    world
        .slots()
        .create(json!({"apiVersion": "sparkgate.dev/v1", "kind": "SparkSlot", "metadata": {"name": "broken"},
        "spec": {"format": 1, "runs": [], "lastAcceptedAt": "9999-12-31T23:59:59Z"}}))
        .await;
    world.gateway.kill();
    world.gateway.resume().await;
    for name in ["later", "broken"] {
        let problem: sparkgate::Problem = world.request("GET", name).send().await.unwrap().json().await.unwrap();
        assert!(problem.status == 503 && problem.detail.contains("cannot decode"), "{problem}");
    }
    world.ends(&world.replace("odd", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(world.now(&odd).await.state, State::Replaced);
    assert_eq!(world.client.list(&Default::default()).await.unwrap().runs.len(), 1);
    assert!(world.applications().get("later").await.unwrap()["metadata"]["finalizers"].is_array());
    world.slots().patch("later", json!({"spec": {"format": 1}})).await;
    assert_eq!(world.until(&later, |run| !run.stale).await.state, State::Running);
}

#[tokio::test]
async fn an_application_that_cannot_be_read_makes_only_its_own_run_stale() {
    let mut definitions = sparkgate_sandbox::crds::gateway().unwrap();
    definitions.push(sparkgate_sandbox::crds::untyped("sparkoperator.k8s.io/v1beta2", "SparkApplication"));
    let plane = sparkgate_sandbox::control_plane::ControlPlane::start(&definitions).await.unwrap();
    let play = Play::running(World::setup().on(&plane.access), Job::quick()).await;
    let world = &play.world;
    let unreadable = Job::quick().set("/spec/restartPolicy/onFailureRetries", json!([]));
    assert_eq!(sparkgate_tests::refusal(world.try_submit("odd", "k", &unreadable).await).status, 400);
    let odd = world.submit("odd", &Job::quick()).await;
    world.applications().until_present("odd").await;
    world.applications().set_status("odd", json!({"applicationState": 7})).await;
    world.until(&odd, |run| run.stale).await;
    play.driver("Succeeded", exited(0, "")).await;
    play.ends("SUCCEEDED").await;
}

#[tokio::test]
async fn a_success_waits_until_the_operator_has_reported_its_submission() {
    let play = Play::new(World::setup().flags("--driver-grace 1h"), Job::quick()).await;
    play.create_driver(&["spark-kubernetes-driver"]).await;
    play.driver("Succeeded", exited(0, "")).await;
    play.world.until(&play.run, |run| says(run, "waiting for the operator to report its submission")).await;
    play.report("SUBMITTED", "").await;
    play.ends("SUCCEEDED").await;
}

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

#[tokio::test]
async fn a_listed_namespace_that_has_taken_our_rights_with_it_stops_no_other() {
    let mut world = World::setup().flags("--namespace gone").start().await;
    let token = world.caller("narrow", &["* *.*"]).await;
    let account = json!({"kind": "ServiceAccount", "name": "narrow", "namespace": world.namespace});
    let crds = ["get,list,watch customresourcedefinitions.apiextensions.k8s.io"];
    sparkgate_tests::rbac::grant(&world.kube, "", &world.namespace, account, &crds).await;
    world.gateway.stop().await;
    world.access.for_user(&world.account.kubeconfig, json!({"token": token})).unwrap();
    world.gateway.resume().await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert!(world.gateway.log().contains("in the namespace \"gone\""));
}

#[tokio::test]
async fn a_stray_is_removed_while_the_names_next_run_is_stopping() {
    let world = World::start().await;
    let old = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let stuck = world.run("job", &Job::quick().endless().simulate("stop-takes", "1h")).await;
    world.cancel(&stuck).await;
    world.until(&stuck, |run| says(run, "job-driver")).await;
    let labels =
        json!({"sparkoperator.k8s.io/app-name": "job", "sparkgate.dev/run-id": old.run_id, "spark-role": "driver"});
    world.plant_pod("stray", labels, "0s").await;
    world.pods().until_gone("stray").await;
}
