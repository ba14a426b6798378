//! Guarantee 9: every call, for every role, over both protocols, against the API server's own RBAC.

use std::{collections::BTreeSet, pin::pin};

use futures::{StreamExt, TryStreamExt};
use serde_json::json;
use sparkgate::{
    CancelParams, ErrorReason, GetParams, IfChanged, Problem, SubmitParams, v1, v1::gateway_client::GatewayClient,
};
use sparkgate_sandbox::{proxy::Fault, stand_in::Type};
use sparkgate_tests::{Job, Operator, World, eventually, rbac, refusal, says};

const CALLS: &str = "Submit DrySubmit Replace DryReplace Cancel ForceCancel Get Watch WatchAll ListRuns List Logs \
                     Heartbeat GetManifest Rerun History ListJobs GetUi \
                     ApplySchedule DryApplySchedule ChangeSchedule RollOutSchedule GetSchedule ListSchedules DeleteSchedule \
                     ListQueues PauseQueue ResumeQueue ListClusters CordonCluster UncordonCluster";

/// Each role's rights, where A stands for applications and S for schedules, and the calls that they allow.
const ROLES: &[(&[&str], &str)] = &[
    (&[], ""),
    (&["* sparkslots.sparkgate.dev", "get,list,watch,delete pods"], ""),
    (&["create A"], "Submit DrySubmit"),
    (&["delete A"], "Cancel Heartbeat"),
    (&["delete A", "delete pods"], "Cancel ForceCancel Heartbeat"),
    (&["create,delete A"], "Submit DrySubmit Replace DryReplace Cancel Heartbeat"),
    (&["create,get A"], "Submit DrySubmit Get GetManifest GetUi Rerun"),
    (&["get A"], "Get GetManifest GetUi"),
    (&["get A another-name"], ""),
    (&["get,watch A job"], "Get GetManifest GetUi Watch"),
    (&["watch A"], "Watch WatchAll"),
    (&["list A"], "ListRuns List History ListJobs"),
    (&["get pods/log"], "Logs"),
    (&["create S"], "ApplySchedule DryApplySchedule"),
    (&["create,update S"], "ApplySchedule DryApplySchedule ChangeSchedule"),
    (&["create,patch S", "delete A"], "Cancel Heartbeat ApplySchedule DryApplySchedule ChangeSchedule RollOutSchedule"),
    (&["get S"], "GetSchedule"),
    (&["list S"], "ListSchedules"),
    (&["delete S"], "DeleteSchedule"),
    (&["list sparkqueues.sparkgate.dev"], "ListQueues"),
    (&["patch sparkqueues.sparkgate.dev job"], "PauseQueue ResumeQueue"),
    (&["list sparktargets.sparkgate.dev"], "ListClusters"),
    (&["update sparktargets.sparkgate.dev job"], "CordonCluster UncordonCluster"),
];

fn spelt_out(rights: &[&str]) -> Vec<String> {
    let resource = |word: &str| match word {
        "A" => "sparkapplications.sparkoperator.k8s.io".into(),
        "S" => "scheduledsparkapplications.sparkoperator.k8s.io".into(),
        _ => word.to_owned(),
    };
    rights.iter().map(|right| right.split(' ').map(resource).collect::<Vec<_>>().join(" ")).collect()
}

async fn caller(world: &World, name: &str, rights: &[&str]) -> String {
    world.caller(name, &spelt_out(rights).iter().map(String::as_str).collect::<Vec<_>>()).await
}

fn schedule() -> String {
    Job::quick().every("1h", "Forbid").text()
}

