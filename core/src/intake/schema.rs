//! A CRD's OpenAPI schema, cut down to what intake needs.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use k8s_openapi::{api::core::v1::PodTemplateSpec, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use regex_lite::Regex;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use super::decodable::Form;
use crate::adapter::{Kind, Language};

/// These bound the search for a manifest's past essence.
const MAX_NEW_DEFAULTS: usize = 16;
const MAX_ESSENCES: usize = 64;

#[derive(Debug, Default)]
pub struct Schema {
    pub shape: Shape,
    pub rules: Option<Box<Rules>>,
}

#[derive(Debug, Default)]
pub enum Shape {
    #[default]
    Any,
    Text,
    Integer,
    Number,
    Boolean,
    /// A port or a count, which can also be a name or a percentage.
    IntegerOrText,
    List(Arc<Schema>),
    /// Any keys, with values of one schema.
    Map(Arc<Schema>),
    /// `open` if the cluster keeps fields that are not listed.
    Object {
        fields: BTreeMap<String, Arc<Schema>>,
        required: Vec<String>,
        open: bool,
    },
}

#[derive(Debug, Default)]
pub struct Rules {
    pub default: Option<Value>,
    pub choices: Vec<Value>,
    pub minimum: Option<f64>,
    pub maximum: Option<f64>,
    pub pattern: Option<Arc<Regex>>,
    pub form: Option<Form>,
}

/// CRDs leave these two undescribed, though the API server and the operators decode them by type.
static METADATA: LazyLock<Arc<Schema>> = LazyLock::new(|| built_in::<ObjectMeta>(None));
static POD_TEMPLATE: LazyLock<Arc<Schema>> = LazyLock::new(|| built_in::<PodTemplateSpec>(Some(Language::Go)));

fn built_in<T: JsonSchema>(language: Option<Language>) -> Arc<Schema> {
    let generator = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true).into_generator();
    Arc::new(
        Reader { partial: true, language, ..Reader::default() }
            .read(generator.into_root_schema_for::<T>().as_value(), ""),
    )
}

impl Schema {
    pub fn of_resource(group: &str, open_api: &Value) -> Self {
        let kind = Kind::all().find(|kind| kind.resource().group == group);
        let language = kind.map_or(Language::Go, |kind| kind.adapter().language());
        let mut schema = Reader { language: Some(language), ..Reader::default() }.read(open_api, "");
        if !matches!(schema.shape, Shape::Object { .. }) {
            schema.shape = Shape::Object { fields: BTreeMap::new(), required: Vec::new(), open: true };
        }
        if let Shape::Object { fields, required, .. } = &mut schema.shape {
            let text = || Arc::new(Self { shape: Shape::Text, rules: None });
            fields.extend([
                ("apiVersion".into(), text()),
                ("kind".into(), text()),
                ("metadata".into(), METADATA.clone()),
            ]);
            fields.remove("status");
            *required = vec!["spec".into()];
        }
        schema
    }

