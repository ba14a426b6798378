//! Bad input and bad set-ups get the contract's error with its cause, and nothing is stored.

use serde_json::{Value, json};
use sparkgate::{ErrorReason, Problem, SubmitParams};
use sparkgate_sandbox::{
    control_plane::{Access, ControlPlane},
    crds,
    process::{Scratch, free_port},
    stand_in::Kubeflow,
};
use sparkgate_tests::{Gateway, Job, Operator, World, program, refusal};

async fn assert_refused(request: reqwest::RequestBuilder, status: u16, reason: ErrorReason, cause: &str) {
    let response = request.send().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), response.headers()["content-type"].to_str().unwrap()),
        (status, "application/problem+json"),
        "{cause}"
    );
    let problem: Problem = response.json().await.unwrap();
    assert_eq!((problem.status, problem.reason, problem.retryable), (status, reason, false), "{problem}");
    assert!(problem.detail.contains(cause), "{problem} does not name {cause:?}");
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_and_nothing_is_stored() {
    use ErrorReason::*;
    let world = World::setup().flags("--namespace missing").start().await;
    let good = Job::quick().text();
    let with = |path: &str, value: Value| Job::quick().set(path, value).text();
    let flattened = serde_saphyr::to_string(&Job::quick().0).unwrap().replace('\n', "");
    for verb in ["submit", "replace"] {
        let post = |name: &str, query: &str, body: &str| {
            world.request("POST", &format!("{name}/{verb}{query}")).header("idempotency-key", "k").body(body.to_owned())
        };
        for (body, cause) in [
            ("a: 1\nb: [\n", "not valid YAML"),
            ("", "empty"),
            ("just text", "no apiVersion"),
            (&flattened, "--data-binary"),
            ("apiVersion: v1\nkind: ConfigMap\n", "ConfigMap"),
            (&with("/apiVersion", "sparkoperator.k8s.io/v9".into()), "serves sparkoperator.k8s.io/v1beta2"),
            (&with("/spec/executor/instances", "many".into()), "spec.executor.instances (line 1): expected an integer"),
            (&with("/spec/type", Value::Null), "spec.type"),
            (&with("/spec/mode", "client".into()), "spec.mode"),
            (&with("/spec/driver/podName", "../x".into()), "../x"),
            (&with("/metadata/labels/team", "a b".into()), "metadata.labels"),
        ] {
            assert_refused(post("job", "", body), 400, InvalidManifest, cause).await;
        }
        assert_refused(
            post("job", "?strict=true", &with("/spec/imag", "x".into())),
            400,
            InvalidManifest,
            "did you mean image?",
        )
        .await;
        assert_refused(post("Bad_Name", "", &good), 400, InvalidArgument, "DNS-1035").await;
        assert_refused(post("%FF", "", &good), 400, InvalidArgument, "UTF-8").await;
        assert_refused(post("job", "?dryrun=true", &good), 400, InvalidArgument, "dryrun").await;
        assert_refused(post("job", "?startTimeoutSeconds=0", &good), 400, InvalidArgument, "startTimeoutSeconds").await;
        assert_refused(post("job", "?startTimeoutSeconds=soon", &good), 400, InvalidArgument, "startTimeoutSeconds")
            .await;
        assert_refused(post("job", "", &"#".repeat(3 << 20)), 413, TooLarge, "512 KiB").await;
        assert_refused(
            world.request("POST", &format!("job/{verb}")).body(good.clone()),
            400,
            InvalidArgument,
            "Idempotency-Key",
        )
        .await;
        for (namespace, cause) in [("missing", "missing does not exist"), ("default", "does not serve")] {
            let request = world.raw("POST", &format!("/v1/namespaces/{namespace}/applications/job/{verb}"));
            assert_refused(request.header("idempotency-key", "k").body(good.clone()), 404, NotFound, cause).await;
        }
    }
    assert_refused(world.request("GET", "job/submit"), 405, InvalidArgument, "GET").await;
    assert_refused(world.raw("GET", "/v2"), 404, NotFound, "/docs").await;
    assert_eq!((world.slots().list().await, world.applications().list().await), (vec![], vec![]));
}

#[tokio::test]
async fn a_manifest_at_the_size_limit_runs() {
    let world = World::start().await;
    let padding = 512 * 1024 - Job::quick().set("/spec/arguments", json!([""])).text().len();
    let job = Job::quick().set("/spec/arguments", json!(["x".repeat(padding)]));
    world.ends(&world.submit("job", &job).await, "SUCCEEDED").await;
    assert!(world.slots().get("job").await.unwrap().to_string().len() < 10_000, "the manifest is still stored");
}

#[tokio::test]
async fn a_dry_run_needs_no_key_and_stores_nothing() {
    let world = World::start().await;
    let job = Job::quick().set("/spec/executor/instanses", 2).set("/metadata/name", "other");
    let result =
        world.app("job").submit("", job.text(), &SubmitParams { dry_run: true, ..Default::default() }).await.unwrap();
    assert_eq!(result.warnings[0], "spec.executor.instanses: unknown field; did you mean instances?");
    assert!(result.warnings[1].starts_with("metadata.name"));
    assert_eq!((result.run, &result.manifest.unwrap()["metadata"]["name"]), (None, &json!("job")));
    assert_eq!((world.slots().list().await, world.applications().list().await), (vec![], vec![]));
}

#[tokio::test]
async fn a_bare_cluster_is_brought_into_service_by_following_the_errors() {
    let plane = ControlPlane::start(&[]).await.unwrap();
    let kubeconfig = &plane.access.kubeconfig;
    assert!(Gateway::refusal(kubeconfig, "").await.contains("sparkgate-server crds | kubectl apply"));
    let printed = std::process::Command::new(program("server-under-test")).arg("crds").output().unwrap().stdout;
    let client = plane.access.client().await.unwrap();
    crds::install(&client, &serde_saphyr::from_multiple(str::from_utf8(&printed).unwrap()).unwrap()).await.unwrap();
    assert!(Gateway::refusal(kubeconfig, "--lease-namespace nowhere").await.contains("nowhere does not exist"));

    let world = World::setup().on(&plane.access).operator(Operator::None).start().await;
    let problem = refusal(world.try_submit("job", "k", &Job::quick()).await);
    assert_eq!((problem.status, problem.reason), (422, ErrorReason::OperatorNotInstalled));
    assert!(problem.detail.contains("sparkapplications.sparkoperator.k8s.io"));
    assert_eq!(world.slots().list().await, Vec::<Value>::new());

    crds::install(&client, &crds::kubeflow(Kubeflow::V2).unwrap()).await.unwrap();
    let run = world.try_submit("job", "k", &Job::quick()).await.unwrap().run.unwrap();
    world.until_status(&run, "STARTING WAITING_FOR_OPERATOR").await;
}

#[tokio::test]
async fn a_server_that_cannot_start_says_what_to_do() {
    let scratch = Scratch::new().unwrap();
    let nobody = format!("http://127.0.0.1:{}", free_port().unwrap());
    let kubeconfig = Access::write(&scratch.join("kubeconfig"), json!({"server": nobody}), "token").unwrap().kubeconfig;
    for (file, flags, advice) in [
        (&scratch.join("absent"), "", "cannot use --kubeconfig"),
        (&kubeconfig, "--listen 0.0.0.0:0", "without --auth"),
        (&kubeconfig, "--retention 9m", "at least 10m"),
    ] {
        let said = Gateway::refusal(file, flags).await;
        assert!(said.contains(advice), "{said}");
    }
}
