//! Bounds for other people's text, before it is stored or sent on.

const MESSAGE_BYTES: usize = 600;

/// At most `limit` bytes of the text, ending in an ellipsis if it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}

/// The text as a run's message: one bounded line, free of control characters.
pub fn brief(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    clip(&words.take(MESSAGE_BYTES).collect::<Vec<_>>().join(" "), MESSAGE_BYTES)
}

/// A caller's value, for an error message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clip(text, 100))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_one_bounded_line() {
        assert_eq!(brief("a\n\tb\u{1b}[31m "), "a b [31m");
        let long = brief(&"é".repeat(10_000));
        assert!(long.len() <= MESSAGE_BYTES && long.ends_with("é…"));
        assert_eq!(brief(&long), long);
    }
}
