//! What a decision comes to.

use jiff::Timestamp;

use crate::{action::Action, observed::Unreadable, slot::Slot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing to do until something changes, or until this time.
    Wait(Option<Timestamp>),
    /// A read that the decision needs has failed, for this reason.
    Blind(Unreadable),
    /// Check the caches against a live read, then decide again.
    Confirm,
    /// Read the pod of this name, in case it is a stranger, then decide again.
    LookFor(String),
    /// List the Events about the pod with this UID, then decide again.
    ReadEvents(String),
    Store(Slot),
    Act(Action),
}

/// The result of a part of a decision, unless all of it must wait.
pub type Decided<T = ()> = Result<T, Halt>;

/// Why nothing can be decided yet.
pub enum Halt {
    /// A read has failed, for this reason.
    Blind(Unreadable),
    /// How a driver ended will be known by this time.
    Until(Timestamp),
    ReadEvents(String),
}

impl From<Unreadable> for Halt {
    fn from(cause: Unreadable) -> Self {
        Self::Blind(cause)
    }
}

impl From<Halt> for Step {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Blind(cause) => Self::Blind(cause),
            Halt::Until(time) => Self::Wait(Some(time)),
            Halt::ReadEvents(uid) => Self::ReadEvents(uid),
        }
    }
}
