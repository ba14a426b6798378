//! The time, as it is stored.

use jiff::Timestamp;

/// Whole microseconds, since not every client's date parser takes more digits.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