/// `fresh` is a name and a key that no call has used, and `name` is what reads ask about.
async fn over_rest(
    world: &World,
    token: &str,
    call: &str,
    fresh: &str,
    name: &str,
    run_id: &str,
) -> Result<(), Problem> {
    let namespace = &world.namespace;
    let (apps, schedules) =
        (format!("/v1/namespaces/{namespace}/applications"), format!("/v1/namespaces/{namespace}/schedules"));
    let (method, path) = match call {
        "Submit" => ("POST", format!("{apps}/{fresh}/submit")),
        "DrySubmit" => ("POST", format!("{apps}/{fresh}/submit?dryRun=true")),
        "Replace" => ("POST", format!("{apps}/{fresh}/replace")),
        "DryReplace" => ("POST", format!("{apps}/{name}/replace?dryRun=true")),
        "Cancel" => ("POST", format!("{apps}/{name}/cancel?idempotencyKey={fresh}")),
        "ForceCancel" => ("POST", format!("{apps}/{name}/cancel?idempotencyKey={fresh}&force=true")),
        "Get" => ("GET", format!("{apps}/{name}")),
        "Watch" => ("GET", format!("{apps}/{name}/watch")),
        "WatchAll" => ("GET", format!("/v1/watch?namespace={namespace}")),
        "ListRuns" => ("GET", format!("{apps}/{name}/runs")),
        "List" => ("GET", "/v1/applications".into()),
        "History" => ("GET", "/v1/runs".into()),
        "ListJobs" => ("GET", "/v1/jobs".into()),
        "GetUi" => ("GET", format!("{apps}/{name}/runs/{run_id}/ui")),
        "Logs" => ("GET", format!("{apps}/{name}/logs")),
        "Heartbeat" => ("POST", format!("{apps}/{name}/runs/{run_id}/heartbeat")),
        "GetManifest" => ("GET", format!("{apps}/{name}/runs/{run_id}/manifest")),
        "Rerun" => ("POST", format!("{apps}/{name}/runs/{run_id}/rerun")),
        "ApplySchedule" => ("PUT", format!("{schedules}/{fresh}")),
        "DryApplySchedule" => ("PUT", format!("{schedules}/{fresh}?dryRun=true")),
        "ChangeSchedule" => ("PUT", format!("{schedules}/job?rollout=next")),
        "RollOutSchedule" => ("PUT", format!("{schedules}/job")),
        "GetSchedule" => ("GET", format!("{schedules}/{name}")),
        "ListSchedules" => ("GET", "/v1/schedules".into()),
        "ListQueues" => ("GET", "/v1/queues".into()),
        "PauseQueue" => ("POST", format!("/v1/namespaces/{namespace}/queues/{name}/pause")),
        "ResumeQueue" => ("POST", format!("/v1/namespaces/{namespace}/queues/{name}/resume")),
        "ListClusters" => ("GET", "/v1/clusters".into()),
        "CordonCluster" => ("POST", format!("/v1/clusters/{name}/cordon")),
        "UncordonCluster" => ("POST", format!("/v1/clusters/{name}/uncordon")),
        _ => ("DELETE", format!("{schedules}/{name}")),
    };
    let body = match method {
        "PUT" => schedule(),
        "POST" if call.ends_with("Submit") || call.ends_with("Replace") => Job::quick().text(),
        _ => String::new(),
    };
    let response =
        world.raw(method, &path).bearer_auth(token).header("idempotency-key", fresh).body(body).send().await.unwrap();
    if response.status().is_success() { Ok(()) } else { Err(response.json().await.unwrap()) }
}

