//! Turns the tree into JSON. The schema decides each scalar's type, so `3.10` and `no` survive as text.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value};

use super::{
    schema::{Rules, Schema, Shape},
    yaml::{Content, Field, Node},
};
use crate::text::{clip, quoted};

/// Findings past this many are only counted.
const LISTED: usize = 20;

static ANY: Schema = Schema { shape: Shape::Any, rules: None };

/// A bounded list of remarks.
#[derive(Default)]
pub struct Remarks {
    listed: Vec<String>,
    more: usize,
}

impl Remarks {
    fn add(&mut self, remark: impl FnOnce() -> String) {
        if self.listed.len() < LISTED { self.listed.push(remark()) } else { self.more += 1 }
    }

    pub fn into_vec(mut self) -> Vec<String> {
        self.listed.extend((self.more > 0).then(|| format!("and {} more", self.more)));
        self.listed
    }
}

#[derive(Default)]
pub struct Conformer {
    path: String,
    pub violations: Remarks,
    pub unknown_fields: Remarks,
    pub dropped_items: Remarks,
}

impl Conformer {
    /// `None` for a null, and for a violation.
    pub fn value(&mut self, node: &Node, schema: &Schema) -> Option<Value> {
        let value = match (&node.content, &schema.shape) {
            (Content::Null, _) => return None,
            (Content::Scalar { text, plain }, shape) => scalar(text, *plain, shape),
            (Content::List(items), Shape::List(item)) => Some(self.list(items, item)),
            (Content::List(items), Shape::Any) => Some(self.list(items, &ANY)),
            (Content::Map(fields), Shape::Any | Shape::Map(_) | Shape::Object { .. }) => {
                Some(self.map(fields.iter(), node.line, schema))
            }
            _ => None,
        };
        let fault = match &value {
            Some(value) => schema.rules.as_deref().and_then(|rules| broken_rule(value, rules)),
            None => Some(format!("expected {}, found {}", expected(&schema.shape), found(node))),
        };
        if let Some(fault) = fault {
            self.violations.add(|| format!("{} (line {}): {fault}", clip(&self.path, 200), node.line));
        }
        value
    }

    fn within<T>(&mut self, step: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        self.path.push_str(if length == 0 { step.trim_start_matches('.') } else { step });
        let result = work(self);
        self.path.truncate(length);
        result
    }

    fn list(&mut self, items: &[Arc<Node>], schema: &Schema) -> Value {
        let item = |(index, item): (usize, &Arc<Node>)| {
            self.within(&format!("[{index}]"), |this| {
                if matches!(item.content, Content::Null) {
                    this.dropped_items
                        .add(|| format!("{}: dropped an empty item; quote it to keep it", clip(&this.path, 200)));
                }
                this.value(item, schema)
            })
        };
        items.iter().enumerate().filter_map(item).collect()
    }

    pub fn map<'a>(&mut self, fields: impl Iterator<Item = &'a Field> + Clone, line: usize, schema: &Schema) -> Value {
        let mut map = Map::new();
        for Field { key, value, .. } in fields.clone() {
            self.within(&format!(".{}", clip(key, 200)), |this| {
                let schema = match &schema.shape {
                    Shape::Map(item) => item,
                    Shape::Object { fields, open, .. } => fields.get(&**key).map_or_else(
                        || {
                            if !open && !matches!(value.content, Content::Null) {
                                let remark =
                                    || format!("{}: unknown field{}", clip(&this.path, 200), suggestion(key, fields));
                                this.unknown_fields.add(remark);
                            }
                            &ANY
                        },
                        Arc::as_ref,
                    ),
                    _ => &ANY,
                };
                map.extend(this.value(value, schema).map(|value| (key.to_string(), value)));
            });
        }
        if let Shape::Object { required, fields: known, .. } = &schema.shape {
            let given = || fields.clone().filter(|field| !matches!(field.value.content, Content::Null));
            for name in required.iter().filter(|name| given().all(|field| *field.key != ***name)) {
                let typo = given().find(|field| !known.contains_key(&*field.key) && is_close(&field.key, name));
                let typo = typo.map(|field| format!("; is {} on line {} a typo?", quoted(&field.key), field.line));
                self.within(&format!(".{name}"), |this| {
                    this.violations.add(|| {
                        format!("{} (line {line}): required{}", clip(&this.path, 200), typo.unwrap_or_default())
                    });
                });
            }
        }
        map.into()
    }
}

