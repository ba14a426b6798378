//! The geometry of the two bar charts. It is all in percent, so a chart fills any width.

use jiff::{SignedDuration, Timestamp};
use sparkgate_proto::{Run, State};

use super::show::{self, ShownRun};
use crate::history::Bucket;

/// So that the shortest bar can be seen.
const LEAST_HEIGHT: f64 = 1.5;
/// A few runs do not make a few huge bars.
const LEAST_COLUMNS: usize = 24;

pub struct Chart {
    /// What it shows, for those who cannot see it.
    pub summary: String,
    pub bars: Vec<Bar>,
    /// Each line's distance from the top, and its value.
    pub grid: Vec<(f64, String)>,
    pub ticks: Vec<Tick>,
}

pub struct Bar {
    pub x: f64,
    pub width: f64,
    /// From the bottom up.
    pub pieces: Vec<Piece>,
    pub link: String,
    pub title: String,
    /// It has a cross above it, so that a failure is not told by colour alone.
    pub is_marked: bool,
}

pub struct Piece {
    pub y: f64,
    pub height: f64,
    pub tone: &'static str,
}

pub struct Tick {
    pub x: f64,
    pub time: Timestamp,
}

impl Bar {
    fn new(column: usize, columns: usize, top: f64, values: &[(f64, &'static str)]) -> Self {
        let (pitch, mut y) = (100.0 / columns as f64, 100.0);
        let piece = |(value, tone): &(f64, &'static str)| {
            let height = (value / top * 100.0).max(LEAST_HEIGHT);
            y -= height;
            Piece { y, height, tone }
        };
        let pieces = values.iter().filter(|(value, _)| *value > 0.0).map(piece).collect();
        let (link, title) = Default::default();
        Self { x: pitch * (column as f64 + 0.14), width: pitch * 0.72, pieces, link, title, is_marked: false }
    }

    pub fn middle(&self) -> f64 {
        self.x + self.width / 2.0
    }

    pub fn top(&self) -> f64 {
        self.pieces.last().map_or(100.0, |piece| piece.y)
    }
}

/// The first of the steps of which two reach above the highest value, and else a multiple of the last.
fn half_scale(highest: f64, steps: &[f64]) -> f64 {
    let last = steps[steps.len() - 1];
    steps.iter().copied().find(|step| step * 2.0 >= highest).unwrap_or((highest / 2.0 / last).ceil() * last)
}

fn grid(half: f64, words: impl Fn(f64) -> String) -> Vec<(f64, String)> {
    vec![(0.0, words(half * 2.0)), (50.0, words(half)), (100.0, "0".into())]
}

/// Up to four of the bars, evenly apart.
fn ticks(bars: &[Bar], columns: usize, time: impl Fn(usize) -> Timestamp) -> Vec<Tick> {
    let step = columns.div_ceil(4);
    let chosen = (step.min(bars.len()) / 2..bars.len()).step_by(step);
    chosen.map(|at| Tick { x: bars[at].middle(), time: time(at) }).collect()
}

impl Chart {
    /// Each run's wait and duration, oldest first.
    pub fn of_runs(newest_first: &[Run]) -> Self {
        let runs = Vec::from_iter(newest_first.iter().rev());
        let times = |run: &Run| (run.waited().as_secs_f64(), run.ran().map(|ran| ran.as_secs_f64()));
        let highest =
            runs.iter().map(|run| times(run)).map(|(wait, ran)| wait + ran.unwrap_or(0.0)).fold(0.0, f64::max);
        let steps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 300, 600, 900, 1200, 1800, 2700, 3600].map(f64::from);
        let (half, columns) = (half_scale(highest, &steps), runs.len().max(LEAST_COLUMNS));
        let bar = |(column, run): (usize, &&Run)| {
            let ((wait, ran), tone) = (times(run), show::tone(&run.state));
            let pieces = ran.map_or(vec![(wait.max(f64::EPSILON), tone)], |ran| {
                vec![(wait, "idle"), (ran.max(f64::EPSILON), tone)]
            });
            let ran = run.ran().map_or("no driver ran".into(), |ran| format!("ran {}", show::span(ran)));
            Bar {
                link: format!("ui/{}", run.route()),
                title: format!("{}: waited {}, {ran}", show::state_name(&run.state), show::span(run.waited())),
                is_marked: run.state == State::Failed,
                ..Bar::new(column, columns, half * 2.0, &pieces)
            }
        };
        let bars = Vec::from_iter(runs.iter().enumerate().map(bar));
        Self {
            summary: format!(
                "The wait, duration and verdict of {}. The table below has the same.",
                show::count(runs.len(), "run")
            ),
            grid: grid(half, |seconds| show::seconds(&seconds)),
            ticks: ticks(&bars, columns, |at| runs[at].accepted_at),
            bars,
        }
    }

    /// The verdicts of each span of time. `link` gives the page of the runs between two times.
    pub fn of_verdicts(
        buckets: &[Bucket],
        span: SignedDuration,
        link: impl Fn(Timestamp, Timestamp) -> String,
    ) -> Self {
        let highest = buckets.iter().map(|bucket| bucket.counts.total()).max().unwrap_or(0);
        let steps = [1, 2, 3, 4, 5, 10, 15, 20, 25, 50, 75, 100, 250, 500].map(f64::from);
        let half = half_scale(highest as f64, &steps);
        let bar = |(column, Bucket { start, counts }): (usize, &Bucket)| {
            let stopped = counts.cancelled + counts.replaced;
            let pieces = [(counts.failed, "bad"), (counts.succeeded, "good"), (stopped, "ended")];
            Bar {
                link: link(*start, *start + span),
                title: format!("{} succeeded, {} failed, {stopped} stopped", counts.succeeded, counts.failed),
                ..Bar::new(column, buckets.len(), half * 2.0, &pieces.map(|(runs, tone)| (runs as f64, tone)))
            }
        };
        let bars = Vec::from_iter(buckets.iter().enumerate().map(bar));
        Self {
            summary: format!(
                "Verdicts over time. Each bar is {}, and the highest has {}.",
                show::span(span),
                show::count(highest, "run")
            ),
            grid: grid(half, |runs| runs.to_string()),
            ticks: ticks(&bars, buckets.len(), |at| buckets[at].start),
            bars,
        }
    }
}
