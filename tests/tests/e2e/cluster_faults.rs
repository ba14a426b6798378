//! Targets that go down, are removed, are given twice, or come to be another cluster.

use std::process::Command;

use serde_json::json;
use sparkgate::{CancelOptions, CancelParams, ErrorReason, Run, RunResult, State};
use sparkgate_sandbox::proxy::{Fault, Proxy};
use sparkgate_tests::{Job, Operator, World, cli, eventually, program, refusal, says};

use crate::clusters::{replace_with, to};

async fn abandon(app: &sparkgate::Application, run: &Run) -> Result<RunResult, sparkgate::Error> {
    let mut options = CancelOptions::default();
    options.abandon = true;
    app.cancel_with(&CancelParams { run_id: Some(run.run_id.clone()), ..Default::default() }, &options).await
}

#[tokio::test]
async fn a_dead_target_holds_its_own_names_until_they_are_abandoned_and_is_cleared_on_its_return() {
    let world = World::setup().with_targets().flags("--auth kubernetes --driver-grace 3s").start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let job = Job::quick().endless();
    let lost = world.running(&world.submit_with("lost", &job, to("east")).await).await;
    let kept = world.running(&world.submit_with("kept", &job, to("east")).await).await;
    let done = world.ends(&world.submit_with("done", &Job::quick(), to("east")).await, "SUCCEEDED").await;
    east.cut_off();
    world.until(&lost, |run| run.stale).await;
    world.until_cluster("east", |it| !it.reachable && it.stale == 2).await;
    assert!(world.gateway.metric("cluster_api_errors_total{cluster=\"east\"").await > 0.0);
    let elsewhere = world.running(&world.submit("elsewhere", &job).await).await;
    assert_eq!(elsewhere.cluster.as_deref(), Some("home"));
    world.until(&elsewhere, |run| !run.stale).await;

    let successor = replace_with(&world, "lost", &job, to("home")).await;
    world.until(&successor, |run| says(run, "the cluster east, which has the name") && says(run, &lost.run_id)).await;
    // A run that only waits for its name can end without the cluster.
    let next = world.submit("done", &Job::quick()).await;
    world.until_status(&next, "PENDING WAITING_FOR_CLUSTER").await;
    world.cancel(&next).await;
    world.ends(&next, "CANCELLED CANCEL_REQUESTED").await;
    let next = world.submit("done", &Job::quick()).await;
    assert!(world.applications().get("lost").await.is_none() && world.now(&lost).await.state == State::Stopping);

    let may_delete = "get,delete sparkapplications.sparkoperator.k8s.io";
    let user = world.caller("user", &[may_delete, "update sparktargets.sparkgate.dev west"]).await;
    let admin = world.caller("admin", &[may_delete, "update sparktargets.sparkgate.dev east"]).await;
    assert_eq!(refusal(abandon(&world.app_as(&user, "lost"), &lost).await).reason, ErrorReason::PermissionDenied);
    abandon(&world.app_as(&admin, "lost"), &lost).await.unwrap();
    world.ends(&lost, "CANCELLED ABANDONED").await;
    assert_eq!(world.running(&successor).await.cluster.as_deref(), Some("home"));
    assert!(abandon(&world.app_as(&admin, "lost"), &lost).await.unwrap().replayed);
    assert_eq!(abandon(&world.app("done"), &done).await.unwrap().run.unwrap().state, State::Succeeded);
    world.ends(&next, "SUCCEEDED").await;
    assert_eq!(world.until_cluster("east", |_| true).await.abandoned, 2);

    east.proxy.heal();
    world.until_cluster("east", |it| it.abandoned == 0).await;
    let left = Vec::from_iter(east.applications().list().await.into_iter().map(|it| it["metadata"]["name"].clone()));
    assert!(left == ["kept"] && east.pods().get("lost-driver").await.is_none(), "{left:?}");
    for run in [&kept, &successor] {
        assert_eq!(world.until(run, |run| !run.stale).await.state, State::Running);
    }
}

#[tokio::test]
async fn a_stray_in_a_cluster_that_the_name_has_left_is_removed_and_other_peoples_jobs_are_not() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let job = Job::quick().endless();
    let first = world.running(&world.submit_with("job", &job, to("east")).await).await;
    let second = world.running(&replace_with(&world, "job", &job, to("home")).await).await;
    let stray = job.clone().set("/metadata/labels", json!({"sparkgate.dev/run-id": first.run_id}));
    east.applications().create(stray.named("job")).await;
    east.applications().until_gone("job").await;

    // One that the gateway has not made is let go of, and no more.
    let theirs = job.set("/metadata/finalizers", json!(["sparkgate.dev/verdict"]));
    east.applications().create(theirs.named("job")).await;
    let released = east.applications().until("job", |it| it["metadata"]["finalizers"][0].is_null()).await;
    assert!(released["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(world.now(&second).await.state, State::Running);
}

#[tokio::test]
async fn a_run_whose_start_a_restore_has_undone_goes_to_the_cluster_where_it_runs() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    world.targets().patch("east", json!({"spec": {"weight": 0}})).await;
    world.until_cluster("east", |it| it.weight == 0).await;
    world.set_queue("q", json!({"paused": true})).await;
    let job = Job::quick().endless();
    let run = world.submit_with("job", &job, json!({"queue": "q"})).await;
    let begun = job.set("/metadata/labels", json!({"sparkgate.dev/run-id": run.run_id}));
    east.applications().create(begun.set("/metadata/finalizers", json!(["sparkgate.dev/verdict"])).named("job")).await;
    // The watch that has delivered this one has delivered that too.
    world.ends(&world.submit_with("later", &Job::quick(), to("east")).await, "SUCCEEDED").await;

    world.set_queue("q", json!({})).await;
    assert_eq!(world.running(&run).await.cluster.as_deref(), Some("east"));
    assert!(world.applications().get("job").await.is_none());
}

