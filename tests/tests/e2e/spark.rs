//! The sandbox's node with a real Spark.

use futures::TryStreamExt;
use serde_json::{Value, json};
use sparkgate::{LogsParams, Run};
use sparkgate_sandbox::tools;
use sparkgate_tests::{Job, Operator, World};

use crate::logs::read;

const SCRIPT: &str = r#"
import os, sys, time
from pyspark.sql import SparkSession

if sys.argv[1] == "fail":
    raise ValueError("no such table")
if sys.argv[1] == "wait":
    print("waiting")
    time.sleep(600)
spark = SparkSession.builder.getOrCreate()
print("result:", spark.sparkContext.range(101).sum(), spark.conf.get("spark.my.setting"), os.environ["MY_VARIABLE"])
"#;

fn follow(run: &Run) -> LogsParams {
    LogsParams { run_id: Some(run.run_id.clone()), follow: true, ..Default::default() }
}

#[tokio::test]
async fn a_real_driver_has_real_output_exit_codes_and_termination() {
    let world = World::setup().operator(Operator::Apache).spark(tools::spark(None).await.unwrap()).start().await;
    let script = world.scratch.join("job.py");
    std::fs::write(&script, SCRIPT).unwrap();
    let file = format!("local://{}", script.display());
    let job = |argument: &str| {
        Job::quick()
            .set("/spec/type", "Python")
            .set("/spec/mainClass", Value::Null)
            .set("/spec/mainApplicationFile", file.clone())
            .set("/spec/arguments", json!([argument]))
            .set("/spec/sparkConf", json!({"spark.my.setting": "a b", "spark.master": "k8s://ignored"}))
            .set("/spec/driver", json!({"env": [{"name": "MY_VARIABLE", "value": "$HOME"}]}))
    };
    let good = world.submit("job", &job("sum")).await;
    let output = read(&world, follow(&good)).await;
    assert!(output.contains("result: 5050 a b $HOME\n"), "{output}");
    world.ends(&good, "SUCCEEDED").await;

    let spec = json!({"runtimeVersions": {"sparkVersion": "4.0.1"}, "pyFiles": file, "driverArgs": ["fail"]});
    let bad = world.submit("job", &Job::apache().set("/spec", spec)).await;
    assert!(read(&world, follow(&bad)).await.contains("ValueError: no such table"));
    assert_eq!(world.ends(&bad, "FAILED DRIVER_FAILED").await.driver.unwrap().exit_code, Some(1));

    let endless = world.submit("job", &job("wait")).await;
    let mut chunks = std::pin::pin!(world.app("job").logs(&follow(&endless)));
    while !chunks.try_next().await.unwrap().unwrap().text.contains("waiting") {}
    world.cancel(&endless).await;
    assert_eq!(world.ends(&endless, "CANCELLED CANCEL_REQUESTED").await.driver.unwrap().exit_code, Some(143));
    let runs_the_script = |process: std::fs::DirEntry| {
        String::from_utf8_lossy(&std::fs::read(process.path().join("cmdline")).unwrap_or_default())
            .contains(script.to_str().unwrap())
    };
    sparkgate_tests::eventually("Python to go", async || {
        (!std::fs::read_dir("/proc").unwrap().flatten().any(runs_the_script)).then_some(())
    })
    .await;
}
