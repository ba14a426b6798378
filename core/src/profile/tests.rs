use proptest::{collection, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{
    merge::{Layer, merge},
    *,
};
use crate::{
    adapter::Kind,
    intake::{Manifest, Schema},
    name::Name,
    refusal::{Refusal, RefusalReason},
    seeded::seeded,
};

const KUBEFLOW: (&str, &str) = ("sparkoperator.k8s.io/v1beta2", "SparkApplication");
const APACHE: (&str, &str) = ("spark.apache.org/v1", "SparkApplication");
const CLUSTER: (&str, &str) = ("spark.apache.org/v1", "SparkCluster");

fn profile(name: &str, (api_version, kind): (&str, &str), defaults: Value, overrides: Value) -> Profile {
    let (defaults, overrides) = (json!({"spec": defaults}), json!({"spec": overrides}));
    let entry = Entry { api_version: api_version.into(), kind: kind.into(), defaults, overrides };
    Profile { name: Name::new("etl", name), manifests: vec![entry], ..Profile::default() }
}

fn schema() -> Schema {
    let conf = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let spec =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"sparkConf": conf}});
    Schema::of_resource("a", &json!({"type": "object", "properties": {"spec": spec}}))
}

fn applied(profiles: &[Profile], kind: (&str, &str), spec: &Value) -> Result<(Manifest, Applied), Refusal> {
    let mut manifest =
        Manifest { object: json!({"metadata": {}, "spec": spec}), labels: Default::default(), warnings: Vec::new() };
    apply(profiles, Kind::of(kind.0, kind.1).unwrap(), &schema(), &mut manifest).map(|applied| (manifest, applied))
}

fn limited(limits: Limits, kind: (&str, &str), spec: Value) -> Result<Option<f64>, String> {
    let profile = Profile { name: Name::new("etl", "caps"), limits, ..Profile::default() };
    applied(&[profile], kind, &spec).map(|(_, applied)| applied.memory_growth).map_err(|refusal| {
        assert_eq!(refusal.reason, RefusalReason::Rejected);
        assert!(refusal.detail.starts_with("the profile etl/caps limits "), "{refusal}");
        refusal.detail
    })
}

#[track_caller]
fn assert_breaks(limits: &Limits, kind: (&str, &str), spec: Value, field: &str) {
    let refusal = limited(limits.clone(), kind, spec).expect_err(field);
    assert!(refusal.contains(field), "{refusal}");
}

fn conf(key: &str, value: &str) -> Value {
    json!({"sparkConf": {key: value}})
}

/// Specs whose fields always have the same type, as under a schema, and often collide.
fn specs() -> impl Strategy<Value = Value> {
    let map = || collection::btree_map(select(vec!["a", "b", "c", "d"]), select(vec!["1", "2", "3"]), 0..4);
    (map(), map(), collection::vec(map(), 0..3), proptest::option::of(collection::vec(0..3, 0..3))).prop_map(
        |(labels, env, containers, arguments)| {
            let named = |map: &std::collections::BTreeMap<&str, &str>| {
                Value::from_iter(map.iter().map(|(name, value)| json!({"name": name, "value": value})))
            };
            let container = |(at, env)| json!({"name": format!("c{at}"), "env": named(env)});
            let sidecars = Value::from_iter(containers.iter().enumerate().map(container));
            let mut spec = json!({"driver": {"labels": labels, "env": named(&env), "sidecars": sidecars}});
            arguments.into_iter().for_each(|list| spec["arguments"] = json!(list));
            spec
        },
    )
}

