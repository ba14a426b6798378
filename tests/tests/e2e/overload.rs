//! Floods and slow clients get 429 or are cut off, and take nothing from anyone else.

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use sparkgate::{ErrorReason, Problem, v1};
use sparkgate_sandbox::{proxy::Fault, stand_in::Type};
use sparkgate_tests::{DeadWebhook, Job, World, eventually, http, own_cluster, status};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

async fn assert_overloaded(response: reqwest::Response, flag: &str) {
    assert_eq!((response.status().as_u16(), response.headers()["retry-after"].to_str().unwrap()), (429, "1"));
    let problem: Problem = response.json().await.unwrap();
    assert!(problem.retryable && problem.detail.contains(flag), "{problem}");
}

async fn open(world: &World, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(world.gateway.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// All that the server sends before it closes the connection.
async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    tokio::time::timeout(sparkgate_tests::PATIENCE, stream.read_to_string(&mut text)).await.unwrap().unwrap();
    text
}

/// A Submit whose body never comes. It holds its place once the server has asked for the body.
async fn stalled(world: &World, namespace: &str, name: &str) -> Option<TcpStream> {
    let path = format!("/v1/namespaces/{namespace}/applications/{name}/submit");
    let head = format!("POST {path} HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n");
    let (mut stream, mut status) = (open(world, &head).await, [0; 12]);
    stream.read_exact(&mut status).await.unwrap();
    status.ends_with(b"100").then_some(stream)
}

async fn flood(world: &World, namespace: &str, name: impl Fn(usize) -> String) -> Vec<TcpStream> {
    let mut held = Vec::new();
    while let Some(stream) = stalled(world, namespace, &name(held.len())).await {
        held.push(stream);
        assert!(held.len() < 100, "the flood meets no limit");
    }
    held
}

#[tokio::test]
async fn a_flooded_name_or_namespace_leaves_room_for_others_and_a_cancel_gets_through() {
    let world = World::setup().flags("--max-calls 24 --read-timeout 1h").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let elsewhere = flood(&world, "elsewhere", |number| format!("job-{number}")).await;
    let one_name = flood(&world, &world.namespace, |_| "job".into()).await;
    assert_eq!((elsewhere.len(), one_name.len()), (12, 4));
    assert_overloaded(world.request("GET", "job").send().await.unwrap(), "this name").await;
    let mut grpc = world.grpc().await;
    let get = v1::GetRequest { namespace: world.namespace.clone(), name: "job".into(), ..Default::default() };
    assert_eq!(Problem::from_status(&grpc.get(get).await.unwrap_err()).unwrap().reason, ErrorReason::Overloaded);
    let other = world.request("POST", "other/submit").header("idempotency-key", "k").body(Job::quick().text());
    assert_eq!(other.send().await.unwrap().status(), 202);

    let mut all = vec![elsewhere, one_name];
    for namespace in ["a", "b", "c", "d", "e"] {
        all.push(flood(&world, namespace, |number| format!("job-{number}")).await);
    }
    assert_overloaded(world.request("GET", "other").send().await.unwrap(), "the gateway has used all of --max-calls")
        .await;
    let cancel = world.request("POST", &format!("job/cancel?runId={}", run.run_id));
    assert_eq!(cancel.send().await.unwrap().status(), 202);
    world.pods().until_gone("job-driver").await;
    drop(all);
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn a_cancel_overtakes_the_calls_that_are_stuck_on_its_name() {
    let world = World::setup().proxied().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let reads = world.proxy().count("get", "sparkruns");
    world.proxy().inject([Fault::Silence.on("get", "sparkruns")]);
    let replace =
        |key: usize| world.request("POST", "job/replace").header("idempotency-key", key).body(Job::quick().text());
    let mut stuck: FuturesUnordered<_> = (0..20).map(|key| tokio::spawn(replace(key).send())).collect();
    eventually("a call to be stuck", async || (world.proxy().count("get", "sparkruns") > reads).then_some(())).await;
    tokio::select! {
        cancelled = world.cancel(&run) => assert_eq!(cancelled.run.unwrap().state, sparkgate::State::Stopping),
        _ = stuck.by_ref().skip(1).into_future() => panic!("the Cancel has waited its turn"),
    }
}

#[tokio::test]
async fn large_bodies_in_flight_are_bounded_and_leave_room_for_other_namespaces() {
    let world = World::setup().flags("--max-manifest-mib 24 --read-timeout 1h").start().await;
    let mut held = Vec::<TcpStream>::new();
    let large = Job::quick().set("/spec/arguments", json!(["x".repeat(400_000)])).text();
    let post = async |path: &str| {
        world
            .raw("POST", &format!("/v1/namespaces/{path}/submit?dryRun=true"))
            .body(large.clone())
            .send()
            .await
            .unwrap()
    };
    // A body that is refused while a probe has the room never asks again, so each round brings another.
    let refused = async || {
        let path = format!("/v1/namespaces/elsewhere/applications/job-{}/submit", held.len());
        let head = format!("POST {path} HTTP/1.1\r\nhost: a\r\ncontent-length: 500001\r\n\r\n");
        held.push(open(&world, &(head + &"x".repeat(500_000))).await);
        Some(post("elsewhere/applications/job").await).filter(|answer| answer.status() == 429)
    };
    assert_overloaded(eventually("the bodies to count", refused).await, "--max-manifest-mib").await;
    assert_eq!(post(&format!("{}/applications/job", world.namespace)).await.status(), 200);
}

#[tokio::test]
async fn streams_are_bounded_and_one_that_closes_frees_its_place() {
    let world = World::setup().flags("--max-streams 6").start().await;
    let run = world.submit("job", &Job::quick().endless()).await;
    let watch = async || world.request("GET", "job/watch").send().await.unwrap();
    let held = [watch().await, world.request("GET", "job/logs?follow=true").send().await.unwrap()];
    assert_eq!(held.each_ref().map(|response| response.status()), [200, 200]);
    assert_overloaded(watch().await, "--max-streams").await;
    assert_overloaded(world.request("GET", "job?until=final").send().await.unwrap(), "--max-streams").await;
    assert!(!world.now(&run).await.is_final);
    drop(held);
    eventually("a free place", async || (watch().await.status() == 200).then_some(())).await;
}

#[tokio::test]
async fn past_the_limit_on_connections_only_cancels_and_probes_are_served() {
    let world = World::setup().flags("--max-connections 4 --read-timeout 1h").start().await;
    let run = world.submit("job", &Job::quick().endless()).await;
    let _held = flood(&world, "elsewhere", |number| format!("job-{number}")).await;
    assert_overloaded(world.request("GET", "job").send().await.unwrap(), "--max-connections").await;
    assert_eq!(world.raw("GET", "/readyz").send().await.unwrap().status(), 200);
    assert_eq!(world.request("POST", &format!("job/cancel?runId={}", run.run_id)).send().await.unwrap().status(), 202);
}

#[tokio::test]
async fn slow_heads_slow_bodies_and_idle_connections_are_closed_and_a_quiet_watch_is_not() {
    let world = World::setup().flags("--read-timeout 1s --idle-timeout 2s").start().await;
    world.run("job", &Job::quick().endless()).await;
    let mut watch = world.request("GET", "job/watch").send().await.unwrap();
    let probe = "GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n";
    assert_eq!(rest_of(open(&world, "").await).await, "");
    assert_eq!(rest_of(open(&world, "GET /healthz HT").await).await, "");
    assert!(rest_of(open(&world, &format!("{probe}GET /healthz HT")).await).await.starts_with("HTTP/1.1 200"));
    assert!(rest_of(stalled(&world, &world.namespace, "job").await.unwrap()).await.contains("HTTP/1.1 408"));
    // A comment is the keep-alive.
    while !watch.chunk().await.unwrap().expect("the watch was closed").starts_with(b":") {}
    let huge = http().get(format!("{}/healthz", world.gateway.url)).header("x-padding", "a".repeat(300_000));
    assert!(huge.send().await.map_or(true, |response| response.status() == 431));
}

#[tokio::test]
async fn creates_that_hang_in_one_namespace_delay_no_other() {
    let plane = own_cluster().await;
    let plain = World::setup().on(&plane.access).start().await;
    let slow = format!("{}-slow", plain.namespace);
    plain.global(Type("v1", "Namespace")).create(json!({"metadata": {"name": slow}})).await;
    let world = World::setup().on(&plane.access).proxied().flags(&format!("--namespace {slow}")).start().await;
    let submit = async |name: &str| {
        let submitted =
            world.client.application(&slow, name).submit("k", Job::quick().text(), &Default::default()).await;
        submitted.unwrap().run.unwrap()
    };
    let _webhook = DeadWebhook::on(&world, &slow, "Fail", 30, "CREATE", "sparkapplications").await;
    futures::future::join_all((0..150).map(async |number| submit(&format!("job-{number}")).await)).await;
    let creates = || world.proxy().count("create", "sparkapplications");
    eventually("the creates to hang", async || (creates() >= 3).then_some(())).await;
    world.submit("job", &Job::quick()).await;
    world.applications().until_present("job").await;
    let of_slow = sparkgate::ListParams { namespace: Some(slow), page_size: Some(200), ..Default::default() };
    let runs = world.client.list(&of_slow).await.unwrap().runs;
    assert!(runs.iter().all(|run| status(run) != "PENDING CREATE_RETRYING"), "it has waited for one to time out");
    assert!(creates() < 150, "the backlog has taken more than its share");
}

#[tokio::test]
async fn callers_without_a_token_or_a_right_use_up_nobody_elses_places() {
    let world = World::setup().flags("--auth kubernetes --max-calls 8 --read-timeout 1h").start().await;
    let run = world.submit("job", &Job::quick().endless()).await;
    let (mut held, mut status) = (Vec::new(), [0; 12]);
    for token in ["none".into(), world.caller("stranger", &[]).await] {
        let path = format!("/v1/namespaces/{}/applications/job/cancel", world.namespace);
        let head = format!(
            "POST {path} HTTP/1.1\r\nauthorization: Bearer {token}\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n"
        );
        for _ in 0..10 {
            held.push(open(&world, &head).await);
            held.last_mut().unwrap().read_exact(&mut status).await.unwrap();
        }
    }
    assert!(status.ends_with(b"429"));
    let cancel = sparkgate::CancelParams { run_id: Some(run.run_id), ..Default::default() };
    let impatient = world.client.clone().with_patience(std::time::Duration::ZERO);
    impatient.application(&world.namespace, "job").cancel(&cancel).await.unwrap();
}
