//! Replicas that come and go.

use std::{pin::pin, sync::Arc};

use futures::TryStreamExt;
use parking_lot::Mutex;
use rustix::process::Signal;

use sparkgate::{Client, State};
use sparkgate_sandbox::{process::Scratch, proxy::Fault};
use sparkgate_tests::{Gateway, Job, World, eventually, http};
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
    eventually("a leader", async || world.gateway.leads().then_some(())).await;
    let successor = world.replica().await;
    world.proxy().inject([Fault::Silence.on("get", "sparkruns")]);
    let reply = world.proxy().hold("create", "sparkapplications");
    let run = world.submit("job", &Job::quick()).await;
    let call = tokio::spawn(world.request("GET", "job?idempotencyKey=unknown").send());
    let in_flight =
        || world.proxy().count("create", "sparkapplications") > 0 && world.proxy().count("get", "sparkruns") > 0;
    eventually("both to be in flight", async || in_flight().then_some(())).await;
    world.gateway.signal(Signal::TERM);
    assert_eq!(call.await.unwrap().unwrap().status(), 503);
    assert!(!successor.leads());
    drop(reply);
    world.gateway.stopped().await;
    world.client = Client::new(&successor.url).unwrap();
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_does_nothing_when_it_wakes() {
    let mut world = World::setup().proxied().flags("--lease-duration 2s").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    // It waits out the leader's short Lease, and takes a long one, which it cannot lose by being slow.
    let flags = format!("--namespace {0} --lease-namespace {0} --lease-duration 1h", world.namespace);
    let successor = Gateway::start(&world.account.kubeconfig, &flags).await;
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
