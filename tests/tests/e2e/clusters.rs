//! Several clusters behind one gateway: where runs go, and how a name moves. Each target is a real API server.

use futures::TryStreamExt;
use serde_json::{Value, json};
use sparkgate::{ErrorReason, LogsParams, ReplaceParams, RerunParams, Run, ScheduleOptions, ScheduleState, v1};
use sparkgate_sandbox::stand_in::KUBEFLOW_SCHEDULE;
use sparkgate_tests::{Across, Job, Operator, World, cli, eventually, history::until_it_has, refusal, says};

pub fn to(cluster: &str) -> Value {
    json!({"cluster": cluster})
}

pub async fn replace_with(world: &World, name: &str, job: &Job, options: Value) -> Run {
    let (key, options) = (uuid::Uuid::new_v4().to_string(), serde_json::from_value(options).unwrap());
    world.app(name).replace_with(&key, job.text(), &Default::default(), &options).await.unwrap().run.unwrap()
}

#[tokio::test]
async fn a_run_goes_where_it_is_sent_and_its_log_history_and_metrics_know_that() {
    let world = World::setup().with_targets().flags("--ui-url https://{cluster}.example/{name}").start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let run = world.running(&world.submit_with("job", &Job::quick().endless(), to("east")).await).await;
    assert_eq!(run.cluster.as_deref(), Some("east"));
    assert_eq!(
        (run.ui_url.as_deref(), run.attempts[0].cluster.as_deref()),
        (Some("https://east.example/job"), Some("east"))
    );
    assert!(east.pods().get("job-driver").await.is_some() && world.applications().list().await.is_empty());
    let params = LogsParams { follow: true, ..Default::default() };
    assert!(Box::pin(world.app("job").logs(&params)).try_next().await.unwrap().is_some());
    assert_eq!(until_it_has(&world.client, 1, to("east")).await.runs[0].run_id, run.run_id);

    // Only east has Apache's operator.
    let apache = world.ends(&world.submit("apache", &Job::apache()).await, "SUCCEEDED").await;
    assert_eq!(apache.cluster.as_deref(), Some("east"));
    let lacking = refusal(world.try_submit_with("other", "k", &Job::apache(), to("home")).await);
    assert_eq!(lacking.reason, ErrorReason::OperatorNotInstalled);

    let listed = world.grpc().await.list_clusters(v1::ListClustersRequest {}).await.unwrap().into_inner().clusters;
    let facts = Vec::from_iter(listed.iter().map(|it| (&*it.name, it.runs, it.names, it.operators.len())));
    assert_eq!(facts, [("home", 0, 0, 2), ("east", 1, 2, 4)]);
    assert_eq!(world.gateway.metric("cluster_runs{cluster=\"east\"").await, 1.0);
    let is_counted = async || world.gateway.metric("cluster_verdicts_total{cluster=\"east\"").await == 1.0;
    eventually("the verdict to be counted", async || is_counted().await.then_some(())).await;
    let page = world.raw("GET", "/ui/clusters").send().await.unwrap().text().await.unwrap();
    assert!(page.contains("id=\"cluster-east\"") && page.contains("v1/clusters/east/cordon"), "{page}");

    for (options, reason, field) in [
        (to("nowhere"), ErrorReason::Rejected, "cluster"),
        (to("../x"), ErrorReason::InvalidArgument, "cluster"),
        (json!({"clusterSelector": "a b"}), ErrorReason::InvalidArgument, "clusterSelector"),
        (json!({"cluster": "east", "clusterSelector": "a"}), ErrorReason::InvalidArgument, "clusterSelector"),
    ] {
        let problem = refusal(world.try_submit_with("other", "k", &Job::quick(), options).await);
        assert_eq!((problem.reason, problem.field.as_deref()), (reason, Some(field)));
    }
}

