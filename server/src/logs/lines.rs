//! Splits a timestamped log into pieces, each with the position after it, in constant memory.
//!
//! A position names a line by its timestamp, and not by an offset, which rotation would shift. Resuming
//! looks for that very line, because a container's two streams can be a little out of order.

use std::{fmt, io, str::FromStr};

use futures::{Stream, StreamExt};
use jiff::{SignedDuration, Timestamp};

/// A log in the kubelet's format, or why it broke off.
pub type Raw = futures::stream::BoxStream<'static, io::Result<bytes::Bytes>>;

/// An unfinished line is held back up to this size, and pieces are about this large.
const PIECE_BYTES: usize = 32 * 1024;
/// The most that the timestamp of a line takes.
pub const STAMP_BYTES: usize = 40;
/// A line this much later than the wanted one shows that rotation has removed it.
const DISORDER: SignedDuration = SignedDuration::from_millis(50);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub time: Timestamp,
    /// Which of the adjacent lines with that timestamp, from 1.
    ordinal: u64,
    /// How many of the line's bytes have been sent.
    sent: u64,
}

/// A position in one attempt's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub run_id: String,
    pub execution: i32,
    pub position: Position,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { time, ordinal, sent } = self.position;
        write!(f, "{}.{}.{}.{ordinal}.{sent}", self.run_id, self.execution, time.as_nanosecond().max(0))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct InvalidCursor;

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let (run_id, text) = text.split_once('.').ok_or(InvalidCursor)?;
        let numbers: Vec<u64> =
            text.split('.').take(5).map(str::parse).collect::<Result<_, _>>().or(Err(InvalidCursor))?;
        let [execution, nanos, ordinal, sent] = numbers[..] else { return Err(InvalidCursor) };
        let time = Timestamp::from_nanosecond(nanos.into()).or(Err(InvalidCursor))?;
        Ok(Self {
            run_id: run_id.into(),
            execution: execution.try_into().or(Err(InvalidCursor))?,
            position: Position { time, ordinal, sent },
        })
    }
}

/// Where in a source the output begins.
#[derive(Clone, Copy, Debug)]
pub enum Start {
    AfterLines(u64),
    After(Position),
}

#[derive(Debug)]
pub struct Piece {
    pub bytes: Vec<u8>,
    pub end: Position,
}

/// The log from `start` on. `stamped` keeps the timestamps. If the source breaks off in mid-line, the part
/// that was held back is dropped, since resuming reads it again.
pub fn pieces(mut raw: Raw, start: Start, stamped: bool) -> impl Stream<Item = io::Result<Piece>> {
    async_stream::try_stream! {
        let mut splitter = Splitter { start: Some(start), stamped, ..Splitter::default() };
        while let Some(bytes) = raw.next().await {
            for part in bytes?.chunks(PIECE_BYTES) {
                splitter.feed(part);
                if let Some(piece) = splitter.take() {
                    yield piece;
                }
            }
        }
        splitter.emit(splitter.pending.len());
        if let Some(piece) = splitter.take() {
            yield piece;
        }
    }
}

#[derive(Default)]
struct Splitter {
    /// `None` once it has been reached.
    start: Option<Start>,
    stamped: bool,
    /// The current line's bytes that have not been dealt with.
    pending: Vec<u8>,
    in_line: bool,
    lines: u64,
    at: Position,
    ready: Vec<u8>,
    ready_end: Position,
}

impl Splitter {
    fn feed(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.emit(self.pending.len());
                self.in_line = false;
            } else if self.pending.len() > PIECE_BYTES {
                // Never in the middle of a character.
                let tail = self.pending.iter().rev().take(4).position(|byte| byte & 0xC0 != 0x80);
                self.emit(self.pending.len() - tail.map_or(0, |continuations| continuations + 1));
            }
        }
    }

    /// Deals with the first `length` pending bytes.
    fn emit(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        let stamp = if self.in_line { 0 } else { self.begin_line() };
        let (before, text) = (self.at.sent, &self.pending[stamp..length]);
        self.at.sent += text.len() as u64;
        let skipped = match self.start {
            Some(Start::AfterLines(count)) if self.lines <= count => text.len(),
            Some(Start::After(wanted)) if (wanted.time, wanted.ordinal) == (self.at.time, self.at.ordinal) => {
                self.start.take_if(|_| self.at.sent >= wanted.sent);
                wanted.sent.saturating_sub(before).min(text.len() as u64) as usize
            }
            Some(Start::After(wanted)) if self.at.time.duration_since(wanted.time) <= DISORDER => text.len(),
            _ => {
                self.start = None;
                0
            }
        };
        if skipped < text.len() {
            let from = if self.stamped && skipped == 0 { 0 } else { stamp + skipped };
            self.ready.extend_from_slice(&self.pending[from..length]);
            self.ready_end = self.at;
        }
        self.pending.drain(..length);
    }

    /// Reads the line's timestamp, and returns its length. A line without one belongs with the one before.
    fn begin_line(&mut self) -> usize {
        let space = self.pending.iter().take(STAMP_BYTES).position(|byte| *byte == b' ');
        let stamp =
            space.and_then(|space| Some((space + 1, str::from_utf8(&self.pending[..space]).ok()?.parse().ok()?)));
        let (length, time) = stamp.unwrap_or((0, self.at.time));
        self.at = Position { time, ordinal: if time == self.at.time { self.at.ordinal + 1 } else { 1 }, sent: 0 };
        (self.in_line, self.lines) = (true, self.lines + 1);
        length
    }

    fn take(&mut self) -> Option<Piece> {
        (!self.ready.is_empty()).then(|| Piece { bytes: std::mem::take(&mut self.ready), end: self.ready_end })
    }
}

