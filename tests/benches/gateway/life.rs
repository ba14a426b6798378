//! What a run costs the API server, counted by the proxy, with the stand-in operator and node.

use std::time::Duration;

use futures::future::join_all;
use sparkgate_tests::{Job, World};
use tokio::time::sleep;

const IDLE_RUNS: usize = 20;
const WATCHERS_EACH: usize = 10;
/// Two of the periods in which the gateway renews its watches.
const WINDOW: Duration = Duration::from_secs(30);
const WRITES: &str = "create update patch delete";
const REVIEWS: &str = "tokenreviews subjectaccessreviews";

pub async fn measure() {
    println!("A run's requests, with --auth kubernetes");
    let world = World::setup().proxied().flags("--auth kubernetes").start().await;
    let count =
        |verbs| world.proxy().count(verbs, "") - world.proxy().count(verbs, &format!("leases events {REVIEWS}"));
    let reads = count("get list");
    let own_writes = || {
        let kinds = ["sparkslots", "sparkmanifests", "sparkapplications"];
        kinds.map(|kind| format!("{} of {kind}", world.proxy().count(WRITES, kind))).join(", ")
    };
    let example = Job(serde_saphyr::from_str(include_str!("../../../examples/spark-pi.yaml")).unwrap());
    world.ends(&world.submit("job", &example).await, "SUCCEEDED").await;
    world.applications().until("job", |job| job["metadata"]["finalizers"].is_null()).await;
    let (writes, reads, events) = (count(WRITES), count("get list") - reads, world.proxy().count("create", "events"));
    println!(
        "  examples/spark-pi.yaml, until its application is released: {writes} writes, {reads} reads, {events} Events"
    );
    println!("  those writes: {}", own_writes());
    world.edit_record("job", |record| record["run"]["finishedAt"] = "2000-01-01T00:00:00Z".into()).await;
    world.slots().until_gone("job").await;
    println!("  its removal when retention ends: {} writes", count(WRITES) - writes);

    let (endless, names) =
        (Job::quick().endless(), Vec::from_iter((0..IDLE_RUNS).map(|number| format!("idle-{number}"))));
    let runs = join_all(names.iter().map(|name| world.run(name, &endless))).await;
    let watchers = runs.iter().cycle().take(IDLE_RUNS * WATCHERS_EACH).map(|run| world.until(run, |run| run.is_final));
    let window = async {
        // The last details of their start are stored after a delay.
        sleep(Duration::from_secs(5)).await;
        let tally = || [count("get list") + count(WRITES), world.proxy().count("", REVIEWS)];
        let before = tally();
        sleep(WINDOW).await;
        [tally()[0] - before[0], tally()[1] - before[1]]
    };
    let [requests, reviews] = tokio::select! {
        tally = window => tally,
        _ = join_all(watchers) => panic!("the idle runs have ended"),
    };
    let watchers = IDLE_RUNS * WATCHERS_EACH;
    println!(
        "  {IDLE_RUNS} idle runs and {watchers} watchers, in {WINDOW:?}: {requests} requests, and {reviews} reviews of the caller"
    );
}
