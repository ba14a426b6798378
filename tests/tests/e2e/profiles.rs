//! Profiles: what they add, what they refuse, and that editing one breaks no replay.

use serde_json::{Value, json};
use sparkgate::{ErrorReason, IfUnchanged, ReplaceParams, RerunParams, RunResult, SubmitParams, v1};
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    crds,
    proxy::Fault,
    stand_in::{APACHE_APPLICATION, KUBEFLOW_SCHEDULE, Kubeflow, Type},
};
use sparkgate_tests::{Gateway, Job, Objects, Operator, Play, World, cli, eventually, exited, refusal};

/// A profile with one entry, for the job's kind.
pub fn entry(job: &Job, defaults: Value, overrides: Value) -> Value {
    let (defaults, overrides) = (json!({"spec": defaults}), json!({"spec": overrides}));
    json!({"manifests": [{"apiVersion": job.0["apiVersion"], "kind": "SparkApplication", "defaults": defaults, "overrides": overrides}]})
}

fn without(mut job: Job, fields: &[&str]) -> Job {
    job.0["spec"].as_object_mut().unwrap().retain(|field, _| !fields.contains(&field.as_str()));
    job
}

async fn dry_run(world: &World, job: &Job, options: Value) -> Result<RunResult, sparkgate::Error> {
    let params = SubmitParams { dry_run: true, ..Default::default() };
    world.app("job").submit_with("", job.text(), &params, &serde_json::from_value(options).unwrap()).await
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../examples/platform/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[tokio::test]
async fn the_example_profile_completes_a_job_for_either_operator() {
    let world = World::setup().operator(Operator::Apache).start().await;
    let spec = |name| serde_saphyr::from_str::<Value>(&example(name)).unwrap()["spec"].take();
    world.set_queue("nightly", spec("queue")).await;
    assert_eq!(world.set_profile("standard", spec("profile")).await["valid"], true);

    let (code, _, error) = cli::sparkgate(&world, "submit -f - --dry-run", &example("job")).await;
    assert!(code == 2 && error.contains("spec.sparkVersion (line 7): required"), "{error}");
    let (code, shown, _) = cli::sparkgate(&world, "submit -f - --dry-run --profile standard", &example("job")).await;
    let has_row =
        |words: &str| shown.lines().any(|line| Vec::from_iter(line.split_whitespace().skip(1)).join(" ") == words);
    assert!(code == 0 && has_row("adds spec.image \"spark:4.0.1\"") && has_row("adds retries 2"), "{shown}");

    let kubeflow = Job(serde_saphyr::from_str(&example("job")).unwrap()).simulate("runs-for", "300ms");
    let apache = without(Job::apache(), &["runtimeVersions"]);
    for (name, job) in [("kubeflow", kubeflow), ("apache", apache)] {
        let run = world.submit_with(name, &job, json!({"profile": "standard"})).await;
        let run = world.ends(&run, "SUCCEEDED").await;
        assert_eq!((run.profile.as_deref(), run.queue.unwrap().name.as_str()), (Some("standard"), "nightly"));
        let kept = world.app(name).manifest(&run.run_id).await.unwrap();
        assert_eq!(kept.manifest, job.text());
        assert!(
            kept.profile_changes.iter().any(|change| change.field.contains("ersion") && change.value == "\"4.0.1\"")
        );
    }
    let created = world.objects(APACHE_APPLICATION).get("apache").await.unwrap();
    assert_eq!(created["spec"]["runtimeVersions"]["sparkVersion"], "4.0.1");
}

#[tokio::test]
async fn three_profiles_apply_in_their_order_and_each_ones_limit_holds() {
    // The gateway's namespace is one that it does not serve.
    let mut world = World::setup().operator(Operator::None).start().await;
    let own = Objects(Type("sparkgate.dev/v1", "SparkProfile").within(&world.kube, &world.namespace));
    let team = format!("{}-team", world.namespace);
    world.global(Type("v1", "Namespace")).create(json!({"metadata": {"name": team}})).await;
    world.gateway.stop().await;
    world.gateway =
        Gateway::start(&world.account.kubeconfig, &format!("--namespace {team} --lease-namespace {}", world.namespace))
            .await;
    let gateway = std::mem::replace(&mut world.namespace, team.clone());
    world.client = sparkgate::Client::new(&world.gateway.url).unwrap();

    let (job, conf) = (
        Job::quick(),
        |keys: &str, by: &str| json!({"sparkConf": Value::from_iter(keys.split(' ').map(|key| (key, by)))}),
    );
    let mut general = entry(&job, conf("a b c d", "gateway"), conf("x", "gateway"));
    (general["limits"], general["run"]) = (json!({"executors": 9}), json!({"timeoutSeconds": 100, "retries": 1}));
    let mut named = entry(&job, conf("c d", "named"), conf("x y z", "named"));
    (named["limits"], named["run"]) = (json!({"executors": 500}), json!({"timeoutSeconds": 300}));
    own.set_spec("default", general).await;
    own.set_spec("large", named).await;
    own.until_observed("large").await;
    world.set_profile("default", entry(&job, conf("b c d", "team"), conf("x y", "team"))).await;

    let job = job.set("/spec/sparkConf", conf("d x", "manifest")["sparkConf"].take());
    let result = dry_run(&world, &job, json!({"profile": "large", "retries": 3})).await.unwrap();
    let expected =
        json!({"a": "gateway", "b": "team", "c": "named", "d": "manifest", "x": "gateway", "y": "team", "z": "named"});
    assert_eq!(result.manifest.unwrap()["spec"]["sparkConf"], expected);
    assert_eq!(result.warnings, [format!("spec.sparkConf.x: the profile {gateway}/default sets it to \"gateway\"")]);
    let options = Vec::from_iter(
        result.profile_changes.iter().filter(|it| !it.field.starts_with("spec")).map(|it| (&*it.field, &*it.value)),
    );
    assert_eq!(options, [("timeoutSeconds", "300")]);

    let problem =
        refusal(dry_run(&world, &job.clone().set("/spec/executor/instances", 10), json!({"profile": "large"})).await);
    assert_eq!((problem.status, problem.reason), (422, ErrorReason::Rejected));
    assert_eq!(
        problem.detail,
        format!(
            "the profile {gateway}/default limits executors to 9, but the job can have 10 (spec.executor.instances)"
        )
    );
    assert!(
        refusal(dry_run(&world, &job, json!({"profile": "larg"})).await)
            .detail
            .starts_with("there is no profile \"larg\"")
    );
    assert_eq!(refusal(dry_run(&world, &job, json!({"profile": "../x"})).await).status, 400);
    // A default gives way to the manifest's own restart policy, where the caller's option would be refused.
    assert!(
        dry_run(&world, &job.retries(2), json!({}))
            .await
            .unwrap()
            .profile_changes
            .iter()
            .all(|it| it.field != "retries")
    );
}

#[tokio::test]
async fn no_edit_of_a_profile_breaks_a_replay_or_restarts_a_kept_run() {
    let world = World::start().await;
    let (job, options) = (without(Job::quick().endless(), &["sparkVersion", "image"]), json!({"profile": "p"}));
    let giving = |image: &str| entry(&job, json!({"sparkVersion": "4.0.1", "image": image}), json!({}));
    world.set_profile("p", giving("spark:1")).await;
    let run = world.try_submit_with("job", "k", &job, options.clone()).await.unwrap().run.unwrap();
    world.running(&run).await;

    let edits = [
        Some(giving("spark:2")),
        Some(json!({"limits": {"executors": 0}})),
        Some(entry(&job, json!({"imag": "x"}), json!({}))),
        None,
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        match edit {
            Some(spec) => drop(world.set_profile("p", spec).await),
            None => world.profiles().delete("p").await,
        }
        let replay = world.try_submit_with("job", "k", &job, options.clone()).await.unwrap();
        assert!(replay.replayed && replay.profile_changes.is_empty() && replay.run.unwrap().run_id == run.run_id);
        let (keep, options) = (
            ReplaceParams { if_unchanged: IfUnchanged::Keep, ..Default::default() },
            serde_json::from_value(options.clone()).unwrap(),
        );
        assert!(
            world.app("job").replace_with(&format!("keep-{number}"), job.text(), &keep, &options).await.unwrap().kept
        );
        if number > 0 {
            let replace = world.app("job").replace_with("new", job.text(), &Default::default(), &options).await;
            assert_eq!(refusal(replace).reason, ErrorReason::Rejected);
        }
    }
    assert_eq!(world.applications().get("job").await.unwrap()["spec"]["image"], "spark:1");
    assert_eq!(world.witness.all_drivers().await, 1);

    // A Rerun is a new run, so it gets today's profile.
    world.set_profile("p", giving("spark:3")).await;
    let mut replace = RerunParams::default();
    replace.replace = true;
    world.running(&world.app("job").rerun(&run.run_id, "again", &replace).await.unwrap().run.unwrap()).await;
    assert_eq!(world.applications().get("job").await.unwrap()["spec"]["image"], "spark:3");
}

#[tokio::test]
async fn a_bad_profile_says_so_and_stops_only_those_who_use_it() {
    let world = World::setup().operator(Operator::None).start().await;
    let status = world.set_profile("typo", entry(&Job::quick(), json!({}), json!({"imag": "x"}))).await;
    let fault = "spec.manifests[0].overrides: spec.imag: unknown field; did you mean image?";
    assert_eq!((&status["valid"], &status["message"]), (&json!(false), &json!(fault)));
    let problem = refusal(dry_run(&world, &Job::quick(), json!({"profile": "typo"})).await);
    assert_eq!(problem.detail, format!("the profile {}/typo is invalid: {fault}", world.namespace));
    dry_run(&world, &Job::quick(), json!({})).await.unwrap();
    eventually("the metric", async || (world.gateway.metric("invalid_profiles").await == 1.0).then_some(())).await;

    assert_eq!(world.set_profile("typo", json!({"limits": {"memory": 10_000_000_000_i64}})).await["valid"], true);
    let status = world.set_profile("typo", json!({"limits": {"memory": "lots"}})).await;
    assert!(status["message"].as_str().unwrap().starts_with("spec.limits.memory"));
    assert_eq!(world.set_profile("typo", json!({})).await["message"], Value::Null);
}

#[tokio::test]
async fn a_profile_that_cannot_be_read_is_not_taken_for_absent() {
    let mut world = World::setup().operator(Operator::None).proxied().start().await;
    let known = world.try_submit("known", "k", &Job::quick()).await.unwrap().run.unwrap();
    world.set_profile("default", json!({"limits": {"executors": 0}})).await;
    world.gateway.stop().await;
    for fault in [Fault::Status(403), Fault::TypeNotFound, Fault::Status(500)] {
        world.proxy().inject([fault.on("", "sparkprofiles")]);
        if fault == Fault::Status(403) {
            world.gateway.resume().await;
        }
        let send = async |name: &str| {
            world
                .request("POST", &format!("{name}/submit"))
                .header("idempotency-key", "k")
                .body(Job::quick().text())
                .send()
                .await
                .unwrap()
        };
        assert_eq!(send("new").await.status(), 503, "{fault:?}");
        assert_eq!(send("known").await.json::<RunResult>().await.unwrap().run.unwrap().run_id, known.run_id);
    }
    world.proxy().heal();
    assert_eq!(refusal(world.try_submit("new", "k", &Job::quick()).await).reason, ErrorReason::Rejected);
}

#[tokio::test]
async fn without_the_crds_or_the_rights_on_them_it_works_as_before_and_takes_them_up_when_they_come() {
    let is_new = |crd: &Value| ["SparkProfile", "SparkQueue"].iter().any(|kind| crd["spec"]["names"]["kind"] == *kind);
    let (new, old): (Vec<_>, Vec<_>) = crds::gateway().unwrap().into_iter().partition(is_new);
    let cluster = ControlPlane::start(&[old, crds::kubeflow(Kubeflow::V2).unwrap()].concat()).await.unwrap();
    let mut world = World::setup().on(&cluster.access).proxied().start().await;
    world.gateway.stop().await;
    world.proxy().inject([Fault::Status(403).on("", "sparkprofiles sparkqueues")]);
    world.gateway.resume().await;
    world.ends(&world.submit("job", &Job::quick()).await, "SUCCEEDED").await;
    assert_eq!(world.client.queues(&Default::default()).await.unwrap().queues, []);
    assert!(
        refusal(dry_run(&world, &Job::quick(), json!({"queue": "q"})).await).detail.starts_with("there is no queue")
    );
    assert!(!world.gateway.log().contains("sparkprofiles"));

    world.proxy().heal();
    crds::install(&world.kube, &new).await.unwrap();
    world.set_profile("default", json!({"limits": {"executors": 0}})).await;
    assert_eq!(refusal(dry_run(&world, &Job::quick(), json!({})).await).reason, ErrorReason::Rejected);
}

#[tokio::test]
async fn a_schedules_template_gets_the_profiles_too() {
    let world = World::setup().operator(Operator::None).start().await;
    let schedule = without(Job::quick(), &["sparkVersion"]).every("1h", "Forbid");
    let mut profile = entry(&Job::quick(), json!({"sparkVersion": "4.0.1"}), json!({"image": "spark:own"}));
    profile["manifests"][0]["defaults"]["metadata"] = json!({"labels": {"team": "etl"}});
    world.set_profile("p", profile).await;
    let apply = async |key: &str| {
        let (namespace, name, manifest) = (world.namespace.clone(), "nightly".into(), schedule.text());
        let request = v1::ApplyScheduleRequest {
            namespace,
            name,
            manifest,
            idempotency_key: key.into(),
            profile: "p".into(),
            ..Default::default()
        };
        world.grpc().await.apply_schedule(request).await.map(tonic::Response::into_inner)
    };
    let result = apply("k").await.unwrap();
    assert!(result.warnings[0].starts_with("spec.template.image: the profile"), "{:?}", result.warnings);
    assert!(result.profile_changes.iter().any(|change| change.field == "spec.template.sparkVersion"));
    let stored = world.objects(KUBEFLOW_SCHEDULE).until_present("nightly").await;
    assert_eq!([&stored["spec"]["template"]["image"], &stored["metadata"]["labels"]["team"]], ["spark:own", "etl"]);

    let (code, shown, _) =
        cli::sparkgate(&world, "schedule apply nightly -f - --dry-run --profile p", &schedule.text()).await;
    assert!(code == 0 && shown.contains("spark:own"), "{shown}");

    world.set_profile("p", json!({"limits": {"executors": 0}})).await;
    assert!(apply("k").await.unwrap().replayed);
    assert!(apply("other").await.unwrap_err().message().contains("(spec.template.executor.instances)"));
}

#[tokio::test]
async fn an_oom_killed_driver_grows_up_to_the_limit_and_is_then_not_retried() {
    let world = World::start().await;
    // One executor takes 1408 MiB, which leaves the driver half as much again as its own 2048, and a little for rounding.
    world.set_profile("default", json!({"limits": {"memory": "4485Mi"}, "run": {"retries": 5, "retryDelaySeconds": 0, "oomMemoryFactor": 4}})).await;
    let job = Job::quick().set("/spec/driver/memory", "1g").set("/spec/driver/memoryOverhead", "1g").manual();
    let run = world.submit("job", &job).await;
    for attempt in [1, 2] {
        world.until(&run, |run| run.attempt == Some(attempt) && run.driver.is_some()).await;
        let statuses = Play::statuses(&[(sparkgate_tests::DRIVER, exited(137, "OOMKilled"))]);
        world.pods().set_status("job-driver", json!({"phase": "Failed", "containerStatuses": statuses})).await;
    }
    let run = world.ends(&run, "FAILED DRIVER_OOM_KILLED").await;
    let driver = &world.app("job").manifest(&run.run_id).await.unwrap().applied["spec"]["driver"];
    assert_eq!(
        (run.attempts.len(), &driver["memory"], &driver["memoryOverhead"]),
        (2, &json!("1536m"), &json!("1536m"))
    );
}
