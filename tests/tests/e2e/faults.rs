//! Guarantee 6: nothing is created, deleted or judged on a failed read, and all converges afterwards.

use futures::future::join_all;
use serde_json::{Value, json};
use sparkgate::{Client, Problem, State};
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{DRIVER, Job, Operator, Play, World, eventually, exited, says, status};

const READS: &str = "get list watch";
const WRITES: &str = "create patch delete";
const CLUSTER: &str = "pods sparkapplications";

/// While reads of one resource fail: a job ends, a job is cancelled, one is replaced, and a deadline passes.
async fn outage(fault: Fault, resource: &str) {
    let world = World::setup().proxied().flags("--lease-duration 4s").start().await;
    let endless = Job::quick().endless();
    let [healthy, ending, cancelled, replaced] = <[_; 4]>::try_from(
        join_all(["healthy", "ending", "cancelled", "replaced"].map(|name| world.run(name, &endless))).await,
    )
    .unwrap();
    // The calls go to a replica that can see, while the blinded one leads.
    let (replica, _its_proxy) = world.follower().await;
    let seeing = Client::new(&replica.url).unwrap();
    let app = |name: &str| seeing.application(&world.namespace, name);

    world.proxy().inject([fault.on(READS, resource)]);
    world.until(&healthy, |run| run.stale).await;
    let writes = world.proxy().count(WRITES, CLUSTER);
    let finished = json!({"phase": "Succeeded", "containerStatuses": Play::statuses(&[(DRIVER, exited(0, ""))])});
    world.pods().set_status("ending-driver", finished).await;
    app("cancelled")
        .cancel(&sparkgate::CancelParams { run_id: Some(cancelled.run_id.clone()), ..Default::default() })
        .await
        .unwrap();
    let successor = app("replaced").replace("k", Job::quick().text(), &Default::default()).await.unwrap().run.unwrap();
    let new = app("new").submit("k", Job::quick().text(), &Default::default()).await.unwrap().run.unwrap();
    let attempts = world.proxy().count(READS, resource);
    let enough = if fault == Fault::Silence { 1 } else { 2 };
    eventually("the gateway to try again", async || {
        (world.proxy().count(READS, resource) >= attempts + enough).then_some(())
    })
    .await;

    assert_eq!(world.proxy().count(WRITES, CLUSTER), writes, "{fault:?} on {resource}");
    for run in [&healthy, &ending, &cancelled, &replaced, &successor, &new] {
        assert!(!app(&run.name).get(Some(&run.run_id), &Default::default()).await.unwrap().is_final);
    }
    assert!(world.now(&healthy).await.stale);
    assert_eq!(world.raw("GET", "/readyz").send().await.unwrap().status(), 200);

    world.proxy().heal();
    assert_eq!(world.until(&healthy, |run| !run.stale).await.state, State::Running);
    world.ends(&ending, "SUCCEEDED").await;
    world.ends(&cancelled, "CANCELLED CANCEL_REQUESTED").await;
    world.ends(&replaced, "REPLACED REPLACE_REQUESTED").await;
    world.ends(&successor, "SUCCEEDED").await;
    world.ends(&new, "SUCCEEDED").await;
    assert_eq!(world.witness.all_drivers().await, 6);
    world.witness.assert_no_overlap().await;
}

macro_rules! outages {
    ($($name:ident: $fault:expr,)*) => {$(
        #[tokio::test]
        async fn $name() {
            join_all(["pods", "sparkapplications", "sparkslots"].map(|resource| outage($fault, resource))).await;
        }
    )*};
}

outages! {
    nothing_is_done_blindly_under_403: Fault::Status(403),
    nothing_is_done_blindly_under_410: Fault::Status(410),
    nothing_is_done_blindly_under_429: Fault::Status(429),
    nothing_is_done_blindly_under_500: Fault::Status(500),
    nothing_is_done_blindly_under_503: Fault::Status(503),
    nothing_is_done_blindly_under_a_404_for_the_type: Fault::TypeNotFound,
    nothing_is_done_blindly_under_cut_connections: Fault::Cut,
    nothing_is_done_blindly_under_lost_replies: Fault::LoseReply,
    nothing_is_done_blindly_under_silence: Fault::Silence,
}

