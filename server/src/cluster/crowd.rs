//! Counts the callers who wait for a write. In a burst of them, work that nobody waits for gives way.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Fewer callers than this leave the API server time to spare.
const BURST: usize = 8;
/// Answers come in waves, so a shorter lull is not the end of a burst.
const LULL: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Crowd(Arc<Mutex<Count>>);

#[derive(Default)]
struct Count {
    callers: usize,
    thinned_at: Option<Instant>,
}

pub struct Member<'a>(&'a Crowd);

impl Crowd {
    pub fn join(&self) -> Member<'_> {
        self.0.lock().callers += 1;
        Member(self)
    }

    /// Returns when there is no burst, or at this time.
    pub async fn give_way(&self, until: Instant) {
        while let Some(end) = self.earliest_end().map(|end| end.min(until)).filter(|end| *end > Instant::now()) {
            sleep_until(end).await;
        }
    }

    fn earliest_end(&self) -> Option<Instant> {
        let count = self.0.lock();
        Some(if count.callers >= BURST { Instant::now() } else { count.thinned_at? } + LULL)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut count = self.0.0.lock();
        if count.callers == BURST {
            count.thinned_at = Some(Instant::now());
        }
        count.callers -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn work_waits_only_for_a_burst_and_only_until_its_deadline() {
        let (crowd, never) = (Crowd::default(), Instant::now() + Duration::from_secs(3600));
        let mut callers: Vec<_> = (1..BURST).map(|_| crowd.join()).collect();
        assert!(poll!(pin!(crowd.give_way(never))).is_ready());
        callers.push(crowd.join());
        let mut patient = pin!(crowd.give_way(never));
        crowd.give_way(Instant::now() + 2 * LULL).await;
        assert!(poll!(&mut patient).is_pending());
        callers.clear();
        patient.await;
    }
}
