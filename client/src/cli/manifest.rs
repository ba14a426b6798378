//! Reads a manifest from a file. The bytes go to the gateway as they are; only the route is worked out here.

use std::{io::Read, path::Path};

use sparkgate_manifest::{Document, Error};
use sparkgate_proto::ErrorReason;

use super::exit::Failure;

pub struct Manifest {
    pub bytes: Vec<u8>,
    pub name: Option<String>,
    pub namespace: Option<String>,
}

pub fn read(file: &Path) -> Result<Manifest, Failure> {
    let mut bytes = Vec::new();
    let (source, outcome) = match file.to_str() {
        Some("-") => ("standard input".into(), std::io::stdin().read_to_end(&mut bytes)),
        _ => (file.display().to_string(), std::fs::File::open(file).and_then(|mut it| it.read_to_end(&mut bytes))),
    };
    outcome.map_err(|error| Failure::Usage(format!("cannot read {source}: {error}")))?;
    let document = Document::read(&bytes).map_err(|error| {
        let reason =
            if matches!(error, Error::TooLarge(_)) { ErrorReason::TooLarge } else { ErrorReason::InvalidManifest };
        Failure::Usage(format!("{source}: {reason}: {error}"))
    })?;
    let metadata = |field: &str| document.root.text_at(&["metadata", field]).map(String::from);
    Ok(Manifest { bytes, name: metadata("name"), namespace: metadata("namespace") })
}
