use serde_json::{Value, json};

use super::*;
use crate::name::{Key, Name};

const KUBEFLOW: &str = "sparkoperator.k8s.io/v1beta2";

fn spec(body: Value, api_version: &str) -> Result<Value, String> {
    let manifest = Request::read(body.to_string().as_bytes()).and_then(|request| request.manifest(api_version));
    manifest.map(|mut manifest| manifest["spec"].take()).map_err(|refusal| refusal.detail)
}

#[test]
fn every_field_reaches_either_operator() {
    let body = json!({
        "file": "s3a://b/job.jar", "className": "a.B", "args": ["--day", 3, "", "a b,c"], "proxyUser": "ann",
        "jars": ["s3a://b/1.jar"], "pyFiles": ["s3a://b/2.zip"], "files": ["hdfs:///3"], "archives": ["s3a://b/4.tgz#env"],
        "driverMemory": "2g", "driverCores": "2", "executorMemory": "512M", "executorCores": 4, "numExecutors": "10",
        "name": "a name", "queue": "nightly", "kind": null,
        "conf": {"spark.a": 1.5, "spark.b": true, "spark.driver.memory": "1g", "spark.jars": "local:///0.jar", "sparkgate.key": 7},
    });
    let mut conf = json!({
        "spark.a": "1.5", "spark.b": "true", "spark.jars": "s3a://b/1.jar,local:///0.jar", "spark.submit.pyFiles": "s3a://b/2.zip",
        "spark.files": "hdfs:///3", "spark.archives": "s3a://b/4.tgz#env", "spark.driver.memory": "2g", "spark.driver.cores": "2",
        "spark.executor.memory": "512M", "spark.executor.cores": "4", "spark.executor.instances": "10",
    });
    let args = json!(["--day", "3", "", "a b,c"]);
    let kubeflow = json!({
        "type": "Scala", "mode": "cluster", "mainApplicationFile": "s3a://b/job.jar", "mainClass": "a.B", "arguments": args,
        "proxyUser": "ann", "sparkConf": conf, "driver": {}, "executor": {},
    });
    assert_eq!(spec(body.clone(), KUBEFLOW), Ok(kubeflow));
    conf["spark.jars"] = "s3a://b/1.jar,local:///0.jar,s3a://b/job.jar".into();
    let apache = json!({"jars": "s3a://b/job.jar", "mainClass": "a.B", "driverArgs": args, "proxyUser": "ann", "sparkConf": conf});
    assert_eq!(spec(body.clone(), "spark.apache.org/v1"), Ok(apache));
    let Request { name, queue, key, .. } = Request::read(body.to_string().as_bytes()).unwrap();
    assert_eq!([name, queue, key].map(Option::unwrap), ["a name", "nightly", "7"]);
}

#[test]
fn a_scripts_ending_gives_its_language() {
    assert_eq!(spec(json!({"file": "local:///a.py"}), KUBEFLOW).unwrap()["type"], "Python");
    assert_eq!(spec(json!({"file": "local:///a.R"}), KUBEFLOW).unwrap()["type"], "R");
    assert_eq!(spec(json!({"file": "local:///a.py"}), "spark.apache.org/v1").unwrap()["pyFiles"], "local:///a.py");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_field() {
    for (field, value, says) in [
        ("file", json!(null), "file: required"),
        ("file", json!("/user/etl/job.jar"), "needs a scheme"),
        ("file", json!("file:///etc/job.jar"), "needs a scheme"),
        ("className", json!("a.B"), "a script has no class"),
        ("jars", json!("s3a://b/a.jar"), "jars: expected a list"),
        ("files", json!(["s3a://b/a,b"]), "has a comma"),
        ("args", json!([["nested"]]), "args: expected text"),
        ("numExecutors", json!("many"), "numExecutors: \"many\" is not an integer"),
        ("numExecutors", json!(-1), "out of range"),
        ("driverMemory", json!("lots"), "is no size"),
        ("numExecuters", json!(1), "numExecuters: not a field"),
        ("conf", json!({"spark.yarn.tags": "a"}), "conf.spark.yarn.tags: YARN's"),
        ("conf", json!({"spark.master": "yarn"}), "conf.spark.master"),
        ("conf", json!({"spark.submit.deployMode": "client"}), "only cluster mode"),
        ("conf", json!({"livy.rsc.sql.num-rows": 1}), "begins with spark."),
        ("conf", json!({"sparkgate.keys": "k"}), "one of sparkgate.key"),
        ("conf", json!({"spark.files": "a.txt"}), "needs a scheme"),
    ] {
        let mut body = json!({"file": "local:///a.py"});
        body[field] = value;
        let detail = spec(body, KUBEFLOW).unwrap_err();
        assert!(detail.contains(says), "{detail}");
    }
    assert!(spec(json!([]), KUBEFLOW).unwrap_err().starts_with("body: expected a JSON object"));
}

#[test]
fn an_id_follows_from_its_key_fits_a_double_and_makes_a_valid_name() {
    // The first 53 bits of the SHA-256 of "abc".
    assert_eq!(id_for(&Key::parse("abc").unwrap()), 0xba78_16bf_8f01_cfea >> 11);
    for id in [0, (1 << 53) - 1] {
        assert_eq!(id_of(&Name::parse("etl", &name_of(id)).unwrap().name), Some(id));
    }
    assert_eq!(["livy-007", "livy-", "livy-x", "7"].map(id_of), [None; 4]);
}