#[tokio::test]
async fn with_healthy_watches_a_failed_live_read_still_stops_a_create() {
    let cases =
        [("get", "sparkapplications"), ("list", "pods"), ("get", "pods"), ("get", "sparkslots"), ("get", "services")];
    for fault in [Fault::TypeNotFound, Fault::Status(503)] {
        let world = World::setup().proxied().start().await;
        for (number, (verb, resource)) in cases.into_iter().enumerate() {
            world.proxy().inject([fault.on(verb, resource)]);
            let (name, writes) = (format!("job-{number}"), world.proxy().count("create", "sparkapplications"));
            let run = world.submit(&name, &Job::quick()).await;
            assert_eq!(world.until(&run, |run| run.stale).await.state, State::Pending);
            assert_eq!(world.proxy().count("create", "sparkapplications"), writes, "{fault:?} on {verb} {resource}");
            world.proxy().heal();
            world.ends(&run, "SUCCEEDED").await;
        }
    }
}

#[tokio::test]
async fn a_watch_that_has_silently_stopped_leads_to_no_verdict() {
    // With this Lease, the silence goes unnoticed for the whole test. Only the live read stands in the way.
    let play = Play::new(World::setup().proxied().flags("--lease-duration 1h --driver-grace 1s"), Job::quick()).await;
    play.world.proxy().inject([Fault::Silence.on("watch", "pods")]);
    play.create_driver(&[DRIVER]).await;
    play.report("FAILED", "driver pod not found").await;
    let reads = play.world.proxy().count("list", "pods");
    eventually("live reads", async || (play.world.proxy().count("list", "pods") >= reads + 3).then_some(())).await;
    let run = play.world.until(&play.run, |run| run.stale).await;
    assert_eq!(run.state, State::Starting);
}

#[tokio::test]
async fn what_was_deleted_during_a_410_is_noticed() {
    let world = World::setup().proxied().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.proxy().inject([Fault::Status(410).on("list watch", "pods")]);
    world.until(&run, |run| run.stale).await;
    let lists = world.proxy().count("list", "pods");
    eventually("a new list", async || (world.proxy().count("list", "pods") > lists).then_some(())).await;
    world.pods().force_delete("job-driver").await;
    world.proxy().heal();
    world.ends(&run, "FAILED DRIVER_LOST retryable").await;
}

#[tokio::test]
async fn a_deadline_that_passes_during_an_outage_spares_a_job_that_started() {
    let play = Play::new(World::setup().proxied(), Job::quick()).await;
    play.world.proxy().inject([Fault::Status(503).on(READS, "pods")]);
    play.world.until(&play.run, |run| run.stale).await;
    play.create_driver(&[DRIVER]).await;
    play.driver("Running", sparkgate_tests::running()).await;
    play.world.pass_deadline("job").await;
    play.world.proxy().heal();
    play.shows("RUNNING").await;
}

#[tokio::test]
async fn a_webhook_that_fails_twice_and_a_lost_reply_give_one_application() {
    let world = World::setup().proxied().start().await;
    let create = |fault: Fault, times| fault.on("create", "sparkapplications").times(times);
    world.proxy().inject([create(Fault::Status(500), 2), create(Fault::LoseReply, 1)]);
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!((world.proxy().count("create", "sparkapplications"), world.witness.all_drivers().await), (3, 1));
}

#[tokio::test]
async fn a_create_that_fails_for_a_passing_cause_is_retried_and_never_rejected() {
    let world = World::setup().proxied().start().await;
    for (number, fault) in
        [Fault::Status(403), Fault::Status(503), Fault::TypeNotFound, Fault::Cut].into_iter().enumerate()
    {
        world.proxy().inject([fault.on("create", "sparkapplications")]);
        let run = world.submit(&format!("job-{number}"), &Job::quick()).await;
        world.until_status(&run, "PENDING CREATE_RETRYING").await;
        world.proxy().heal();
        world.ends(&run, "SUCCEEDED").await;
    }
}

