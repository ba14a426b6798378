//! The lock on a schedule's name: its recent keys, and the change that is still to be made.

use jiff::{SignedDuration, Timestamp};
use sparkgate_text::quoted;

use super::digest::digest;
use crate::{
    name::Key,
    refusal::{Refusal, RefusalReason},
    site::Site,
};

const MAX_KEYS: usize = 2000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScheduleSlot {
    /// Oldest first.
    pub keys: Vec<UsedKey>,
    /// When a change was last accepted.
    pub accepted_at: Timestamp,
    /// The change last accepted, until it has been made.
    pub change: Option<Change>,
    /// What the change waits for, or why it was given up.
    pub message: Option<String>,
    /// The cluster that the schedule is in.
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UsedKey {
    /// A digest of the key.
    pub key: String,
    /// A digest of what was asked for.
    pub request: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Change {
    /// Marks the operator's object once this change has been written to it.
    pub id: String,
    /// The object to have, as JSON. Without one, the schedule is to be deleted.
    pub manifest: Option<String>,
    pub rollout: Rollout,
    /// A live child has been chosen for draining, so its replacement is due.
    pub drained: bool,
    /// The cluster has refused the manifest. What is left to do is to undo any suspension of ours.
    pub refused: bool,
    /// The caller may create a schedule, but not change one that someone else has created meanwhile.
    pub may_not_update: bool,
    /// The caller may not delete children or their pods, so the change waits for those that appear meanwhile.
    pub may_not_drain: bool,
    /// The schedule stays suspended until then, since a child or a driver may still appear.
    pub quiet_until: Option<Timestamp>,
}

/// Which live children with an outdated template are drained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rollout {
    /// Those that are failing, retrying or `Always`.
    #[default]
    Auto,
    Now,
    /// None.
    Next,
}

impl ScheduleSlot {
    /// Of the forms that a request may have had, the one that this key was used for.
    pub fn as_first_sent(&self, key: &Key, mut forms: impl Iterator<Item = String>) -> Option<String> {
        let used = self.keys.iter().find(|used| used.key == digest(key.as_str()))?;
        forms.find(|form| digest(form) == used.request)
    }

    /// Whether the key has been used for this very request. `request` tells requests apart.
    pub fn is_replay(&self, key: Option<&Key>, request: &str) -> Result<bool, Refusal> {
        let Some((key, wanted)) = key.map(|key| (key, digest(key.as_str()))) else { return Ok(false) };
        match self.keys.iter().find(|used| used.key == wanted) {
            Some(used) if used.request != digest(request) => {
                let detail =
                    format!("the key {} was first used for another request; use a new key", quoted(key.as_str()));
                Err(RefusalReason::IdempotencyKeyReused.because(detail))
            }
            used => Ok(used.is_some()),
        }
    }

    /// Records a change. It takes the place of one that is unfinished, and inherits what that one still owes.
    pub fn accept(
        &mut self,
        key: Option<&Key>,
        request: &str,
        change: Change,
        retention: SignedDuration,
        now: Timestamp,
    ) {
        self.keys.retain(|used| now.duration_since(used.at) < retention);
        self.keys.extend(key.map(|key| UsedKey { key: digest(key.as_str()), request: digest(request), at: now }));
        self.keys.drain(..self.keys.len().saturating_sub(MAX_KEYS));
        let earlier = self.change.take().unwrap_or_default();
        self.change = Some(Change {
            drained: earlier.drained && change.manifest.is_some(),
            quiet_until: earlier.quiet_until,
            ..change
        });
        (self.accepted_at, self.message) = (now, None);
    }
}
