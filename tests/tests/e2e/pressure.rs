//! An API server that is short of capacity, or held up by webhooks, slows the gateway down and never stops it.

use futures::future::join_all;
use serde_json::json;
use sparkgate::{Client, ListParams, Run, State};
use sparkgate_sandbox::{proxy::Fault, stand_in::Type};
use sparkgate_tests::{DeadWebhook, Job, Operator, PATIENCE, World, eventually, own_cluster, status};
use tokio::time::timeout;

async fn submit_many(client: &Client, namespace: &str, count: usize, job: &Job) -> Vec<Run> {
    let submit = async |number: usize| {
        let app = client.application(namespace, &format!("job-{number}"));
        app.submit("k", job.text(), &Default::default()).await.unwrap().run.unwrap()
    };
    join_all((0..count).map(submit)).await
}

/// It costs the gateway a whole start, and the stand-ins next to nothing.
fn podless() -> Job {
    Job::quick().set("/spec/suspend", true)
}

async fn backlog(world: &World) -> f64 {
    world.gateway.metric(r#"runs{state="PENDING""#).await
}

async fn pending(world: &World) -> Vec<Run> {
    let params = ListParams { state: Some(State::Pending), page_size: Some(500), ..Default::default() };
    world.client.list(&params).await.unwrap().runs
}

/// Has Priority and Fairness refuse the gateway's requests past so many seats. The chart's FlowSchema for the Lease
/// has precedence 200.
async fn limit_seats(world: &World, shares: u32, seats: u32, precedence: u32) {
    const FLOW: &str = "flowcontrol.apiserver.k8s.io/v1";
    let limited = json!({"nominalConcurrencyShares": shares, "lendablePercent": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let level = json!({"metadata": {"name": "gateway"}, "spec": {"type": "Limited", "limited": limited}});
    world.global(Type(FLOW, "PriorityLevelConfiguration")).create(level).await;
    let rule = json!({
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "sparkgate", "name": "sparkgate"}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}],
    });
    let spec =
        json!({"priorityLevelConfiguration": {"name": "gateway"}, "matchingPrecedence": precedence, "rules": [rule]});
    world.global(Type(FLOW, "FlowSchema")).create(json!({"metadata": {"name": "gateway"}, "spec": spec})).await;
    let signs = [
        format!("current_limit_seats{{priority_level=\"gateway\"}} {seats}\n"),
        r#"dispatched_requests_total{flow_schema="gateway""#.into(),
    ];
    eventually("the limit to be in force", async || api_server_shows(world, &signs).await).await;
}

async fn api_server_shows(world: &World, signs: &[String]) -> Option<()> {
    let metrics = world.kube.request_text(http::Request::get("/metrics").body(Vec::new()).unwrap()).await.unwrap();
    signs.iter().all(|sign| metrics.contains(sign)).then_some(())
}

#[tokio::test]
async fn with_ten_seats_of_priority_and_fairness_all_start_at_under_20_requests_each() {
    let plane = own_cluster().await;
    let world = World::setup().on(&plane.access).proxied().start().await;
    limit_seats(&world, 4, 10, 50).await;

    let requests =
        || world.proxy().count("", "") - world.proxy().count("watch", "") - world.proxy().count("", "leases");
    let before = requests();
    let runs = submit_many(&world.client, &world.namespace, 40, &Job::quick().endless()).await;
    join_all(runs.iter().map(|run| world.running(run))).await;
    assert!(requests() - before < 40 * 20, "{} requests", requests() - before);
    assert_eq!(world.witness.all_drivers().await, 40);
    assert!(!world.gateway.log().contains("no longer"));
}