async fn over_grpc(
    world: &World,
    token: &str,
    call: &str,
    fresh: &str,
    name: &str,
    run_id: &str,
) -> Result<(), Problem> {
    let channel = tonic::transport::Channel::from_shared(world.gateway.url.clone()).unwrap().connect().await.unwrap();
    let mut client = GatewayClient::with_interceptor(channel, |mut request: tonic::Request<()>| {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        Ok(request)
    });
    let (namespace, idempotency_key, dry_run) = (world.namespace.clone(), fresh.to_owned(), call.starts_with("Dry"));
    let name = match call {
        "Submit" | "DrySubmit" | "Replace" | "ApplySchedule" | "DryApplySchedule" => fresh,
        "ChangeSchedule" | "RollOutSchedule" => "job",
        _ => name,
    };
    let (name, manifest) = (name.to_owned(), if call.ends_with("Schedule") { schedule() } else { Job::quick().text() });
    macro_rules! send {
        ($rpc:ident, $request:ident { $($field:ident $(: $value:expr)?),* }) => {{
            #[allow(clippy::needless_update)]
            client.$rpc(v1::$request { $($field $(: $value)?,)* ..Default::default() }).await.map(drop)
        }};
    }
    let answer = match call {
        "Submit" | "DrySubmit" => send!(submit, SubmitRequest { namespace, name, idempotency_key, manifest, dry_run }),
        "Replace" | "DryReplace" => {
            send!(replace, ReplaceRequest { namespace, name, idempotency_key, manifest, dry_run })
        }
        "Cancel" | "ForceCancel" => {
            send!(cancel, CancelRequest { namespace, name, idempotency_key, force: call != "Cancel" })
        }
        "Get" => send!(get, GetRequest { namespace, name }),
        "Watch" => send!(watch, WatchRequest { namespace, name }),
        "WatchAll" => send!(watch_all, WatchAllRequest { namespace }),
        "ListRuns" => send!(list_runs, ListRunsRequest { namespace, name }),
        "List" => send!(list, ListRequest {}),
        "History" => send!(history, HistoryRequest {}),
        "ListJobs" => send!(list_jobs, ListJobsRequest {}),
        "GetUi" => send!(get_ui, GetUiRequest { namespace, name, run_id: run_id.into() }),
        "Logs" => send!(logs, LogsRequest { namespace, name }),
        "Heartbeat" => send!(heartbeat, HeartbeatRequest { namespace, name, run_id: run_id.into() }),
        "GetManifest" => send!(get_manifest, GetManifestRequest { namespace, name, run_id: run_id.into() }),
        "Rerun" => send!(rerun, RerunRequest { namespace, name, run_id: run_id.into(), idempotency_key }),
        "GetSchedule" => send!(get_schedule, GetScheduleRequest { namespace, name }),
        "ListSchedules" => send!(list_schedules, ListSchedulesRequest {}),
        "ListQueues" => send!(list_queues, ListQueuesRequest {}),
        "PauseQueue" => send!(pause_queue, PauseQueueRequest { namespace, name }),
        "ResumeQueue" => send!(resume_queue, ResumeQueueRequest { namespace, name }),
        "ListClusters" => send!(list_clusters, ListClustersRequest {}),
        "CordonCluster" => send!(cordon_cluster, CordonClusterRequest { name }),
        "UncordonCluster" => send!(uncordon_cluster, UncordonClusterRequest { name }),
        "DeleteSchedule" => send!(delete_schedule, DeleteScheduleRequest { namespace, name, idempotency_key }),
        _ => {
            let rollout = if call == "ChangeSchedule" { v1::Rollout::Next } else { v1::Rollout::Auto }.into();
            send!(apply_schedule, ApplyScheduleRequest { namespace, name, idempotency_key, manifest, dry_run, rollout })
        }
    };
    answer.map_err(|status| Problem::from_status(&status).unwrap())
}

