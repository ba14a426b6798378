//! Reads a manifest from a file. The bytes go to the gateway as they are; only the route is worked out here.

use std::{io::Read, path::Path};

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Option<Metadata>,
    items: Option<Vec<Object>>,
}

#[derive(Clone, Default, Deserialize)]
pub struct Metadata {
    pub name: Option<String>,
    pub namespace: Option<String>,
}

pub fn read(file: &Path) -> std::io::Result<Vec<u8>> {
    if file != Path::new("-") {
        return std::fs::read(file);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

/// The first object's name and namespace, or nothing if the manifest cannot be read here.
pub fn metadata(bytes: &[u8]) -> Option<Metadata> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xFE, 0xFF, ..] | [0, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    let documents: Vec<Option<Object>> = serde_saphyr::from_multiple(text.trim_start_matches('\u{feff}')).ok()?;
    let Object { metadata, items } = documents.into_iter().flatten().next()?;
    Some(items.into_iter().flatten().next().map_or(metadata, |item| item.metadata).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_found_in_every_form_that_the_gateway_takes() {
        let plain = "# note\n---\n---\nmetadata: {name: no, namespace: 2026}\n";
        let windows: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let list = r#"{"kind": "List", "metadata": {}, "items": [{"metadata": {"name": "no", "namespace": "2026"}}]}"#;
        for bytes in [plain.as_bytes(), &windows, list.as_bytes()] {
            let found = metadata(bytes).unwrap();
            assert_eq!((found.name.as_deref(), found.namespace.as_deref()), (Some("no"), Some("2026")));
        }
    }
}
