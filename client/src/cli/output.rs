//! Prints runs for people and for programs.

use std::io::{Result, Write, stdout};

use console::{Alignment, measure_text_width, pad_str, style};
use jiff::{Timestamp, Zoned};
use serde::Serialize;
use sparkgate_proto::{Run, State};

use super::args::Format;

pub const DRY_RUN_PASSED: &str = "The cluster would accept the manifest; -o yaml shows it.";

impl Format {
    /// Prints the value, or as a table what `for_people` makes of it.
    pub fn print<T: Serialize>(self, value: &T, for_people: impl FnOnce(&T) -> String) -> Result<()> {
        let text = match self {
            Self::Table => for_people(value),
            Self::Json => serde_json::to_string_pretty(value)?,
            Self::Yaml => yaml(value)?,
        };
        writeln!(stdout(), "{}", text.trim_end())
    }

    /// Prints one item of a stream: a line of text, a line of JSON, or a YAML document.
    pub fn print_change(self, run: &Run) -> Result<()> {
        match self {
            Self::Table => writeln!(stdout(), "{}", status_line(run)),
            Self::Json => writeln!(stdout(), "{}", serde_json::to_string(run)?),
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

/// In colour if the stream is a terminal and `NO_COLOR` is unset.
fn state(run: &Run, stream: Stream) -> String {
    let text = style(format!("{}{}", run.state, if run.stale { " (stale)" } else { "" }));
    let text = if matches!(stream, Stream::Error) { text.for_stderr() } else { text.for_stdout() };
    match run.state {
        State::Succeeded => text.green(),
        State::Failed => text.red(),
        State::Running => text.cyan(),
        State::Cancelled | State::Replaced => text.dim(),
        _ => text.yellow(),
    }
    .to_string()
}

/// The time, the state and why, on one line.
pub fn status_line(run: &Run) -> String {
    status_line_for(run, Stream::Out)
}

pub fn status_line_for(run: &Run, stream: Stream) -> String {
    let why: Vec<&str> = [run.reason.as_deref(), run.message.as_deref()].into_iter().flatten().collect();
    let time = Zoned::now().strftime("%H:%M:%S").to_string();
    Columns([8, 9, 0]).line(&[time, state(run, stream), why.join(": ")])
}

/// The widths of a table's columns. They grow to fit each line.
pub struct Columns<const N: usize>([usize; N]);

impl<const N: usize> Columns<N> {
    fn fit(&mut self, row: &[String; N]) {
        self.0.iter_mut().zip(row).for_each(|(width, cell)| *width = measure_text_width(cell).max(*width));
    }

    pub fn line(&mut self, row: &[String; N]) -> String {
        self.fit(row);
        let cells = row.iter().zip(self.0).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().into()
    }
}

impl Columns<6> {
    /// With room for every id, state and common reason.
    pub fn for_changing_runs(runs: &[Run]) -> Self {
        let mut columns = Self([9, 12, 29, 9, 23, 0]);
        runs.iter().for_each(|run| columns.fit(&run_row(run)));
        columns
    }
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let (rows, mut columns): (Vec<_>, _) = (rows.into_iter().collect(), Columns([0; N]));
    rows.iter().for_each(|row| columns.fit(row));
    rows.iter().map(|row| columns.line(row)).collect::<Vec<_>>().join("\n")
}

/// Others' text, with nothing in it that a terminal would obey.
fn inert(text: &Option<String>) -> Option<String> {
    text.as_ref().map(|text| text.replace(char::is_control, " "))
}

/// The labelled values that are known, aligned.
pub fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    table(facts.into_iter().filter_map(|(label, value)| Some([format!("{label}:"), value?])))
}

fn span(since: Timestamp, until: Timestamp) -> String {
    match until.duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub const RUN_HEADINGS: [&str; 6] = ["NAMESPACE", "NAME", "RUN", "STATE", "REASON", "AGE"];

pub fn run_row(run: &Run) -> [String; 6] {
    let (state, reason) = (state(run, Stream::Out), run.reason.clone().unwrap_or_default());
    [
        run.namespace.clone(),
        run.name.clone(),
        run.run_id.clone(),
        state,
        reason,
        span(run.accepted_at, Timestamp::now()),
    ]
}

pub fn runs_table(runs: &[Run]) -> String {
    table([RUN_HEADINGS.map(String::from)].into_iter().chain(runs.iter().map(run_row)))
}

pub fn description(run: &Run) -> String {
    let exit = |code: i32| format!(" (exit code {code})");
    let facts = [
        ("Name", Some(format!("{}/{}", run.namespace, run.name))),
        ("Run", Some(run.run_id.clone())),
        ("Key", Some(run.idempotency_key.clone())),
        ("State", Some(state(run, Stream::Out) + if run.retryable { " (retryable)" } else { "" })),
        ("Reason", run.reason.clone()),
        ("Message", run.message.clone()),
        ("Attempt", run.attempt.map(|attempt| attempt.to_string())),
        (
            "Driver",
            run.driver.as_ref().map(|driver| driver.pod_name.clone() + &driver.exit_code.map(exit).unwrap_or_default()),
        ),
        (
            "Executors",
            run.executors.filter(|_| !run.is_final).map(|it| format!("{} running, {} pending", it.running, it.pending)),
        ),
        ("Spark UI", inert(&run.ui_url)),
        ("Submitted by", inert(&run.submitted_by)),
    ];
    let ends = run.history.iter().skip(1).map(|next| Some(next.time)).chain([(!run.is_final).then(Timestamp::now)]);
    let timeline = run.history.iter().zip(ends).map(|(step, end)| {
        let lasted = end.map(|end| span(step.time, end)).unwrap_or_default();
        [format!("{:.0}", step.time), step.state.to_string(), lasted, step.reason.clone().unwrap_or_default()]
    });
    let headings = ["TIME", "STATE", "FOR", "REASON"].map(String::from);
    format!("{}\n\n{}", self::facts(facts), table([headings].into_iter().chain(timeline)))
}
