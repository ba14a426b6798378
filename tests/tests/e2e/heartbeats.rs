//! `heartbeatSeconds`. The core's tests have the periods and the count of writes.
//!
//! To show that a healthy run survives, each test waits until an abandoned one beside it has been cancelled.

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::json;
use sparkgate::{Client, Run, State};
use sparkgate_sandbox::{proxy::Fault, tools};
use sparkgate_tests::{Job, World, cli, eventually};

const PERIOD: SignedDuration = SignedDuration::from_secs(10);
const GONE: &str = "CANCELLED CALLER_GONE";

async fn submit(world: &World, name: &str) -> Run {
    let options = json!({"heartbeatSeconds": PERIOD.as_secs()});
    world.try_submit_with(name, "k", &Job::quick().endless(), options).await.unwrap().run.unwrap()
}

/// Waits until the leader has asked for the name's next beat.
async fn until_asked(world: &World, name: &str) {
    world.slots().until(name, |slot| slot["spec"]["runs"][0]["recovery"]["awaitsHeartbeat"] == true).await;
}

/// Lets more time pass than an unheard run is given.
async fn outlast_period() {
    tokio::time::sleep((PERIOD + PERIOD / 5).unsigned_abs()).await;
}

/// After an outage, a silent run gets a whole period again, and one whose caller returns in it lives.
/// That period begins no earlier than `back`.
async fn only_the_silent_one_ends(world: &World, healthy: &Run, silent: &Run, back: Timestamp) {
    let app = world.app(&healthy.name);
    let beats = async {
        tokio::time::sleep(PERIOD.unsigned_abs() / 3).await;
        app.keep_heartbeat(healthy, |error| panic!("{error}")).await
    };
    tokio::select! {
        () = beats => panic!("{:#?}", world.now(healthy).await),
        run = world.ends(silent, GONE) => assert!(run.finished_at.unwrap() > back + PERIOD * 4 / 5, "{run:#?}"),
    }
    assert_eq!(world.now(healthy).await.state, State::Running);
}

#[tokio::test]
async fn beats_and_replays_keep_a_run_and_silence_ends_it() {
    let world = World::setup().proxied().start().await;
    let (beaten, replayed, silent) =
        (submit(&world, "beaten").await, submit(&world, "replayed").await, submit(&world, "silent").await);
    let app = world.app("beaten");
    let mut beats = 0;
    while world.now(&silent).await.state != State::Cancelled {
        assert_eq!(app.heartbeat(&beaten.run_id).await.unwrap().heartbeat_seconds, Some(10));
        submit(&world, "replayed").await;
        beats += 1;
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    let silent = world.ends(&silent, GONE).await;
    assert!(silent.finished_at.unwrap() > silent.accepted_at + PERIOD);
    for run in [beaten, replayed] {
        assert_eq!(world.now(&run).await.state, State::Running);
    }
    let writes = world.proxy().count("update", "sparkslots");
    assert!(writes < 50 && beats > 10, "{writes} writes for {beats} beats");
    assert_eq!(world.app("silent").heartbeat(&silent.run_id).await.unwrap().state, State::Cancelled);
}

#[tokio::test]
async fn time_in_which_the_gateway_stood_still_or_was_down_does_not_count() {
    let test = async |is_killed: bool| {
        // The Lease outlasts the freeze, so it is not what saves the run.
        let mut world =
            World::setup().flags(if is_killed { "--lease-duration 3s" } else { "--lease-duration 60s" }).start().await;
        let (healthy, silent) = (submit(&world, "healthy").await, submit(&world, "silent").await);
        tokio::join!(until_asked(&world, "healthy"), until_asked(&world, "silent"));
        if is_killed {
            world.gateway.kill()
        } else {
            world.gateway.signal(Signal::STOP)
        }
        outlast_period().await;
        let back = Timestamp::now();
        if is_killed {
            world.gateway.resume().await
        } else {
            world.gateway.signal(Signal::CONT)
        }
        only_the_silent_one_ends(&world, &healthy, &silent, back).await;
    };
    tokio::join!(test(true), test(false));
}

#[tokio::test]
async fn time_in_which_the_api_server_took_no_beats_does_not_count() {
    // In the last two cases the leader's own write would pass. In the very last, each beat is given up unanswered.
    let test = async |fault: Fault, verbs: &str, resources: &str| {
        let world = World::setup().proxied().start().await;
        let (healthy, silent) = (submit(&world, "healthy").await, submit(&world, "silent").await);
        tokio::join!(until_asked(&world, "healthy"), until_asked(&world, "silent"));
        world.proxy().inject([fault.on(verbs, resources)]);
        let app = world.app("healthy");
        let beats = async {
            if verbs.is_empty() { std::future::pending().await } else { app.keep_heartbeat(&healthy, |_| {}).await }
        };
        tokio::select! {
            () = beats => panic!("the run has ended"),
            () = outlast_period() => world.proxy().heal(),
        }
        only_the_silent_one_ends(&world, &healthy, &silent, Timestamp::now()).await;
    };
    let down = Fault::Status(503);
    tokio::join!(test(down, "", ""), test(down, "get", "sparkslots"), test(Fault::Silence, "get", "sparkslots"));
}

#[tokio::test]
async fn a_healthy_run_survives_replicas_whose_clocks_are_minutes_apart_and_a_change_of_leader() {
    let mut world = World::start().await;
    let library = tools::find("libfaketimeMT.so.1").await.unwrap().display().to_string();
    let skewed = |by: &str| {
        let env = [("LD_PRELOAD", &*library), ("FAKETIME", by), ("DONT_FAKE_MONOTONIC", "1")];
        world.replica_with(env.map(|(name, value)| (name, value.to_owned())).into())
    };
    let (slow, fast) = tokio::join!(skewed("-5m"), skewed("+5m"));
    let (healthy, silent) = (submit(&world, "healthy").await, submit(&world, "silent").await);
    until_asked(&world, "silent").await;
    let back = Timestamp::now();
    world.gateway.stop().await;
    let leader_is_fast = eventually("a leader", async || (fast.leads() || slow.leads()).then(|| fast.leads())).await;
    world.client = Client::new(if leader_is_fast { &slow.url } else { &fast.url }).unwrap();
    only_the_silent_one_ends(&world, &healthy, &silent, back).await;
}

#[tokio::test]
async fn sparkgate_run_keeps_the_heartbeat_while_its_output_blocks_and_its_death_cancels_the_job() {
    let world = World::start().await;
    // Nobody reads its output, of which there is more than a pipe holds.
    let job = Job::quick().endless().simulate("log-lines", "2000").simulate("log-width", "200");
    let mut command = cli::start(&world, "run job -f - --heartbeat 10s", &job.text()).await;
    let run = eventually("the run", async || world.app("job").get(None, &Default::default()).await.ok()).await;
    world.running(&run).await;
    world.ends(&submit(&world, "silent").await, GONE).await;
    assert_eq!(world.now(&run).await.state, State::Running);
    command.kill().await.unwrap();
    world.ends(&run, GONE).await;
}
