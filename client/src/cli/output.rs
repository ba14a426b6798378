//! Prints runs for people and for programs.

use std::io::{Result, Write, stdout};

use comfy_table::{Table, presets};
use jiff::Timestamp;
use serde::Serialize;
use sparkgate_proto::Run;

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

fn state(run: &Run) -> String {
    format!("{}{}", run.state, if run.stale { " (stale)" } else { "" })
}

/// The time, the state and why, on one line.
pub fn status_line(run: &Run) -> String {
    let why: Vec<&str> = [run.reason.as_deref(), run.message.as_deref()].into_iter().flatten().collect();
    format!("{}  {:9}  {}", Timestamp::now().strftime("%H:%M:%S"), state(run), why.join(": ")).trim_end().into()
}

pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// The labelled values that are known, aligned.
pub fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    table(facts.into_iter().filter_map(|(label, value)| Some([format!("{label}:"), value?])))
}

fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn runs_table(runs: &[Run]) -> String {
    let row = |run: &Run| {
        let reason = run.reason.clone().unwrap_or_default();
        [run.namespace.clone(), run.name.clone(), run.run_id.clone(), state(run), reason, age(run.accepted_at)]
    };
    table(
        [["NAMESPACE", "NAME", "RUN", "STATE", "REASON", "AGE"].map(String::from)]
            .into_iter()
            .chain(runs.iter().map(row)),
    )
}

pub fn description(run: &Run) -> String {
    let exit = |code: i32| format!(" (exit code {code})");
    let facts = [
        ("Name", Some(format!("{}/{}", run.namespace, run.name))),
        ("Run", Some(run.run_id.clone())),
        ("Key", Some(run.idempotency_key.clone())),
        ("State", Some(state(run) + if run.retryable { " (retryable)" } else { "" })),
        ("Reason", run.reason.clone()),
        ("Message", run.message.clone()),
        ("Attempt", run.attempt.map(|attempt| attempt.to_string())),
        (
            "Driver",
            run.driver.as_ref().map(|driver| driver.pod_name.clone() + &driver.exit_code.map(exit).unwrap_or_default()),
        ),
        ("Spark UI", run.ui_url.clone()),
    ];
    let history = run
        .history
        .iter()
        .map(|step| [format!("{:.0}", step.time), step.state.to_string(), step.reason.clone().unwrap_or_default()]);
    format!("{}\n\n{}", self::facts(facts), table(history))
}
