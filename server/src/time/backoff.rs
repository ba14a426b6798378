//! Pauses between tries. They grow, and are spread out so that those who failed together do not return together.

use std::time::Duration;

pub struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, next: first }
    }

    pub fn pause(&mut self) -> Duration {
        let full = self.next;
        self.next = self.longest.min(full * 2);
        full / 2 + jitter(full / 2)
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// A random time up to this long.
pub fn jitter(most: Duration) -> Duration {
    most.mul_f64(fastrand::f64())
}
