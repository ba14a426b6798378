//! Cancels a run whose caller has gone.
//!
//! A heartbeat is stored only when the leader has asked for one, by a flag on the run which the beat clears. A flag that
//! stays for the whole period means that none came. Both waits are on the leader's own stopwatch, so no clocks are compared,
//! and a new leader begins them anew. That makes two writes for each run in a little less than its period.

use jiff::SignedDuration;

use super::decision::Decision;
use crate::{
    observed::Stopwatch,
    run::{Reason, State},
    slot,
};

/// In hundredths of the period. Together they stay under two periods, and the second is over one.
const BEFORE_ASKING: i64 = 90;
const BEFORE_CANCELLING: i64 = 105;

impl Decision<'_> {
    pub(super) fn check_heartbeats(&mut self) {
        let Stopwatch { now, last_deaf } = self.seen.stopwatch;
        self.memory.forget_heartbeats_except(&self.slot);
        for position in 0..self.slot.runs.len() {
            let run = &self.slot.runs[position];
            let Some(seconds) = run.recovery.options.heartbeat_seconds else { continue };
            if !run.goes_on() || self.seems_to_have_succeeded(run) {
                continue;
            }
            let (since, has_asked) = (self.memory.heartbeat_unchanged_since(run, now), run.recovery.awaits_heartbeat);
            let (since, share) =
                if has_asked { (since.max(last_deaf), BEFORE_CANCELLING) } else { (since, BEFORE_ASKING) };
            let left = SignedDuration::from_millis(seconds * 10 * share) - (now - since);
            match self.reached(self.now + left) {
                true if has_asked => {
                    let verdict = Reason::CallerGone.ends(State::Cancelled, &format!("no heartbeat for {seconds} s"));
                    slot::end(&mut self.slot, position, verdict, self.now);
                }
                true => self.slot.runs[position].recovery.awaits_heartbeat = true,
                false => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use jiff::Timestamp;

    use super::*;
    use crate::{
        calls::ask,
        decide::Memory,
        evidence::Evidence,
        observed::Observed,
        run::Verb,
        slot::{RunRef, Slot},
    };

    const PERIOD: i64 = 600;

    #[derive(Default)]
    struct Leader {
        slot: Slot,
        memory: Memory,
        last_deaf: i64,
        writes: i64,
    }

    impl Leader {
        fn new() -> Self {
            let (mut leader, mut launch) = (Self::default(), ask(Verb::Submit, "k", ""));
            launch.options.heartbeat_seconds = Some(PERIOD);
            slot::launch(&mut leader.slot, None, &launch, Timestamp::UNIX_EPOCH).unwrap();
            leader
        }

        fn store(&mut self, slot: Slot) {
            self.writes += i64::from(slot != self.slot);
            self.slot = slot;
        }

        fn beat(&mut self) {
            let mut slot = self.slot.clone();
            slot::heartbeat(&mut slot, &RunRef::Id(self.slot.runs[0].id.clone()));
            self.store(slot);
        }

        /// Decides until nothing changes, and says whether the run is cancelled. The time of day is anything at all.
        fn decide(&mut self, second: i64, random: &mut Rng) -> bool {
            let [now, last_deaf] = [second, self.last_deaf].map(SignedDuration::from_secs);
            let seen = Evidence::Cached(Observed { stopwatch: Stopwatch { now, last_deaf }, ..Observed::default() });
            for _ in 0..2 {
                let time = Timestamp::from_second(random.i64(0..1_000_000)).unwrap();
                let mut decision = Decision::new(self.slot.clone(), &seen, &mut self.memory, now, time);
                decision.check_heartbeats();
                let slot = decision.slot;
                self.store(slot);
            }
            self.slot.runs[0].has_reason(Reason::CallerGone)
        }
    }

    #[test]
    fn a_run_is_cancelled_between_one_and_two_periods_after_its_last_beat() {
        for last_beat in (0..3 * PERIOD).step_by(7) {
            let (mut leader, mut random) = (Leader::new(), Rng::with_seed(1));
            let mut is_cancelled = |second: &i64| {
                if *second <= last_beat {
                    leader.beat();
                }
                leader.decide(*second, &mut random)
            };
            let silence = (0..10 * PERIOD).find(|second| is_cancelled(second)).unwrap() - last_beat;
            assert!((PERIOD..=2 * PERIOD).contains(&silence), "{last_beat}: {silence}");
        }
    }

    #[test]
    fn a_caller_that_beats_in_time_keeps_its_run_through_outages_and_new_leaders() {
        for mut random in (0..40).map(Rng::with_seed) {
            let (mut leader, mut next_beat, mut down_until) = (Leader::new(), 0, 0);
            for second in 0..20 * PERIOD {
                match random.u32(..1500) {
                    0 => down_until = second + random.i64(0..3 * PERIOD),
                    1 => leader.memory = Memory::default(),
                    _ => {}
                }
                // A beat that falls into an outage is not repeated.
                if second == next_beat {
                    next_beat += if random.bool() { PERIOD } else { random.i64(1..PERIOD) };
                    if second >= down_until {
                        leader.beat();
                    }
                }
                if second < down_until {
                    leader.last_deaf = second;
                } else {
                    assert!(!leader.decide(second, &mut random), "at {second} s");
                }
            }
        }
    }

    #[test]
    fn ten_thousand_runs_with_a_ten_minute_heartbeat_cost_at_most_40_writes_a_second() {
        let (mut leader, mut random, seconds) = (Leader::new(), Rng::with_seed(1), 50 * PERIOD);
        for second in 0..seconds {
            leader.beat();
            assert!(!leader.decide(second, &mut random));
        }
        assert!((30..=40).contains(&(10_000 * leader.writes / seconds)), "{} writes", leader.writes);
    }
}