#[tokio::test]
async fn each_role_can_make_exactly_the_calls_that_its_rights_allow() {
    for grpc in [false, true] {
        let world = World::setup().flags("--auth kubernetes").operator(Operator::None).start().await;
        let run_id = world.submit("job", &Job::quick()).await.run_id;
        world.client.schedule(&world.namespace, "job").apply("k", schedule(), &Default::default()).await.unwrap();
        world.set_queue("job", json!({})).await;
        world.define_target("job", json!({})).await;
        let send = async |token: &str, call: &str, fresh: &str, name: &str| match grpc {
            true => over_grpc(&world, token, call, fresh, name, &run_id).await,
            false => over_rest(&world, token, call, fresh, name, &run_id).await,
        };
        for (role, (rights, expected)) in ROLES.iter().enumerate() {
            let (token, mut allowed) = (caller(&world, &format!("role-{role}"), rights).await, BTreeSet::new());
            for (number, call) in CALLS.split_whitespace().enumerate() {
                let fresh = format!("fresh-{role}-{number}");
                match send(&token, call, &fresh, "job").await {
                    Ok(()) => drop(allowed.insert(call)),
                    // It has passed the checks of rights, and the first run is still live.
                    Err(problem) if call == "Rerun" && problem.reason == ErrorReason::NameInUse => {
                        allowed.insert(call);
                    }
                    // It has passed them too, and the run has no driver.
                    Err(problem) if call == "GetUi" && problem.detail.contains("has no Spark UI") => {
                        allowed.insert(call);
                    }
                    // One who may get the run learns only then that it may not create.
                    Err(problem) if call == "Rerun" && problem.detail.contains("may not create") => {}
                    Err(problem) => {
                        assert_eq!(problem.reason, ErrorReason::PermissionDenied, "{rights:?} {call}: {problem}");
                        assert_eq!(
                            send(&token, call, &fresh, "absent").await,
                            Err(problem),
                            "it tells that a name exists"
                        );
                    }
                }
            }
            assert_eq!(allowed, expected.split_whitespace().collect(), "{rights:?}, gRPC: {grpc}");
        }
        for call in CALLS.split_whitespace() {
            for token in ["", "no-such-token"] {
                assert_eq!(send(token, call, "fresh", "job").await.unwrap_err().reason, ErrorReason::Unauthenticated);
            }
        }
        // Those of "job", and of the four Submits and Replaces that were allowed.
        assert_eq!(world.slots().list().await.len(), 5);
    }
}

#[tokio::test]
async fn a_submit_needs_delete_to_remove_a_predecessor_and_get_to_replay_anothers_run() {
    let world = World::setup().flags("--auth kubernetes").start().await;
    let (creator, other) =
        (caller(&world, "creator", &["create A"]).await, caller(&world, "other", &["create A"]).await);
    let submit = async |token: &str, name: &str, key: &str| {
        let params = SubmitParams { if_changed: IfChanged::Replay, ..Default::default() };
        world.app_as(token, name).submit(key, Job::quick().text(), &params).await
    };
    let run = submit(&creator, "job", "first").await.unwrap().run.unwrap();
    assert_eq!(run.submitted_by, Some(format!("system:serviceaccount:{}:creator", world.namespace)));
    world.ends(&run, "SUCCEEDED").await;
    assert!(submit(&creator, "job", "first").await.unwrap().replayed);
    assert!(refusal(submit(&other, "job", "first").await).detail.contains("may not get"));
    assert!(refusal(submit(&creator, "job", "second").await).detail.contains("may not delete"));
    let dry = SubmitParams { dry_run: true, ..Default::default() };
    assert_eq!(refusal(world.app_as(&creator, "job").submit("", Job::quick().text(), &dry).await).status, 403);

    let fenced = |fence| SubmitParams { fence: Some(fence), if_changed: IfChanged::Replay, ..Default::default() };
    let owned = world.app("fenced").submit("k", Job::quick().endless().text(), &fenced(1)).await.unwrap().run.unwrap();
    let reader = caller(&world, "reader", &["create,get A"]).await;
    world.app_as(&reader, "fenced").submit("k", Job::quick().text(), &fenced(99)).await.unwrap();
    world
        .app("fenced")
        .cancel(&CancelParams { run_id: Some(owned.run_id.clone()), fence: Some(1), ..Default::default() })
        .await
        .unwrap();
    assert!(world.now(&owned).await.history.iter().any(|step| step.state == sparkgate::State::Stopping));

    let live = world.run("busy", &Job::quick().endless()).await;
    let in_use = refusal(submit(&creator, "busy", "k").await);
    assert_eq!((in_use.reason, &in_use.run_id), (ErrorReason::NameInUse, &None));
    assert!(!in_use.detail.contains(&live.run_id) && !in_use.detail.contains(&live.idempotency_key));
}

