//! Reads a manifest as people really write it. [`Document::read`] finds the one object and its kind;
//! [`Document::conform`] then types and checks it by the schema of the CRD that the cluster has.

mod conform;
mod schema;
#[cfg(test)]
mod tests;
mod yaml;

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sparkgate_proto::{ErrorReason, Problem};

pub use schema::Schema;

use self::{
    conform::Conformer,
    yaml::{Content, Node},
};
use crate::{
    adapter::is_reserved_label,
    name::{Name, is_label_key, is_label_value},
    text::{clip, quoted},
};

pub const MAX_BYTES: usize = 512 * 1024;
/// Every stored run repeats its labels.
const MAX_LABEL_BYTES: usize = 8 * 1024;
const MAX_DETAIL_BYTES: usize = 2000;

pub fn invalid(detail: impl AsRef<str>) -> Problem {
    Problem {
        field: Some("manifest".into()),
        ..ErrorReason::InvalidManifest.because(clip(detail.as_ref(), MAX_DETAIL_BYTES))
    }
}

pub fn too_large() -> Problem {
    ErrorReason::TooLarge.because("the manifest exceeds the limit of 512 KiB")
}

/// The one object in a request's body.
pub struct Document {
    pub api_version: String,
    pub kind: String,
    root: Arc<Node>,
}

/// A manifest after intake.
#[derive(Debug)]
pub struct Manifest {
    pub object: Value,
    pub labels: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Document {
    pub fn read(body: &[u8]) -> Result<Self, Problem> {
        if body.len() > MAX_BYTES {
            return Err(too_large());
        }
        let text = yaml::decode(body)?;
        yaml::parse(&text).and_then(Self::only_object).map_err(|mut problem| {
            let line = text.trim();
            if !line.contains('\n') && line.contains("apiVersion:") && line.contains("kind:") && !line.starts_with('{')
            {
                problem.detail += "; the manifest has no line breaks: curl -d removes them, so use --data-binary";
            }
            problem
        })
    }

    fn only_object(documents: Vec<Arc<Node>>) -> Result<Self, Problem> {
        let items = |document: Arc<Node>| match document.get("items").map(|items| &items.content) {
            Some(Content::List(items)) if document.text_at(&["kind"]).is_some_and(|kind| kind.ends_with("List")) => {
                items.clone()
            }
            _ => vec![document],
        };
        let objects: Vec<Arc<Node>> = documents.into_iter().flat_map(items).collect();
        let root = match objects.as_slice() {
            [] => return Err(invalid("the manifest is empty")),
            [root] => root.clone(),
            several => {
                let named = several.iter().take(20).map(|object| {
                    let name = object.text_at(&["metadata", "name"]).unwrap_or("without a name");
                    format!(
                        "{} {} (line {})",
                        clip(object.text_at(&["kind"]).unwrap_or("object"), 64),
                        clip(name, 64),
                        object.line
                    )
                });
                let named = named.collect::<Vec<_>>().join(", ");
                return Err(invalid(format!(
                    "found {} objects; send one, and apply the others separately: {named}",
                    several.len()
                )));
            }
        };
        let field = |name: &str| {
            let text = root.text_at(&[name]).map(String::from);
            text.ok_or_else(|| invalid(format!("line {}: not a Kubernetes manifest: it has no {name}", root.line)))
        };
        Ok(Self { api_version: field("apiVersion")?, kind: field("kind")?, root })
    }

    pub fn conform(&self, schema: &Schema, name: &Name, strict: bool) -> Result<Manifest, Problem> {
        let fields = if let Content::Map(fields) = &self.root.content { fields.as_slice() } else { &[] };
        let mut conformer = Conformer::default();
        let mut object = conformer.map(fields.iter().filter(|field| &*field.key != "status"), self.root.line, schema);
        let (mut violations, mut warnings) = (conformer.violations.into_vec(), conformer.unknown_fields.into_vec());
        if strict {
            violations.append(&mut warnings);
        }
        if !violations.is_empty() {
            return Err(invalid(violations.join("; ")));
        }
        warnings.extend(conformer.dropped_items.into_vec());
        let given = object["metadata"].take();
        for (field, routed) in [("name", &name.name), ("namespace", &name.namespace)] {
            if let Some(other) = given[field].as_str().filter(|other| other != routed) {
                warnings
                    .push(format!("metadata.{field}: the request's {routed:?} is used in place of {}", quoted(other)));
            }
        }
        let labels = labels(&given["labels"])?;
        let mut annotations = given["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| {
            key != "kubectl.kubernetes.io/last-applied-configuration" && !key.starts_with("sparkgate.dev/")
        });
        object["metadata"] = json!({"name": name.name, "namespace": name.namespace});
        if !labels.is_empty() {
            object["metadata"]["labels"] = json!(labels);
        }
        if !annotations.is_empty() {
            object["metadata"]["annotations"] = annotations.into();
        }
        Ok(Manifest { object, labels, warnings })
    }
}

fn labels(given: &Value) -> Result<BTreeMap<String, String>, Problem> {
    let pairs = given.as_object().into_iter().flatten().filter(|(key, _)| !is_reserved_label(key));
    let labels: BTreeMap<String, String> =
        pairs.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect();
    if let Some((key, value)) = labels.iter().find(|(key, value)| !is_label_key(key) || !is_label_value(value)) {
        let rule =
            "a name or value has at most 63 letters, digits, '-', '_' and '.', and a letter or digit at each end";
        return Err(invalid(format!(
            "metadata.labels: {}: {} is not a valid label: {rule}",
            quoted(key),
            quoted(value)
        )));
    }
    if labels.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_LABEL_BYTES {
        return Err(ErrorReason::TooLarge.because("metadata.labels: the labels exceed the limit of 8 KiB"));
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
