//! The cause, from logs that real Spark writes.

use serde_json::json;
use sparkgate::Run;
use sparkgate_sandbox::stand_in::CONFIG_MAP;
use sparkgate_tests::{Job, Operator, Real, World, status};

use crate::jobs::{SHORT, apache_pi, log, pi};

const SESSION: &str = "import sys\nfrom pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\n";

async fn start() -> World {
    World::setup().real(Real::Spark).start().await
}

/// A PySpark job whose main file has this text.
async fn script(world: &World, text: &str) -> Job {
    let data = json!({"job.py": format!("{SESSION}{text}\n")});
    world.objects(CONFIG_MAP).create(json!({"metadata": {"name": "script"}, "data": data})).await;
    let mount = json!({"volumeMounts": [{"name": "script", "mountPath": "/script"}]});
    let pod = json!({"containers": [mount], "volumes": [{"name": "script", "configMap": {"name": "script"}}]});
    pi(SHORT).pod(pod).set("/spec/mainApplicationFile", "local:///script/job.py")
}

async fn fail(world: &World, job: &Job) -> Run {
    let run = world.until(&world.submit("job", job).await, |run| run.is_final).await;
    assert_eq!(status(&run), "FAILED DRIVER_FAILED", "{}", log(world, &run).await);
    run
}

/// `hint` is a word of the hint, if there is to be one.
async fn assert_cause(world: &World, job: &Job, summary: &str, hint: Option<&str>) {
    let run = fail(world, job).await;
    println!("{:?}", run.cause);
    let is_right = run.cause.as_ref().is_some_and(|cause| {
        let has_hint = cause.hint.as_ref().map(|text| hint.is_some_and(|word| text.contains(word)));
        cause.source == "log" && cause.summary.contains(summary) && has_hint == hint.map(|_| true)
    });
    assert!(is_right, "{}\n{:#?}", log(world, &run).await, run.cause);
}

#[tokio::test]
async fn a_python_exception_in_the_driver_under_a_thousand_lines_of_shutdown() {
    let world = start().await;
    let noise = "import atexit\natexit.register(lambda: [print('closing', n) for n in range(1000)])";
    assert_cause(&world, &script(&world, &format!("{noise}\n{{}}['day']")).await, "KeyError: 'day'", None).await;
}

#[tokio::test]
async fn a_python_exception_in_a_task() {
    let world = start().await;
    let job = script(&world, "spark.sparkContext.parallelize([0], 1).map(lambda n: 1 / n).collect()").await;
    assert_cause(&world, &job, "ZeroDivisionError: division by zero", None).await;
}

#[tokio::test]
async fn an_analysis_exception() {
    let world = start().await;
    let job = script(&world, "spark.sql('select * from sales').show()").await;
    assert_cause(&world, &job, "AnalysisException: [TABLE_OR_VIEW_NOT_FOUND] The table or view `sales`", Some("query"))
        .await;
}

#[tokio::test]
async fn a_syntax_error_in_sql_whose_message_begins_on_the_next_line() {
    let world = start().await;
    let job = script(&world, "spark.sql('selec 1')").await;
    assert_cause(&world, &job, "ParseException: [PARSE_SYNTAX_ERROR] Syntax error at or near 'selec'", None).await;
}

#[tokio::test]
async fn a_missing_class() {
    let world = start().await;
    let job = pi(SHORT).set("/spec/type", "Scala").set("/spec/mainClass", "com.example.Missing");
    let job = job.set("/spec/mainApplicationFile", "local:///opt/spark/jars/spark-tags_2.13-4.0.1.jar");
    assert_cause(&world, &job, "com.example.Missing", Some("class")).await;
}

#[tokio::test]
async fn a_missing_file() {
    let job = pi(SHORT).set("/spec/mainApplicationFile", "local:///jobs/none.py");
    assert_cause(&start().await, &job, "/jobs/none.py", Some("path")).await;
}

#[tokio::test]
async fn a_heap_that_runs_out() {
    let world = start().await;
    let job = script(&world, "spark._jvm.java.nio.ByteBuffer.allocate(1 << 30)").await;
    assert_cause(&world, &job, "java.lang.OutOfMemoryError: Java heap space", Some("memory")).await;
}

#[tokio::test]
async fn executors_that_keep_dying() {
    let conf = json!({"spark.executor.extraJavaOptions": "-Xss1k", "spark.executor.maxNumFailures": "1"});
    assert_cause(
        &start().await,
        &pi(SHORT).set("/spec/sparkConf", conf),
        "Max number of executor failures",
        Some("Executors"),
    )
    .await;
}

#[tokio::test]
async fn a_failure_without_an_exception_has_no_cause_though_a_task_has_failed_before() {
    let world = start().await;
    let flaky = "from pyspark import TaskContext\n\
                 spark.sparkContext.parallelize([0], 1).map(lambda _: 1 / TaskContext.get().attemptNumber()).collect()";
    let run = fail(&world, &script(&world, &format!("{flaky}\nsys.exit(3)")).await).await;
    let output = log(&world, &run).await;
    assert!(output.contains("ZeroDivisionError") && run.cause.is_none(), "{output}\n{:#?}", run.cause);
}

#[tokio::test]
async fn a_driver_that_its_operator_deletes_at_once() {
    let world = World::setup().real(Real::Spark).operator(Operator::Apache).start().await;
    let cause = fail(&world, &apache_pi("many")).await.cause.unwrap();
    assert_eq!(cause.summary, "ValueError: invalid literal for int() with base 10: 'many'");
}
