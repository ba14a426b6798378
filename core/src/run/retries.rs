//! Whether and when a run is retried, and how its attempts are numbered.

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::{Attempt, EndedAttempt, Options, Reason, Retry, Run, State, Verdict};

const DEFAULT_RETRY_DELAY_SECONDS: i64 = 10;
pub const MAX_RETRY_DELAY_SECONDS: i64 = 600;

impl Run {
    /// Which retry the present attempt is. The first attempt is 0.
    pub fn retry_number(&self) -> usize {
        self.recovery.earlier.len()
    }

    pub fn has_retries_left(&self) -> bool {
        (self.retry_number() as i64) < self.recovery.options.retries
    }

    /// Whether another attempt would follow one that ends so.
    pub fn would_retry(&self, end: &Verdict) -> bool {
        let kills = self.oom_kills();
        let gets_more_memory =
            Reason::DriverOomKilled.explains(end) && self.growth_after(kills + 1) > self.growth_after(kills);
        end.state == State::Failed && (end.retryable || gets_more_memory) && self.has_retries_left()
    }

    /// Whether its object and pods are being removed, for good or for another attempt.
    pub fn is_draining(&self) -> bool {
        self.stop.is_some() || self.recovery.retry.is_some()
    }

    /// The number under which callers know this execution of the present attempt. Numbers run on through all attempts.
    pub fn number_of(&self, execution: i32) -> i32 {
        self.recovery.earlier.last().map_or(0, |attempt| attempt.number).saturating_add(execution)
    }

    /// The number of the present attempt's latest execution, or of its first to come.
    pub fn attempt_number(&self) -> i32 {
        self.number_of(self.attempt.details.executions.unwrap_or(1).max(1))
    }

    pub fn attempt_began_at(&self) -> Timestamp {
        self.recovery.attempt_began_at.unwrap_or(self.accepted_at)
    }

    pub fn attempt_started_at(&self) -> Option<Timestamp> {
        if self.retry_number() == 0 { self.started_at } else { self.recovery.attempt_started_at }
    }

    /// How much more memory the present attempt's driver gets than the manifest says, if any.
    pub fn memory_factor(&self) -> Option<f64> {
        Some(self.growth_after(self.oom_kills())).filter(|factor| *factor > 1.0)
    }

    fn oom_kills(&self) -> i32 {
        self.recovery.earlier.iter().filter(|it| Reason::DriverOomKilled.explains(&it.failure)).count() as i32
    }

    fn growth_after(&self, oom_kills: i32) -> f64 {
        let Options { oom_memory_permille, max_memory_permille, .. } = self.recovery.options;
        let unlimited = (oom_memory_permille.unwrap_or(1000) as f64 / 1000.0).powi(oom_kills);
        max_memory_permille.map_or(unlimited, |most| unlimited.min(most as f64 / 1000.0))
    }

    /// Records that the present attempt has failed, and that another is to follow.
    pub fn plan_retry(&mut self, failure: Verdict, now: Timestamp) {
        self.recovery.retry =
            Some(Retry { failure, failed_at: now, due_at: now + self.retry_delay(), deletes_object: false });
    }

    /// It doubles with each attempt. Up to a quarter more, chosen by the run's id, parts runs that failed together.
    fn retry_delay(&self) -> SignedDuration {
        let first = self.recovery.options.retry_delay_seconds.unwrap_or(DEFAULT_RETRY_DELAY_SECONDS);
        let millis = (first * 1000) << self.retry_number().min(20);
        let jitter = i64::from(Sha256::digest(format!("{}/{}", self.id, self.retry_number()))[0]);
        SignedDuration::from_millis((millis + millis * jitter / 1024).min(MAX_RETRY_DELAY_SECONDS * 1000))
    }

    /// Puts a new attempt in the place of the one that has failed. Call it only once that one's pods are gone.
    pub fn begin_next_attempt(&mut self, now: Timestamp) {
        let Some(Retry { failure, failed_at, .. }) = self.recovery.retry.take() else { return };
        let ended = EndedAttempt {
            number: self.attempt_number(),
            began_at: self.attempt_began_at(),
            started_at: self.attempt_started_at(),
            failed_at,
            failure,
            had_driver: self.attempt.last_driver.is_some(),
            exit_code: self.attempt.details.driver.as_ref().and_then(|driver| driver.exit_code),
            last_lines: self.attempt.last_driver.take().and_then(|driver| driver.last_lines),
            cluster: self.placement.as_mut().and_then(|it| it.site.take()).map(|site| site.name().into()),
        };
        self.recovery.earlier.push(ended);
        (self.recovery.attempt_began_at, self.recovery.attempt_started_at) = (Some(now), None);
        self.attempt = Attempt { start_by: Some(self.start_deadline_from(now)), ..Attempt::default() };
        self.queue.iter_mut().for_each(|it| (it.has_turn, it.was_held) = (false, false));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_delay_doubles_up_to_ten_minutes_and_differs_between_runs() {
        let delays = |id: usize| {
            let mut run = Run { id: id.to_string(), ..Run::default() };
            let next = |_| {
                run.plan_retry(Reason::DriverLost.retryable_failure(""), Timestamp::UNIX_EPOCH);
                let due = run.recovery.retry.as_ref().unwrap().due_at;
                run.begin_next_attempt(due);
                due.as_millisecond()
            };
            Vec::from_iter((0..20).map(next))
        };
        for all in (0..100).map(delays) {
            for (delay, least) in all.iter().zip([10_000, 20_000, 40_000, 80_000, 160_000, 320_000]) {
                assert!((least..least * 5 / 4).contains(delay), "{all:?}");
            }
            assert_eq!(all[6..], [600_000; 14]);
        }
        assert!(BTreeSet::from_iter((0..100).map(|id| delays(id)[0])).len() > 50);
    }
}