    /// The paths of the required fields that the value lacks.
    pub fn missing(&self, value: &Value) -> Vec<String> {
        let under = |step: String, schema: &Self, value: &Value| {
            let joined = |rest: String| format!("{step}{}{rest}", if rest.starts_with('[') { "" } else { "." });
            Vec::from_iter(schema.missing(value).into_iter().map(joined))
        };
        let nested = |value: &&Value| value.is_object() || value.is_array();
        match (&self.shape, value) {
            (Shape::List(item), Value::Array(items)) => items
                .iter()
                .filter(nested)
                .enumerate()
                .flat_map(|(at, it)| under(format!("[{at}]"), item, it))
                .collect(),
            (Shape::Map(item), Value::Object(map)) => {
                map.iter().filter(|(_, it)| nested(it)).flat_map(|(key, it)| under(key.clone(), item, it)).collect()
            }
            (Shape::Object { fields, required, .. }, Value::Object(map)) => {
                let known =
                    map.iter().filter(|(_, it)| nested(it)).filter_map(|(key, it)| Some((key, fields.get(key)?, it)));
                let deeper = known.flat_map(|(key, schema, it)| under(key.clone(), schema, it));
                required.iter().filter(|name| !map.contains_key(*name)).cloned().chain(deeper).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The value without what says nothing: empty maps, and values that the cluster would fill in by itself.
    pub fn essence(&self, value: &Value) -> Value {
        self.without(value, &mut |_| true)
    }

    /// The same, with every value that is spelt out. No change of a default changes this.
    pub fn spelt_out(&self, value: &Value) -> Value {
        self.without(value, &mut |_| false)
    }

    /// What the essence may have been while some of these fields had no default yet, the likeliest first.
    pub fn past_essences<'a>(&'a self, value: &'a Value) -> impl Iterator<Item = Value> + 'a {
        let mut fields: Vec<usize> = Vec::new();
        let id = |field: &Self| std::ptr::from_ref(field).addr();
        self.without(value, &mut |field| {
            fields.extend(Some(id(field)).filter(|id| !fields.contains(id) && fields.len() < MAX_NEW_DEFAULTS));
            true
        });
        let mut choices: Vec<u32> = (0..1 << fields.len()).collect();
        choices.sort_by_key(|kept| kept.count_ones());
        let keeping = move |kept: u32| {
            self.without(value, &mut |field| {
                fields.iter().position(|it| *it == id(field)).is_none_or(|at| kept & 1 << at == 0)
            })
        };
        choices.into_iter().take(MAX_ESSENCES).map(keeping).chain(std::iter::once_with(|| self.spelt_out(value)))
    }

    fn without(&self, value: &Value, drops: &mut impl FnMut(&Self) -> bool) -> Value {
        let mut value = value.clone();
        self.drop_defaults(&mut value, drops);
        value.sort_all_objects();
        value
    }

    /// `drops` is asked about each field that has its default.
    fn drop_defaults(&self, value: &mut Value, drops: &mut impl FnMut(&Self) -> bool) {
        match (&self.shape, value) {
            (Shape::List(item), Value::Array(items)) => items.iter_mut().for_each(|it| item.drop_defaults(it, drops)),
            (Shape::Map(item), Value::Object(map)) => map.values_mut().for_each(|it| item.drop_defaults(it, drops)),
            (Shape::Object { fields, .. }, Value::Object(map)) => map.retain(|key, value| {
                let Some(field) = fields.get(key) else { return true };
                field.drop_defaults(value, drops);
                let is_empty_map =
                    matches!(field.shape, Shape::Map(_)) && value.as_object().is_some_and(|map| map.is_empty());
                let is_default = field.rules.as_ref().and_then(|rules| rules.default.as_ref()) == Some(value);
                !(is_empty_map || (is_default && drops(field)))
            }),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Reader {
    /// The schema is for a template, in which nothing is required.
    partial: bool,
    /// `None` for the top metadata, of which only text reaches an operator.
    language: Option<Language>,
    patterns: HashMap<String, Option<Arc<Regex>>>,
}

impl Reader {
    /// `field` is the name that the schema stands under.
    fn read(&mut self, schema: &Value, field: &str) -> Schema {
        if let [only] = schema["allOf"].as_array().map_or(&[][..], Vec::as_slice)
            && schema["type"].is_null()
        {
            return self.read(only, field);
        }
        let shape = match schema["type"].as_str() {
            // Only a quantity has a pattern. As text, 1 and "1" are the same request.
            _ if schema["x-kubernetes-int-or-string"] == true && schema["pattern"].is_string() => Shape::Text,
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntegerOrText,
            Some("string") => Shape::Text,
            Some("integer") => Shape::Integer,
            Some("number") => Shape::Number,
            Some("boolean") => Shape::Boolean,
            Some("array") => Shape::List(Arc::new(self.read(&schema["items"], field))),
            Some("object") if schema["additionalProperties"].is_object() => {
                Shape::Map(Arc::new(self.read(&schema["additionalProperties"], field)))
            }
            Some("object") => self.object(schema),
            _ => Shape::Any,
        };
        let pattern = schema["pattern"].as_str().and_then(|pattern| {
            self.patterns.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).ok().map(Arc::new)).clone()
        });
        let has_rules = ["default", "enum", "minimum", "maximum", "pattern"].iter().any(|rule| !schema[rule].is_null());
        let form = self.language.and_then(|language| Form::of(schema, field, language));
        let rules = (has_rules || form.is_some()).then(|| Rules {
            default: schema.get("default").cloned(),
            choices: schema["enum"].as_array().cloned().unwrap_or_default(),
            minimum: schema["minimum"].as_f64(),
            maximum: schema["maximum"].as_f64(),
            pattern,
            form,
        });
        Schema { shape, rules: rules.map(Box::new) }
    }

    fn object(&mut self, schema: &Value) -> Shape {
        let is_open = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
        let properties = &schema["properties"];
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let required =
            required.filter(|name| !self.partial && properties[name]["default"].is_null()).map(Into::into).collect();
        let mut field = |(name, field): (&String, &Value)| {
            let is_pod_template = name == "template" && is_open(field) && field["properties"].is_null();
            (name.clone(), if is_pod_template { POD_TEMPLATE.clone() } else { Arc::new(self.read(field, name)) })
        };
        let fields: BTreeMap<_, _> = properties.as_object().into_iter().flatten().map(&mut field).collect();
        let open = is_open(schema) || schema["additionalProperties"] == true || (self.partial && fields.is_empty());
        Shape::Object { fields, required, open }
    }
}
