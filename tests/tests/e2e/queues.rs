//! Queues: caps, order, and what callers see and can do.

use futures::{TryStreamExt, future::join_all};
use serde_json::{Value, json};
use sparkgate::{ErrorReason, Run, State, v1};
use sparkgate_tests::{Job, Operator, PATIENCE, World, cli, eventually, refusal, says};

use crate::verdicts::let_end;

pub const WAITING: &str = "QUEUED WAITING_IN_QUEUE";

pub async fn join(world: &World, name: &str, job: &Job) -> Run {
    world.submit_with(name, job, json!({"queue": "q"})).await
}

async fn replace(world: &World, name: &str, job: &Job) -> Run {
    let (key, options) = (uuid::Uuid::new_v4().to_string(), serde_json::from_value(json!({"queue": "q"})).unwrap());
    world.app(name).replace_with(&key, job.text(), &Default::default(), &options).await.unwrap().run.unwrap()
}

/// Waits until the queue's status has no run, and lists no place and no turn.
pub async fn until_empty(world: &World) {
    let empty = json!({"queued": 0, "starting": 0, "running": 0, "places": [], "turns": []});
    world.queues().until("q", |queue| queue["status"] == empty).await;
}

fn position(run: &Run) -> Option<i64> {
    run.queue.as_ref().unwrap().position
}

#[tokio::test]
async fn runs_start_by_priority_and_then_acceptance_and_a_replace_keeps_its_place() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 1, "paused": true})).await;
    let mut runs = Vec::new();
    for (name, priority) in [("a", 0), ("b", 0), ("c", 5), ("d", -1), ("e", 0)] {
        runs.push(world.submit_with(name, &Job::quick(), json!({"queue": "q", "priority": priority})).await);
    }
    assert_eq!(Vec::from_iter(runs.iter().map(|run| position(run).unwrap())), [1, 2, 1, 4, 4]);
    assert!(runs.iter().all(|run| sparkgate_tests::status(run) == WAITING));
    assert_eq!(runs[4].message, Some(format!("number 4 in the queue {}/q, which is paused", world.namespace)));
    let successor = replace(&world, "a", &Job::quick()).await;
    assert_eq!(position(&successor), Some(2));
    world.cancel(&runs[1]).await;
    world.ends(&runs[0], "REPLACED REPLACE_REQUESTED").await;
    world.ends(&runs[1], "CANCELLED CANCEL_REQUESTED").await;
    assert_eq!(position(&world.now(&runs[4]).await), Some(3));
    assert_eq!(world.applications().list().await, [] as [Value; 0]);

    let (code, table, _) = cli::sparkgate(&world, "queue list", "").await;
    let words = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace().skip(1).take(5));
    assert_eq!((code, words), (0, vec!["q", "PAUSED", "4", "0", "0/1"]));
    let gauge = format!("queue_runs{{queue=\"{}/q\",stage=\"queued\"", world.namespace);
    assert_eq!((world.gateway.metric(&gauge).await, world.gateway.metric("queue_paused").await), (4.0, 1.0));
    world.queues().until("q", |queue| queue["status"]["queued"] == 4).await;

    assert!(cli::sparkgate(&world, "queue resume typo", "").await.2.contains("`sparkgate queue list` shows"));
    assert!(cli::sparkgate(&world, "queue resume q", "").await.1.contains("OPEN"));
    let last = world.ends(&runs[3], "SUCCEEDED").await;
    assert_eq!((position(&last), last.history[0].state), (None, State::Queued));
    assert_eq!(world.witness.order().await, [&runs[2], &successor, &runs[4], &runs[3]].map(|run| run.run_id.clone()));
    assert_eq!(world.witness.most_live_drivers().await, 1);
    until_empty(&world).await;
}

#[tokio::test]
async fn a_watch_tells_of_a_run_that_moves_up_though_nothing_of_it_is_written() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 1, "paused": true})).await;
    let (first, _) = (join(&world, "a", &Job::quick()).await, join(&world, "b", &Job::quick()).await);
    let mut changes = Box::pin(world.app("b").watch(None));
    let before = changes.try_next().await.unwrap().unwrap();
    world.cancel(&first).await;
    let after = tokio::time::timeout(PATIENCE, changes.try_next()).await.unwrap().unwrap().unwrap();
    assert_eq!((position(&before), position(&after), after.sequence), (Some(2), Some(1), before.sequence));
}

