//! Where a cause comes from, and who sees it. `tests/node/causes.rs` has the logs of real Spark.

use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use sparkgate::{CancelParams, Run, WatchEvent};
use sparkgate_sandbox::{proxy::Fault, stand_in::EVENT};
use sparkgate_tests::{Job, Play, World, cli::sparkgate, eventually, exited};

const SECRET: &str = "hunter2";

async fn fail_with(play: &Play, message: &str) -> Run {
    let mut end = exited(1, "Error");
    end["terminated"]["message"] = message.into();
    play.driver("Failed", end).await;
    play.ends("FAILED DRIVER_FAILED").await
}

#[tokio::test]
async fn sparks_annotation_comes_first_and_needs_no_log() {
    let play = Play::running(World::setup().proxied(), Job::quick()).await;
    play.world.proxy().inject([Fault::Silence.on("get", "pods/log")]);
    let trace = "a.Outer: o\n\tat a.B.c(B.java:1)\nCaused by: java.lang.ClassNotFoundException: org.pg.Driver\n";
    play.world.pods().patch("job-driver", json!({"metadata": {"annotations": {"spark.exit-exception": trace}}})).await;
    let cause = fail_with(&play, "something else").await.cause.unwrap();
    assert_eq!((&*cause.summary, &*cause.source), ("java.lang.ClassNotFoundException: org.pg.Driver", "annotation"));
    for command in ["get job", "watch job"] {
        let shown = sparkgate(&play.world, command, "").await.1;
        assert!(shown.contains(&cause.summary) && shown.contains(cause.hint.as_ref().unwrap()), "{shown}");
    }
}

#[tokio::test]
async fn a_driver_that_was_stopped_has_no_cause_whatever_it_says() {
    let play = Play::running(World::setup(), Job::quick()).await;
    let mut end = exited(1, "Error");
    end["terminated"]["message"] = "interrupted".into();
    play.pod(json!({"phase": "Failed", "reason": "Evicted"}), &[(sparkgate_tests::DRIVER, end)]).await;
    assert_eq!(play.ends("FAILED DRIVER_EVICTED retryable").await.cause, None);
}

#[tokio::test]
async fn only_callers_who_may_read_logs_see_it_and_it_reaches_no_event_metric_or_log() {
    let play = Play::running(World::setup().flags("--auth kubernetes"), Job::quick()).await;
    let (world, run) = (&play.world, fail_with(&play, &format!("bad password {SECRET}")).await);
    assert_eq!(run.cause.unwrap().source, "terminationMessage");
    // So that it is read from its SparkRun too.
    world.cancel(&world.submit("job", &Job::quick()).await).await;
    eventually("the run to retire", async || world.spark_runs().list().await.pop()).await;

    let all = "get,list,watch,create,delete sparkapplications.sparkoperator.k8s.io";
    for (name, rights, sees_it) in [("reader", &[all, "get pods/log"][..], true), ("other", &[all], false)] {
        let token = world.caller(name, rights).await;
        let (app, client) = (world.app_as(&token, "job"), world.client.clone().with_token(&token).unwrap());
        let everything = sparkgate::WatchAllParams { namespace: Some(world.namespace.clone()), label_selector: None };
        let Some(Ok(WatchEvent::Run(watched))) = client.watch_all(&everything).boxed().next().await else { panic!() };
        let cancel = CancelParams { run_id: Some(run.run_id.clone()), ..Default::default() };
        let answers = [
            json!(app.get(Some(&run.run_id), &Default::default()).await.unwrap()),
            json!(app.watch(Some(&run.run_id)).try_collect::<Vec<_>>().await.unwrap()),
            json!(app.runs(&Default::default()).await.unwrap()),
            json!(app.cancel(&cancel).await.unwrap()),
            json!(app.heartbeat(&run.run_id).await.unwrap()),
            json!(watched),
        ];
        for answer in answers {
            assert_eq!(answer.to_string().contains(SECRET), sees_it, "{name}: {answer}");
        }
    }
    let with_verdict =
        async || Some(json!(world.objects(EVENT).list().await).to_string()).filter(|all| all.contains("is FAILED"));
    let metrics = world.raw("GET", "/metrics").send().await.unwrap().text().await.unwrap();
    for text in [eventually("the verdict's Event", with_verdict).await, metrics, world.gateway.log()] {
        assert!(!text.contains(SECRET), "{text}");
    }
}