#[tokio::test]
async fn without_targets_all_is_in_home_and_stays_in_the_first_format() {
    let world = World::start().await;
    let run = world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(run.cluster.as_deref(), Some("home"));
    assert_eq!(world.slots().get("job").await.unwrap()["spec"]["format"], 1);
    assert_eq!(
        Vec::from_iter(world.clusters().await.into_iter().map(|it| (it.name, it.reachable))),
        [("home".into(), true)]
    );

    // A queue passes over a run that no cluster can take, and a cordon holds up only new runs.
    world.set_queue("q", json!({"maxRunning": 1})).await;
    let stuck = world.submit_with("stuck", &Job::quick(), json!({"queue": "q", "clusterSelector": "gpu"})).await;
    let live = world.running(&world.submit_with("live", &Job::quick().endless(), json!({"queue": "q"})).await).await;
    assert_eq!(world.now(&stuck).await.reason.as_deref(), Some("WAITING_IN_QUEUE"));
    assert_eq!(world.cordon("home").await.cordoned.as_deref(), Some("an upgrade"));
    let waiting = world.until_status(&world.submit("new", &Job::quick()).await, "PENDING WAITING_FOR_CLUSTER").await;
    assert!(waiting.cluster.is_none() && says(&waiting, "home is cordoned (an upgrade)"), "{waiting:#?}");
    let answer = world.request("POST", "live/replace").header("idempotency-key", "k").body(Job::quick().text());
    assert_eq!(answer.send().await.unwrap().status(), 503);
    assert_eq!(world.now(&live).await.state, sparkgate::State::Running);

    let late = world.submit("late", &Job::quick()).await;
    world.until_status(&late, "PENDING WAITING_FOR_CLUSTER").await;
    world.pass_deadline("late").await;
    assert!(says(&world.ends(&late, "FAILED START_TIMEOUT retryable").await, "cordoned"));
    assert_eq!(cli::sparkgate(&world, "cluster uncordon home", "").await.0, 0);
    world.ends(&waiting, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_streaming_job_moves_with_a_drain_and_never_has_two_drivers() {
    let world = World::setup().with_targets().flags("--driver-grace 3s").start().await;
    let (east, west) =
        tokio::join!(world.add_target("east", Operator::Apache), world.add_target("west", Operator::Kubeflow1));
    let mut across = Across::start([("east", east.pods().0), ("west", west.pods().0)]).await;
    let (job, away) =
        (Job::quick().endless().always().simulate("stop-takes", "2s"), json!({"clusterSelector": "region"}));
    world.cordon("west").await;
    let first = world.running(&world.submit_with("stream", &job, away.clone()).await).await;
    let batch = world.running(&world.submit_with("batch", &Job::quick().endless(), away).await).await;
    assert_eq!((first.cluster.as_deref(), batch.cluster.as_deref()), (Some("east"), Some("east")));
    world.client.uncordon("west").await.unwrap();

    let draining = cli::start(&world, "cluster drain east --move", "").await;
    world.ends(&first, "REPLACED REPLACE_REQUESTED").await;
    let second = world.running(&world.app("stream").get(None, &Default::default()).await.unwrap()).await;
    assert_eq!((second.cluster.as_deref(), second.rerun_of.as_ref()), (Some("west"), Some(&first.run_id)));
    // A job with an end of its own is left to reach it.
    east.pods()
        .patch("batch-driver", json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/runs-for": "0s"}}}))
        .await;
    world.ends(&batch, "SUCCEEDED").await;
    let (code, table, said) = cli::ended(draining).await;
    assert!(code == 0 && table.contains("east") && said.contains("moving"), "{table}{said}");
    world.until_cluster("east", |it| it.draining).await;
    assert!(east.pods().list().await.is_empty() && east.applications().list().await.is_empty());
    assert_eq!(across.assert_no_overlap_of(3).await, ["east", "west"]);

    let mut params = RerunParams::default();
    (params.replace, params.if_live) = (true, true);
    assert_eq!(
        refusal(world.app("stream").rerun(&first.run_id, "late", &params).await).reason,
        ErrorReason::RunMismatch
    );
    // An empty cluster holds no name when it goes down.
    east.cut_off();
    world.ends(&world.submit("batch", &Job::quick()).await, "SUCCEEDED").await;
}

#[tokio::test]
async fn a_name_moves_only_once_what_its_last_run_has_left_is_gone() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let mut across = Across::start([("east", east.pods().0), ("home", world.pods().0)]).await;
    world.ends(&world.submit_with("job", &Job::quick(), to("east")).await, "SUCCEEDED").await;
    east.pods().patch("job-driver", json!({"metadata": {"finalizers": ["example.com/hold"]}})).await;
    let second = world.submit_with("job", &Job::quick().endless(), to("home")).await;
    let waiting = world.until(&second, |run| says(run, "job-driver") || run.cluster.is_some()).await;
    assert!(waiting.cluster.is_none() && says(&waiting, "in the cluster east"), "{waiting:#?}");
    east.pods().patch("job-driver", json!({"metadata": {"finalizers": null}})).await;
    assert_eq!(world.running(&second).await.cluster.as_deref(), Some("home"));

    // The same manifest is kept only where it is wanted.
    let params = ReplaceParams { if_unchanged: sparkgate::IfUnchanged::Keep, ..Default::default() };
    for (cluster, is_kept) in [("home", true), ("east", false)] {
        let options = serde_json::from_value(to(cluster)).unwrap();
        let result =
            world.app("job").replace_with(cluster, Job::quick().endless().text(), &params, &options).await.unwrap();
        assert_eq!(
            (result.kept, world.running(&result.run.unwrap()).await.cluster.as_deref()),
            (is_kept, Some(cluster))
        );
    }
    across.assert_no_overlap_of(3).await;
}

#[tokio::test]
async fn a_retry_moves_unless_the_run_is_pinned_and_a_profile_can_choose() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    world.set_profile("eastern", json!({"run": {"clusterSelector": "region in (east)"}})).await;
    assert_eq!(world.set_profile("odd", json!({"run": {"clusterSelector": "a b"}})).await["valid"], false);
    let mut across = Across::start([("east", east.pods().0), ("home", world.pods().0)]).await;
    let (job, mut runs) = (Job::quick().endless(), Vec::new());
    world.cordon("home").await;
    for (name, mut options) in [("free", json!({})), ("pinned", to("east")), ("chosen", json!({"profile": "eastern"}))]
    {
        (options["retries"], options["retryDelaySeconds"]) = (1.into(), 0.into());
        runs.push(world.running(&world.submit_with(name, &job, options).await).await);
    }
    world.client.uncordon("home").await.unwrap();
    world.cordon("east").await;
    for run in &runs {
        east.pods().delete(&format!("{}-driver", run.name)).await;
    }
    world.running_attempt(&runs[0], 2).await;
    let clusters = |run: Run| Vec::from_iter(run.attempts.into_iter().map(|it| it.cluster.unwrap()));
    assert_eq!(clusters(world.now(&runs[0]).await), ["east", "home"]);
    for run in &runs[1..] {
        world.until(run, |run| says(run, "east is cordoned")).await;
    }
    world.client.uncordon("east").await.unwrap();
    for run in &runs[1..] {
        world.running_attempt(run, 2).await;
        assert_eq!(clusters(world.now(run).await), ["east", "east"]);
    }
    across.assert_no_overlap_of(6).await;
}

#[tokio::test]
async fn a_manifest_is_checked_against_the_operator_that_will_run_it() {
    let world = World::setup().with_targets().start().await;
    let old = world.add_target("old", Operator::Kubeflow1).await;
    // Only 2.x knows this field.
    let job = Job::quick().endless().pod(json!({"hostname": "driver"}));
    let warned = world.try_submit_with("pinned", "k", &job, to("old")).await.unwrap();
    assert!(warned.warnings[0].contains("spec.driver.template"), "{warned:#?}");
    // Home would read the manifest otherwise, and it still replays.
    assert!(world.try_submit_with("pinned", "k", &job, to("home")).await.unwrap().replayed);

    // A Replace stays with the live run all the same.
    world.running(&warned.run.unwrap()).await;
    let successor = world.running(&replace_with(&world, "pinned", &job, json!({})).await).await;
    assert_eq!(successor.cluster.as_deref(), Some("old"));

    world.targets().patch("old", json!({"spec": {"weight": 1000}})).await;
    world.until_cluster("old", |it| it.weight == 1000).await;
    let run =
        world.running(&world.submit_with("free", &job, json!({"retries": 1, "retryDelaySeconds": 0})).await).await;
    assert_eq!(run.cluster.as_deref(), Some("home"));
    world.cordon("home").await;
    world.pods().delete("free-driver").await;
    world.until(&run, |run| says(run, "old has another version of the operator")).await;
    assert!(old.applications().get("free").await.is_none());
}

#[tokio::test]
async fn a_schedule_stays_in_its_cluster_until_it_is_deleted() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let (schedule, manifest) =
        (world.client.schedule(&world.namespace, "nightly"), Job::quick().every("1h", "Forbid").text());
    let apply = async |key: &str, options: Value| {
        let options: ScheduleOptions = serde_json::from_value(options).unwrap();
        schedule.apply_with(key, manifest.clone(), &Default::default(), &options).await
    };
    let until_active = async || {
        eventually("ACTIVE", async || schedule.get().await.ok().filter(|it| it.state == ScheduleState::Active)).await
    };
    apply("1", to("east")).await.unwrap();
    assert_eq!(until_active().await.cluster.as_deref(), Some("east"));
    assert!(east.objects(KUBEFLOW_SCHEDULE).get("nightly").await.is_some());
    assert_eq!(world.cordon("east").await.schedules, 1);
    assert_eq!(apply("2", json!({})).await.unwrap().schedule.unwrap().cluster.as_deref(), Some("east"));
    assert!(refusal(apply("3", to("home")).await).detail.contains("delete it first"));
    until_active().await;

    east.cut_off();
    let listed = world.client.schedules(&Default::default()).await.unwrap().schedules;
    assert_eq!(Vec::from_iter(listed.iter().map(|it| (&*it.name, it.stale))), [("nightly", true)]);
    east.proxy.heal();
    schedule.delete("4").await.unwrap();
    world.until_cluster("east", |it| it.schedules == 0).await;
    assert!(east.objects(KUBEFLOW_SCHEDULE).list().await.is_empty());
    apply("5", json!({})).await.unwrap();
    assert_eq!(until_active().await.cluster.as_deref(), Some("home"));
}