#[tokio::test]
async fn the_lease_is_renewed_while_hung_requests_hold_all_of_the_gateways_seats() {
    let plane = own_cluster().await;
    let world = World::setup().on(&plane.access).flags("--lease-duration 6s").start().await;
    limit_seats(&world, 1, 3, 1000).await;
    let _webhook = DeadWebhook::on(&world, &world.namespace, "Fail", 30, "CREATE", "sparkapplications").await;
    let callers = (0..3).map(|number| {
        let submit = world.request("POST", &format!("job-{number}/submit")).header("Idempotency-Key", "k");
        submit.body(Job::quick().text()).send()
    });
    let _callers = tokio::spawn(join_all(callers));
    let full = [r#"current_executing_seats{flow_schema="gateway",priority_level="gateway"} 3"#.into()];
    eventually("all seats to be taken", async || api_server_shows(&world, &full).await).await;

    let leases = world.objects(Type("coordination.k8s.io/v1", "Lease"));
    for _ in 0..5 {
        let last = leases.until_present("sparkgate").await;
        leases.until("sparkgate", |lease| lease["spec"]["renewTime"] != last["spec"]["renewTime"]).await;
    }
    assert!(!world.gateway.log().contains("no longer"), "the Lease was lost");
    assert!(api_server_shows(&world, &full).await.is_some(), "a seat came free");
}

/// Neither a Cancel nor a Replace waits behind the backlog, which says why it waits and gets going again.
async fn backlog_under(fault: Fault) {
    let world = World::setup().proxied().start().await;
    let endless = Job::quick().endless();
    let (cancelled, replaced) = tokio::join!(world.run("cancelled", &endless), world.run("replaced", &endless));
    let (follower, _its_proxy) = world.follower().await;
    let beside = Client::new(&follower.url).unwrap();
    world.proxy().inject([fault.on("", "")]);
    submit_many(&beside, &world.namespace, 150, &podless()).await;

    let last = world.submit("last", &endless).await;
    world.until_status(&last, "PENDING THROTTLED").await;
    let told = async || {
        beside.application(&world.namespace, "last").get(Some(&last.run_id), &Default::default()).await.unwrap()
    };
    eventually("the other replica to say so", async || (status(&told().await) == "PENDING THROTTLED").then_some(()))
        .await;
    assert!(world.gateway.metric(r#"budget_waiting{class="start"}"#).await > 50.0);
    assert!(pending(&world).await.iter().all(|run| !run.stale));

    for run in [&last, &cancelled] {
        world.cancel(run).await;
        world.ends(run, "CANCELLED CANCEL_REQUESTED").await;
    }
    world.running(&world.replace("replaced", &endless).await).await;
    world.ends(&replaced, "REPLACED REPLACE_REQUESTED").await;
    let left = backlog(&world).await;
    assert!(left > 30.0, "they have waited for the backlog, of which {left} are left");
    eventually("progress", async || (backlog(&world).await + 10.0 < left).then_some(())).await;
    assert!(!world.gateway.log().contains("no longer"), "the Lease was lost");

    world.proxy().heal();
    eventually("all to start", async || (backlog(&world).await == 0.0).then_some(())).await;
    assert_eq!(world.applications().get("last").await, None);
}

#[tokio::test]
async fn an_api_server_that_refuses_most_requests() {
    backlog_under(Fault::Throttle { per_second: 20, queue_millis: 200 }).await;
}

#[tokio::test]
async fn an_api_server_that_is_slow_for_everyone() {
    backlog_under(Fault::Throttle { per_second: 20, queue_millis: 60_000 }).await;
}

#[tokio::test]
async fn a_refused_read_is_repeated_alone() {
    let world = World::setup().proxied().operator(Operator::None).start().await;
    world.proxy().inject([Fault::Status(429).on("get", "services").times(3)]);
    let lists = world.proxy().count("list", "pods");
    world.until_status(&world.submit("job", &Job::quick()).await, "STARTING WAITING_FOR_OPERATOR").await;
    assert_eq!((world.proxy().count("get", "services"), world.proxy().count("list", "pods") - lists), (4, 1));
}

#[tokio::test]
async fn a_run_that_is_cancelled_while_its_create_is_refused_gets_no_application() {
    let world = World::setup().proxied().flags("--driver-grace 1h").start().await;
    world.proxy().inject([Fault::Status(429).on("create", "sparkapplications")]);
    let run = world.submit("job", &Job::quick()).await;
    assert!(!world.until_status(&run, "PENDING THROTTLED").await.stale);
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    world.proxy().heal();
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(world.witness.all_drivers().await, 1);
}

#[tokio::test]
async fn an_operator_that_writes_faster_than_we_read_does_not_hold_up_a_cancel() {
    let world = World::setup().operator(Operator::Apache).proxied().start().await;
    let run = world.run("job", &Job::apache().endless()).await;
    world.proxy().inject([Fault::Delay(300).on("get patch delete", "sparkapplications")]);
    let applications = world.applications();
    let chatter = async {
        for number in 0.. {
            applications.set_status("job", json!({"currentState": {"message": number.to_string()}})).await;
        }
    };
    world.cancel(&run).await;
    tokio::select! {
        () = chatter => {}
        _ = applications.until_deleting("job") => {}
    }
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
}

#[tokio::test]
async fn an_application_without_a_finalizer_is_deleted_only_at_a_version_that_was_read() {
    let world = World::setup().operator(Operator::None).proxied().flags("--lease-duration 1h").start().await;
    let (applications, proxy) = (world.applications(), world.proxy());
    applications.create(Job::quick().named("job")).await;
    applications.set_status("job", json!({"applicationState": {"state": "COMPLETED"}, "driverInfo": {}})).await;
    proxy.inject([Fault::Status(429).on("delete", "sparkapplications")]);
    world.replace("job", &Job::quick()).await;
    eventually("a delete", async || (proxy.count("delete", "sparkapplications") > 0).then_some(())).await;

    // A detail changes unseen, so the delete conflicts and the gateway reads the object again.
    let blind = || Fault::Silence.on("watch", "sparkapplications");
    proxy.inject([Fault::Status(429).on("delete", "sparkapplications"), blind()]);
    applications.set_status("job", json!({"sparkApplicationId": "spark-1"})).await;
    let read = proxy.hold("get", "sparkapplications");
    proxy.inject([blind()]);
    let read = timeout(PATIENCE, read).await.unwrap().unwrap();

    applications.set_status("job", json!({"applicationState": {"state": "PENDING_RERUN"}})).await;
    let second_delete = proxy.hold("delete", "sparkapplications");
    drop(read);
    let _reply = timeout(PATIENCE, second_delete).await.unwrap().unwrap();
    assert!(applications.get("job").await.is_some(), "it was deleted in mid-submit");
}

#[tokio::test]
async fn what_kubectl_gets_through_two_dead_webhooks_we_do() {
    let plane = own_cluster().await;
    let world = World::setup().on(&plane.access).start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    let dead = || DeadWebhook::on(&world, &world.namespace, "Ignore", 10, "CREATE", "sparkapplications sparkslots");
    let _both = tokio::join!(dead(), dead());
    let job = Job::quick();
    let (submitted, replacing) = tokio::join!(world.submit("new", &job), world.replace("job", &job));
    world.ends(&submitted, "SUCCEEDED").await;
    world.ends(&replacing, "SUCCEEDED").await;
    world.ends(&old, "REPLACED REPLACE_REQUESTED").await;
    assert_eq!(world.witness.all_drivers().await, 3);
}

#[tokio::test]
async fn a_start_deadline_does_not_wait_behind_hung_creates() {
    let world = World::setup().proxied().start().await;
    world.proxy().inject([Fault::Silence.on("create", "sparkapplications")]);
    submit_many(&world.client, &world.namespace, 100, &podless()).await;
    world.ends(&world.submit_within("hurried", &Job::quick(), 3).await, "FAILED START_TIMEOUT retryable").await;
    assert!(world.proxy().count("create", "sparkapplications") < 100, "all before it have had their turn");
}

#[tokio::test]
async fn a_new_leader_waits_out_a_create_that_the_last_one_may_have_sent() {
    let mut world = World::setup().proxied().flags("--lease-duration 2s --driver-grace 1s").start().await;
    world.proxy().inject([Fault::Silence.on("create", "sparkapplications")]);
    let run = world.submit("job", &Job::quick()).await;
    eventually("the create", async || (world.proxy().count("create", "sparkapplications") > 0).then_some(())).await;
    world.cancel(&run).await;
    world.gateway.kill();
    world.gateway.resume().await;
    world.until(&run, |run| sparkgate_tests::says(run, "a create that the cluster has not answered")).await;
}

#[tokio::test]
async fn a_hung_webhook_on_creates_delays_only_creates() {
    let plane = own_cluster().await;
    let world = World::setup().on(&plane.access).proxied().start().await;
    let endless = Job::quick().endless();
    let (cancelled, lost) = tokio::join!(world.run("cancelled", &endless), world.run("lost", &endless));
    let _webhook = DeadWebhook::on(&world, &world.namespace, "Fail", 30, "CREATE", "sparkapplications").await;
    submit_many(&world.client, &world.namespace, 100, &podless()).await;
    eventually("creates to hang", async || (world.proxy().count("create", "sparkapplications") > 4).then_some(()))
        .await;
    world.cancel(&cancelled).await;
    world.pods().delete("lost-driver").await;
    world.ends(&cancelled, "CANCELLED CANCEL_REQUESTED").await;
    world.ends(&lost, "FAILED DRIVER_LOST retryable").await;
    world.applications().until("lost", |it| it["metadata"]["finalizers"].is_null()).await;
    assert!(
        pending(&world).await.iter().all(|run| status(run) != "PENDING CREATE_RETRYING"),
        "they waited for a create"
    );
}
