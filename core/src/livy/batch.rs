//! A batch's id and state. The id is in the application's name, so nothing else has to be stored to find it.

use sha2::{Digest, Sha256};

use crate::{name::Key, run::State};

const PREFIX: &str = "livy-";
/// What JSON's readers take without rounding.
const ID_BITS: u32 = 53;

/// One key means one id on every replica, so a repeated POST meets the first in its slot. The recipe must never change.
pub fn id_for(key: &Key) -> u64 {
    let digest = Sha256::digest(key.as_str());
    digest[..8].iter().fold(0, |id, byte| id << 8 | u64::from(*byte)) >> (64 - ID_BITS)
}

pub fn name_of(id: u64) -> String {
    format!("{PREFIX}{id}")
}

pub fn id_of(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX)?.parse().ok().filter(|id| name_of(*id) == name)
}

pub fn state_of(state: State) -> &'static str {
    match state {
        State::Pending | State::Queued => "not_started",
        State::Starting => "starting",
        State::Running => "running",
        State::Stopping => "shutting_down",
        State::Succeeded => "success",
        State::Failed => "dead",
        State::Cancelled | State::Replaced => "killed",
    }
}
