//! What a scalar's spelling means, here and to kubectl.

use serde_json::Value;

use super::schema::Shape;

/// `None` if the text cannot be a value of this shape.
pub fn typed(text: &str, plain: bool, shape: &Shape) -> Option<Value> {
    let exact_integer = || text.parse::<i64>().ok().filter(|number| number.to_string() == text).map(Value::from);
    match shape {
        Shape::Text => Some(text.into()),
        Shape::Integer => number(text).filter(Value::is_i64),
        Shape::Number => number(text),
        Shape::Boolean => boolean(text),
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

fn boolean(text: &str) -> Option<Value> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "y" => Some(true.into()),
        "false" | "no" | "off" | "n" => Some(false.into()),
        _ => None,
    }
}

/// What kubectl makes of a scalar without quotes, if that is spelt differently: `3.10` is 3.1, and `no` is false.
pub fn respelt_by_kubectl(text: &str) -> Option<Value> {
    let is_word = || text.len() <= 5 && (text == text.to_uppercase() || text.chars().skip(1).all(char::is_lowercase));
    let read = number(text).or_else(|| is_word().then(|| boolean(text))?)?;
    let spelt = read.to_string();
    (spelt != text).then_some(read)
}
