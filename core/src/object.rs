//! The metadata of a Kubernetes object in JSON, and what the gateway puts there.

use serde_json::Value;

/// On an operator's object and on every pod of it: the run that it belongs to.
pub const RUN_ID_LABEL: &str = "sparkgate.dev/run-id";

/// Beside it, from the second attempt on: which of the run's retries it belongs to.
pub const RETRY_LABEL: &str = "sparkgate.dev/retry";

/// On an operator's object until its verdict is stored or a drain has deleted it, so that nobody else's delete goes unseen.
pub const FINALIZER: &str = "sparkgate.dev/verdict";

/// Kubernetes guarantees that the versions of one resource are integers that rise.
pub fn version_of(object: &Value) -> u64 {
    meta(object, "resourceVersion").parse().unwrap_or(0)
}

/// A text field of the object's metadata, or "".
pub fn meta<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

/// The number in a [`RETRY_LABEL`]. The first attempt has no such label, and is 0.
pub fn retry_number(label: Option<&str>) -> usize {
    label.and_then(|number| number.parse().ok()).unwrap_or(0)
}

pub fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}
