//! A kept manifest's compressed form.

use std::io::{self, Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, read::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sparkgate_core::run::KeptManifest;

/// More than any two forms of a manifest that passes intake.
const MAX_UNPACKED_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
pub struct Unpacked {
    /// The caller's text.
    pub sent: String,
    /// The object after intake.
    pub prepared: Box<RawValue>,
    /// What profiles have put into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<KeptChange>,
}

#[derive(Serialize, Deserialize)]
pub struct KeptChange {
    pub profile: String,
    pub field: String,
    pub value: String,
    pub overrides: bool,
}

impl Unpacked {
    pub fn pack(&self) -> io::Result<KeptManifest> {
        let (json, mut gzip) = (serde_json::to_vec(self)?, Vec::new());
        // It stops as soon as the result is too large.
        GzEncoder::new(&*json, Compression::default()).take(KeptManifest::MAX_BYTES as u64).read_to_end(&mut gzip)?;
        let packed = BASE64_STANDARD.encode(gzip);
        Ok(if packed.len() > KeptManifest::MAX_BYTES { KeptManifest::TooLarge } else { KeptManifest::InSlot(packed) })
    }

    pub fn unpack(packed: &str) -> io::Result<Self> {
        let (gzip, mut json) = (BASE64_STANDARD.decode(packed).map_err(io::Error::other)?, Vec::new());
        GzDecoder::new(&*gzip).take(MAX_UNPACKED_BYTES).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}
