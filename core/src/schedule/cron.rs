//! Checks a schedule by the grammar of the operator's cron library. The Rust ones accept more (`L`, `#`, day 7),
//! and a schedule that only they accept would never fire.

use std::ops::RangeInclusive;

use sparkgate_text::quoted;

const MONTHS: &[&str] = &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [(&str, RangeInclusive<usize>, &[&str]); 5] = [
    ("minute", 0..=59, &[]),
    ("hour", 0..=23, &[]),
    ("day of month", 1..=31, &[]),
    ("month", 1..=12, MONTHS),
    ("day of week", 0..=6, DAYS),
];
const MONTH_LENGTHS: [usize; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const DESCRIPTORS: &[&str] = &["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{} is not a time zone such as Europe/Paris", quoted(.0))]
    Zone(String),
    #[error("{} is not a duration such as 90s, 5m or 1h30m", quoted(.0))]
    Interval(String),
    #[error("expected @every, {}", DESCRIPTORS.join(", "))]
    Descriptor,
    #[error("expected 5 fields (minute, hour, day of month, month, day of week), found {0}")]
    FieldCount(usize),
    #[error("{} is not a {label} from {} to {}", quoted(.text), .range.start(), .range.end())]
    Field { text: String, label: &'static str, range: RangeInclusive<usize> },
    #[error("that date never comes")]
    NoSuchDate,
}

pub fn check(schedule: &str, is_zone: fn(&str) -> bool) -> Result<(), Error> {
    let zoned = schedule
        .strip_prefix("CRON_TZ=")
        .or(schedule.strip_prefix("TZ="))
        .map(|rest| rest.split_once(' ').unwrap_or((rest, "")));
    let expression = match zoned {
        Some((zone, expression)) => check_zone(zone, is_zone).map(|()| expression.trim())?,
        None => schedule,
    };
    if let Some(interval) = expression.strip_prefix("@every ") {
        return is_duration(interval).then_some(()).ok_or_else(|| Error::Interval(interval.into()));
    }
    if expression.starts_with('@') {
        return DESCRIPTORS.contains(&expression).then_some(()).ok_or(Error::Descriptor);
    }
    let texts: Vec<&str> = expression.split_whitespace().collect();
    if texts.len() != FIELDS.len() {
        return Err(Error::FieldCount(texts.len()));
    }
    let mut fields = Vec::new();
    for (text, (label, range, names)) in texts.iter().zip(FIELDS) {
        let terms = text.split(',').map(|term| values(term, &range, names)).collect::<Option<Vec<_>>>();
        fields.push(terms.ok_or_else(|| Error::Field { text: text.to_string(), label, range })?.concat());
    }
    let date_exists = fields[3].iter().any(|month| fields[2].iter().any(|day| *day <= MONTH_LENGTHS[month - 1]));
    (date_exists || !matches!(texts[4], "*" | "?")).then_some(()).ok_or(Error::NoSuchDate)
}

pub fn check_zone(zone: &str, is_zone: fn(&str) -> bool) -> Result<(), Error> {
    (matches!(zone, "" | "Local" | "UTC") || is_zone(zone)).then_some(()).ok_or_else(|| Error::Zone(zone.into()))
}

fn values(term: &str, range: &RangeInclusive<usize>, names: &[&str]) -> Option<Vec<usize>> {
    let value = |text: &str| {
        let named =
            names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|position| position + range.start());
        named.or(text.parse().ok()).filter(|value| range.contains(value))
    };
    let (span, step) = match term.split_once('/') {
        Some((span, step)) => (span, Some(step.parse().ok().filter(|step| *step > 0)?)),
        None => (term, None),
    };
    let (first, last) = match span.split_once('-') {
        _ if matches!(span, "*" | "?") => (*range.start(), *range.end()),
        Some((first, last)) => (value(first)?, value(last)?),
        None => (value(span)?, if step.is_some() { *range.end() } else { value(span)? }),
    };
    (first <= last).then(|| (first..=last).step_by(step.unwrap_or(1)).collect())
}

/// Go's syntax, which has no days.
fn is_duration(text: &str) -> bool {
    regex_lite::Regex::new(r"^((\d{1,9}(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+$")
        .is_ok_and(|duration| duration.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_operator_takes_passes() {
        for good in [
            "* * * * *",
            "*/5 0-6,22 1/2 JAN-jun mon-fri",
            "0 0 29 2 ?",
            "0 0 30 2 1",
            "@daily",
            "@every 1h30m",
            "@every 1.5s",
            "CRON_TZ=UTC @hourly",
        ] {
            assert_eq!(check(good, |_| false), Ok(()), "{good}");
        }
    }

    #[test]
    fn what_it_would_refuse_or_never_fire_is_named() {
        for (bad, cause) in [
            ("", "found 0"),
            ("0 0 0 * * *", "found 6"),
            ("60 * * * *", "minute"),
            ("* * L * *", "day of month"),
            ("* * * * 7", "day of week from 0 to 6"),
            ("* 5-1 * * *", "hour"),
            ("*/0 * * * *", "minute"),
            ("0 0 30 2 *", "never comes"),
            ("@every 1d", "duration"),
            ("@every 5", "duration"),
            ("@reboot", "@daily"),
            ("TZ=UTC", "found 0"),
        ] {
            assert!(check(bad, |_| false).unwrap_err().to_string().contains(cause), "{bad}");
        }
    }
}