#[tokio::test]
async fn a_retry_and_a_replace_keep_their_place_and_wait_for_a_turn_to_start() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 2, "maxStarting": 1})).await;
    let first = world
        .submit_with("first", &Job::quick().endless(), json!({"queue": "q", "retries": 1, "retryDelaySeconds": 0}))
        .await;
    let driver = world.running_attempt(&first, 1).await;
    let stuck = join(&world, "stuck", &Job::quick().simulate("unschedulable", "no node")).await;
    world.until_status(&stuck, "STARTING UNSCHEDULABLE").await;
    let eager = world.submit_with("eager", &Job::quick(), json!({"queue": "q", "priority": 9})).await;

    world.pods().evict(&driver).await;
    assert_eq!(position(&world.until_status(&first, WAITING).await), Some(1));
    let queue = world.until_queue("q", |queue| queue.queued == 2).await;
    assert_eq!((queue.starting, queue.running), (1, 2));

    // The successor has the stuck run's place, but needs a turn of its own. A pause holds neither it nor the retry.
    world.client.pause_queue(&world.namespace, "q").await.unwrap();
    let successor = replace(&world, "stuck", &Job::quick().endless()).await;
    world.running_attempt(&first, 2).await;
    world.running(&successor).await;
    world.client.resume_queue(&world.namespace, "q").await.unwrap();

    // Lowering a cap stops nothing, and admits nothing until there is room again.
    world.set_queue("q", json!({"maxRunning": 1})).await;
    let_end(&world, "first-driver").await;
    world.ends(&first, "SUCCEEDED").await;
    world.queues().until("q", |queue| queue["status"]["running"] == 1 && queue["status"]["queued"] == 1).await;
    assert_eq!((world.now(&eager).await.state, world.now(&successor).await.state), (State::Queued, State::Running));
    world.cancel(&successor).await;
    world.ends(&eager, "SUCCEEDED").await;
    assert_eq!(world.witness.most_live_drivers().await, 2);
    until_empty(&world).await;
}

#[tokio::test]
async fn a_suspended_run_keeps_its_place_and_holds_up_no_start() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxStarting": 1})).await;
    world.until_status(&join(&world, "held", &Job::quick().set("/spec/suspend", true)).await, "QUEUED SUSPENDED").await;
    world.ends(&join(&world, "next", &Job::quick()).await, "SUCCEEDED").await;
    world.until_queue("q", |queue| (queue.queued, queue.starting, queue.running) == (0, 0, 1)).await;
}

#[tokio::test]
async fn the_start_deadline_begins_at_admission() {
    let world = World::setup().operator(Operator::None).start().await;
    world.set_queue("q", json!({"paused": true})).await;
    let (params, options) =
        (sparkgate::SubmitParams { start_timeout_seconds: Some(1), ..Default::default() }, json!({"queue": "q"}));
    let waiting = world
        .app("waiting")
        .submit_with("k", Job::quick().text(), &params, &serde_json::from_value(options).unwrap())
        .await;
    let waiting = waiting.unwrap().run.unwrap();
    world
        .until(&world.submit_within("later", &Job::quick(), 1).await, |run| {
            run.reason.as_deref() == Some("START_TIMEOUT")
        })
        .await;
    assert_eq!(world.now(&waiting).await.sequence, 1);
    world.client.resume_queue(&world.namespace, "q").await.unwrap();
    let stopped = world.until(&waiting, |run| run.reason.as_deref() == Some("START_TIMEOUT")).await;
    assert!(
        stopped.history.last().unwrap().time.duration_since(stopped.history[1].time).as_secs() >= 1,
        "{stopped:#?}"
    );
}

