//! What each call does to a slot. These functions are pure; the service commits their result with one
//! compare-and-swap, which deduplicates, locks and records the intent at once.

mod cancel;
mod launch;
mod status;
#[cfg(test)]
pub(crate) mod tests;

use jiff::{SignedDuration, Timestamp};
use sparkgate_crds::{Record, Slot, Verdict};
use sparkgate_proto::{ErrorReason, Problem, Run};

pub use cancel::{Cancel, cancel, cancel_now};
pub use launch::{Launch, launch};
pub use status::{Status, number};

use crate::{
    name::{Key, Name},
    text::quoted,
};

/// Keeps a slot far below etcd's limit on an object's size while no leader archives its finished runs.
const MAX_RUNS: usize = 32;

/// What a call led to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub run_id: String,
    pub replayed: bool,
    pub kept: bool,
    /// The reconciler has work to do for the caller.
    pub accepted: bool,
    pub warning: Option<String>,
}

/// Makes room for one more run, and gives its time of acceptance.
fn admit(slot: &mut Slot, limit: usize, now: Timestamp) -> Result<Timestamp, Problem> {
    if slot.runs.len() >= limit {
        return Err(ErrorReason::Overloaded.because("this name gets new runs faster than its old ones are archived"));
    }
    slot.last_accepted_at = now.max(slot.last_accepted_at + SignedDuration::from_millis(1));
    Ok(slot.last_accepted_at)
}

fn new_run(name: &Name, key: &Key, run_id: &str, accepted_at: Timestamp) -> Run {
    Run {
        run_id: run_id.into(),
        namespace: name.namespace.clone(),
        name: name.name.clone(),
        idempotency_key: key.as_str().into(),
        accepted_at,
        ..Run::default()
    }
}

/// Ends a run. The holder may have objects in the making, so only the reconciler can give it its verdict.
/// A run behind the holder has none.
pub fn end(slot: &mut Slot, position: usize, verdict: Verdict, now: Timestamp) {
    if slot.holder() == Some(position) {
        slot.runs[position].stop(verdict, now);
    } else {
        slot.runs[position].finish(verdict, now);
    }
}

/// A cancel without a fence cannot be fenced off.
fn fenced_off(cancel: Option<i64>, run: Option<i64>) -> bool {
    cancel.is_some() && cancel < run
}

/// Which run a call means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Id(String),
    Key(Key),
}

impl Target {
    pub fn is(&self, record: &Record) -> bool {
        match self {
            Self::Id(id) => record.run.run_id == *id,
            Self::Key(key) => record.has_key(key.as_str()),
        }
    }

    pub fn not_found(&self, name: &Name) -> Problem {
        let which = match self {
            Self::Id(id) => format!("id {}", quoted(id)),
            Self::Key(key) => format!("key {}", quoted(key.as_str())),
        };
        ErrorReason::NotFound.because(format!("{name} has no retained run with the {which}"))
    }
}
