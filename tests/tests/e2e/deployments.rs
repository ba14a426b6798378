//! What deployments and dashboards use: keeping an unchanged run, following many, and the UI's URL.

use std::{collections::BTreeMap, pin::pin};

use futures::{Stream, TryStreamExt};
use serde_json::json;
use sparkgate::{
    CancelParams, Error, GetParams, IfUnchanged, ListParams, ReplaceParams, Run, RunResult, State, WatchAllParams,
    WatchEvent, v1,
};
use sparkgate_sandbox::proxy::Fault;
use sparkgate_tests::{Job, Play, World, exited, refusal};

async fn deploy(world: &World, key: &str, job: &Job) -> RunResult {
    let keep = ReplaceParams { if_unchanged: IfUnchanged::Keep, ..Default::default() };
    world.app("job").replace(key, job.text(), &keep).await.unwrap()
}

#[tokio::test]
async fn an_unchanged_deployment_keeps_the_run_and_its_key_means_that_run_for_good() {
    let world = World::start().await;
    let (old, new) = (Job::quick().endless(), Job::quick().endless().set("/spec/image", "spark:next"));
    let first = world.run("job", &old).await;
    let kept = deploy(&world, "two", &old).await;
    assert_eq!((kept.kept, kept.replayed, &kept.run.unwrap().run_id), (true, false, &first.run_id));
    assert_eq!(refusal(world.try_replace("job", "two", &new).await).status, 422);
    assert_eq!(refusal(world.try_submit("job", "two", &old).await).status, 422);

    let second = world.running(&deploy(&world, "three", &new).await.run.unwrap()).await;
    world.slots().until("job", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    let late = deploy(&world, "two", &old).await;
    assert_eq!((late.kept, late.replayed, late.run.unwrap().state), (true, true, State::Replaced));
    let by_key = GetParams { idempotency_key: Some("two".into()), ..Default::default() };
    assert_eq!(world.app("job").get(None, &by_key).await.unwrap().run_id, first.run_id);
    assert_eq!(world.app("job").runs(&Default::default()).await.unwrap().runs.len(), 2);
    assert_eq!(world.witness.all_drivers().await, 2);

    assert!(deploy(&world, "four", &new).await.kept);
    world
        .app("job")
        .cancel(&CancelParams { idempotency_key: Some("four".into()), ..Default::default() })
        .await
        .unwrap();
    assert!(!deploy(&world, "five", &new).await.kept, "a run that is stopping is not kept");
    world.ends(&second, "CANCELLED CANCEL_REQUESTED").await;
}

/// Takes events into `known` until the condition holds, and checks that no run goes back in time.
async fn take_until(
    events: &mut (impl Stream<Item = Result<WatchEvent, Error>> + Unpin),
    known: &mut BTreeMap<String, Run>,
    done: impl Fn(&WatchEvent, &BTreeMap<String, Run>) -> bool,
) {
    loop {
        let event = tokio::time::timeout(sparkgate_tests::PATIENCE, events.try_next()).await.unwrap().unwrap().unwrap();
        if let WatchEvent::Run(run) = &event {
            let earlier = known.insert(run.run_id.clone(), (**run).clone());
            assert!(earlier.is_none_or(|earlier| !earlier.is_final && earlier.sequence <= run.sequence));
        }
        if done(&event, known) {
            return;
        }
    }
}

#[tokio::test]
async fn watch_all_sends_what_is_retained_then_each_change_and_every_verdict_through_a_restart() {
    let mut world = World::setup().proxied().start().await;
    let ours = |job: Job| job.set("/metadata/labels/team", "etl");
    let retired = world.ends(&world.submit("a", &ours(Job::quick())).await, "SUCCEEDED").await;
    let live = world.run("a", &ours(Job::quick().endless())).await;
    world.slots().until("a", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    world.submit("theirs", &Job::quick()).await;
    let params = WatchAllParams { label_selector: Some("team=etl".into()), ..Default::default() };
    let (mut events, mut known) = (pin!(world.client.watch_all(&params)), BTreeMap::new());
    take_until(&mut events, &mut known, |event, _| *event == WatchEvent::Synced).await;
    assert_eq!((known.len(), &known[&retired.run_id], known[&live.run_id].state), (2, &retired, State::Running));

    world.proxy().inject([Fault::Status(503).on("list watch", "pods")]);
    take_until(&mut events, &mut known, |_, known| known[&live.run_id].stale).await;
    world.proxy().heal();
    // Nobody reads meanwhile, so some of these are retired before their first event is taken.
    for round in 0..6 {
        world.replace("a", &ours(Job::quick())).await;
        if round == 2 {
            world.gateway.stop().await;
            world.gateway.resume().await;
        }
    }
    take_until(&mut events, &mut known, |_, known| known.values().filter(|run| run.is_final).count() == 8).await;

    let mut grpc = world.grpc().await;
    let request = v1::WatchAllRequest {
        namespace: world.namespace.clone(),
        label_selector: "team=etl".into(),
        ..Default::default()
    };
    let (mut stream, mut over_grpc) = (grpc.watch_all(request).await.unwrap().into_inner(), BTreeMap::new());
    while over_grpc != known {
        let runs = stream.message().await.unwrap().unwrap().run.map(|run| Run::try_from(run).unwrap());
        over_grpc.extend(runs.map(|run| (run.run_id.clone(), run)));
    }
}

#[tokio::test]
async fn pages_neither_skip_nor_repeat_while_names_come_and_go() {
    let world = World::setup().operator(sparkgate_tests::Operator::None).start().await;
    for name in ["b", "d", "f", "h"] {
        world.submit(name, &Job::quick().set("/metadata/labels/team", "etl")).await;
    }
    let page = async |page_token| {
        let (state, label_selector) = (None, Some("team=etl".into()));
        let params = ListParams {
            namespace: Some(world.namespace.clone()),
            state,
            label_selector,
            page_size: Some(2),
            page_token,
        };
        let page = world.client.list(&params).await.unwrap();
        (page.runs.into_iter().map(|run| run.name).collect::<String>(), page.next_page_token)
    };
    let (first, token) = page(None).await;
    world.slots().delete("d").await;
    world.submit("a", &Job::quick().set("/metadata/labels/team", "etl")).await;
    world.submit("e", &Job::quick()).await;
    assert_eq!((&*first, page(token).await), ("bd", ("fh".into(), None)));
}

#[tokio::test]
async fn list_runs_reads_no_list_unless_its_cache_is_behind() {
    let world = World::setup().proxied().flags("--lease-duration 1h").start().await;
    let (follower, proxy) = world.follower().await;
    proxy.inject([Fault::Status(500).on("create update", "leases"), Fault::Silence.on("watch", "sparkruns")]);
    for _ in 0..2 {
        world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    }
    world.slots().until("job", |slot| slot["spec"]["runs"].as_array().unwrap().len() == 1).await;
    let lists = world.proxy().count("list", "sparkruns");
    let behind = sparkgate::Client::new(&follower.url).unwrap().application(&world.namespace, "job");
    for app in [world.app("job"), behind] {
        assert_eq!(app.runs(&Default::default()).await.unwrap().runs.len(), 2);
    }
    assert_eq!(world.proxy().count("list", "sparkruns"), lists);
}

#[tokio::test]
async fn the_ui_is_the_operators_ingress_or_a_template_and_then_the_history_server() {
    let flags = "--ui-url https://ui.example/{namespace}/{driverPod} --history-url https://history.example/{sparkApplicationId}";
    let play = Play::running(World::setup().flags(flags), Job::quick()).await;
    let world = &play.world;
    assert_eq!(
        world.now(&play.run).await.ui_url.unwrap(),
        format!("https://ui.example/{}/job-driver", world.namespace)
    );
    let status =
        json!({"sparkApplicationId": "spark-1", "driverInfo": {"webUIIngressAddress": "https://ingress.example/job"}});
    world.applications().set_status("job", status).await;
    world.until(&play.run, |run| run.ui_url.as_deref() == Some("https://ingress.example/job")).await;
    play.driver("Succeeded", exited(0, "")).await;
    assert_eq!(play.ends("SUCCEEDED").await.ui_url.unwrap(), "https://history.example/spark-1");
}
