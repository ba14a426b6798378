//! The machine's time zones.

/// Any name passes if this machine has no time-zone data to check it by.
pub fn is_zone(name: &str) -> bool {
    let zones = jiff::tz::db();
    zones.is_definitively_empty() || zones.get(name).is_ok_and(|found| found.iana_name() == Some(name))
}
