//! A program written against the Rust client of release 0.1.0. It must build and run unchanged with every later one.
//!
//! It names each field of each parameter struct and each variant of the closed enums, as a user's program may.

use std::{path::Path, time::Duration};

use futures::{StreamExt, TryStreamExt};
use sparkgate::{
    Application, ApplyScheduleParams, CancelParams, Client, Error, ErrorReason, GetParams, IfChanged, IfUnchanged,
    ListParams, ListRunsParams, ListSchedulesParams, LogChunk, LogsParams, ReplaceParams, Rollout, Run, ScheduleHandle,
    ScheduleState, State, SubmitParams, Until, WatchAllParams, WatchEvent,
};

/// `job` is a manifest that succeeds soon, and `schedule` is a ScheduledSparkApplication.
pub async fn run(url: &str, namespace: &str, job: &str, schedule: &str) -> Result<(), Error> {
    sparkgate::install_crypto();
    let client = Client::new(url)?.with_patience(Duration::from_secs(120)).with_notice(|error| eprintln!("{error}"));
    assert!(client.clone().with_token_file(Path::new("/no/such/token")).is_err());
    assert!(client.clone().with_ca(b"no certificate").is_err());
    let client = client.with_token("unused")?;
    let run = run_twice(&client.application(namespace, "released"), job).await?;
    find(&client, &run).await?;
    apply_and_delete(&client, namespace, schedule).await
}

async fn run_twice(application: &Application, job: &str) -> Result<Run, Error> {
    let submit = SubmitParams {
        start_timeout_seconds: Some(600),
        strict: false,
        dry_run: false,
        if_changed: IfChanged::Reject,
        fence: Some(1),
    };
    let first = application.submit("one", job, &submit).await?.run.unwrap();
    assert!(application.submit("one", job, &submit).await?.replayed);
    let verdict = application.wait(&first.run_id).await?;
    assert_eq!((word(verdict.state), verdict.is_final, verdict.retryable), ("succeeded", true, false));
    assert_eq!((verdict.attempt, verdict.driver.unwrap().exit_code), (Some(1), Some(0)));

    let logs = LogsParams { run_id: None, executor: None, follow: false, tail_lines: Some(5), cursor: None };
    let chunks: Vec<LogChunk> = application.logs(&logs).try_collect().await?;
    assert!(!chunks[0].text.is_empty() && !chunks[0].cursor.is_empty());

    let replace = |expected: &str| ReplaceParams {
        start_timeout_seconds: None,
        strict: false,
        dry_run: false,
        if_unchanged: IfUnchanged::Rerun,
        expected_run_id: Some(expected.into()),
    };
    match application.replace("two", job, &replace("another")).await {
        Err(Error::Refused(problem)) => assert_eq!((problem.status, problem.reason), (409, ErrorReason::RunMismatch)),
        other => panic!("expected a refusal, got {other:?}"),
    }
    let second = application.replace("two", job, &replace(&first.run_id)).await?.run.unwrap();
    let cancel = CancelParams {
        run_id: Some(second.run_id.clone()),
        idempotency_key: None,
        fence: None,
        delay_seconds: Some(0),
        message: Some("enough".into()),
        force: false,
    };
    application.cancel(&cancel).await?;
    let changes: Vec<Run> = application.watch(Some(&second.run_id)).try_collect().await?;
    assert!(changes.last().unwrap().is_final);

    let page = application.runs(&ListRunsParams { page_size: Some(1), page_token: None }).await?;
    assert!(page.runs[0].run_id == second.run_id && page.next_page_token.is_some());
    let get = GetParams { idempotency_key: Some("two".into()), until: Some(Until::Final), wait_seconds: Some(1) };
    application.get(None, &get).await
}

async fn find(client: &Client, run: &Run) -> Result<(), Error> {
    let namespace = Some(run.namespace.clone());
    let list = ListParams {
        namespace: namespace.clone(),
        state: Some(run.state),
        label_selector: None,
        page_size: None,
        page_token: None,
    };
    assert_eq!(client.list(&list).await?.runs[0].run_id, run.run_id);
    let mut events = client.watch_all(&WatchAllParams { namespace, label_selector: None }).boxed();
    let mut keys = Vec::new();
    while let Some(event) = events.try_next().await? {
        match event {
            WatchEvent::Run(run) => keys.push(run.idempotency_key),
            WatchEvent::Synced => break,
        }
    }
    assert!(keys.contains(&run.idempotency_key));
    Ok(())
}

async fn apply_and_delete(client: &Client, namespace: &str, manifest: &str) -> Result<(), Error> {
    let handle: ScheduleHandle = client.schedule(namespace, "released");
    let apply = ApplyScheduleParams { rollout: Rollout::Auto, strict: false, dry_run: false };
    assert!(!handle.apply("one", manifest, &apply).await?.replayed);
    assert!(is_wanted(handle.get().await?.state));
    let namespace = Some(namespace.into());
    let list = ListSchedulesParams { namespace, label_selector: None, page_size: None, page_token: None };
    assert_eq!(client.schedules(&list).await?.schedules[0].name, "released");
    assert!(!is_wanted(handle.delete("two").await?.schedule.unwrap().state));
    Ok(())
}

fn word(state: State) -> &'static str {
    match state {
        State::Pending | State::Queued | State::Starting | State::Running | State::Stopping => "unfinished",
        State::Succeeded => "succeeded",
        State::Failed | State::Cancelled | State::Replaced => "over",
    }
}

fn is_wanted(state: ScheduleState) -> bool {
    match state {
        ScheduleState::Applying | ScheduleState::Active | ScheduleState::Suspended | ScheduleState::Invalid => true,
        ScheduleState::Deleting | ScheduleState::Deleted => false,
    }
}

#[cfg(not(test))]
#[tokio::main]
async fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    run(&arguments[0], &arguments[1], &arguments[2], &arguments[3]).await
}
