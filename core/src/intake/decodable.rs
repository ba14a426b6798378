//! What an operator's types demand beyond its CRD.
//!
//! An operator decodes all its objects from one list and one watch. A single value that does not fit its type makes
//! both fail, and from then on it sees no new job of any tenant. The API server does not look for such values.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::adapter::Language;

/// Fields that hold a quantity, or a map of them, in Kubernetes' own types. A schema cannot tell them from ports.
const QUANTITIES: [&str; 10] = [
    "capacity",
    "allocatedResources",
    "tolerance",
    "limits",
    "requests",
    "overhead",
    "sizeLimit",
    "divisor",
    "value",
    "averageValue",
];

/// The fields that have 64 bits in Kubernetes' own types.
const LONGS: [&str; 10] = [
    "activeDeadlineSeconds",
    "deletionGracePeriodSeconds",
    "expirationSeconds",
    "fsGroup",
    "generation",
    "runAsGroup",
    "runAsUser",
    "supplementalGroups",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
];

/// Go takes no fraction in an exponent, and computes a huge one for hours.
static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ *[+-]?(\d{1,64}(\.\d{0,64})?|\.\d{1,64})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,3})? *$")
});
/// Such as `4g`. Java reads it, and Spark overwrites the resources in which people write it.
static AMOUNT_AND_UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\d.]{1,64} ?[A-Za-z]{1,8}$"));
static TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// If the value is an integer, it has 32 bits.
    Int32,
    Quantity,
    /// A quantity whose unit may be wrong.
    RoughQuantity,
    Time,
}

impl Form {
    /// `field` is the name that the value stands under, or that its list or map does.
    pub fn of(schema: &Value, field: &str, language: Language) -> Option<Self> {
        if schema["x-kubernetes-int-or-string"] == true {
            let is_quantity =
                schema["pattern"].as_str().is_some_and(|it| it.contains("KMGTPE")) || QUANTITIES.contains(&field);
            let quantity = if language == Language::Java { Self::RoughQuantity } else { Self::Quantity };
            return Some(if is_quantity { quantity } else { Self::Int32 });
        }
        let is_long = || LONGS.contains(&field) || field.contains("Millis") || field.starts_with("maxRestart");
        match (schema["type"].as_str()?, schema["format"].as_str()) {
            ("integer", Some("int32")) => Some(Self::Int32),
            ("integer", None) if language == Language::Java && !is_long() => Some(Self::Int32),
            ("string", Some("date-time")) => Some(Self::Time),
            _ => None,
        }
    }

    pub fn fits(self, value: &Value) -> bool {
        match (self, value.as_str()) {
            (Self::Int32, _) => value.as_i64().is_none_or(|number| i32::try_from(number).is_ok()),
            (Self::Quantity, text) => text.is_none_or(|text| QUANTITY.is_match(text)),
            (Self::RoughQuantity, text) => {
                Self::Quantity.fits(value) || text.is_some_and(|it| AMOUNT_AND_UNIT.is_match(it))
            }
            (Self::Time, text) => {
                text.is_some_and(|text| TIME.is_match(text) && text.parse::<jiff::Timestamp>().is_ok())
            }
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Int32 => "between -2147483648 and 2147483647",
            Self::Quantity | Self::RoughQuantity => "a quantity, such as 4Gi, 4G or 500m",
            Self::Time => "a time, such as 2026-01-31T06:00:00Z",
        }
    }
}
