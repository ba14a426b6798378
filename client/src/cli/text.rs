//! Makes other people's text safe to print.

/// The text with its control characters spelt out, so that a terminal obeys none.
pub fn inert(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// JSON need escape only the control characters below the space.
pub fn inert_json(json: &str) -> String {
    json.chars().map(|c| if c.is_control() && c > ' ' { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}