#[tokio::test]
async fn a_predecessor_that_appears_after_the_call_is_not_deleted_for_a_caller_who_may_not() {
    let world = World::setup().flags("--auth kubernetes").proxied().start().await;
    let creator = caller(&world, "creator", &["create A"]).await;
    world.proxy().inject([Fault::Status(503).on("create", "sparkapplications")]);
    let submitted = world.app_as(&creator, "job").submit("k", Job::quick().text(), &Default::default()).await;
    let run = submitted.unwrap().run.unwrap();
    world.until_status(&run, "PENDING CREATE_RETRYING").await;
    world.applications().create(Job::quick().named("job")).await;
    world.proxy().heal();
    world.until(&run, |run| says(run, "which the run's submitter may not")).await;
    assert_eq!(world.proxy().count("delete", ""), 0);
    world.applications().delete("job").await;
    world.ends(&run, "SUCCEEDED").await;
}

#[tokio::test]
async fn rights_on_one_operators_resource_give_nothing_of_anothers() {
    let world = World::setup().flags("--auth kubernetes").operator(Operator::Apache).start().await;
    let token = caller(&world, "kubeflow", &["* A"]).await;
    let (app, client) = (world.app_as(&token, "job"), world.client.clone().with_token(&token).unwrap());
    let absent = refusal(app.get(None, &GetParams::default()).await);
    let run = world.run("job", &Job::apache().endless()).await;
    assert_eq!(refusal(app.get(None, &GetParams::default()).await), absent);
    assert_eq!(refusal(app.wait(&run.run_id).await).status, 404);
    assert_eq!(
        refusal(app.cancel(&CancelParams { run_id: Some(run.run_id.clone()), ..Default::default() }).await).status,
        404
    );
    assert_eq!(refusal(app.cancel(&CancelParams::default()).await).run_id, None);
    assert_eq!(refusal(app.replace("k", Job::quick().text(), &Default::default()).await).status, 403);
    assert_eq!(
        refusal(world.app_as(&token, "new").submit("k", Job::apache().text(), &Default::default()).await).status,
        403
    );
    assert_eq!(
        (app.runs(&Default::default()).await.unwrap().runs, client.list(&Default::default()).await.unwrap().runs),
        (vec![], vec![])
    );
    assert_eq!(
        pin!(client.watch_all(&Default::default())).try_next().await.unwrap(),
        Some(sparkgate::WatchEvent::Synced)
    );
    assert_eq!(refusal(client.application("unserved", "job").get(None, &Default::default()).await).status, 403);
    assert!(!world.now(&run).await.is_final);
}

#[tokio::test]
async fn streams_end_when_their_right_or_their_token_is_withdrawn() {
    let world = World::setup().flags("--auth kubernetes --auth-cache 1s").start().await;
    world.run("job", &Job::quick().endless()).await;
    let rights = ["watch A", "get pods/log"];
    for (name, removed, reason) in [
        ("demoted", Type("rbac.authorization.k8s.io/v1", "RoleBinding"), "PERMISSION_DENIED"),
        ("removed", Type("v1", "ServiceAccount"), "UNAUTHENTICATED"),
    ] {
        let token = caller(&world, name, &rights).await;
        let mut streams = Vec::new();
        for request in [
            world.request("GET", "job/watch"),
            world.request("GET", "job/logs?follow=true"),
            world.raw("GET", "/v1/watch"),
        ] {
            streams.push(
                request
                    .bearer_auth(&token)
                    .header("accept", "text/event-stream")
                    .send()
                    .await
                    .unwrap()
                    .error_for_status()
                    .unwrap(),
            );
        }
        world.objects(removed).delete(name).await;
        for stream in streams {
            let text = stream.text().await.unwrap();
            assert!(text.rsplit("event: ").next().unwrap().starts_with("error") && text.contains(reason), "{text}");
        }
    }
}