#[tokio::test]
async fn a_target_that_is_removed_keeps_its_runs_through_a_restart_and_then_goes() {
    let mut world = World::setup().with_targets().flags("--driver-grace 3s").start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let run = world.running(&world.submit_with("job", &Job::quick().endless(), to("east")).await).await;
    // Neither does narrowing it lose the run.
    world.targets().patch("east", json!({"spec": {"namespaces": ["other"]}})).await;
    world.until_cluster("east", |it| it.namespaces == ["other"]).await;
    let waiting = world.submit_with("new", &Job::quick(), to("east")).await;
    world.until(&waiting, |run| says(run, "does not take the namespace")).await;
    world.targets().delete("east").await;
    world.until(&waiting, |run| says(run, "there is no SparkTarget")).await;
    world.gateway.stop().await;
    world.gateway.resume().await;
    world.until_cluster("east", |it| it.removed && it.reachable && it.runs == 1).await;
    assert!(
        world.try_submit_with("job", &run.idempotency_key, &Job::quick().endless(), to("east")).await.unwrap().replayed
    );

    east.pods()
        .patch("job-driver", json!({"metadata": {"annotations": {"sandbox.sparkgate.dev/runs-for": "0s"}}}))
        .await;
    world.ends(&run, "SUCCEEDED").await;
    eventually("east to go", async || (world.clusters().await.len() == 1).then_some(())).await;
    assert!(east.applications().list().await.is_empty());
}

#[tokio::test]
async fn credentials_rotate_and_a_duplicate_or_a_changed_cluster_is_noticed() {
    let world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let run = world.running(&world.submit_with("job", &Job::quick().endless(), to("east")).await).await;
    world.set_context("other-way", &east.account);
    world.set_context("own", &world.access);
    for (name, context, words) in [
        ("twin", "other-way", "same cluster as east"),
        ("mirror", "own", "same cluster as home"),
        ("typo", "esat", "no context"),
    ] {
        world.define_target(name, json!({"context": context})).await;
        let cluster =
            world.until_cluster(name, |it| it.message.as_ref().is_some_and(|text| text.contains(words))).await;
        assert!(!cluster.reachable);
    }
    let (_, table, _) = cli::sparkgate(&world, "cluster list", "").await;
    assert!(table.contains("same cluster as east"), "{table}");
    let waiting = world.submit_with("other", &Job::quick(), to("twin")).await;
    world.until(&waiting, |run| says(run, "twin is the same cluster as east")).await;
    world.targets().delete("twin").await;
    eventually("twin to go", async || (world.clusters().await.len() == 4).then_some(())).await;

    // The old credentials stop working, and the file gets new ones.
    let renewed = Proxy::start(&east.account, &world.scratch.join("renewed")).await.unwrap();
    east.proxy.inject([Fault::Status(401).on("", "")]);
    world.until(&run, |run| run.stale).await;
    world.set_context("east", &renewed.access);
    world.until(&run, |run| !run.stale).await;

    // In the cluster that the context now leads to, the job would seem to have been deleted.
    let west = world.add_target("west", Operator::Kubeflow1).await;
    world.targets().delete("west").await;
    renewed.inject([Fault::Cut.on("", "")]);
    world.set_context("east", &west.account);
    let moved = async || world.clusters().await.into_iter().find(|it| it.removed && it.name.starts_with("east-"));
    assert_eq!(eventually("the old east", moved).await.runs, 1);
    let there = world.ends(&world.submit_with("new", &Job::quick(), to("east")).await, "SUCCEEDED").await;
    assert!(west.applications().get(&there.name).await.is_some());
    assert_eq!(world.until(&run, |run| run.stale).await.state, State::Running);
    // It is found again under any name.
    world.define_target("renamed", json!({"context": "other-way"})).await;
    let is_renamed = async || (world.now(&run).await.cluster.as_deref() == Some("renamed")).then_some(());
    eventually("the run to have its cluster's new name", is_renamed).await;
    world.cancel(&run).await;
    world.ends(&run, "CANCELLED CANCEL_REQUESTED").await;
    assert!(east.pods().list().await.is_empty());
}

#[tokio::test]
async fn an_uninstall_releases_the_applications_in_every_target_and_in_those_that_were_removed() {
    let mut world = World::setup().with_targets().start().await;
    let east = world.add_target("east", Operator::Apache).await;
    let west = world.add_target("west", Operator::Kubeflow1).await;
    for name in ["east", "west"] {
        world.running(&world.submit_with(name, &Job::quick().endless(), to(name)).await).await;
    }
    world.gateway.stop().await;
    world.targets().delete("west").await;
    world.set_context("east", &east.account);
    world.set_context("west", &west.account);
    let mut release = Command::new(program("server-under-test"));
    release.env_clear().args(["release", "--namespace", &world.namespace, "--lease-namespace", &world.namespace]);
    release.arg("--kubeconfig").arg(&world.account.kubeconfig);
    release.arg("--targets-kubeconfig").arg(world.scratch.join("targets.kubeconfig"));
    let output = tokio::process::Command::from(release).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    for (name, cluster) in [("east", east), ("west", west)] {
        assert!(cluster.applications().get(name).await.unwrap()["metadata"]["finalizers"][0].is_null());
    }
}