#[tokio::test]
async fn a_cancel_waits_out_a_create_that_got_no_answer() {
    let world = World::setup().proxied().operator(Operator::None).flags("--driver-grace 3s").start().await;
    world.proxy().inject([Fault::Cut.on("create", "sparkapplications")]);
    let run = world.submit("job", &Job::quick()).await;
    world.until_status(&run, "PENDING CREATE_RETRYING").await;
    world.cancel(&run).await;
    world.until(&run, |run| says(run, "a create that the cluster has not answered")).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn every_kind_of_write_can_fail_or_lose_its_reply() {
    let writes = [
        ("create", "sparkslots"),
        ("update", "sparkslots"),
        ("create", "sparkruns"),
        ("patch", "sparkapplications"),
        ("delete", "sparkapplications"),
        ("delete", "pods"),
    ];
    let suffer = async |fault: Fault| {
        let world = World::setup().proxied().start().await;
        world.proxy().inject(writes.map(|(verb, resource)| fault.on(verb, resource).times(2)));
        let old = world.run("job", &Job::quick().endless()).await;
        world.proxy().inject(writes.map(|(verb, resource)| fault.on(verb, resource).times(2)));
        world.ends(&world.replace("job", &Job::quick()).await, "SUCCEEDED").await;
        assert_eq!(status(&world.now(&old).await), "REPLACED REPLACE_REQUESTED");
        world.slots().until("job", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
        assert_eq!(world.app("job").runs(&Default::default()).await.unwrap().runs.len(), 2);
        assert_eq!(world.witness.all_drivers().await, 2);
        world.witness.assert_no_overlap().await;
    };
    join_all([Fault::LoseReply, Fault::Status(500), Fault::TypeNotFound].map(suffer)).await;
}

#[tokio::test]
async fn in_a_full_outage_a_run_is_served_stale_by_id_and_all_else_is_unavailable() {
    for fault in [Fault::Status(503), Fault::TypeNotFound, Fault::Silence] {
        let world = World::setup().proxied().flags("--lease-duration 3s").start().await;
        let run = world.run("job", &Job::quick().endless()).await;
        world.proxy().inject([fault.on("", "")]);
        let stale = world.until(&run, |run| run.stale).await;
        let post = |tail: &str| world.request("POST", tail).header("idempotency-key", "k").body(Job::quick().text());
        let calls = [
            world.request("GET", "job"),
            world.request("GET", "job/runs"),
            post("job/replace"),
            post("new/submit"),
            post("job/cancel?idempotencyKey=x"),
        ];
        for response in join_all(calls.map(reqwest::RequestBuilder::send)).await {
            let response = response.unwrap();
            assert!(response.headers().contains_key("retry-after"));
            let problem: Problem = response.json().await.unwrap();
            assert_eq!((problem.status, problem.retryable), (503, true), "{problem}");
        }
        world.proxy().heal();
        assert!(world.until(&run, |run| !run.stale).await.sequence >= stale.sequence);
        assert_eq!(world.slots().get("new").await, None::<Value>);
    }
}

#[tokio::test]
async fn a_run_is_stale_while_no_leader_acts() {
    let world = World::setup().proxied().flags("--lease-duration 2s").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.proxy().inject([Fault::Status(500).on("", "leases")]);
    world.until(&run, |run| run.stale).await;
    world.cancel(&run).await;
    let reads = world.proxy().count("get", "leases");
    eventually("more tries for the Lease", async || (world.proxy().count("get", "leases") > reads + 3).then_some(()))
        .await;
    assert_eq!(world.proxy().count("delete", ""), 0);
    world.proxy().heal();
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn a_replica_that_can_see_reports_stale_while_the_leader_cannot() {
    let mut world = World::setup().proxied().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let replica = world.replica().await;
    world.client = Client::new(&replica.url).unwrap();
    world.proxy().inject([Fault::Status(403).on(READS, "pods")]);
    world.until(&run, |run| run.stale).await;
    world.proxy().heal();
    world.until(&run, |run| !run.stale).await;
}

#[tokio::test]
async fn a_delete_that_the_cluster_refuses_is_named_in_the_status() {
    let world = World::setup().proxied().start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    world.proxy().inject([Fault::Status(403).on("delete", "sparkapplications")]);
    world.cancel(&run).await;
    world.until(&run, |run| says(run, "an injected fault (403)")).await;
    world.proxy().heal();
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn a_run_accepted_while_the_lease_had_lapsed_starts_once_it_is_renewed() {
    let world = World::setup().proxied().flags("--lease-duration 2s").start().await;
    let witness = world.run("witness", &Job::quick().endless()).await;
    world.proxy().inject([Fault::Silence.on("", "leases")]);
    world.until(&witness, |run| run.stale).await;
    let run = world.submit("job", &Job::quick()).await;
    world.proxy().heal();
    world.ends(&run, "SUCCEEDED").await;
}
