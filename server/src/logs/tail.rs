//! What is stored with a run of its driver's log: the last lines, and the cause of a failure.

use sparkgate_core::cause::Finder;

/// How far from its end a log is read. The noise of a shutdown can bury the cause hundreds of lines up.
pub const LINES_TO_READ: i64 = 3000;
pub const LAST_LINES: usize = 50;
const LAST_BYTES: usize = 6 * 1024;
/// The cause is looked for in this much of each line.
const LINE_BYTES: usize = 2048;

#[derive(Default)]
pub struct Tail {
    bytes: Vec<u8>,
    cut: bool,
    /// The start of the line that has not ended yet.
    line: Vec<u8>,
    finder: Finder,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.cut |= self.bytes.drain(..self.bytes.len().saturating_sub(LAST_BYTES)).len() > 0;
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(&part[..part.len().min(LINE_BYTES - self.line.len())]);
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        // What comes before the first space is the kubelet's timestamp.
        self.finder.push(String::from_utf8_lossy(&self.line).split_once(' ').unwrap_or_default().1);
        self.line.clear();
    }

    /// The last lines, and the summary of the cause.
    pub fn finish(&mut self) -> (Option<String>, Option<String>) {
        self.end_line();
        (self.text(), self.finder.summary().map(Into::into))
    }

    fn text(&self) -> Option<String> {
        // As JSON, a control character or a stray byte would take up to six times the room.
        let is_plain = |c: &char| matches!(c, '\n' | '\t') || !(c.is_control() || *c == char::REPLACEMENT_CHARACTER);
        let text: String = String::from_utf8_lossy(&self.bytes).chars().filter(is_plain).collect();
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let partial = usize::from(self.cut && lines.len() > 1);
        Some(lines[lines.len().saturating_sub(LAST_LINES).max(partial)..].concat()).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_takes_bounded_memory_and_still_gives_its_cause() {
        let mut tail = Tail::default();
        tail.push(b"2026-01-01T00:00:00Z Exception in thread \"main\" a.Huge: ");
        for _ in 0..1000 {
            tail.push(&[b'x'; 32 * 1024]);
            assert!(tail.bytes.len() <= LAST_BYTES && tail.line.len() <= LINE_BYTES);
        }
        let summary = tail.finish().1.unwrap();
        assert!(summary.starts_with("a.Huge: xxx") && summary.len() <= 600);
    }
}
