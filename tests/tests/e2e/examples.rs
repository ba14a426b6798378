//! Whole manifests: ours, and with `SPARKGATE_UPSTREAM` the operators' published ones.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sparkgate_sandbox::{
    crds,
    stand_in::{APACHE_APPLICATION, APACHE_CLUSTER, KUBEFLOW_APPLICATION, KUBEFLOW_SCHEDULE},
    tools,
};
use sparkgate_tests::{Operator, World, refusal};

fn files(folder: &Path) -> Vec<PathBuf> {
    folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|yaml| yaml == "yaml"))
        .collect()
}

fn ours() -> Vec<PathBuf> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples"))
}

async fn kubectl(world: &World, args: &[&str]) -> Vec<u8> {
    let mut kubectl = tokio::process::Command::new(tools::find("kubectl").await.unwrap());
    kubectl.arg("--kubeconfig").arg(&world.access.kubeconfig).arg("--cache-dir").arg(world.scratch.path());
    let output = kubectl.args(args).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The spec without the gateway's documented changes or Apache's default of -1, which only its v1 fills in.
/// Every scalar becomes text, since a quantity is the same either way.
fn meaning(spec: &Value) -> Value {
    let is_changed =
        |key: &str| key.contains("sparkgate.dev/") || matches!(key, "timeToLiveSeconds" | "ttlAfterStopMillis");
    match spec {
        Value::Object(map) => {
            let kept = map
                .iter()
                .filter(|(key, value)| !is_changed(key) && **value != -1)
                .map(|(key, value)| (key.clone(), meaning(value)));
            kept.filter(|(key, value)| key == "emptyDir" || value.as_object().is_none_or(|map| !map.is_empty()))
                .collect()
        }
        Value::Array(items) => items.iter().map(meaning).collect(),
        Value::String(_) => spec.clone(),
        other => other.to_string().into(),
    }
}

/// Sends the file by the route for its kind, and compares what reaches the cluster with what kubectl would store.
async fn reaches_the_cluster_unchanged(world: &World, name: &str, file: &Path) {
    let text = std::fs::read_to_string(file).unwrap();
    let direct =
        kubectl(world, &["create", "--dry-run=server", "--validate=false", "-o", "json", "-f", file.to_str().unwrap()])
            .await;
    let direct: Value = serde_json::from_slice(&direct).unwrap();
    let kind = match (direct["kind"].as_str().unwrap(), direct["apiVersion"] == KUBEFLOW_APPLICATION.0) {
        ("ScheduledSparkApplication", _) => KUBEFLOW_SCHEDULE,
        ("SparkCluster", _) => APACHE_CLUSTER,
        (_, true) => KUBEFLOW_APPLICATION,
        (_, false) => APACHE_APPLICATION,
    };
    let send = async |body: Vec<u8>| match kind {
        KUBEFLOW_SCHEDULE => world
            .client
            .schedule(&world.namespace, name)
            .apply("k", body, &Default::default())
            .await
            .map(|result| result.replayed),
        _ => world.app(name).submit("k", body, &Default::default()).await.map(|result| result.replayed),
    };
    assert!(!send(text.clone().into()).await.unwrap_or_else(|error| panic!("{file:?}: {error}")));
    let stored = world.objects(kind).until_present(name).await;
    assert_eq!(meaning(&stored["spec"]), meaning(&direct["spec"]), "{file:?}");

    // Saved on Windows, rendered by Helm, or exported by kubectl, it is the same request.
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let rendered =
        format!("---\n# Source: chart/templates/empty.yaml\n---\n# Source: chart/templates/job.yaml\n{text}\n").into();
    for variant in [windows, rendered, serde_saphyr::to_string(&direct).unwrap().into()] {
        assert!(send(variant).await.unwrap_or_else(|error| panic!("{file:?}: {error}")));
    }
}

#[tokio::test]
async fn every_valid_example_reaches_the_cluster_with_its_meaning_and_the_others_are_refused() {
    let world = World::setup().operator(Operator::None).with_everything().start().await;
    let old = World::setup().operator(Operator::Kubeflow1).start().await;
    let mut examples: Vec<(&World, PathBuf)> = ours().into_iter().map(|file| (&world, file)).collect();
    if let Some(upstream) = crds::upstream() {
        for (world, release) in [(&world, "apache-1.0.0"), (&world, "kubeflow-2.5.2"), (&old, "kubeflow-1.3.8")] {
            examples.extend(files(&upstream.join(release).join("examples")).into_iter().map(|file| (world, file)));
        }
        assert_eq!(examples.len() - ours().len(), 57);
    }
    for (number, (world, file)) in examples.iter().enumerate() {
        let causes: &[&str] = match file.file_name().unwrap().to_str().unwrap() {
            "spark-pi-prometheus.yaml" => &["line ", "not valid YAML"],
            "spark-pi-pod-template.yaml" => &["ConfigMap test-configmap", "Secret test-secret"],
            _ => {
                reaches_the_cluster_unchanged(world, &format!("example-{number}"), file).await;
                continue;
            }
        };
        let problem =
            refusal(world.app("refused").submit("k", std::fs::read(file).unwrap(), &Default::default()).await);
        assert!(problem.status == 400 && causes.iter().all(|cause| problem.detail.contains(cause)), "{problem}");
    }
}

#[tokio::test]
async fn our_examples_run_without_a_warning_and_their_exports_replay() {
    let world = World::setup().operator(Operator::Apache).start().await;
    for (name, resource, until) in [
        ("spark-pi", "sparkapplications.sparkoperator.k8s.io", "SUCCEEDED"),
        ("apache-pi", "sparkapplications.spark.apache.org", "SUCCEEDED"),
        ("apache-cluster", "sparkclusters", "RUNNING"),
    ] {
        let file = ours().into_iter().find(|file| file.file_stem().unwrap() == name).unwrap();
        let strict = sparkgate::SubmitParams { strict: true, ..Default::default() };
        let run = world.app(name).submit("k", std::fs::read(file).unwrap(), &strict).await.unwrap().run.unwrap();
        world.until_status(&run, until).await;
        let export =
            kubectl(&world, &["get", resource, name, "-n", &world.namespace, "-o", "yaml", "--show-managed-fields"])
                .await;
        assert!(world.app(name).submit("k", export, &strict).await.unwrap().replayed);
    }
}