#[cfg(test)]
mod tests {
    use futures::{executor::block_on_stream, stream};
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    /// Reads `raw` in chunks of a size, as a connection that breaks after `limit` bytes.
    fn read(raw: &str, size: usize, limit: usize, start: Start, stamped: bool) -> Vec<Piece> {
        let chunks = raw.as_bytes()[..limit.min(raw.len())].chunks(size).map(|chunk| Ok(chunk.to_vec().into()));
        let source: Vec<_> = chunks.chain((limit < raw.len()).then(|| Err(io::Error::other("cut")))).collect();
        block_on_stream(pieces(stream::iter(source).boxed(), start, stamped).boxed()).flatten().collect()
    }

    fn text(pieces: &[Piece]) -> String {
        pieces.iter().map(|piece| str::from_utf8(&piece.bytes).unwrap()).collect()
    }

    /// Lines with timestamps that repeat or step back a little, some far longer than a piece.
    fn logs() -> impl Strategy<Value = (String, String)> {
        let line = (
            prop_oneof![Just(0i64), Just(-3), Just(10), Just(1_000_000_000)],
            "[a-zé😀 ]{0,9}",
            prop_oneof![9 => Just(1usize), 1 => Just(9000)],
        );
        (prop::collection::vec(line, 1..12), any::<bool>()).prop_map(|(lines, unfinished)| {
            let (mut nanos, mut latest, mut raw, mut plain) =
                (0, 1_700_000_000_000_000_000i64, String::new(), String::new());
            for (step, words, times) in lines {
                latest += step.max(0) + 100;
                nanos = if step == 0 && nanos > 0 { nanos } else { latest + step.min(0) * 50 };
                let line = words.repeat(times) + "x\n";
                raw += &format!("{} {line}", Timestamp::from_nanosecond(nanos.into()).unwrap());
                plain += &line;
            }
            (raw[..raw.len() - usize::from(unfinished)].into(), plain[..plain.len() - usize::from(unfinished)].into())
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_log_cut_anywhere_resumes_with_no_gap_and_no_repeat((raw, plain) in logs(), size in 7..70_000usize, cut in 0.0..1.0f64, stamped: bool) {
            let first = read(&raw, size, (raw.len() as f64 * cut) as usize, Start::AfterLines(0), stamped);
            let cursor = first.last().map(|piece| Cursor { run_id: "a-b".into(), execution: 1, position: piece.end }.to_string().parse::<Cursor>().unwrap());
            let rest = read(&raw, size / 2 + 1, usize::MAX, cursor.map_or(Start::AfterLines(0), |cursor| Start::After(cursor.position)), stamped);
            prop_assert!(text(&first) + &text(&rest) == if stamped { raw } else { plain }, "a gap or a repeat");
            prop_assert!(first.iter().chain(&rest).all(|piece| piece.bytes.len() <= 2 * PIECE_BYTES));
        }

        #[test]
        fn any_cursor_is_read_or_refused(text in "[0-9.-]{0,60}") {
            prop_assert!(text.parse::<Cursor>().into_iter().all(|cursor| cursor.to_string().parse() == Ok(cursor.clone())));
        }
    }

    #[test]
    fn a_position_that_rotation_has_removed_resumes_at_what_is_left() {
        let end = read("2026-01-01T00:00:00Z old\n", 99, 99, Start::AfterLines(0), false)[0].end;
        assert_eq!(
            text(&read("2026-01-01T00:00:01Z new\nno stamp\n", 99, 99, Start::After(end), false)),
            "new\nno stamp\n"
        );
    }
}
