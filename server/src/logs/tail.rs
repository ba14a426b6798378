//! The end of a log, small enough to store with a run.

pub const LAST_LINES: i64 = 50;
const LAST_BYTES: usize = 6 * 1024;

#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    cut: bool,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.cut |= self.bytes.drain(..self.bytes.len().saturating_sub(LAST_BYTES)).len() > 0;
    }

    pub fn text(&self) -> Option<String> {
        // As JSON, a control character or a stray byte would take up to six times the room.
        let is_plain = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || *c == char::REPLACEMENT_CHARACTER);
        let text: String = String::from_utf8_lossy(&self.bytes).chars().filter(is_plain).collect();
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let partial = usize::from(self.cut && lines.len() > 1);
        Some(lines[lines.len().saturating_sub(LAST_LINES as usize).max(partial)..].concat())
            .filter(|text| !text.is_empty())
    }
}
