//! The one budget for all requests to a cluster. [`throttle`] says how much it holds, and [`queue`] who gets it.
//!
//! The reconciler also asks it before each step. A step is let in only when its requests can follow each other
//! closely, so a backlog is worked off name by name, and no proof grows old in a queue.

mod crowd;
mod queue;
mod throttle;
mod work;

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::Poll,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until},
};

pub use self::{
    queue::Need,
    work::{Class, Work},
};
use self::{
    queue::{LineId, Queue, Waiter},
    throttle::{Answer, Sent, Throttle},
};
use super::ApiError;
use crate::{
    telemetry::{METRICS, labels},
    time::backoff::{Backoff, jitter},
};

/// For how long a request is repeated after 429s, unless its work says otherwise.
const PATIENCE: Duration = Duration::from_secs(8);
/// A wait this long is worth telling callers about.
const NOTICEABLE: Duration = Duration::from_secs(1);
/// Timers are coarse, so a request that is late may be followed by the next this much sooner.
const CATCH_UP: Duration = Duration::from_millis(5);

pub struct Budget {
    state: Mutex<State>,
}

struct State {
    throttle: Throttle,
    queue: Queue<oneshot::Sender<Sent>>,
    next_request: Instant,
    alarm: Option<Instant>,
    /// Until when a refused request of this class and namespace pauses.
    refused: BTreeMap<(Class, String), Instant>,
}

/// A place in the order of arrival. It can be used again, by one who had to step out of line.
#[derive(Clone, Copy)]
pub struct Ticket(u64, Instant);

/// A place in a line, and then the right that it has led to. Dropping it gives up either.
pub struct Place {
    budget: Arc<Budget>,
    line: LineId,
    ticket: u64,
    bytes: usize,
}

/// A caller who waits for a write, until this is dropped.
pub struct Writer(Arc<Budget>);

impl Budget {
    pub fn new() -> Arc<Self> {
        let (throttle, queue) = (Throttle::new(), Queue::new());
        let state = State { throttle, queue, next_request: Instant::now(), alarm: None, refused: BTreeMap::new() };
        Arc::new(Self { state: Mutex::new(state) })
    }

    pub fn ticket(&self) -> Ticket {
        // A name that moves takes its ticket to another cluster's budget, where no other may have the same number.
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        Ticket(TICKETS.fetch_add(1, Ordering::Relaxed), Instant::now())
    }

    /// Waits until a step that holds this many bytes may begin.
    pub async fn step(
        self: &Arc<Self>,
        class: Class,
        need: Need,
        namespace: &str,
        bytes: usize,
        ticket: Ticket,
    ) -> Place {
        self.wait(LineId { class, need, namespace: namespace.into() }, bytes, ticket).await.0
    }

    pub fn writer(self: &Arc<Self>) -> Writer {
        self.state.lock().queue.crowd.join(Instant::now());
        Writer(self.clone())
    }

    /// Returns once no step is under way.
    pub async fn no_steps(&self) {
        while self.state.lock().queue.granted(|line| line.need.is_step()) > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Sends a request when there is room. After a 429, which means that it was not carried out, it is sent again.
    ///
    /// `is_gauge` tells from the outcome whether the request's time says how busy the API server is.
    pub(super) async fn spend<T, F: Future<Output = Result<T, ApiError>>>(
        self: &Arc<Self>,
        need: Need,
        namespace: &str,
        is_gauge: impl Fn(&Result<T, ApiError>) -> bool,
        send: impl Fn() -> F,
    ) -> Result<T, ApiError> {
        let (work, ticket) = (Work::current(), self.ticket());
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
        loop {
            let line = LineId { class: work.class, need, namespace: namespace.into() };
            let (place, sent) = work.if_wanted(self.wait(line, 0, ticket)).await.ok_or(ApiError::NotSent)?;
            let outcome = work.if_allowed(Box::pin(send())).await;
            let outcome = outcome.ok_or(ApiError::LostLease)?;
            let Some(asked) = outcome.as_ref().err().and_then(ApiError::retry_after) else {
                if is_gauge(&outcome) {
                    self.note(sent, Answer::Timed(sent.at.elapsed()));
                } else if !matches!(outcome, Err(ApiError::NoAnswer(_) | ApiError::TimedOut(_))) {
                    self.note(sent, Answer::Served);
                }
                return outcome;
            };
            self.note(sent, Answer::Refused(asked));
            drop(place);
            // The others have just been slowed down, which makes room for what is urgent.
            let pause = if work.class >= Class::Start { asked + jitter(asked / 2) } else { Duration::ZERO };
            let pause = pause.max(backoff.pause());
            if !work.knows_when_to_give_up() && ticket.1.elapsed() + pause > PATIENCE {
                return outcome;
            }
            self.state.lock().refused.insert((work.class, namespace.into()), Instant::now() + pause);
            work.if_wanted(sleep(pause)).await.ok_or(ApiError::NotSent)?;
        }
    }

    /// What to add to the time limit of a read, for an API server that is slow whatever we do.
    pub(super) fn allowance(&self) -> Duration {
        Duration::from_secs(8).min(self.state.lock().throttle.usual() * 2)
    }

    /// The classes and namespaces whose work is noticeably delayed.
    pub fn delayed(&self) -> BTreeSet<(Class, String)> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.refused.retain(|_, until| *until + NOTICEABLE > now);
        let waiting = state.queue.waiting_since(now - NOTICEABLE).map(|line| (line.class, line.namespace.clone()));
        waiting.chain(state.refused.keys().cloned()).collect()
    }

