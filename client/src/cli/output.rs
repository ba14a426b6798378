//! Prints runs for people and for programs.

use std::io::{Result, Write, stdout};

use console::Style;
use jiff::{Timestamp, Zoned};
use serde::Serialize;
use sparkgate_proto::{Attempt, ProfileChange, Run, State};

use super::{
    args::Format,
    table::{Cell, Give, Table},
    text::inert_json,
};

/// Without targets everything is here, so it goes without saying.
pub const HOME: &str = "home";
const DRY_RUN_PASSED: &str = "The cluster would accept the manifest; -o yaml shows it.";

impl Format {
    /// Prints the value, or as a table what `for_people` makes of it.
    pub fn print<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<()> {
        let text = match self {
            Self::Table => for_people(value),
            Self::Json => inert_json(&serde_json::to_string_pretty(value)?),
            Self::Yaml => yaml(value)?,
        };
        writeln!(stdout(), "{}", text.trim_end())
    }

    /// Prints one item of a stream: a line of text, a line of JSON, or a YAML document.
    pub fn print_change(self, run: &Run) -> Result<()> {
        match self {
            Self::Table => writeln!(stdout(), "{}", status_line(run)),
            Self::Json => writeln!(stdout(), "{}", inert_json(&serde_json::to_string(run)?)),
            Self::Yaml => write!(stdout(), "---\n{}", yaml(run)?),
        }
    }
}

fn yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(std::io::Error::other)
}

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Error,
}

fn state(run: &Run) -> String {
    format!("{}{}", run.state, if run.stale { " (stale)" } else { "" })
}

/// It shows if the stream is a terminal and `NO_COLOR` is unset.
fn colour(run: &Run, stream: Stream) -> Style {
    let style = if matches!(stream, Stream::Error) { Style::new().for_stderr() } else { Style::new().for_stdout() };
    match run.state {
        State::Succeeded => style.green(),
        State::Failed => style.red(),
        State::Running => style.cyan(),
        State::Cancelled | State::Replaced => style.dim(),
        _ => style.yellow(),
    }
}

/// The time, the state and why, on one line.
pub fn status_line(run: &Run) -> String {
    status_line_for(run, Stream::Out)
}

pub fn status_line_for(run: &Run, stream: Stream) -> String {
    let why: Vec<&str> = [run.reason.as_deref(), run.message.as_deref()].into_iter().flatten().collect();
    let time = Zoned::now().strftime("%H:%M:%S").to_string();
    let state = Cell::from(state(run)).styled(colour(run, stream));
    Table::new([Give::Never; 3]).reserving([8, 9, 0]).line(&[time.into(), state, why.join(": ").into()])
}

/// What follows a verdict's line, if the driver has said why it failed.
pub fn cause_lines(run: &Run) -> String {
    let cause = run.cause.as_ref().filter(|_| run.is_final);
    cause
        .map(|it| format!("\n{}", facts([("Cause", Some(&it.summary)), ("Hint", it.hint.as_ref())])))
        .unwrap_or_default()
}

/// With what profiles would add, if anything.
pub fn dry_run_passed(changes: &[ProfileChange]) -> String {
    let row = |it: &ProfileChange| {
        [it.profile.as_str(), if it.overrides { "overrides" } else { "adds" }, &it.field, &it.value].map(Cell::from)
    };
    let headings = (!changes.is_empty()).then(|| ["PROFILE", "DOES", "FIELD", "VALUE"].map(Cell::from));
    let table = Table::new([Give::Cut, Give::Never, Give::Cut, Give::Cut])
        .lines(headings.into_iter().chain(changes.iter().map(row)));
    format!("{DRY_RUN_PASSED}\n\n{table}")
}

/// The labelled values that are known, aligned.
pub fn facts<const N: usize>(facts: [(&str, Option<impl Into<Cell>>); N]) -> String {
    let rows = facts.into_iter().filter_map(|(label, value)| Some([format!("{label}:").into(), value?.into()]));
    Table::new([Give::Never; 2]).lines(rows)
}

pub fn span(since: Timestamp, until: Timestamp) -> String {
    seconds(until.duration_since(since).as_secs())
}

