//! Turns the tree into JSON. The schema decides each scalar's type, so `3.10` and `no` survive as text.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Map, Value};
use sparkgate_manifest::{Content, Field, Node, Remarks};
use sparkgate_text::{clip, quoted};

use super::{
    decodable::Form,
    scalar::{respelt_by_kubectl, typed},
    schema::{Rules, Schema, Shape},
};

static ANY: Schema = Schema { shape: Shape::Any, rules: None };

#[derive(Default)]
pub struct Conformer {
    path: String,
    /// It reads part of a manifest, which may lack what is required.
    pub is_part: bool,
    /// Its text is not the one that people wrote, so its lines would mean nothing to them.
    pub hides_lines: bool,
    pub violations: Remarks,
    pub unknown_fields: Remarks,
    /// Where the result is not what kubectl would send, or is likely not what was meant.
    pub differences: Remarks,
}

impl Conformer {
    /// `None` for a null, and for a violation.
    pub fn value(&mut self, node: &Node, schema: &Schema) -> Option<Value> {
        let value = match (&node.content, &schema.shape) {
            (Content::Null, _) => return None,
            (Content::Scalar { text, plain }, _) => self.scalar(text, *plain, schema),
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
            let line = if self.hides_lines { String::new() } else { format!(" (line {})", node.line) };
            self.violations.add(|| format!("{}{line}: {fault}", clip(&self.path, 200)));
        }
        value
    }

    fn scalar(&mut self, text: &str, plain: bool, schema: &Schema) -> Option<Value> {
        let value = typed(text, plain, &schema.shape)?;
        let form = schema.rules.as_ref().and_then(|rules| rules.form);
        let is_quantity = matches!(form, Some(Form::Quantity | Form::RoughQuantity));
        if form == Some(Form::RoughQuantity) && !Form::Quantity.fits(&value) {
            self.differs(format_args!("{} is not {}", quoted(text), Form::Quantity.description()));
        }
        if value.is_string() && plain {
            let is_same_amount = |read: &Value| is_quantity && read.as_f64() == text.parse().ok();
            if let Some(read) = respelt_by_kubectl(text).filter(|read| !is_same_amount(read)) {
                self.differs(format_args!("kept {} as text, where kubectl reads {read}; quote it", quoted(text)));
            }
        } else if value.is_number() && !plain && !is_quantity && matches!(schema.shape, Shape::IntegerOrText) {
            self.differs(format_args!(
                "took {} for a number, where kubectl reads text; remove the quotes",
                quoted(text)
            ));
        }
        Some(value)
    }

    fn differs(&mut self, how: std::fmt::Arguments) {
        self.differences.add(|| format!("{}: {how}", clip(&self.path, 200)));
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
                    this.differs(format_args!("dropped an empty item; quote it to keep it"));
                }
                this.value(item, schema)
            })
        };
        items.iter().enumerate().filter_map(item).collect()
    }

    pub fn map<'a>(&mut self, fields: impl Iterator<Item = &'a Field> + Clone, line: usize, schema: &Schema) -> Value {
        let mut map = Map::new();
        for Field { key, plain, value, .. } in fields.clone() {
            self.within(&format!(".{}", clip(key, 200)), |this| {
                if let Some(read) = plain.then(|| respelt_by_kubectl(key)).flatten() {
                    this.differs(format_args!("kept the key as it is spelt, where kubectl reads {read}; quote it"));
                }
                if matches!((&schema.shape, &value.content), (Shape::Map(_), Content::Null)) {
                    this.differs(format_args!("dropped a key without a value; give it \"\" to keep it"));
                }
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
        if let Shape::Object { required, fields: known, .. } = &schema.shape
            && !self.is_part
        {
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

fn broken_rule(value: &Value, rules: &Rules) -> Option<String> {
    let shown = || clip(&value.to_string(), 100);
    if !rules.choices.is_empty() && !rules.choices.contains(value) {
        let choices: Vec<String> = rules.choices.iter().map(Value::to_string).collect();
        return Some(format!("{} is not one of {}", shown(), clip(&choices.join(", "), 300)));
    }
    if let Some(form) = rules.form.filter(|form| !form.fits(value)) {
        return Some(format!("{} is not {}", shown(), form.description()));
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