/// Each value by its path, where a named item goes by its name and another list is one value.
fn leaves(value: &Value) -> std::collections::BTreeMap<String, Value> {
    let under = |step: &str, value| {
        leaves(value).into_iter().map(|(path, leaf)| (format!("/{step}{path}"), leaf)).collect::<Vec<_>>()
    };
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(key, _)| *key != "arguments")
            .flat_map(|(key, it)| under(key, it))
            .chain(map.get("arguments").map(|list| ("/arguments".into(), list.clone())))
            .collect(),
        Value::Array(items) => items.iter().flat_map(|it| under(it["name"].as_str().unwrap(), it)).collect(),
        leaf => [(String::new(), leaf.clone())].into(),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_value_comes_from_the_strongest_layer_that_has_it_and_nothing_is_lost(
        sent in specs(),
        pieces in collection::vec((specs(), specs()), 0..4),
    ) {
        let of = |(at, (defaults, overrides)): (usize, &(Value, Value))| {
            profile(&at.to_string(), KUBEFLOW, defaults.clone(), overrides.clone())
        };
        let profiles = Vec::from_iter(pieces.iter().enumerate().map(of));
        let (manifest, _) = applied(&profiles, KUBEFLOW, &sent).unwrap();
        let weakest_first = pieces.iter().map(|it| &it.0).chain([&sent]).chain(pieces.iter().rev().map(|it| &it.1));
        prop_assert_eq!(leaves(&manifest.object["spec"]), weakest_first.flat_map(leaves).collect());

        let (again, second) = applied(&profiles, KUBEFLOW, &manifest.object["spec"]).unwrap();
        prop_assert_eq!(&again.object, &manifest.object);
        prop_assert!(second.changes.is_empty() && again.warnings.is_empty(), "{:?}", second.changes);
    }

    #[test]
    fn a_warning_is_given_exactly_if_a_value_of_the_callers_is_lost(sent in specs(), pieces in collection::vec((specs(), specs()), 1..3)) {
        let profiles = Vec::from_iter(pieces.into_iter().map(|(defaults, overrides)| profile("p", KUBEFLOW, defaults, overrides)));
        let (manifest, _) = applied(&profiles, KUBEFLOW, &sent).unwrap();
        let result = leaves(&manifest.object["spec"]);
        let lost = leaves(&sent).into_iter().filter(|(path, value)| result[path] != *value).count();
        prop_assert_eq!(manifest.warnings.len(), lost, "{:?}", manifest.warnings);
    }

    #[test]
    fn the_manifests_containers_keep_their_order_and_come_first(sent in specs(), piece in specs(), wins in any::<bool>()) {
        let (mut merged, mut piece) = (sent.clone(), piece);
        piece["driver"]["sidecars"].as_array_mut().unwrap().reverse();
        merge(&mut merged, &piece, if wins { Layer::Override } else { Layer::Default });
        let names = |spec: &Value| Vec::from_iter(spec["driver"]["sidecars"].as_array().unwrap().iter().map(|it| it["name"].clone()));
        prop_assert!(names(&merged).starts_with(&names(&sent)));
    }
}