#[tokio::test]
async fn a_watch_goes_on_when_its_token_file_rotates() {
    let world = World::setup().flags("--auth kubernetes --auth-cache 1s").start().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let (file, old) = (world.scratch.join("token"), caller(&world, "old", &["watch A"]).await);
    std::fs::write(&file, &old).unwrap();
    let app = world.client.clone().with_token_file(&file).unwrap().application(&world.namespace, "job");
    let mut changes = pin!(app.watch(Some(&run.run_id)));
    changes.try_next().await.unwrap();
    std::fs::write(&file, caller(&world, "new", &["watch A"]).await + "\n").unwrap();
    let witness = world.request("GET", "job/watch").bearer_auth(&old).send().await.unwrap();
    world.objects(Type("v1", "ServiceAccount")).delete("old").await;
    assert!(witness.text().await.unwrap().contains("UNAUTHENTICATED"));
    world.cancel(&run).await;
    assert!(changes.collect::<Vec<_>>().await.pop().unwrap().unwrap().is_final);
}

#[tokio::test]
async fn a_check_that_fails_denies_and_answers_are_cached() {
    let world = World::setup().flags("--auth kubernetes --auth-cache 10m").proxied().start().await;
    let token = caller(&world, "caller", &["* A"]).await;
    let submit = async |name: &str| {
        let request =
            world.request("POST", &format!("{name}/submit")).bearer_auth(&token).header("idempotency-key", "k");
        request.body(Job::quick().text()).send().await.unwrap().status()
    };
    for resource in ["tokenreviews", "subjectaccessreviews"] {
        for fault in [Fault::Status(500), Fault::Status(403), Fault::TypeNotFound, Fault::Cut] {
            world.proxy().inject([fault.on("", resource)]);
            assert_eq!(submit("job").await, 503);
        }
    }
    assert!(world.slots().list().await.is_empty());
    world.proxy().heal();
    assert_eq!(submit("job").await, 202);
    let reviews = world.proxy().count("", "tokenreviews subjectaccessreviews");
    assert_eq!(submit("another").await, 202);
    assert_eq!(world.proxy().count("", "tokenreviews subjectaccessreviews"), reviews);
}

#[tokio::test]
async fn with_an_audience_only_tokens_for_it_pass() {
    let world = World::setup().flags("--auth kubernetes --token-audience sparkgate").start().await;
    let general = caller(&world, "caller", &["get A"]).await;
    let ours = rbac::token(&world.kube, &world.namespace, "caller", json!({"audiences": ["sparkgate"]})).await;
    assert_eq!(refusal(world.app_as(&ours, "job").get(None, &Default::default()).await).status, 404);
    assert_eq!(refusal(world.app_as(&general, "job").get(None, &Default::default()).await).status, 401);
    assert_eq!(refusal(world.app("job").get(None, &Default::default()).await).status, 401);
}

#[tokio::test]
async fn the_gateway_goes_on_when_its_own_token_rotates() {
    let mut world = World::start().await;
    // A token that is bound to a Secret lasts as long as that does.
    let secrets = sparkgate_tests::Objects(Type("v1", "Secret").within(&world.kube, rbac::RELEASE));
    secrets.create(json!({"metadata": {"name": world.namespace}})).await;
    let bound = json!({"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": world.namespace}});
    let (file, old) =
        (world.scratch.join("token"), rbac::token(&world.kube, rbac::RELEASE, rbac::RELEASE, bound).await);
    std::fs::write(&file, &old).unwrap();
    world.access.for_user(&world.account.kubeconfig, json!({"tokenFile": file})).unwrap();
    world.gateway.stop().await;
    world.gateway.resume().await;
    let run = world.run("job", &Job::quick().endless()).await;
    let mut changes = pin!(world.app("job").watch(Some(&run.run_id)));
    changes.try_next().await.unwrap();

    std::fs::write(&file, rbac::token(&world.kube, rbac::RELEASE, rbac::RELEASE, json!({})).await).unwrap();
    secrets.delete(&world.namespace).await;
    let with_old =
        world.access.for_user(&world.scratch.join("old"), json!({"token": old})).unwrap().client().await.unwrap();
    eventually("the old token to be refused", async || with_old.list_api_groups().await.err()).await;
    world.cancel(&run).await;
    assert!(changes.collect::<Vec<_>>().await.pop().unwrap().unwrap().is_final);
}