    /// How many requests may be in flight.
    pub fn limit(&self) -> usize {
        self.state.lock().throttle.limit()
    }

    /// Sets the gauges.
    pub fn report(&self) {
        let state = self.state.lock();
        METRICS.budget_limit.set(state.throttle.limit() as i64);
        METRICS.budget_gap_seconds.set(state.throttle.gap(Instant::now()).as_secs_f64());
        for class in [Class::Lease, Class::Stop, Class::Verdict, Class::Call, Class::Start, Class::Event] {
            let in_flight = state.queue.granted(|line| line.class == class && !line.need.is_step());
            METRICS.budget_in_flight.get_or_create(&label(class)).set(in_flight as i64);
            METRICS.budget_waiting.get_or_create(&label(class)).set(state.queue.waiting(|it| it.class == class) as i64);
        }
    }

    async fn wait(self: &Arc<Self>, line: LineId, bytes: usize, Ticket(ticket, since): Ticket) -> (Place, Sent) {
        let ((wake, woken), began) = (oneshot::channel(), Instant::now());
        let place = Place { budget: self.clone(), line, ticket, bytes };
        self.change(|state| state.queue.join(&place.line, ticket, Waiter { since, bytes, wake }, began));
        let sent = woken.await.expect("only its own place takes a waiter out of line");
        METRICS.budget_wait_seconds.get_or_create(&label(place.line.class)).observe(began.elapsed().as_secs_f64());
        (place, sent)
    }

    fn note(&self, sent: Sent, answer: Answer) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let is_tight = state.next_request <= now && state.queue.waiting(|line| !line.need.is_step()) > 0;
        state.throttle.note(sent, answer, is_tight, now);
    }

    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.dispatch(&mut state, Instant::now());
    }

    /// Lets go all that can, and sets an alarm for when more can.
    fn dispatch(self: &Arc<Self>, state: &mut State, now: Instant) {
        while let Some((line, waiter)) = state.queue.next(state.throttle.limit(), now < state.next_request, now) {
            if !line.need.is_step() {
                state.next_request = state.next_request.max(now - CATCH_UP) + state.throttle.gap(now);
                // The Lease does not wait for its time, and must not run up a debt that stops all else.
                state.next_request = state.next_request.min(now + NOTICEABLE);
            }
            let _ = waiter.wake.send(Sent { at: now, in_flight: state.queue.granted(|line| !line.need.is_step()) });
        }
        let paused = Some(state.next_request).filter(|at| *at > now && state.queue.waiting(|_| true) > 0);
        if let Some(at) = paused.or(state.queue.next_overdue(now))
            && state.alarm.is_none_or(|alarm| at < alarm)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            state.alarm = Some(at);
            let budget = self.clone();
            runtime.spawn(async move {
                sleep_until(at).await;
                budget.change(|state| state.alarm = state.alarm.filter(|alarm| *alarm != at));
            });
        }
    }
}

fn label(class: Class) -> Vec<(&'static str, String)> {
    labels([("class", &format!("{class:?}").to_lowercase())])
}

impl Place {
    /// Takes the step. The next is let in only once this one has asked for its first requests.
    pub async fn take<T>(self, work: Work, step: impl Future<Output = T>) -> T {
        let mut step = pin!(work.run(step));
        if let Poll::Ready(done) = futures::poll!(&mut step) {
            return done;
        }
        self.budget.change(|state| state.queue.has_entered(&self.line, self.ticket));
        step.await
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.budget.change(|state| state.queue.leave(&self.line, self.ticket, self.bytes));
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.state.lock().queue.crowd.leave(Instant::now());
    }
}
