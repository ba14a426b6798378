//! How much the API server can take from us, going by its answers. Pure.
//!
//! Refusals and slow reads first lower the number of requests in flight. A server that refuses even the least of them
//! limits our rate, so requests are then spaced out too. Both recover by themselves.

use std::time::Duration;

use tokio::time::Instant;

const LEAST: f64 = 4.0;
const FIRST: f64 = 16.0;
const MOST: f64 = 128.0;
const CUT: f64 = 0.7;
/// After this long without trouble, the limit rises fast.
const CALM: Duration = Duration::from_secs(10);
/// A read is slow if it takes this much longer than twice the usual.
const SLACK: Duration = Duration::from_millis(100);
const FIRST_GAP: Duration = Duration::from_millis(5);
const WIDEST_GAP: Duration = Duration::from_millis(200);
/// The gap shrinks slowly at first: it is halved after this long, and a sixteenth after twice as long.
const GAP_HALVED: Duration = Duration::from_secs(8);

/// What became of a request.
#[derive(Clone, Copy, Debug)]
pub enum Answer {
    /// A 429, and its `Retry-After`.
    Refused(Duration),
    /// A small read was answered or given up after this long, which tells how busy the server is.
    Timed(Duration),
    /// Any other answer. Its time may be a webhook's, or that of a large list.
    Served,
}

/// The circumstances in which a request went out.
#[derive(Clone, Copy, Debug)]
pub struct Sent {
    pub at: Instant,
    /// Including itself.
    pub in_flight: usize,
}

#[derive(Debug)]
pub struct Throttle {
    limit: f64,
    cut_at: Option<Instant>,
    /// The gap as it was last set, and from when on it shrinks.
    gap: Option<(Duration, Instant)>,
    /// What a small read takes when we are not the cause.
    usual: Option<Duration>,
}

impl Throttle {
    pub fn new() -> Self {
        Self { limit: FIRST, cut_at: None, gap: None, usual: None }
    }

    /// How many requests may be in flight.
    pub fn limit(&self) -> usize {
        self.limit as usize
    }

    /// The least time between two requests.
    pub fn gap(&self, now: Instant) -> Duration {
        let Some((gap, since)) = self.gap else { return Duration::ZERO };
        let gap = gap.mul_f64(0.5_f64.powf(now.duration_since(since).div_duration_f64(GAP_HALVED).powi(2)));
        if gap < Duration::from_millis(1) { Duration::ZERO } else { gap }
    }

    pub fn usual(&self) -> Duration {
        self.usual.unwrap_or_default()
    }

    /// `is_tight` is set if requests wait for the limit. The limit rises only then.
    pub fn note(&mut self, sent: Sent, answer: Answer, is_tight: bool, now: Instant) {
        let is_ours = self.limit >= LEAST + 1.0 && sent.in_flight as f64 > LEAST;
        let usual = match answer {
            Answer::Timed(took) => *self.usual.insert(self.usual.map_or(took, |usual| usual.min(took))),
            _ => self.usual(),
        };
        let is_trouble = match answer {
            Answer::Refused(_) => true,
            Answer::Timed(took) => took > usual * 2 + SLACK,
            Answer::Served => false,
        };
        if !is_trouble {
            let is_calm = self.cut_at.is_none_or(|at| now.duration_since(at) > CALM);
            let step = if is_calm { 0.5 } else { 1.0 / self.limit };
            self.limit = MOST.min(self.limit + if is_tight { step } else { 0.0 });
            return;
        }
        // What was sent before the last cut says nothing about how things are since.
        if self.cut_at.is_some_and(|at| sent.at < at) {
            return;
        }
        self.cut_at = Some(now);
        match answer {
            _ if is_ours => self.limit = LEAST.max(self.limit.min(sent.in_flight as f64) * CUT),
            Answer::Refused(pause) => {
                self.gap = Some((self.gap(now).mul_f64(1.2).clamp(FIRST_GAP, WIDEST_GAP), now + pause));
            }
            Answer::Timed(took) => self.usual = Some(usual + (took - usual) / 4),
            Answer::Served => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Sends as many as it may, round after round, and gives the limit after each.
    fn rounds(
        throttle: &mut Throttle,
        now: &mut Instant,
        count: usize,
        server: impl Fn(usize, usize) -> Answer,
    ) -> Vec<usize> {
        let round = |_| {
            let (at, width) = (*now, throttle.limit());
            *now += 50 * MS;
            for in_flight in 1..=width {
                throttle.note(Sent { at, in_flight }, server(in_flight, width), true, *now);
            }
            throttle.limit()
        };
        (0..count).map(round).collect()
    }

    #[test]
    fn it_settles_at_the_seats_that_it_is_given_and_finds_its_way_back_up() {
        let (mut throttle, mut now) = (Throttle::new(), Instant::now());
        let ten_seats = |place, _| if place > 10 { Answer::Refused(Duration::ZERO) } else { Answer::Served };
        let limits = rounds(&mut throttle, &mut now, 200, ten_seats);
        assert!(limits[10..].iter().all(|limit| (7..=11).contains(limit)), "{limits:?}");
        assert_eq!(throttle.gap(now), Duration::ZERO);
        assert_eq!(rounds(&mut throttle, &mut now, 200, |_, _| Answer::Served)[199], MOST as usize);
    }

    #[test]
    fn it_keeps_a_servers_queue_short_but_does_not_shrink_from_a_long_way() {
        let (mut throttle, mut now) = (Throttle::new(), Instant::now());
        let limits = rounds(&mut throttle, &mut now, 200, |place, _| Answer::Timed(50 * MS * place as u32));
        assert!(limits[10..].iter().all(|limit| *limit <= 6), "{limits:?}");
        assert_eq!(rounds(&mut throttle, &mut now, 200, |_, _| Answer::Timed(2000 * MS))[199], MOST as usize);
    }

    #[test]
    fn refusals_space_requests_out_but_never_stop_them_and_time_undoes_that() {
        let (mut throttle, mut now) = (Throttle::new(), Instant::now());
        rounds(&mut throttle, &mut now, 100, |_, _| Answer::Refused(Duration::from_secs(4)));
        assert_eq!(throttle.gap(now + Duration::from_secs(3)), WIDEST_GAP);
        assert_eq!(throttle.gap(now + Duration::from_secs(30)), Duration::ZERO);
    }

    #[test]
    fn a_limit_that_nobody_waits_for_does_not_rise() {
        let (mut throttle, at) = (Throttle::new(), Instant::now());
        (0..1000).for_each(|_| throttle.note(Sent { at, in_flight: 1 }, Answer::Served, false, at));
        assert_eq!(throttle.limit(), FIRST as usize);
    }
}
