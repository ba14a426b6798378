//! Taking times, and their percentiles.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};

pub const CALLERS: usize = 32;

pub async fn timed<T>(work: impl Future<Output = T>) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

pub async fn at_once<F: Future>(count: usize, work: impl Fn(usize) -> F) -> Vec<F::Output> {
    stream::iter(0..count).map(work).buffer_unordered(CALLERS).collect().await
}

/// How many of these calls are done in a second.
pub async fn rate<F: Future>(count: usize, call: impl Fn(usize) -> F) -> f64 {
    count as f64 / timed(at_once(count, call)).await.as_secs_f64()
}

/// Times, in milliseconds.
#[derive(Default)]
pub struct Times(Vec<f64>);

impl Times {
    pub fn push(&mut self, time: Duration) {
        self.0.push(time.as_secs_f64() * 1000.0);
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        percentile(self.0.iter().copied(), percent)
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

pub fn report(what: &str, times: &Times, baseline: &Times, percent: usize) {
    let (ours, direct) = (times.percentile(percent), baseline.percentile(percent));
    println!("  {what}, p{percent}: {ours:.2} ms, {:.2} of a direct create's {direct:.2} ms", ours / direct);
}

pub fn percentile(values: impl Iterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted = Vec::from_iter(values);
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}
