//! Merges one piece of a profile into a manifest.

use serde_json::Value;

/// A field that the piece has set, and whether it had another value.
pub type Merged = (String, Value, bool);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// It fills in what the manifest lacks.
    Default,
    Override,
}

/// The items of these lists merge field by field. An item of any other list is taken whole, since half a volume or a
/// variable with two sources would be invalid.
const CONTAINERS: [&str; 3] = ["containers", "initContainers", "sidecars"];

pub fn merge(manifest: &mut Value, piece: &Value, layer: Layer) -> Vec<Merged> {
    let mut merger = Merger { layer, merged: Vec::new() };
    merger.value(manifest, piece, "", "");
    merger.merged
}

struct Merger {
    layer: Layer,
    merged: Vec<Merged>,
}

impl Merger {
    /// `field` is the last step of `path`.
    fn value(&mut self, own: &mut Value, given: &Value, path: &str, field: &str) {
        if own.is_null() && given.as_object().is_some_and(|map| !map.is_empty()) {
            *own = Value::Object(Default::default());
        }
        match (&mut *own, given) {
            (_, Value::Null) => {}
            (Value::Object(own), Value::Object(given)) => {
                for (key, given) in given.iter().filter(|(_, value)| !value.is_null()) {
                    let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                    self.value(own.entry(key).or_insert(Value::Null), given, &path, key);
                }
            }
            (Value::Array(own), Value::Array(given)) if is_named(own, given, field) => {
                self.named(own, given, path, field)
            }
            _ => self.whole(own, given, path),
        }
    }

    fn whole(&mut self, own: &mut Value, given: &Value, path: &str) {
        if own.is_null() || (self.layer == Layer::Override && own != given) {
            self.merged.push((path.into(), given.clone(), !own.is_null()));
            *own = given.clone();
        }
    }

    /// The manifest's items keep their order. They come first, since Spark takes a template's first container for its own.
    /// But a default variable goes before them, where they can refer to it.
    fn named(&mut self, own: &mut Vec<Value>, given: &[Value], path: &str, field: &str) {
        let (key, mut added) = (key_of(field), Vec::new());
        for item in given {
            let path = format!("{path}[{}]", item[key].as_str().map_or_else(|| item[key].to_string(), Into::into));
            if own.iter().all(|it| it[key] != item[key]) {
                self.merged.push((path, item.clone(), false));
                added.push(item.clone());
                continue;
            }
            for same in own.iter_mut().filter(|it| it[key] == item[key]) {
                if CONTAINERS.contains(&field) {
                    self.value(same, item, &path, "")
                } else {
                    self.whole(same, item, &path)
                }
            }
        }
        let at = if self.layer == Layer::Default && field == "env" { 0 } else { own.len() };
        own.splice(at..at, added);
    }
}

fn key_of(list: &str) -> &'static str {
    match list {
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "ports" => "containerPort",
        _ => "name",
    }
}

fn is_named(own: &[Value], given: &[Value], field: &str) -> bool {
    own.iter().chain(given).all(|item| item.get(key_of(field)).is_some_and(|key| !key.is_null()))
}
