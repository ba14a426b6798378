//! REST and gRPC give the same answers, to our clients and to curl and grpcurl.

use futures::TryStreamExt;
use serde_json::{Value, json};
use sparkgate::{Problem, Run, RunPage, RunResult, State, v1, v1::gateway_client::GatewayClient};
use sparkgate_sandbox::tools;
use sparkgate_tests::{Job, World, status};
use tokio::process::Command;
use tonic::{Code, transport::Channel};

#[derive(Clone, Copy)]
enum Call<'a> {
    Submit(&'a str, &'a str, &'a str),
    DryRun(&'a str),
    Replace(&'a str, &'a str, &'a str),
    CancelKey(&'a str),
    CancelId(&'a str),
    /// By key, until it is running or final.
    Get(&'a str, &'a str),
    Watch(&'a str),
    ListRuns(i64, &'a str),
    List(&'a str, &'a str),
}

/// The runs in an answer, and the rest of it.
type Reply = Result<(Vec<Run>, Value), Problem>;

fn from_result(result: RunResult) -> (Vec<Run>, Value) {
    (
        Vec::from_iter(result.run),
        json!([result.replayed, result.kept, result.warnings, result.manifest.map(|m| m["spec"].clone())]),
    )
}

fn from_page(page: RunPage) -> (Vec<Run>, Value) {
    (page.runs, json!(page.next_page_token))
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

async fn over_rest(world: &World, call: Call<'_>) -> Reply {
    let app = world.app("job");
    let cancel = async |run_id, idempotency_key| {
        app.cancel(&sparkgate::CancelParams { run_id, idempotency_key, ..Default::default() }).await
    };
    let answer = match call {
        Call::Submit(name, key, manifest) => {
            world.app(name).submit(key, manifest, &Default::default()).await.map(from_result)
        }
        Call::DryRun(manifest) => app
            .submit("", manifest, &sparkgate::SubmitParams { dry_run: true, ..Default::default() })
            .await
            .map(from_result),
        Call::Replace(key, manifest, expected) => app
            .replace(
                key,
                manifest,
                &sparkgate::ReplaceParams { expected_run_id: given(expected), ..Default::default() },
            )
            .await
            .map(from_result),
        Call::CancelKey(key) => cancel(None, given(key)).await.map(from_result),
        Call::CancelId(id) => cancel(given(id), None).await.map(from_result),
        Call::Get(key, until) => {
            let params = sparkgate::GetParams {
                idempotency_key: given(key),
                until: serde_json::from_value(json!(until)).ok(),
                wait_seconds: None,
            };
            app.get(None, &params).await.map(|run| (vec![run], Value::Null))
        }
        Call::Watch(id) => app.watch(given(id).as_deref()).try_collect().await.map(|runs| (runs, Value::Null)),
        Call::ListRuns(size, token) => app
            .runs(&sparkgate::ListRunsParams { page_size: Some(size), page_token: given(token) })
            .await
            .map(from_page),
        Call::List(state, selector) => {
            let params = sparkgate::ListParams {
                state: state.parse().ok(),
                label_selector: given(selector),
                ..Default::default()
            };
            world.client.list(&params).await.map(from_page)
        }
    };
    answer.map_err(|error| sparkgate_tests::refusal::<()>(Err(error)))
}

async fn channel(world: &World) -> Channel {
    Channel::from_shared(world.gateway.url.clone()).unwrap().connect().await.unwrap()
}

async fn over_grpc(world: &World, call: Call<'_>) -> Reply {
    let (mut client, namespace, name) =
        (GatewayClient::new(channel(world).await), world.namespace.clone(), "job".to_owned());
    let run = |run: v1::Run| Run::try_from(run).unwrap();
    let result = |response: tonic::Response<v1::RunResult>| {
        let v1::RunResult { run: found, replayed, kept, warnings, manifest, .. } = response.into_inner();
        from_result(RunResult {
            profile_changes: Vec::new(),
            run: found.map(run),
            replayed,
            kept,
            warnings,
            manifest: serde_json::from_str(&manifest).ok(),
        })
    };
    let page = |response: tonic::Response<v1::RunPage>| {
        let page = response.into_inner();
        from_page(RunPage {
            next_page_token: given(&page.next_page_token),
            runs: page.runs.into_iter().map(run).collect(),
        })
    };
    let answer = match call {
        Call::Submit(name, key, manifest) => {
            let request = v1::SubmitRequest {
                namespace,
                name: name.into(),
                idempotency_key: key.into(),
                manifest: manifest.into(),
                ..Default::default()
            };
            client.submit(request).await.map(result)
        }
        Call::DryRun(manifest) => client
            .submit(v1::SubmitRequest {
                namespace,
                name,
                manifest: manifest.into(),
                dry_run: true,
                ..Default::default()
            })
            .await
            .map(result),
        Call::Replace(key, manifest, expected) => {
            let (idempotency_key, manifest, expected_run_id) = (key.into(), manifest.into(), expected.into());
            client
                .replace(v1::ReplaceRequest {
                    namespace,
                    name,
                    idempotency_key,
                    manifest,
                    expected_run_id,
                    ..Default::default()
                })
                .await
                .map(result)
        }
        Call::CancelKey(key) => client
            .cancel(v1::CancelRequest { namespace, name, idempotency_key: key.into(), ..Default::default() })
            .await
            .map(result),
        Call::CancelId(id) => client
            .cancel(v1::CancelRequest { namespace, name, run_id: id.into(), ..Default::default() })
            .await
            .map(result),
        Call::Get(key, until) => {
            let until = v1::Until::from_str_name(&format!("UNTIL_{}", until.to_uppercase())).unwrap_or_default().into();
            let request = v1::GetRequest { namespace, name, idempotency_key: key.into(), until, ..Default::default() };
            client.get(request).await.map(|found| (vec![run(found.into_inner())], Value::Null))
        }
        Call::Watch(id) => {
            match client.watch(v1::WatchRequest { namespace, name, run_id: id.into(), after: None }).await {
                Ok(stream) => stream.into_inner().map_ok(run).try_collect().await.map(|runs| (runs, Value::Null)),
                Err(status) => Err(status),
            }
        }
        Call::ListRuns(page_size, token) => client
            .list_runs(v1::ListRunsRequest { namespace, name, page_size, page_token: token.into() })
            .await
            .map(page),
        Call::List(state, selector) => {
            let state = state.parse::<State>().map_or(0, |state| v1::State::from(state).into());
            client
                .list(v1::ListRequest { state, label_selector: selector.into(), ..Default::default() })
                .await
                .map(page)
        }
    };
    answer.map_err(|status| {
        let problem = Problem::from_status(&status).unwrap();
        let code = match (problem.status, &*problem.reason.to_string()) {
            (400, _) => Code::InvalidArgument,
            (404, _) => Code::NotFound,
            (_, "NAME_IN_USE") => Code::AlreadyExists,
            (413, _) => Code::ResourceExhausted,
            _ => Code::FailedPrecondition,
        };
        assert_eq!(status.code(), code);
        problem
    })
}

#[tokio::test]
async fn one_script_gets_the_same_answers_and_errors_over_both() {
    let endless = Job::quick().endless().set("/metadata/labels/team", "etl").text();
    let (quick, typo) =
        (Job::quick().set("/metadata/labels/team", "etl").text(), Job::quick().set("/spec/imag", "x").text());
    let (large, huge) = ("#".repeat(600 << 10), "#".repeat(2 << 20));
    let script = [
        (Call::Get("", ""), "NOT_FOUND"),
        (Call::Watch(""), "NOT_FOUND"),
        (Call::DryRun(&typo), r#"[false,false,["spec.imag: unknown field; did you mean image?"]"#),
        (Call::Submit("job", "", &quick), "INVALID_ARGUMENT"),
        (Call::Submit("No", "a", &quick), "INVALID_ARGUMENT"),
        (Call::Submit("job", "a", "a: ["), "INVALID_MANIFEST"),
        (Call::Submit("job", "a", &large), "TOO_LARGE"),
        (Call::Submit("job", "a", &huge), "TOO_LARGE"),
        (Call::Submit("job", "a", &endless), "a PENDING ACCEPTED [false"),
        (Call::Get("a", "running"), "a RUNNING"),
        (Call::Submit("job", "a", &endless), "a RUNNING [true"),
        (Call::Submit("job", "a", &quick), "IDEMPOTENCY_KEY_REUSED"),
        (Call::Submit("job", "b", &quick), "NAME_IN_USE"),
        (Call::Replace("b", &quick, "other"), "RUN_MISMATCH"),
        (Call::CancelId(""), "INVALID_ARGUMENT"),
        (Call::CancelId("other"), "NOT_FOUND"),
        (Call::Replace("b", &quick, ""), "b PENDING ACCEPTED [false"),
        (Call::Get("b", "final"), "b SUCCEEDED"),
        (Call::Watch(""), "b SUCCEEDED"),
        (Call::CancelKey("a"), "a REPLACED"),
        (Call::CancelKey("c"), "c CANCELLED"),
        (Call::ListRuns(0, ""), "c CANCELLED CANCEL_REQUESTED b SUCCEEDED a REPLACED"),
        (Call::ListRuns(0, "?"), "INVALID_ARGUMENT"),
        (Call::ListRuns(-1, ""), "INVALID_ARGUMENT"),
        (Call::List("SUCCEEDED", "team in (etl)"), "b SUCCEEDED"),
        (Call::List("RUNNING", ""), "null"),
        (Call::List("", "team=ml"), "null"),
        (Call::List("", "=="), "INVALID_ARGUMENT"),
    ];
    let (rest, grpc) = tokio::join!(World::start(), World::start());
    for (step, (call, expected)) in script.into_iter().enumerate() {
        let summary = async |world: &World, reply: Reply| match reply {
            Ok((runs, rest)) => {
                runs.iter().map(|run| format!("{} {} ", run.idempotency_key, status(run))).collect::<String>()
                    + &rest.to_string()
            }
            Err(problem) => {
                let detail = problem
                    .detail
                    .replace(&world.namespace, "NS")
                    .replace(problem.run_id.as_deref().unwrap_or("ID"), "ID");
                format!("{} {detail} {:?} {}", problem.reason, problem.field, problem.run_id.is_some())
            }
        };
        let by_rest = summary(&rest, over_rest(&rest, call).await).await;
        assert!(by_rest.starts_with(expected), "step {step}: {by_rest}");
        assert_eq!(summary(&grpc, over_grpc(&grpc, call).await).await, by_rest, "step {step}");
    }
    // On one gateway, every field agrees, and a token of one protocol works in the other.
    let (first, token) = over_grpc(&rest, Call::ListRuns(2, "")).await.unwrap();
    let (second, end) = over_rest(&rest, Call::ListRuns(2, token.as_str().unwrap())).await.unwrap();
    assert_eq!(([first, second].concat(), end), over_rest(&rest, Call::ListRuns(0, "")).await.unwrap());
}

async fn output(command: &mut Command) -> String {
    let output = command.output().await.expect("the tool is installed");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
async fn curl_submits_a_file_and_follows_it() {
    let world = World::start().await;
    let file = world.scratch.join("job.yaml");
    std::fs::write(&file, serde_saphyr::to_string(&Job::quick().0).unwrap()).unwrap();
    let url = format!("{}/v1/namespaces/{}/applications/job", world.gateway.url, world.namespace);
    let curl =
        async |args: &[&str]| output(Command::new("curl").args(["-q", "-sS", "--noproxy", "*"]).args(args)).await;
    let submit = async |flag| {
        curl(&["-i", "-H", "Idempotency-Key: k", flag, &format!("@{}", file.display()), &format!("{url}/submit")]).await
    };
    assert!(submit("-d").await.contains("--data-binary"));
    assert!(submit("--data-binary").await.starts_with("HTTP/1.1 202"));
    assert!(submit("--data-binary").await.starts_with("HTTP/1.1 200"));
    let stream = curl(&[&format!("{url}/watch")]).await;
    let [kind, id, data] = stream.trim_end().rsplit("\n\n").next().unwrap().lines().collect::<Vec<_>>()[..] else {
        panic!("{stream}")
    };
    let last: Value = serde_json::from_str(data.strip_prefix("data: ").unwrap()).unwrap();
    assert_eq!((kind, id), ("event: run", &*format!("id: {}", last["sequence"])));
    assert_eq!(
        [&last["state"], &last["final"], &last["stale"], &last["retryable"]],
        [&json!("SUCCEEDED"), &json!(true), &json!(false), &json!(false)]
    );
    assert!(!data.contains("null"), "what is unknown is left out");
}

#[tokio::test]
async fn grpcurl_finds_the_service_by_reflection_and_follows_a_run() {
    let world = World::start().await;
    let (program, address) = (tools::find("grpcurl").await.unwrap(), world.gateway.url.trim_start_matches("http://"));
    let call = async |method: &str, body: Value| {
        output(Command::new(&program).args(["-plaintext", "-d", &body.to_string(), address, method])).await
    };
    assert!(
        output(Command::new(&program).args(["-plaintext", address, "list"])).await.contains("sparkgate.v1.Gateway")
    );
    assert!(
        call("grpc.health.v1.Health/Check", json!({"service": "sparkgate.v1.Gateway"})).await.contains("\"SERVING\"")
    );
    let mut request = json!({"namespace": world.namespace, "name": "job", "manifest": Job::quick().text()});
    let refused = call("sparkgate.v1.Gateway/Submit", request.clone()).await;
    assert!(refused.contains("InvalidArgument") && refused.contains("\"reason\": \"INVALID_ARGUMENT\""), "{refused}");
    request["idempotencyKey"] = "k".into();
    assert!(call("sparkgate.v1.Gateway/Submit", request).await.contains("STATE_PENDING"));
    assert!(
        call("sparkgate.v1.Gateway/Watch", json!({"namespace": world.namespace, "name": "job"}))
            .await
            .contains("STATE_SUCCEEDED")
    );
}

#[tokio::test]
async fn a_watch_sends_nothing_older_than_its_last_event_and_stays_on_its_run() {
    let world = World::start().await;
    let old = world.run("job", &Job::quick().endless()).await;
    let stream = world.request("GET", "job/watch").header("last-event-id", old.sequence + 2).send().await.unwrap();
    world.replace("job", &Job::quick().endless()).await;
    let text = stream.text().await.unwrap();
    let runs: Vec<Run> = text
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap())
        .collect();
    assert!(runs.iter().all(|run| run.run_id == old.run_id && run.sequence >= old.sequence + 2));
    assert_eq!(runs.last().unwrap().state, State::Replaced);
}

#[tokio::test]
async fn a_wait_that_runs_out_gives_the_run_and_list_pages_by_name() {
    let world = World::start().await;
    for name in ["c", "a", "b"] {
        world.run(name, &Job::quick().endless()).await;
    }
    let run: Run = world.request("GET", "a?until=final&waitSeconds=1").send().await.unwrap().json().await.unwrap();
    assert_eq!(run.state, State::Running);
    let page = async |page_token| {
        world
            .client
            .list(&sparkgate::ListParams { page_size: Some(2), page_token, ..Default::default() })
            .await
            .unwrap()
    };
    let first = page(None).await;
    world.submit("aa", &Job::quick()).await;
    let second = page(first.next_page_token).await;
    assert_eq!(first.runs.iter().chain(&second.runs).map(|run| &*run.name).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(second.next_page_token, None);
}

#[tokio::test]
async fn the_served_openapi_document_is_the_one_checked_in() {
    let world = World::start().await;
    let served: Value = world.raw("GET", "/openapi.json").send().await.unwrap().json().await.unwrap();
    let checked_in: Value = serde_json::from_str(include_str!("../../../openapi/openapi.json")).unwrap();
    assert!(served == checked_in, "run: cargo run --bin sparkgate-server openapi > openapi/openapi.json");
    assert!(world.raw("GET", "/docs").send().await.unwrap().text().await.unwrap().contains("swagger-ui"));
    assert_eq!(world.raw("GET", "/healthz").send().await.unwrap().status(), 200);
}