fn scalar(text: &str, plain: bool, shape: &Shape) -> Option<Value> {
    let exact_integer = || text.parse::<i64>().ok().filter(|number| number.to_string() == text).map(Value::from);
    match shape {
        Shape::Text => Some(text.into()),
        Shape::Integer => number(text).filter(Value::is_i64),
        Shape::Number => number(text),
        Shape::Boolean => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => Some(true.into()),
            "false" | "no" | "off" | "n" => Some(false.into()),
            _ => None,
        },
        Shape::IntegerOrText => exact_integer().or_else(|| Some(text.into())),
        // With no type to go by, only what JSON would read the same way is a number or a boolean.
        Shape::Any if plain => {
            let literal = serde_json::from_str::<Value>(text)
                .ok()
                .filter(|value| serde_json::to_string(value).is_ok_and(|spelt| spelt == text));
            literal.or_else(|| Some(text.into()))
        }
        Shape::Any => Some(text.into()),
        Shape::List(_) | Shape::Map(_) | Shape::Object { .. } => None,
    }
}

/// A number as kubectl reads it, where a leading zero means octal. A whole number is always an integer.
fn number(text: &str) -> Option<Value> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let (sign, digits) = (if text.starts_with('-') { "-" } else { "" }, digits.replace('_', ""));
    let in_radix = |(prefix, radix): (&str, u32)| {
        let rest = digits.strip_prefix(prefix).filter(|rest| !rest.starts_with(['-', '+']))?;
        i64::from_str_radix(&format!("{sign}{rest}"), radix).ok()
    };
    if let Some(integer) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)].into_iter().find_map(in_radix) {
        return Some(integer.into());
    }
    let real = format!("{sign}{digits}").parse::<f64>().ok().filter(|real| real.is_finite())?;
    Some(if real.fract() == 0.0 && real.abs() < 9e15 { (real as i64).into() } else { real.into() })
}

fn broken_rule(value: &Value, rules: &Rules) -> Option<String> {
    let shown = || clip(&value.to_string(), 100);
    if !rules.choices.is_empty() && !rules.choices.contains(value) {
        let choices: Vec<String> = rules.choices.iter().map(Value::to_string).collect();
        return Some(format!("{} is not one of {}", shown(), clip(&choices.join(", "), 300)));
    }
    match (value.as_f64(), value.as_str(), rules) {
        (Some(number), _, Rules { minimum: Some(least), .. }) if number < *least => {
            Some(format!("{number} is below {least}"))
        }
        (Some(number), _, Rules { maximum: Some(most), .. }) if number > *most => {
            Some(format!("{number} is above {most}"))
        }
        (_, Some(text), Rules { pattern: Some(pattern), .. }) if !pattern.is_match(text) => {
            Some(format!("{} does not match {pattern}", shown()))
        }
        _ => None,
    }
}

fn expected(shape: &Shape) -> &'static str {
    match shape {
        Shape::Any | Shape::Text => "text",
        Shape::Integer => "an integer",
        Shape::Number => "a number",
        Shape::Boolean => "true or false",
        Shape::IntegerOrText => "an integer or text",
        Shape::List(_) => "a list",
        Shape::Map(_) | Shape::Object { .. } => "a map",
    }
}

fn found(node: &Node) -> String {
    match &node.content {
        Content::Scalar { text, .. } => quoted(text),
        Content::List(_) => "a list".into(),
        Content::Map(_) | Content::Null => "a map".into(),
    }
}

fn distance(typed: &str, known: &str) -> usize {
    strsim::osa_distance(&typed.to_lowercase(), &known.to_lowercase())
}

fn is_close(typed: &str, known: &str) -> bool {
    typed.len() <= known.len() + 3 && distance(typed, known) <= (known.len() / 3).clamp(1, 3)
}

/// A similar name, or the same name one level down, where a lost indentation would have taken it from.
fn suggestion(typed: &str, known: &BTreeMap<String, Arc<Schema>>) -> String {
    let similar = known.keys().filter(|name| is_close(typed, name)).min_by_key(|name| distance(typed, name)).cloned();
    let holds_it =
        |schema: &Schema| matches!(&schema.shape, Shape::Object { fields, .. } if fields.contains_key(typed));
    let nested = known.iter().find(|(_, schema)| holds_it(schema)).map(|(parent, _)| format!("{parent}.{typed}"));
    nested.or(similar).map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
