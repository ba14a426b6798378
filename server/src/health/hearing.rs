//! When a caller's heartbeat may last have gone unheard. A run's wait for one begins anew from then.

use std::collections::HashMap;

use jiff::SignedDuration;
use parking_lot::Mutex;
use sparkgate_core::observed::Stopwatch;
use sparkgate_text::clip;
use tokio::time::{Duration, Instant};

/// How often someone must say that all is well.
pub const CHECK_EVERY: Duration = Duration::from_millis(250);
/// A longer gap between two checks means that the process stood still.
const MAX_GAP: Duration = Duration::from_secs(2);
/// Past this many, all namespaces count as deaf.
const MAX_NAMESPACES: usize = 10_000;

pub struct Hearing {
    began: Instant,
    state: Mutex<State>,
}

struct State {
    checked: Instant,
    /// By namespace, or under "" for all.
    deaf: HashMap<String, Instant>,
}

impl Default for Hearing {
    fn default() -> Self {
        let now = Instant::now();
        Self { began: now, state: Mutex::new(State { checked: now, deaf: HashMap::new() }) }
    }
}

impl Hearing {
    /// `scope` is a namespace, or "" for all. It may be a caller's unchecked text.
    pub fn note_deaf(&self, scope: &str) {
        let deaf = &mut self.state.lock().deaf;
        let is_all = scope.is_empty() || deaf.len() >= MAX_NAMESPACES;
        if is_all {
            deaf.clear();
        }
        deaf.insert(if is_all { String::new() } else { clip(scope, 64) }, Instant::now());
    }

    pub fn note_checked(&self) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.checked, Instant::now()).elapsed() > MAX_GAP {
            state.deaf.insert(String::new(), Instant::now());
        }
    }

    pub fn stopwatch(&self, namespace: &str) -> Stopwatch {
        let (state, now) = (self.state.lock(), Instant::now());
        // After a freeze, a name's task can wake before the check does.
        let unchecked = (now - state.checked > MAX_GAP).then_some(&now);
        let last_deaf = [state.deaf.get(""), state.deaf.get(namespace), unchecked].into_iter().flatten().max();
        let since_start = |time: Instant| SignedDuration::try_from(time - self.began).unwrap_or_default();
        Stopwatch { now: since_start(now), last_deaf: last_deaf.copied().map(since_start).unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_freeze_counts_as_deafness_both_before_and_after_the_next_check() {
        let hearing = Hearing::default();
        let last_deaf = |namespace| hearing.stopwatch(namespace).last_deaf.as_secs();
        sleep(Duration::from_secs(1)).await;
        hearing.note_checked();
        hearing.note_deaf("etl");
        assert_eq!((last_deaf("etl"), last_deaf("other")), (1, 0));
        sleep(Duration::from_secs(9)).await;
        assert_eq!(last_deaf("other"), 10);
        hearing.note_checked();
        sleep(Duration::from_secs(1)).await;
        assert_eq!(last_deaf("other"), 10);
    }
}
