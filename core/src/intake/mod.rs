//! Types and checks a [`Document`] by the schema of the CRD that the cluster has.

mod conform;
mod decodable;
mod scalar;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sparkgate_manifest::Content;
use sparkgate_text::quoted;

use self::conform::Conformer;
use crate::{
    adapter::{drop_reserved, is_reserved_label},
    name::{Name, is_label_key, is_label_value},
    object::FINALIZER,
    refusal::{Refusal, RefusalReason},
};

pub use schema::Schema;
pub use sparkgate_manifest::{Document, MAX_BYTES, decode, too_large};

/// Every stored run repeats its labels.
const MAX_LABEL_BYTES: usize = 8 * 1024;

/// A manifest after intake.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Value,
    pub labels: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

pub fn conform(document: &Document, schema: &Schema, name: &Name, strict: bool) -> Result<Manifest, Refusal> {
    conform_with(Conformer::default(), document, schema, name, strict)
}

/// The same for a manifest that profiles may complete. [`Schema::missing`] says what it still lacks.
pub fn conform_part(document: &Document, schema: &Schema, name: &Name, strict: bool) -> Result<Manifest, Refusal> {
    let mut conformer = Conformer::default();
    conformer.is_part = true;
    conform_with(conformer, document, schema, name, strict)
}

/// Types a piece of a manifest that the API server has stored as JSON. An unknown field is a fault here.
pub fn conform_stored(piece: &Value, schema: &Schema) -> Result<Value, String> {
    let document = Document::read(piece.to_string().as_bytes()).map_err(|error| Refusal::from(error).detail)?;
    let mut conformer = Conformer::default();
    (conformer.is_part, conformer.hides_lines) = (true, true);
    let typed = conformer.value(&document.root, schema).unwrap_or_default();
    let faults = [conformer.violations.into_vec(), conformer.unknown_fields.into_vec()].concat();
    if faults.is_empty() { Ok(typed) } else { Err(faults.join("; ")) }
}

fn conform_with(
    mut conformer: Conformer,
    document: &Document,
    schema: &Schema,
    name: &Name,
    strict: bool,
) -> Result<Manifest, Refusal> {
    let root = &document.root;
    let fields = if let Content::Map(fields) = &root.content { fields.as_slice() } else { &[] };
    conformer.differences = document.differences.clone();
    let mut object = conformer.map(fields.iter().filter(|field| &*field.key != "status"), root.line, schema);
    let mut violations = conformer.violations.into_vec();
    let mut warnings = [document.duplicates.clone().into_vec(), conformer.unknown_fields.into_vec()].concat();
    if strict {
        violations.append(&mut warnings);
    }
    if !violations.is_empty() {
        return Err(Refusal::invalid_manifest(violations.join("; ")));
    }
    warnings.extend(conformer.differences.into_vec());
    let mut given = object["metadata"].take();
    for (field, routed) in [("name", &name.name), ("namespace", &name.namespace)] {
        if let Some(other) = given[field].as_str().filter(|other| other != routed) {
            warnings.push(format!("metadata.{field}: the request's {routed:?} is used in place of {}", quoted(other)));
        }
    }
    // An export's other fields are the API server's own.
    for field in ["generateName", "ownerReferences", "finalizers"] {
        if ![Value::Null, json!(""), json!([]), json!([FINALIZER])].contains(&given[field]) {
            warnings.push(format!("metadata.{field}: dropped, since the gateway alone names and deletes the object"));
        }
    }
    warnings.extend(drop_reserved(&mut given["labels"], is_reserved_label).map(|it| format!("metadata.labels: {it}")));
    let is_ours = |key: &str| key.starts_with("sparkgate.dev/");
    warnings.extend(drop_reserved(&mut given["annotations"], is_ours).map(|it| format!("metadata.annotations: {it}")));
    let labels = labels(&given["labels"])?;
    let mut annotations = given["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    object["metadata"] = json!({"name": name.name, "namespace": name.namespace});
    if !labels.is_empty() {
        object["metadata"]["labels"] = json!(labels);
    }
    if !annotations.is_empty() {
        object["metadata"]["annotations"] = annotations.into();
    }
    Ok(Manifest { object, labels, warnings })
}

pub fn labels(given: &Value) -> Result<BTreeMap<String, String>, Refusal> {
    let pairs = given.as_object().into_iter().flatten();
    let labels: BTreeMap<String, String> =
        pairs.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect();
    if let Some((key, value)) = labels.iter().find(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
        let rule =
            "a name or value has at most 63 letters, digits, '-', '_' and '.', and a letter or digit at each end";
        return Err(Refusal::invalid_manifest(format!(
            "metadata.labels: {}: {} is not a valid label: {rule}",
            quoted(key),
            quoted(value)
        )));
    }
    if labels.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_LABEL_BYTES {
        return Err(RefusalReason::TooLarge.because("metadata.labels: the labels exceed the limit of 8 KiB"));
    }
    Ok(labels)
}

/// What "the same manifest" means. Stored runs hold these hashes, so the recipe must never change.
pub fn hash(object: &Value, schema: &Schema, ttl_seconds: Option<i64>) -> String {
    digest(&schema.essence(object), ttl_seconds)
}

pub fn digest(essence: &Value, ttl_seconds: Option<i64>) -> String {
    hex::encode(Sha256::digest(json!([essence, ttl_seconds]).to_string()))
}

/// Of a body as it was sent, which no CRD has a say in.
pub fn digest_of_text(body: &[u8]) -> String {
    hex::encode(Sha256::digest(body))
}
