//! These texts are made up. `tests/tests/node/causes.rs` has real Spark write its own.

use super::*;

const PYTHON: &str = "Traceback (most recent call last):\n  File \"job.py\", line 3, in <module>\nKeyError: 'day'\n";
const JAVA: &str = "Exception in thread \"main\" a.Outer: wrapped\n\tat a.B.c(B.java:1)\nCaused by: a.Middle: m\n\
                    \tSuppressed: a.Aside\n\t\tCaused by: a.Deep\nCaused by: a.Root: the disk is full\n\t... 9 more\n";
const LOGGED: &str = "26/01/31 02:00:00 WARN Watcher: closed\na.Noise: n\n\tat a.B.c(B.java:1)\nCaused by: a.More: m\n";

fn read(parts: &[&str]) -> Option<String> {
    Finder::read(&parts.concat())
}

#[test]
fn the_uncaught_exception_is_found_under_any_amount_of_noise() {
    let ignored =
        "Exception ignored in: <function f>\nTraceback (most recent call last):\n  File \"x\"\nOSError: late\n";
    let other_thread = "Exception in thread \"pool-1\" a.Rejected\nCaused by: a.Closed\n";
    let noise = [LOGGED, ignored, other_thread].concat().repeat(300);
    assert_eq!(read(&[&noise, PYTHON, &noise]).unwrap(), "KeyError: 'day'");
    assert_eq!(read(&[&noise, JAVA, &noise]).unwrap(), "a.Root: the disk is full");
    assert_eq!(read(&[&noise]), None);
}

#[test]
fn a_log_record_in_the_middle_of_a_stack_trace_does_not_end_it() {
    let cut = |text: &str| text.replace('\n', "\n2026-01-31T02:00:00.123Z INFO Cleaner: removed\n");
    assert_eq!(read(&[&cut(PYTHON)]).unwrap(), "KeyError: 'day'");
    assert_eq!(read(&[&cut(JAVA)]).unwrap(), "a.Root: the disk is full");
}

#[test]
fn an_exception_that_the_job_survived_is_no_cause() {
    let retried = format!("26/01/31 02:00:00 WARN TaskSetManager: Lost task 0.0: a.PythonException: {PYTHON}");
    let chained = format!("{retried}\nDuring handling of the above exception, another exception occurred:\n\n{PYTHON}");
    assert_eq!(read(&[&chained]), None);
    assert_eq!(read(&[PYTHON, "26/01/31 02:00:00 INFO DAGScheduler: Job 3 finished: count, took 1 s\n"]), None);
}

#[test]
fn of_a_chain_of_python_exceptions_the_last_counts() {
    let next = "\nThe above exception was the direct cause of the following exception:\n\n";
    assert_eq!(read(&[PYTHON, next, &PYTHON.replace("KeyError", "app.Error")]).unwrap(), "app.Error: 'day'");
}

#[test]
fn the_annotation_comes_before_the_termination_message_unless_it_says_nothing() {
    let stated = |annotation, message| Cause::stated(annotation, message).map(|it| (it.source, it.summary));
    let root = "a.Root: the disk is full".to_owned();
    assert_eq!(stated(JAVA.strip_prefix(finder::UNCAUGHT), Some("no")), Some((Source::Annotation, root)));
    let python_exited = Some("org.apache.spark.SparkUserAppException: User application exited with 1");
    assert_eq!(stated(python_exited, Some("no\ninput")), Some((Source::TerminationMessage, "no input".into())));
    assert_eq!(stated(None, Some(PYTHON)), Some((Source::TerminationMessage, "KeyError: 'day'".into())));
    assert_eq!(stated(python_exited, Some("\n")), None);
}

#[test]
fn what_follows_from_a_dying_jvm_does_not_hide_why_it_died() {
    let oom = "Exception in thread \"task-result-getter-0\" java.lang.OutOfMemoryError: Java heap space\n";
    let python = |exception: &str| PYTHON.replace("KeyError: 'day'", exception);
    for aftermath in [
        python(
            "py4j.protocol.Py4JJavaError: An error occurred.\n: a.B: Job 0 cancelled because SparkContext was shut down",
        ),
        python("py4j.protocol.Py4JError: An error occurred while calling o58.count"),
        format!("INFO:py4j.clientserver:Error while receiving.\n{PYTHON}"),
        format!("Exception occurred during processing of request from ('127.0.0.1', 1)\n{PYTHON}"),
    ] {
        assert_eq!(read(&[oom, &aftermath]).unwrap(), "java.lang.OutOfMemoryError: Java heap space", "{aftermath}");
    }
}
