//! Every way in which a manifest can spell one of Spark's settings.

use serde_json::Value;

use super::spellings::{DYNAMIC, in_conf};
use crate::adapter::{Layout, dotted};

/// A value in a manifest, as text.
#[derive(Clone, Debug)]
pub struct Found {
    pub field: String,
    pub text: String,
}

pub struct Settings<'a> {
    pub manifest: &'a Value,
    pub layout: &'a Layout,
}

pub fn found(field: String, value: &Value) -> Option<Found> {
    let text = if value.is_null() { return None } else { value.as_str().map_or_else(|| value.to_string(), Into::into) };
    (!text.trim().is_empty()).then(|| Found { field, text: text.trim().into() })
}

impl Settings<'_> {
    pub fn at(&self, pointer: &str) -> Option<Found> {
        found(dotted(pointer), self.manifest.pointer(pointer)?)
    }

    fn spelt_plainly(&self, key: &str) -> Vec<Found> {
        let fields = self.layout.settings.iter().filter(|(_, same)| *same == key).map(|(field, _)| field.to_string());
        let is_heeded = |field: &String| {
            !field.starts_with(DYNAMIC) || self.manifest["spec"]["dynamicAllocation"]["enabled"] == true
        };
        fields.filter(is_heeded).chain([in_conf(key)]).filter_map(|pointer| self.at(&pointer)).collect()
    }

    /// As a field, in `sparkConf`, and as a property of the driver's JVM, which Spark reads too.
    pub fn all(&self, key: &str) -> Vec<Found> {
        let (mut all, flag) = (self.spelt_plainly(key), format!("-D{key}="));
        let options =
            ["spark.driver.extraJavaOptions", "spark.driver.defaultJavaOptions"].map(|it| self.spelt_plainly(it));
        for Found { field, text } in options.concat() {
            let text = text.replace(['"', '\''], "");
            let values = text.split_whitespace().filter_map(|word| word.strip_prefix(&flag));
            all.extend(values.map(|value| Found { field: format!("{field} (-D{key})"), text: value.into() }));
        }
        all
    }

    /// The first spelling that turns a switch on, or may.
    pub fn switch(&self, key: &str) -> Option<Found> {
        self.all(key).into_iter().find(|it| !it.text.eq_ignore_ascii_case("false"))
    }
}