#[tokio::test]
async fn a_full_queue_refuses_new_runs_but_no_replay_and_no_replace_that_keeps_a_place() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 1, "maxQueued": 0})).await;
    world.running(&join(&world, "runs", &Job::quick().endless()).await).await;
    world.set_queue("q", json!({"maxRunning": 1, "maxQueued": 3})).await;
    let send = async |name: String| {
        let request = world.request("POST", &format!("{name}/submit?queue=q")).header("idempotency-key", "k");
        request.body(Job::quick().text()).send().await.unwrap().status().as_u16()
    };
    let answers = join_all((0..12).map(|number| send(format!("job-{number}")))).await;
    assert_eq!([202, 429].map(|code| answers.iter().filter(|it| **it == code).count()), [3, 9]);
    let waiting = format!("job-{}", answers.iter().position(|code| *code == 202).unwrap());
    assert_eq!(send(waiting.clone()).await, 200);
    replace(&world, &waiting, &Job::quick()).await;

    for (options, status, words) in [
        (json!({"queue": "none"}), 422, "there is no queue"),
        (json!({"queue": ""}), 400, "not the name of a queue"),
        (json!({"priority": 1}), 400, "priority needs a queue"),
        (json!({"queue": "q", "priority": 1_000_001}), 400, "from -1000000 to 1000000"),
    ] {
        let problem = refusal(world.try_submit_with("other", "k", &Job::quick(), options).await);
        assert!(problem.status == status && problem.detail.contains(words), "{problem}");
    }
    assert_eq!(refusal(world.client.pause_queue(&world.namespace, "none").await).reason, ErrorReason::NotFound);
}

#[tokio::test]
async fn runs_outlast_their_queues_deletion_and_the_new_queue_counts_those_that_run() {
    let world = World::start().await;
    world.set_queue("q", json!({"maxRunning": 1})).await;
    let first = world.running(&join(&world, "first", &Job::quick().endless()).await).await;
    let second = join(&world, "second", &Job::quick()).await;
    world.queues().delete("q").await;
    eventually("the run to say so", async || says(&world.now(&second).await, "no longer exists").then_some(())).await;
    world.set_queue("q", json!({"maxRunning": 1})).await;
    world
        .queues()
        .until("q", |queue| queue["status"]["places"][0].as_str().is_some_and(|place| place.contains("/first ")))
        .await;
    world.cancel(&first).await;
    world.ends(&second, "SUCCEEDED").await;
    assert_eq!(world.witness.most_live_drivers().await, 1);
}

#[tokio::test]
async fn a_run_that_waits_leaves_nothing_of_its_finished_predecessor_behind() {
    let world = World::start().await;
    world.set_queue("q", json!({"paused": true})).await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    let waiting = join(&world, "job", &Job::quick()).await;
    world.applications().until_gone("job").await;
    world.pods().until_gone("job-driver").await;
    assert_eq!(world.now(&waiting).await.state, State::Queued);
}

#[tokio::test]
async fn grpc_has_the_options_and_the_calls() {
    let world = World::setup().operator(Operator::None).start().await;
    world.set_queue("q", json!({"maxStarting": 4})).await;
    world.set_profile("p", json!({"run": {"retries": 1}})).await;
    let (mut grpc, namespace) = (world.grpc().await, || world.namespace.clone());
    assert!(
        grpc.pause_queue(v1::PauseQueueRequest { namespace: namespace(), name: "q".into() })
            .await
            .unwrap()
            .into_inner()
            .paused
    );
    let (name, idempotency_key, manifest) = ("job".into(), "k".into(), Job::quick().text());
    let (profile, queue, priority) = ("p".into(), "q".into(), Some(-3));
    let request = v1::ReplaceRequest {
        namespace: namespace(),
        name,
        idempotency_key,
        manifest,
        profile,
        queue,
        priority,
        ..Default::default()
    };
    let result = grpc.replace(request).await.unwrap().into_inner();
    assert_eq!(result.profile_changes[0].field, "retries");
    let run = Run::try_from(result.run.unwrap()).unwrap();
    assert_eq!(
        (&run, json!(run.queue)),
        (&world.now(&run).await, json!({"namespace": namespace(), "name": "q", "priority": -3, "position": 1}))
    );
    let listed = grpc.list_queues(v1::ListQueuesRequest::default()).await.unwrap().into_inner();
    assert_eq!(listed, world.client.queues(&Default::default()).await.unwrap().into());
    assert_eq!((listed.queues[0].queued, listed.queues[0].max_starting), (1, Some(4)));
    grpc.resume_queue(v1::ResumeQueueRequest { namespace: namespace(), name: "q".into() }).await.unwrap();
    world.applications().until_present("job").await;
}
