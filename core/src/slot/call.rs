//! What Submit, Replace and Cancel have in common.

use jiff::{SignedDuration, Timestamp};
use sparkgate_text::quoted;

use super::Slot;
use crate::{
    name::{Key, Name},
    refusal::{Refusal, RefusalReason},
    run::{Run, Verdict},
};

/// Keeps a slot far below etcd's limit on an object's size while no leader retires its finished runs.
pub const MAX_RUNS: usize = 32;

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
pub fn admit(slot: &mut Slot, limit: usize, now: Timestamp) -> Result<Timestamp, Refusal> {
    if slot.runs.len() >= limit {
        return Err(RefusalReason::Overloaded.because("this name gets new runs faster than its old ones are retired"));
    }
    slot.last_accepted_at = now.max(slot.last_accepted_at + SignedDuration::from_millis(1));
    Ok(slot.last_accepted_at)
}

pub fn new_run(name: &Name, key: &Key, run_id: &str, accepted_at: Timestamp) -> Run {
    Run { id: run_id.into(), name: name.clone(), key: key.clone(), accepted_at, ..Run::default() }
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
pub fn fenced_off(cancel: Option<i64>, run: Option<i64>) -> bool {
    cancel.is_some() && cancel < run
}

/// Which run a call means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunRef {
    Id(String),
    Key(Key),
}

impl RunRef {
    pub fn is(&self, run: &Run) -> bool {
        match self {
            Self::Id(id) => run.id == *id,
            Self::Key(key) => run.has_key(key),
        }
    }

    pub fn not_found(&self, name: &Name) -> Refusal {
        let which = match self {
            Self::Id(id) => format!("id {}", quoted(id)),
            Self::Key(key) => format!("key {}", quoted(key.as_str())),
        };
        RefusalReason::NotFound.because(format!("{name} has no retained run with the {which}"))
    }
}
