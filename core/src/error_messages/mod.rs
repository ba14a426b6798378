//! What other programs' error messages mean for a run. They give no codes, so we go by their words.

mod meanings;
mod table;
#[cfg(test)]
mod tests;

pub use self::meanings::{Meaning, Topic};
use self::table::Row;

/// The meaning of the topic's first row whose phrases are all in the text, ignoring case. `None` if no row fits.
pub fn meaning(topic: Topic, text: &str) -> Option<Meaning> {
    first_fit(topic, text).map(|&(_, meaning, _)| meaning)
}

fn first_fit(topic: Topic, text: &str) -> Option<&'static Row> {
    let text = text.to_ascii_lowercase();
    table::ROWS.iter().find(|(of, _, phrases)| *of == topic && phrases.iter().all(|&phrase| text.contains(phrase)))
}
