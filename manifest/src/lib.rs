//! Reads a manifest as people really write it, and finds the one object in it.

mod error;
mod remarks;
mod yaml;

use std::sync::Arc;

use sparkgate_text::clip;

pub use error::{Error, MAX_BYTES, invalid, too_large};
pub use remarks::Remarks;
pub use yaml::{Content, Field, Node};

/// The one object in a request's body.
pub struct Document {
    pub api_version: String,
    pub kind: String,
    pub root: Arc<Node>,
    /// Keys that stand twice in one map.
    pub duplicates: Remarks,
    /// Where kubectl would read the YAML in another way.
    pub differences: Remarks,
}

impl Document {
    pub fn read(body: &[u8]) -> Result<Self, Error> {
        if body.len() > MAX_BYTES {
            return Err(too_large());
        }
        let text = decode(body)?;
        yaml::parse(&text).and_then(Self::only_object).map_err(|mut error| {
            let (Error::Invalid(detail) | Error::TooLarge(detail)) = &mut error;
            detail.extend(likely_cause(&text).map(|cause| format!("; {cause}")));
            error
        })
    }

    fn only_object(yaml::Parsed { documents, duplicates, differences }: yaml::Parsed) -> Result<Self, Error> {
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
        Ok(Self { api_version: field("apiVersion")?, kind: field("kind")?, root, duplicates, differences })
    }
}

/// UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line_of = |wanted: char| text.split_once(wanted).map(|(before, _)| 1 + before.matches('\n').count());
    if let Some(line) = line_of(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
        return Err(invalid(format!("line {line}: not valid {}; save the manifest as UTF-8", encoding.name())));
    }
    // The parser takes a NUL for the end of its input, which would drop the rest unnoticed.
    match line_of('\0') {
        Some(line) => Err(invalid(format!("line {line}: a NUL character; save the manifest as UTF-8"))),
        None => Ok(text.into()),
    }
}

/// A common slip in a text that could not be read, where the parser's own words do not name it.
fn likely_cause(text: &str) -> Option<String> {
    let line_where = |has_it: fn(&str) -> bool| text.lines().position(has_it).map(|index| index + 1);
    let whole = text.trim();
    if let Some(line) = line_where(|line| line.starts_with("```")) {
        Some(format!("line {line} is a Markdown fence, so remove it"))
    } else if whole.starts_with('{') {
        None
    } else if !whole.contains('\n') && whole.contains("apiVersion:") && whole.contains("kind:") {
        Some("the manifest has no line breaks: curl -d removes them, so use --data-binary".into())
    } else {
        line_where(|line| line.trim_start_matches(' ').starts_with('\t') && !line.trim().is_empty())
            .map(|line| format!("line {line} is indented with a tab, and YAML takes only spaces"))
    }
}
