//! Makes up the finished runs of one of the demo's jobs, with their manifests and logs.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sparkgate_core::{
    cause::{Cause, Source},
    name::{Key, Name},
    run::{Details, Driver, EndedAttempt, Reason, Request, Run, SeenDriver, State, Transition, Verdict, success},
};

use super::plan::{Job, Plan, Trouble};

/// Within the default retention.
const REACH: SignedDuration = SignedDuration::from_hours(68);
const STAGES: i32 = 12;

pub struct PastRun {
    pub run: Run,
    pub manifest: Value,
    /// Each attempt's, as a kubelet serves it.
    pub logs: Vec<String>,
}

pub fn runs_of(plan: &Plan, job: &Job, random: &mut fastrand::Rng) -> Result<Vec<PastRun>> {
    let now = Timestamp::from_second(Timestamp::now().as_second())?;
    let ages = (0..).map(|back| (back, job.last + job.every * back)).take_while(|(_, age)| *age < REACH);
    let run = |(back, age)| {
        let trouble = job.mishaps.get(&back).map(|name| plan.troubles.get(name).context("no such trouble"));
        made_up(job, now - age, trouble.transpose()?, random)
    };
    ages.map(run).collect()
}

fn made_up(
    job: &Job,
    accepted_at: Timestamp,
    trouble: Option<&Trouble>,
    random: &mut fastrand::Rng,
) -> Result<PastRun> {
    let name = Name::new(&job.namespace, &job.name);
    let key = Key::parse(&format!("scheduled-{}", accepted_at.strftime("%Y-%m-%dT%H:%M"))).ok().context("a bad key")?;
    let mut manifest = job.manifest();
    for (pointer, value) in trouble.iter().flat_map(|trouble| &trouble.change) {
        *manifest.pointer_mut(pointer).context("no such field")? = value.clone();
    }
    let mut run = Run {
        id: name.new_run_id(&key, random.u32(..)),
        api_version: manifest["apiVersion"].as_str().map(Into::into),
        kind: manifest["kind"].as_str().map(Into::into),
        labels: [("team".into(), job.team.clone())].into(),
        job: Some(job.job.clone()),
        submitted_by: Some("system:serviceaccount:airflow:scheduler".into()),
        request: Some(Request { start_timeout_seconds: 900, ..Request::default() }),
        sequence: 1,
        accepted_at,
        name,
        key,
        ..Run::default()
    };
    let mut logs = Vec::new();
    note(&mut run, State::Pending, Some(Reason::Accepted), accepted_at);
    let mut began_at = accepted_at + SignedDuration::from_secs(1);
    let attempts = if trouble.is_some_and(|it| it.retried) { vec![trouble, None] } else { vec![trouble] };
    for trouble in attempts {
        let started_at = start(&mut run, began_at, random);
        let usual = SignedDuration::from_secs(job.takes.as_secs() * random.i64(80..125) / 100);
        let ended_at = started_at + trouble.map_or(usual, |trouble| trouble.after);
        let cause = trouble.and_then(|it| it.cause.as_ref());
        let cause = cause.map(|cause| cause.replace("{date}", &accepted_at.strftime("%Y-%m-%d/%H").to_string()));
        logs.push(log(job, (started_at, ended_at), trouble.is_none(), cause.as_deref()));
        let (verdict, exit_code) = trouble.map_or((success(None), Some(0)), |it| (verdict(it), Some(it.exit_code)));
        if trouble.is_some_and(|trouble| trouble.retried) {
            note(&mut run, State::Starting, Some(Reason::Restarting), ended_at);
            let (started_at, failed_at, failure) = (Some(started_at), ended_at, verdict);
            let (number, had_driver, last_lines) = (1, true, None);
            let ended = EndedAttempt {
                cluster: None,
                number,
                began_at,
                started_at,
                failed_at,
                failure,
                had_driver,
                exit_code,
                last_lines,
            };
            began_at = ended_at + SignedDuration::from_secs(14);
            (run.recovery.options.retries, run.recovery.earlier) = (2, vec![ended]);
            run.recovery.attempt_began_at = Some(began_at);
            continue;
        }
        run.recovery.attempt_started_at = run.recovery.attempt_began_at.and(Some(started_at));
        let cause = cause.map(|summary| Cause { summary, source: Source::Log });
        run.attempt.last_driver = Some(SeenDriver { uid: run.id.clone(), execution: 1, cause, ..Default::default() });
        run.attempt.details = Details {
            executions: Some(1),
            spark_application_id: Some(format!("spark-{:032x}", random.u128(..))),
            driver: Some(Driver { pod_name: format!("{}-driver", job.name), exit_code }),
            ..Details::default()
        };
        run.history.push(Transition { state: verdict.state, reason: verdict.reason.clone(), time: ended_at });
        Verdict { state: run.state, reason: run.reason, message: run.message, retryable: run.retryable } = verdict;
        run.finished_at = Some(ended_at);
    }
    Ok(PastRun { run, manifest, logs })
}

fn note(run: &mut Run, state: State, reason: Option<Reason>, time: Timestamp) {
    run.history.push(Transition { state, reason: reason.map(|reason| reason.to_string()), time });
}

/// Notes an attempt's way to a running driver, and gives the time at which it has one.
fn start(run: &mut Run, began_at: Timestamp, random: &mut fastrand::Rng) -> Timestamp {
    let waits_for_a_node = (random.u8(..4) == 0).then_some((Reason::Unschedulable, 60..200));
    let waits = [Some((Reason::WaitingForOperator, 4..12)), waits_for_a_node, Some((Reason::WaitingForDriver, 8..35))];
    let mut time = began_at;
    for (reason, seconds) in waits.into_iter().flatten() {
        note(run, State::Starting, Some(reason), time);
        time += SignedDuration::from_secs(random.i64(seconds));
    }
    note(run, State::Running, None, time);
    run.started_at.get_or_insert(time);
    time
}

fn verdict(trouble: &Trouble) -> Verdict {
    let state = if trouble.reason == Reason::CancelRequested.to_string() { State::Cancelled } else { State::Failed };
    let (reason, message) = (Some(trouble.reason.clone()), Some(trouble.message.clone()));
    Verdict { state, reason, message, retryable: trouble.retryable }
}

fn log(job: &Job, (start, end): (Timestamp, Timestamp), is_whole: bool, cause: Option<&str>) -> String {
    let mut lines = vec!["WARN Demo: this log is made up, and no Spark code has run".to_owned()];
    lines.extend((1..=job.executors).map(|id| format!("INFO Cluster: executor {id} has joined, with 4 cores")));
    for stage in 0..if is_whole { STAGES } else { STAGES / 3 } {
        lines.push(format!("INFO Scheduler: stage {stage} of {} begins, with 200 tasks", job.job));
        lines.push(format!("INFO Scheduler: stage {stage} has finished"));
    }
    lines.extend(cause.map(|cause| format!("ERROR Job: {cause}")));
    lines.push("INFO Driver: shutting down".into());
    let step = end.duration_since(start) / lines.len() as i32;
    let stamped = |(at, line): (i32, String)| {
        let time = start + step * at;
        format!("{time:.9} {} {line}\n", time.strftime("%y/%m/%d %H:%M:%S"))
    };
    (1..).zip(lines).map(stamped).collect()
}
