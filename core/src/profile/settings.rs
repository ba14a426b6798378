//! Every way in which a manifest can spell one of Spark's settings.

use serde_json::Value;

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

fn in_conf(key: &str) -> String {
    format!("/spec/sparkConf/{key}")
}

impl Settings<'_> {
    pub fn at(&self, pointer: &str) -> Option<Found> {
        found(dotted(pointer), self.manifest.pointer(pointer)?)
    }

    fn spelt_plainly(&self, key: &str) -> Vec<Found> {
        let fields = self.layout.settings.iter().filter(|(_, same)| *same == key).map(|(field, _)| field.to_string());
        fields.chain([in_conf(key)]).filter_map(|pointer| self.at(&pointer)).collect()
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

/// Takes out of `loser` each setting that `winner` spells in the other way, since the operator would not ask who is to win.
/// Returns the fields of `winner` for which it has done that.
pub fn give_way(loser: &mut Value, winner: &Value, layout: &Layout) -> Vec<String> {
    let spellings = layout.settings.iter().map(|(field, key)| (field.to_string(), in_conf(key)));
    let both_ways = spellings.flat_map(|(field, conf)| [(field.clone(), conf.clone()), (conf, field)]);
    let mut remove = |pointer: &str| {
        let (parent, key) = pointer.rsplit_once('/')?;
        loser.pointer_mut(parent)?.as_object_mut()?.remove(key)
    };
    let beaten = both_ways.filter(|(wins, loses)| winner.pointer(wins).is_some() && remove(loses).is_some());
    beaten.map(|(wins, _)| dotted(&wins)).collect()
}