pub fn seconds(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub const RUN_HEADINGS: [&str; 6] = ["NAMESPACE", "NAME", "RUN", "STATE", "REASON", "AGE"];

/// What tells a table's rows apart, and so stays on a narrow terminal.
#[derive(Clone, Copy)]
pub enum Focus {
    Names,
    Runs,
}

impl Focus {
    pub fn table(self) -> Table<6> {
        use Give::*;
        Table::new(match self {
            Self::Names => [Cut, Cut, Hide, Never, Cut, Never],
            Self::Runs => [Cut, Hide, Never, Never, Cut, Never],
        })
    }
}

pub fn run_row(run: &Run) -> [Cell; 6] {
    [
        (&run.namespace).into(),
        (&run.name).into(),
        (&run.run_id).into(),
        Cell::from(state(run)).styled(colour(run, Stream::Out)),
        run.reason.as_deref().unwrap_or_default().into(),
        span(run.accepted_at, Timestamp::now()).into(),
    ]
}

pub fn runs_table(runs: &[Run], focus: Focus) -> String {
    focus.table().lines([RUN_HEADINGS.map(Cell::from)].into_iter().chain(runs.iter().map(run_row)))
}

pub fn description(run: &Run) -> String {
    let exit = |code: i32| format!(" (exit code {code})");
    let facts = [
        ("Name", Some(format!("{}/{}", run.namespace, run.name))),
        ("Run", Some(run.run_id.clone())),
        ("Job", Some(run.job.clone()).filter(|job| !job.is_empty() && *job != run.name)),
        ("Rerun of", run.rerun_of.clone()),
        ("Cluster", run.cluster.clone().filter(|it| it != HOME)),
        ("Profile", run.profile.clone()),
        ("Queue", run.queue.as_ref().map(|it| format!("{}/{}, priority {}", it.namespace, it.name, it.priority))),
        ("Key", Some(run.idempotency_key.clone())),
        ("State", Some(state(run) + if run.retryable { " (retryable)" } else { "" })),
        ("Reason", run.reason.clone()),
        ("Message", run.message.clone()),
        ("Cause", run.cause.as_ref().map(|cause| cause.summary.clone())),
        ("Hint", run.cause.as_ref().and_then(|cause| cause.hint.clone())),
        ("Times out", run.times_out_at.map(|time| format!("{time:.0}"))),
        ("Cancel due", run.cancels_at.map(|time| format!("{time:.0}"))),
        ("Heartbeat", run.heartbeat_seconds.map(|seconds| format!("at least every {seconds}s"))),
        ("Attempt", run.attempt.map(|attempt| attempt.to_string())),
        (
            "Driver",
            run.driver.as_ref().map(|driver| driver.pod_name.clone() + &driver.exit_code.map(exit).unwrap_or_default()),
        ),
        (
            "Executors",
            run.executors.filter(|_| !run.is_final).map(|it| format!("{} running, {} pending", it.running, it.pending)),
        ),
        ("Spark UI", run.ui_url.clone()),
        ("Console", run.console_url.clone()),
        ("Submitted by", run.submitted_by.clone()),
    ];
    let facts = facts.map(|(label, value)| {
        let style = if label == "State" { colour(run, Stream::Out) } else { Style::new() };
        (label, value.map(|value| Cell::from(value).styled(style)))
    });
    let ends = run.history.iter().skip(1).map(|next| Some(next.time)).chain([(!run.is_final).then(Timestamp::now)]);
    let timeline = run.history.iter().zip(ends).map(|(step, end)| {
        let lasted = end.map(|end| span(step.time, end)).unwrap_or_default();
        [format!("{:.0}", step.time), step.state.to_string(), lasted, step.reason.clone().unwrap_or_default()]
            .map(Cell::from)
    });
    let headings = ["TIME", "STATE", "FOR", "REASON"].map(Cell::from);
    let timeline = Table::new([Give::Never; 4]).lines([headings].into_iter().chain(timeline));
    let attempts = (run.attempts.len() > 1).then(|| attempts_table(&run.attempts));
    Vec::from_iter([self::facts(facts)].into_iter().chain(attempts).chain([timeline])).join("\n\n")
}

fn attempts_table(attempts: &[Attempt]) -> String {
    let row = |it: &Attempt| {
        let lasted = span(it.began_at, it.finished_at.unwrap_or_else(Timestamp::now));
        let exit = it.exit_code.map(|code| code.to_string()).unwrap_or_default();
        [it.attempt.to_string(), format!("{:.0}", it.began_at), lasted, exit, it.reason.clone().unwrap_or_default()]
            .map(Cell::from)
    };
    let headings = ["ATTEMPT", "BEGAN", "FOR", "EXIT", "REASON"].map(Cell::from);
    Table::new([Give::Never; 5]).lines([headings].into_iter().chain(attempts.iter().map(row)))
}