#[test]
fn a_variable_or_a_volume_is_taken_whole_and_mounts_merge_by_their_path() {
    let secret = json!({"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}});
    let mut own = json!({
        "env": [{"name": "TOKEN", "value": "x"}],
        "volumes": [{"name": "tmp", "hostPath": {"path": "/"}}],
        "volumeMounts": [{"name": "tmp", "mountPath": "/a"}],
        "tolerations": [{"key": "a"}],
    });
    let piece = json!({
        "env": [secret],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
        "volumeMounts": [{"name": "tmp", "mountPath": "/b"}],
        "tolerations": [{"key": "b"}],
    });
    merge(&mut own, &piece, Layer::Override);
    let mut expected = piece;
    expected["volumeMounts"] = json!([{"name": "tmp", "mountPath": "/a"}, {"name": "tmp", "mountPath": "/b"}]);
    assert_eq!(own, expected);
}

#[test]
fn a_default_variable_comes_before_those_that_may_refer_to_it() {
    let mut own = json!({"env": [{"name": "URL", "value": "$(HOST)/x"}]});
    merge(&mut own, &json!({"env": [{"name": "HOST", "value": "h"}]}), Layer::Default);
    assert_eq!(own["env"][0]["name"], "HOST");
}

#[test]
fn the_winner_wins_however_each_side_spells_a_setting() {
    let (field, setting) = (json!({"driver": {"memory": "1g"}}), conf("spark.driver.memory", "8g"));
    let memories = |spec: &Value| (spec["driver"]["memory"].clone(), spec["sparkConf"]["spark.driver.memory"].clone());
    for (sent, other) in [(&field, &setting), (&setting, &field)] {
        let (manifest, _) = applied(&[profile("p", KUBEFLOW, other.clone(), Value::Null)], KUBEFLOW, sent).unwrap();
        assert_eq!(memories(&manifest.object["spec"]), memories(sent));
        let (manifest, _) = applied(&[profile("p", KUBEFLOW, Value::Null, other.clone())], KUBEFLOW, sent).unwrap();
        assert_eq!((memories(&manifest.object["spec"]), manifest.warnings.len()), (memories(other), 1));
    }
}

fn with_default(kind: (&str, &str), defaults: Value, sent: Value) -> Value {
    applied(&[profile("p", kind, defaults, Value::Null)], kind, &sent).unwrap().0.object["spec"].take()
}

#[test]
fn the_winners_image_is_the_one_that_runs() {
    let role = conf("spark.kubernetes.driver.container.image", "own");
    let mut sent = role.clone();
    sent["driver"] = json!({});
    assert_eq!(with_default(KUBEFLOW, json!({"image": "default"}), sent)["driver"]["image"], "own");
    assert_eq!(
        with_default(KUBEFLOW, json!({"driver": {"image": "default"}}), json!({"image": "own"}))["driver"]["image"],
        Value::Null
    );
    for (kind, general, sent) in [
        (KUBEFLOW, json!({"image": "forced"}), json!({"image": "forced", "executor": {"image": "own"}})),
        (APACHE, conf("spark.kubernetes.container.image", "forced"), role),
    ] {
        let (manifest, _) = applied(&[profile("p", kind, Value::Null, general)], kind, &sent).unwrap();
        assert!(!manifest.object.to_string().contains("own") && manifest.warnings.len() == 1, "{manifest:?}");
    }
}

#[test]
fn a_map_and_the_settings_with_its_prefix_are_one() {
    let defaults =
        json!({"hadoopConf": {"fs.s3a.endpoint": "default", "other": "1"}, "driver": {"labels": {"a.b/c": "default"}}});
    let sent =
        json!({"sparkConf": {"spark.hadoop.fs.s3a.endpoint": "own", "spark.kubernetes.driver.label.a.b/c": "own"}});
    let spec = with_default(KUBEFLOW, defaults, sent);
    assert_eq!((&spec["hadoopConf"], &spec["driver"]["labels"]), (&json!({"other": "1"}), &json!({})));
}

#[test]
fn a_profiles_bound_on_dynamic_allocation_takes_effect_however_the_job_turns_that_on() {
    let (block, on) =
        (json!({"dynamicAllocation": {"maxExecutors": 20}}), conf("spark.dynamicAllocation.enabled", "true"));
    assert_eq!(
        with_default(KUBEFLOW, block.clone(), on.clone())["dynamicAllocation"],
        json!({"enabled": true, "maxExecutors": 20})
    );
    assert_eq!(with_default(KUBEFLOW, block.clone(), json!({})), block);
    // A job's own block that is not turned on bounds nothing.
    let mut both = on;
    merge(&mut both, &block, Layer::Default);
    assert_breaks(&Limits { executors: Some(50), ..Limits::default() }, KUBEFLOW, both, "no maxExecutors");
}

#[test]
fn an_entry_is_typed_by_the_schema_and_covers_every_version_of_its_kind_and_no_other_kind() {
    let profiles =
        [profile("p", ("spark.apache.org/v1beta1", "SparkApplication"), json!({"sparkConf": {"n": 4}}), Value::Null)];
    assert_eq!(applied(&profiles, APACHE, &json!({})).unwrap().0.object["spec"], conf("n", "4"));
    assert_eq!(applied(&profiles, KUBEFLOW, &json!({})).unwrap().0.object["spec"], json!({}));
}

#[test]
fn a_bad_profile_is_named_with_its_field() {
    let with = |change: fn(&mut Profile)| {
        let mut bad = profile("p", KUBEFLOW, json!({}), json!({}));
        change(&mut bad);
        let detail = applied(&[bad], KUBEFLOW, &json!({})).unwrap_err().detail;
        detail.strip_prefix("the profile etl/p is invalid: ").unwrap().to_owned()
    };
    assert_eq!(
        with(|it| it.manifests[0].overrides = json!({"spec": {"sparkConf": []}})),
        "spec.manifests[0].overrides: spec.sparkConf: expected a map, found a list"
    );
    assert!(with(|it| it.manifests[0].defaults = json!({"image": "x"})).ends_with("but not \"image\""));
    assert!(with(|it| it.manifests[0].defaults = json!({"metadata": {"name": "x"}})).ends_with("but not \"name\""));
    assert!(
        with(|it| it.manifests[0].defaults = json!({"metadata": {"labels": {"sparkgate.dev/run-id": "x"}}}))
            .contains("only the gateway")
    );
    assert!(
        with(|it| it.manifests[0].defaults = json!({"metadata": {"labels": {"a": "b c"}}}))
            .contains("not a valid label")
    );
    assert!(with(|it| it.manifests[0].kind = "SparkAplication".into()).contains("no kind of application"));
    assert!(with(|it| it.run.queue = Some("Nightly".into())).starts_with("spec.run.queue"));
    assert!(with(|it| it.limits.memory = Some("4 gigs".into())).starts_with("spec.limits.memory"));
}

#[test]
fn the_limit_on_executors_covers_every_spelling() {
    let limits = Limits { executors: Some(50), ..Limits::default() };
    let dynamic = |key: &str| {
        let mut spec = json!({"sparkConf": {"spark.dynamicAllocation.enabled": " TRUE", "spark.dynamicAllocation.maxExecutors": "5"}});
        spec["sparkConf"][format!("spark.dynamicAllocation.{key}")] = "51".into();
        spec
    };
    for (kind, spec, field) in [
        (KUBEFLOW, json!({"executor": {"instances": 51}}), "can have 51 (spec.executor.instances)"),
        (
            KUBEFLOW,
            json!({"executor": {"instances": 1}, "sparkConf": {"spark.executor.instances": "5000"}}),
            "spec.sparkConf.spark.executor.instances",
        ),
        (
            KUBEFLOW,
            json!({"dynamicAllocation": {"enabled": true, "maxExecutors": 51}}),
            "spec.dynamicAllocation.maxExecutors",
        ),
        (KUBEFLOW, json!({"dynamicAllocation": {"enabled": true}}), "no maxExecutors"),
        (
            KUBEFLOW,
            json!({"driver": {"javaOptions": "-Xss1m '-Dspark.executor.instances=51'"}}),
            "spec.driver.javaOptions",
        ),
        (APACHE, conf("spark.executor.instances", "${env:MANY}"), "cannot be read"),
        (APACHE, conf("spark.driver.defaultJavaOptions", "-Dspark.dynamicAllocation.enabled=true"), "no maxExecutors"),
        (APACHE, dynamic("maxExecutors"), "maxExecutors"),
        (APACHE, dynamic("minExecutors"), "minExecutors"),
        (APACHE, dynamic("initialExecutors"), "initialExecutors"),
        (
            APACHE,
            json!({"applicationTolerations": {"instanceConfig": {"maxExecutors": 51}}}),
            "instanceConfig.maxExecutors",
        ),
        (
            CLUSTER,
            json!({"clusterTolerations": {"instanceConfig": {"initWorkers": 1, "maxWorkers": 51}}}),
            "maxWorkers",
        ),
        (CLUSTER, json!({"workerSpec": {"horizontalPodAutoscalerSpec": {"maxReplicas": 51}}}), "maxReplicas"),
    ] {
        assert_breaks(&limits, kind, spec, field);
    }
    let switched_off =
        json!({"executor": {"instances": 50}, "dynamicAllocation": {"enabled": false, "maxExecutors": 99}});
    assert_eq!(limited(limits, KUBEFLOW, switched_off), Ok(None));
}

#[test]
fn the_limit_on_cores_is_for_all_pods_and_containers_together() {
    let limits = Limits { cores: Some("9".into()), ..Limits::default() };
    let asks = |cpu: &str| json!({"name": "side", "resources": {"limits": {"cpu": cpu}}});
    let template =
        |containers: Value| json!({"executorSpec": {"podTemplateSpec": {"spec": {"containers": containers}}}});
    // Spark's default is two executors, and one core for each pod.
    assert_eq!(limited(limits.clone(), KUBEFLOW, json!({"executor": {"cores": 4, "coreLimit": "8"}})), Ok(None));
    assert_eq!(limited(limits.clone(), APACHE, template(json!([asks("3"), asks("1000m")]))), Ok(None));
    for (kind, spec, field) in [
        (
            KUBEFLOW,
            json!({"executor": {"cores": 5}}),
            "can take 11: 2 executors (by default) of 5 (spec.executor.cores), and a driver of 1 (by default)",
        ),
        (KUBEFLOW, json!({"executor": {"coreRequest": "4001m"}}), "spec.executor.coreRequest"),
        (KUBEFLOW, json!({"driver": {"cores": 8}}), "spec.driver.cores"),
        (KUBEFLOW, json!({"executor": {"instances": 9}}), "spec.executor.instances"),
        (KUBEFLOW, json!({"executor": {"sidecars": [asks("4")]}}), "spec.executor.sidecars[0].resources.limits.cpu"),
        (KUBEFLOW, json!({"driver": {"initContainers": [asks("8")]}}), "spec.driver.initContainers[0]"),
        (APACHE, conf("spark.kubernetes.executor.request.cores", "5"), "request.cores"),
        (APACHE, conf("spark.kubernetes.driver.podTemplateFile", "/t.yaml"), "podTemplateFile"),
        (APACHE, template(json!([{"name": "spark"}, asks("3500m")])), "containers[1]"),
    ] {
        assert_breaks(&limits, kind, spec, field);
    }
}

#[test]
fn the_limit_on_memory_counts_what_spark_gives_a_pod() {
    let takes = |kind, spec: Value| {
        let detail = limited(Limits { memory: Some("1".into()), ..Limits::default() }, kind, spec).unwrap_err();
        detail
            .split("executors (")
            .nth(1)
            .unwrap()
            .split(' ')
            .skip_while(|word| *word != "of")
            .nth(1)
            .unwrap()
            .to_owned()
    };
    let with = |settings: Value| {
        let mut spec = conf("spark.executor.memory", "10g");
        merge(&mut spec["sparkConf"], &settings, Layer::Override);
        spec
    };
    assert_eq!(takes(APACHE, conf("spark.executor.memory", "128")), "512Mi");
    assert_eq!(takes(APACHE, with(json!({}))), "11Gi");
    assert_eq!(takes(KUBEFLOW, json!({"type": "Python", "executor": {"memory": "10G"}})), "14Gi");
    assert_eq!(takes(KUBEFLOW, json!({"memoryOverheadFactor": "1", "executor": {"memory": "10g"}})), "20Gi");
    assert_eq!(takes(KUBEFLOW, json!({"executor": {"memory": "1g", "memoryLimit": "64g"}})), "64Gi");
    assert_eq!(takes(APACHE, with(json!({"spark.executor.memoryOverhead": "2048"}))), "12Gi");
    assert_eq!(takes(APACHE, with(json!({"spark.executor.memoryOverheadFactor": "0.5"}))), "15Gi");
    assert_eq!(takes(APACHE, with(json!({"spark.executor.minMemoryOverhead": "3g"}))), "13Gi");
    assert_eq!(takes(APACHE, with(json!({"spark.executor.pyspark.memory": "4g"}))), "15Gi");
    assert_eq!(
        takes(APACHE, with(json!({"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1073741824"}))),
        "12Gi"
    );
    let worker = json!({"template": {"spec": {"containers": [{"name": "worker", "resources": {"requests": {"memory": "3Gi"}}}]}}});
    assert_eq!(
        takes(
            CLUSTER,
            json!({"workerSpec": {"statefulSetSpec": worker}, "clusterTolerations": {"instanceConfig": {"maxWorkers": 1}}})
        ),
        "3Gi"
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_driver_that_grows_by_the_most_that_is_allowed_stays_within_the_limit(heap in 512..8192_i32, overhead in proptest::option::of(1..2048_i32), room in 0..20_000_i32) {
        let spec = json!({"driver": {"memory": format!("{heap}m"), "memoryOverhead": overhead.map(|it| it.to_string())}});
        let limits = Limits { memory: Some(format!("{}Mi", 2 * 1408 + heap + overhead.unwrap_or(820) + room)), ..Limits::default() };
        let growth = limited(limits.clone(), KUBEFLOW, spec.clone()).unwrap().unwrap();
        prop_assert!(growth >= 0.99 + f64::from(room) / 11_000.0);
        let mut grown = json!({"spec": spec});
        Kind::of(KUBEFLOW.0, KUBEFLOW.1).unwrap().multiply_driver_memory(&mut grown, growth).unwrap();
        prop_assert!(limited(limits, KUBEFLOW, grown["spec"].take()).is_ok());
    }
}

#[test]
fn the_limit_on_images_covers_every_container() {
    let limits = Limits { images: Some(vec!["registry.example/*".into(), "spark:4".into()]), ..Limits::default() };
    let pod = |list: &str| json!({"spec": {list: [{"name": "c", "image": "other"}]}});
    assert_eq!(
        limited(limits.clone(), KUBEFLOW, json!({"image": "spark:4", "driver": {"image": "registry.example/a/b:1"}})),
        Ok(None)
    );
    for (kind, spec, field) in [
        (KUBEFLOW, json!({"image": "spark:4.1"}), "spec.image is \"spark:4.1\""),
        (KUBEFLOW, json!({"image": "registry-example/a"}), "spec.image"),
        (KUBEFLOW, json!({"image": "other/registry.example/a"}), "spec.image"),
        (KUBEFLOW, json!({"executor": {"image": "other"}}), "spec.executor.image"),
        (KUBEFLOW, json!({"driver": pod("sidecars")["spec"]}), "spec.driver.sidecars[0].image"),
        (
            KUBEFLOW,
            json!({"executor": {"template": pod("initContainers")}}),
            "spec.executor.template.spec.initContainers[0].image",
        ),
        (APACHE, conf("spark.kubernetes.container.image", "other"), "container.image"),
        (APACHE, conf("spark.kubernetes.driver.container.image", "other"), "driver.container.image"),
        (APACHE, conf("spark.kubernetes.executor.podTemplateFile", "/t.yaml"), "podTemplateFile"),
        (APACHE, json!({"driverSpec": {"podTemplateSpec": pod("containers")}}), "containers[0].image"),
        (CLUSTER, json!({"masterSpec": {"statefulSetSpec": {"template": pod("containers")}}}), "masterSpec"),
    ] {
        assert_breaks(&limits, kind, spec, field);
    }
}
