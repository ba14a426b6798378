//! The time, as it is stored. One replica writes a deadline and another reads it, so all keep the API server's time.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

/// How far off a clock may be before it is corrected.
const TOLERANCE_MILLIS: i64 = 1000;
/// A correction shortens or lengthens each wait under way. So after the first, all replies must call for one this long.
const CONVINCING: Duration = Duration::from_secs(30);

/// What to add to this machine's clock.
static OFFSET_MILLIS: AtomicI64 = AtomicI64::new(0);
/// When a reply last agreed with that.
static AGREED: Mutex<Option<Instant>> = Mutex::new(None);

/// Whole microseconds, since not every client's date parser takes more digits.
pub fn now() -> Timestamp {
    let now = Timestamp::now() + SignedDuration::from_millis(OFFSET_MILLIS.load(Ordering::Relaxed));
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

/// Takes in the `Date` of a reply that has just come, after this long.
pub fn learn(date: Timestamp, took: Duration) {
    let least = date.as_millisecond() - Timestamp::now().as_millisecond();
    let old = OFFSET_MILLIS.load(Ordering::Relaxed);
    // A date has whole seconds, and was written at some moment of the round trip.
    let new = corrected(old, least, least + 1000 + took.as_millis() as i64);
    if is_due(new != old, &mut AGREED.lock(), Instant::now()) {
        OFFSET_MILLIS.store(new, Ordering::Relaxed);
        tracing::warn!("the API server's clock is {:+} s from this machine's; going by the API server's", new / 1000);
    }
}

/// Whether a correction is due, after a reply that `differs` from the clock or does not.
fn is_due(differs: bool, agreed: &mut Option<Instant>, now: Instant) -> bool {
    if differs && agreed.is_some_and(|at| now - at < CONVINCING) {
        return false;
    }
    *agreed = Some(now);
    differs
}

/// The offset to use, given that the true one lies within these bounds.
fn corrected(offset: i64, least: i64, most: i64) -> i64 {
    let fits = |offset: &i64| (least - TOLERANCE_MILLIS..=most + TOLERANCE_MILLIS).contains(offset);
    [offset, 0].into_iter().find(fits).unwrap_or(least.midpoint(most))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clock_that_is_surely_wrong_is_corrected() {
        assert_eq!(corrected(0, -900, 110), 0);
        assert_eq!(corrected(0, -30_000, 1000), 0, "a slow reply proves nothing");
        assert_eq!(corrected(0, 299_000, 300_000), 299_500);
        assert_eq!(corrected(299_500, 299_900, 300_900), 299_500);
        assert_eq!(corrected(299_500, -500, 500), 0, "someone has set the machine's clock");
    }

    #[test]
    fn the_first_reply_corrects_the_clock_and_later_ones_must_all_differ_for_30_seconds() {
        let (began, mut agreed) = (Instant::now(), None);
        let replies = [(0, true), (1, true), (20, false), (21, true), (49, true), (50, true), (51, true), (90, false)];
        let due =
            replies.iter().filter(|(at, differs)| is_due(*differs, &mut agreed, began + Duration::from_secs(*at)));
        assert_eq!(Vec::from_iter(due.map(|(at, _)| *at)), [0, 50]);
    }
}
