//! A replica that has many finished runs to list when it starts.

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use sparkgate::{ListRunsParams, Run, WatchEvent};
use sparkgate_sandbox::proxy::{Fault, Rule};
use sparkgate_tests::{Job, Operator, World, history::until_it_has};

/// A full page of a list.
const MANY: usize = 500;

/// Runs the name twice, and gives the first run once it has left the slot.
async fn retire_one(world: &World, name: &str) -> Run {
    let first = world.ends(&world.submit(name, &Job::quick()).await, "SUCCEEDED").await;
    world.ends(&world.submit(name, &Job::quick()).await, "SUCCEEDED").await;
    world.slots().until(name, |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    first
}

/// Starts the stopped gateway with more SparkRuns than a page holds, and fails every page but the first.
async fn resume_with_one_page(world: &mut World, lists_at_start: u32, other_fault: Option<Rule>) {
    stream::iter(0..MANY).for_each_concurrent(8, async |number| drop(world.plant_run(number, json!({})).await)).await;
    let let_through = Fault::Throttle { per_second: 1000, queue_millis: 1000 };
    let one_page =
        [let_through.on("list", "sparkruns").times(lists_at_start), Fault::Status(500).on("list", "sparkruns")];
    world.proxy().inject(one_page.into_iter().chain(other_fault));
    world.gateway.resume().await;
}

#[tokio::test]
async fn it_is_ready_before_it_has_them_all_and_misses_no_key_or_stray_meanwhile() {
    let mut world = World::setup().proxied().start().await;
    let lists_at_start = world.proxy().count("list", "sparkruns") as u32;
    let (of_key, of_stray) = (retire_one(&world, "keyed").await, retire_one(&world, "strayed").await);
    world.gateway.stop().await;
    world.slots().delete("keyed").await;
    resume_with_one_page(&mut world, lists_at_start, None).await;

    let replay = world.try_submit("keyed", &of_key.idempotency_key, &Job::quick()).await.unwrap();
    assert_eq!((replay.replayed, replay.run.unwrap().run_id), (true, of_key.run_id));
    let labels = json!({"spark-role": "driver", "sparkoperator.k8s.io/app-name": "strayed", "sparkgate.dev/run-id": of_stray.run_id});
    world.plant_pod("stray", labels, "0s").await;
    world.pods().until_gone("stray").await;
    world.ends(&world.submit("new", &Job::quick()).await, "SUCCEEDED").await;
    let page = world.client.history(&Default::default()).await.unwrap();
    assert!(page.incomplete && page.warnings.concat().contains("still listing"), "{page:?}");

    world.proxy().heal();
    until_it_has(&world.client, MANY, json!({"name": "job", "pageSize": MANY})).await;
}

#[tokio::test]
async fn the_application_of_a_run_that_is_not_listed_yet_is_not_taken_for_someone_elses() {
    let mut world = World::setup().proxied().start().await;
    let lists_at_start = world.proxy().count("list", "sparkruns") as u32;
    let retired = retire_one(&world, "strayed").await;
    world.applications().delete("strayed").await;
    world.applications().until_gone("strayed").await;
    world.gateway.stop().await;
    let stray = Job::quick().endless().set("/metadata/labels", json!({"sparkgate.dev/run-id": retired.run_id}));
    world.applications().create(stray.named("strayed")).await;
    // A leader would look the stray's run up by itself.
    let no_lease = Fault::Status(500).on("create update", "leases");
    resume_with_one_page(&mut world, lists_at_start, Some(no_lease)).await;

    let next = world.submit("strayed", &Job::quick()).await;
    world.proxy().heal();
    world.ends(&next, "SUCCEEDED").await;
}

#[tokio::test]
async fn list_runs_and_watch_all_find_exactly_the_retained_runs_that_are_asked_for() {
    let world = World::setup().operator(Operator::None).start().await;
    let mut ids = Vec::new();
    for number in 0..7 {
        ids.push(world.plant_run(number, json!({"labels": {"even": (number % 2 == 0).to_string()}})).await);
    }
    until_it_has(&world.client, ids.len(), json!({})).await;

    let (mut listed, mut params) = (Vec::new(), ListRunsParams { page_size: Some(2), page_token: None });
    while listed.is_empty() || params.page_token.is_some() {
        let page = world.app("job").runs(&params).await.unwrap();
        listed.extend(page.runs.into_iter().map(|run| run.run_id));
        params.page_token = page.next_page_token;
    }
    assert!(listed.iter().eq(ids.iter().rev()), "{listed:?}");

    let even = sparkgate::WatchAllParams { namespace: None, label_selector: Some("even=true".into()) };
    let mut events = world.client.watch_all(&even).boxed();
    let mut next = async || match events.try_next().await.unwrap().unwrap() {
        WatchEvent::Run(run) => run.run_id,
        _ => "synced".into(),
    };
    for expected in [&ids[0], &ids[2], &ids[4], &ids[6], "synced"] {
        assert_eq!(next().await, expected);
    }
    world.plant_run(7, json!({})).await;
    let later = world.plant_run(8, json!({"labels": {"even": "true"}})).await;
    assert_eq!(next().await, later);
}
