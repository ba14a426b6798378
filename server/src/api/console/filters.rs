//! The filters in a page's URL. They have the API's names, and take a time also as a duration back from now.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use sparkgate_proto::{HistoryParams, Problem};
use sparkgate_text::quoted;

use super::show::with_query;
use crate::time::clock;

/// What a page offers for `since`, in the URL's words and the user's.
pub const WINDOWS: [(&str, &str); 6] = [
    ("1h", "1 hour"),
    ("12h", "12 hours"),
    ("24h", "24 hours"),
    ("3d", "3 days"),
    ("7d", "7 days"),
    ("30d", "30 days"),
];

/// A form sends its empty fields too, so the empty text stands for none.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Filters {
    pub namespace: String,
    pub name: String,
    pub job: String,
    pub state: String,
    pub reason: String,
    pub label_selector: String,
    pub submitted_by: String,
    pub cluster: String,
    pub since: String,
    pub until: String,
    pub page_token: String,
}

impl Filters {
    pub fn or_since(self, default: &str) -> Self {
        Self { since: if self.since.is_empty() { default.into() } else { self.since }, ..self }
    }

    pub fn params(&self, page_size: i64) -> Result<HistoryParams, Problem> {
        let given = |text: &String| (!text.trim().is_empty()).then(|| text.trim().to_owned());
        let state = given(&self.state).map(|state| state.parse()).transpose();
        let mut params = HistoryParams::default();
        params.state = state.map_err(|cause| Problem::invalid("state", format!("bad state: {cause}")))?;
        (params.namespace, params.name, params.cluster) =
            (given(&self.namespace), given(&self.name), given(&self.cluster));
        (params.reason, params.label_selector) = (given(&self.reason), given(&self.label_selector));
        // Spaces can be part of these.
        (params.job, params.submitted_by) = (Some(self.job.clone()), Some(self.submitted_by.clone()));
        (params.since, params.until) = (time("since", &self.since)?, time("until", &self.until)?);
        (params.page_size, params.page_token) = (Some(page_size), given(&self.page_token));
        Ok(params)
    }

    fn pairs(&self) -> [(&str, &str); 10] {
        [
            ("namespace", &self.namespace),
            ("name", &self.name),
            ("job", &self.job),
            ("state", &self.state),
            ("reason", &self.reason),
            ("labelSelector", &self.label_selector),
            ("submittedBy", &self.submitted_by),
            ("cluster", &self.cluster),
            ("since", &self.since),
            ("until", &self.until),
        ]
    }

    /// The first page of a list with the same filters, apart from this one.
    pub fn link(&self, page: &str, key: &str, value: &str) -> String {
        self.link_with(page, &[(key, value)])
    }

    pub fn link_with(&self, page: &str, changes: &[(&str, &str)]) -> String {
        let kept = self.pairs().into_iter().filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key));
        with_query(&format!("ui/{page}"), kept.chain(changes.iter().copied()))
    }

    /// Whether anything but the namespace narrows the list.
    pub fn are_set(&self) -> bool {
        self.pairs()[1..].iter().any(|(_, value)| !value.is_empty())
    }

    /// `since` in the user's words.
    pub fn window(&self) -> String {
        match WINDOWS.iter().find(|(value, _)| *value == self.since) {
            Some((_, words)) => format!("in the last {}", words.trim_start_matches("1 ")),
            None if self.since.parse::<Timestamp>().is_ok() => format!("since {}", self.since),
            None => format!("in the last {}", self.since),
        }
    }
}

fn time(field: &str, text: &str) -> Result<Option<Timestamp>, Problem> {
    let text = text.trim();
    let back = || clock::now().checked_sub(SignedDuration::try_from(humantime::parse_duration(text).ok()?).ok()?).ok();
    let unknown = || {
        let forms = "a duration back from now, such as 12h, or a time, such as 2026-01-31T06:00:00Z";
        Problem::invalid(field, format!("{field} is {}; it must be {forms}", quoted(text)))
    };
    (!text.is_empty()).then(|| text.parse().ok().or_else(back).ok_or_else(unknown)).transpose()
}
