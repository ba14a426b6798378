//! Tells a burst of callers who wait for their writes. Pure.

use std::time::Duration;

use tokio::time::Instant;

/// Fewer callers than this leave the API server time to spare.
const BURST: usize = 8;
/// Answers come in waves, so a shorter lull is not the end of a burst.
const LULL: Duration = Duration::from_millis(100);
/// A crowd that stays longer is steady load, and starts must keep up with it.
const LONGEST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Crowd {
    callers: usize,
    gathered_at: Option<Instant>,
    thinned_at: Option<Instant>,
}

impl Crowd {
    pub fn join(&mut self, now: Instant) {
        if self.callers + 1 == BURST && !self.is_there(now) {
            self.gathered_at = Some(now);
        }
        self.callers += 1;
    }

    pub fn leave(&mut self, now: Instant) {
        if self.callers == BURST {
            self.thinned_at = Some(now);
        }
        self.callers -= 1;
    }

    pub fn is_burst(&self, now: Instant) -> bool {
        self.is_there(now) && self.gathered_at.is_some_and(|at| now < at + LONGEST)
    }

    fn is_there(&self, now: Instant) -> bool {
        self.callers >= BURST || self.thinned_at.is_some_and(|at| now < at + LULL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_outlasts_a_lull_but_not_its_time() {
        let (mut crowd, began) = (Crowd::default(), Instant::now());
        (1..BURST).for_each(|_| crowd.join(began));
        assert!(!crowd.is_burst(began));
        crowd.join(began);
        crowd.leave(began);
        assert!(crowd.is_burst(began + LULL / 2) && !crowd.is_burst(began + LULL));

        // Coming back within the lull does not begin a new one, and coming back after it does.
        let (late, later) = (began + LONGEST, began + LONGEST + LULL);
        crowd.join(began + LULL / 2);
        assert!(crowd.is_burst(late - LULL) && !crowd.is_burst(late));
        crowd.leave(late);
        crowd.join(later);
        assert!(crowd.is_burst(later));
    }
}
