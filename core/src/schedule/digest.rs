//! The short digest by which templates, keys and requests are stored. The recipe must never change.

use sha2::{Digest, Sha256};

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..10])
}
