//! Values in the words that pages have for them. The templates escape all of it.

use std::borrow::Borrow;

use jiff::{SignedDuration, Timestamp};
use sparkgate_proto::{Run, State};

use crate::time::clock;

/// The path with those of the parameters that are not empty.
pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// A run's route, below both `ui/` and `v1/`.
pub fn run_route(namespace: &str, name: &str, run_id: &str) -> String {
    format!("namespaces/{namespace}/applications/{name}/runs/{run_id}")
}

pub fn job_page(namespace: &str, job: &str) -> String {
    with_query("ui/job", [("namespace", namespace), ("job", job)])
}

/// One of the gateway's messages, as a sentence. One that begins with a name keeps its first letter.
pub fn sentence(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    let mut text = text.to_owned();
    if !first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        text[..1].make_ascii_uppercase();
    }
    if text.ends_with(['.', '!', '?', '…']) { text } else { text + "." }
}

/// The two largest units, as in "3m 20s".
pub fn span(duration: impl Borrow<SignedDuration>) -> String {
    let pair = |large: i64, unit: &str, small: i64, small_unit: &str| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{small_unit}"),
    };
    match duration.borrow().as_secs() {
        ..1 => "<1s".into(),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => pair(seconds / 60, "m", seconds % 60, "s"),
        seconds @ ..86_400 => pair(seconds / 3600, "h", seconds / 60 % 60, "m"),
        seconds => pair(seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    }
}

pub fn seconds(seconds: &f64) -> String {
    span(SignedDuration::try_from_secs_f64(*seconds).unwrap_or_default())
}

/// Until the end, or until now if there is none yet.
pub fn between(start: impl Borrow<Timestamp>, end: impl Borrow<Option<Timestamp>>) -> SignedDuration {
    end.borrow().unwrap_or_else(clock::now).duration_since(*start.borrow()).max(SignedDuration::ZERO)
}

pub fn ago(time: &Timestamp) -> String {
    match between(*time, None) {
        lately if lately.as_secs() < 60 => "just now".into(),
        age => format!("{} ago", span(age).split(' ').next().unwrap_or_default()),
    }
}

/// "1 run", "1,200 runs".
pub fn count(number: impl ToString, noun: &str) -> String {
    let number = number.to_string();
    let groups = Vec::from_iter(number.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{} {noun}{}", groups.join(","), if number == "1" { "" } else { "s" })
}

pub fn state_name(state: &State) -> String {
    format!("{state:?}")
}

/// The style's class for a state.
pub fn tone(state: &State) -> &'static str {
    match state {
        State::Succeeded => "good",
        State::Failed => "bad",
        State::Running => "busy",
        State::Cancelled | State::Replaced => "ended",
        State::Pending | State::Queued | State::Starting | State::Stopping => "waiting",
    }
}

/// What the templates ask of a run.
pub trait ShownRun {
    fn route(&self) -> String;
    fn job_page(&self) -> String;
    /// The job's own words if there are any, and else the gateway's.
    fn why(&self) -> &str;
    /// From its acceptance until a driver ran, or until it ended without one.
    fn waited(&self) -> SignedDuration;
    fn ran(&self) -> Option<SignedDuration>;
    /// How long it has had its state and reason.
    fn in_state_for(&self) -> SignedDuration;
}

/// Its end. For a run that is out of sight that is its last change, so that its times do not grow for ever.
fn known_until(run: &Run) -> Option<Timestamp> {
    run.finished_at.or(run.history.last().filter(|_| run.stale).map(|last| last.time))
}

impl ShownRun for Run {
    fn route(&self) -> String {
        run_route(&self.namespace, &self.name, &self.run_id)
    }

    fn job_page(&self) -> String {
        job_page(&self.namespace, &self.job)
    }

    fn why(&self) -> &str {
        let cause = self.cause.as_ref().filter(|_| self.state == State::Failed).map(|cause| &cause.summary);
        cause.or(self.message.as_ref()).map_or("", String::as_str)
    }

    fn waited(&self) -> SignedDuration {
        between(self.accepted_at, self.started_at.or(known_until(self)))
    }

    fn ran(&self) -> Option<SignedDuration> {
        self.started_at.map(|start| between(start, known_until(self)))
    }

    fn in_state_for(&self) -> SignedDuration {
        between(self.history.last().map_or(self.accepted_at, |last| last.time), None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_people_say_them() {
        let spans = [-1, 0, 59, 60, 200, 3660, 90_000].map(|it| span(SignedDuration::from_secs(it)));
        assert_eq!(spans, ["<1s", "<1s", "59s", "1m", "3m 20s", "1h 1m", "1d 1h"]);
        assert_eq!([0, 1, 1_234_567].map(|it| count(it, "run")), ["0 runs", "1 run", "1,234,567 runs"]);
        assert_eq!(["the end", "etl/daily is gone.", "é"].map(sentence), ["The end.", "etl/daily is gone.", "é."]);
    }
}
