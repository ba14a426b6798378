//! The filters in a page's URL. They have the API's names, and take a time also as a duration back from now.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::Deserialize;
use sparkgate_proto::{HistoryParams, Problem};
use sparkgate_text::quoted;

use super::show::{between, span, with_query};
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
    /// How far back the history goes.
    #[serde(skip)]
    pub reach: Option<SignedDuration>,
}

impl Filters {
    /// For a page that always has a window of time.
    pub fn or_since(self, default: &str, reach: SignedDuration) -> Self {
        Self { since: if self.since.is_empty() { default.into() } else { self.since }, reach: Some(reach), ..self }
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

    /// `since` in the user's words, unless the history does not go back that far.
    pub fn window(&self) -> String {
        let asked = time("since", &self.since).ok().flatten().map(|since| between(since, None).as_mins());
        if let Some(reach) = self.reach.filter(|reach| asked > Some(reach.as_mins())) {
            return format!("in the {} of history", span(reach));
        }
        match WINDOWS.iter().find(|(value, _)| *value == self.since) {
            Some((_, words)) => format!("in the last {}", words.trim_start_matches("1 ")),
            None if self.since.parse::<Timestamp>().is_ok() => format!("since {}", self.since),
            None => format!("in the last {}", self.since),
        }
    }
}

fn time(field: &str, text: &str) -> Result<Option<Timestamp>, Problem> {
    let text = text.trim();
    let back = || {
        clock::now()
            .checked_sub(text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.abs())
            .ok()
    };
    let unknown = || {
        let forms = "a duration back from now, such as 12h, or a time, such as 2026-01-31T06:00:00Z";
        Problem::invalid(field, format!("{field} is {}; it must be {forms}", quoted(text)))
    };
    (!text.is_empty()).then(|| text.parse().ok().or_else(back).ok_or_else(unknown)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_moment_or_a_duration_back_and_nothing_else_gets_through() {
        let hours_back = |text| time("since", text).map(|time| between(time.unwrap(), None).as_hours()).ok();
        assert_eq!(["12h", "7d", "1w", "90m"].map(hours_back), [12, 168, 168, 1].map(Some));
        assert_eq!(time("since", "1970-01-01T01:00:00+01:00").unwrap(), Some(Timestamp::UNIX_EPOCH));
        for text in ["yesterday", "18446744073709551615s1000000000ns", "7000000d", "1y"] {
            assert_eq!(hours_back(text), None, "{text}");
        }
    }
}
