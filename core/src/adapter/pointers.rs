//! Places in a manifest, as JSON pointers.

use serde_json::Value;

use crate::refusal::Refusal;

/// Checks that all there is along this JSON pointer is a map. A lax CRD allows anything.
pub fn check_maps(manifest: &Value, pointer: &str) -> Result<(), Refusal> {
    let ends = pointer.match_indices('/').map(|(at, _)| at).chain([pointer.len()]);
    let is_odd = |path: &&str| manifest.pointer(path).is_some_and(|value| !value.is_object() && !value.is_null());
    match ends.map(|end| &pointer[..end]).find(is_odd) {
        Some(path) => Err(Refusal::invalid_manifest(format!("{}: expected a map", dotted(path)))),
        None => Ok(()),
    }
}

/// A JSON pointer as a path for people.
pub fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}
