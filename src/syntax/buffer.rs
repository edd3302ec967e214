//! The unread part of a stream, with the line and column at which it starts.

use std::ops::Range;

use super::diagnostic::{Details, Diagnostic, Printable};
use super::lexical::{is_line_end, starts_character};

/// How many bytes an excerpt shows on each side of an error.
const CONTEXT: usize = 60;
/// Consumed bytes past this are worth freeing, even though the unread ones then have to be moved.
const WORTH_FREEING: usize = 128 << 10;
/// The decoder drops the one at a file's start. Others come from files that were joined together.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Stands in for bytes that do not decode. UTF-8 never has it, so what holds it is refused.
pub(super) const BAD_BYTE: u8 = 0xff;

/// A position in the stream, as counts of lines and characters. It is updated only on demand.
#[derive(Clone, Copy, Debug, Default)]
struct Position {
    lines: u64,
    characters: u64,
    /// The last three bytes counted. They are kept because a line end or a byte-order mark may be
    /// split between two calls.
    recent: [u8; 3],
}

impl Position {
    fn advance(&mut self, bytes: &[u8]) {
        let mut last_line = bytes;
        if let Some(end) = memchr::memrchr2(b'\n', b'\r', bytes) {
            let feeds = memchr::memchr_iter(b'\n', bytes).count();
            let returns = memchr::memchr_iter(b'\r', bytes);
            let lone_returns = returns.filter(|at| bytes.get(at + 1) != Some(&b'\n')).count();
            let counted_before = self.recent[2] == b'\r' && bytes[0] == b'\n';
            self.lines += (feeds + lone_returns - usize::from(counted_before)) as u64;
            self.characters = 0;
            self.recent = [0, 0, bytes[end]];
            last_line = &bytes[end + 1..];
        }
        for &byte in last_line {
            self.recent = [self.recent[1], self.recent[2], byte];
            self.characters += u64::from(starts_character(byte));
            self.characters -= u64::from(self.recent == BYTE_ORDER_MARK);
        }
    }
}

/// Input that is consumed in *pieces*, such as one message or one line. The last piece stays
/// available, so that a diagnostic can point into it.
#[derive(Debug, Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    /// Where the unread bytes start.
    start: usize,
    /// The length of the piece that was consumed last.
    last: usize,
    /// The offset in `bytes` that `position` describes. It is never after the start of the last
    /// piece.
    counted: usize,
    position: Position,
}

impl Buffer {
    pub fn extend(&mut self, more: &[u8]) {
        self.last = 0;
        // Consumed bytes are dropped only once they are an eighth of the buffer. That keeps the
        // total cost of moving the rest linear.
        if self.start > CONTEXT && self.start >= self.bytes.len() / 8 {
            self.drop_consumed();
        }
        self.bytes.extend_from_slice(more);
    }

    fn drop_consumed(&mut self) {
        self.count_to(self.start);
        let consumed = self.start.saturating_sub(CONTEXT);
        self.bytes.drain(..consumed);
        self.start -= consumed;
        self.counted -= consumed;
    }

    /// Frees spare memory, if there is little left to read beside what has been consumed.
    pub fn release(&mut self) {
        let unread = self.unread().len();
        if unread <= CONTEXT || self.start > WORTH_FREEING.max(unread) {
            self.last = 0;
            self.drop_consumed();
            self.bytes.shrink_to(512);
        }
    }

    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    pub fn consume(&mut self, len: usize) {
        self.start += len;
        self.last = len;
    }

    /// The piece that was consumed last. It is available until the buffer is extended.
    pub fn last(&self) -> &[u8] {
        &self.bytes[self.start - self.last..self.start]
    }

    /// The piece that was consumed last, and all that has arrived after it.
    pub fn last_and_unread(&self) -> &[u8] {
        &self.bytes[self.start - self.last..]
    }

    fn count_to(&mut self, offset: usize) {
        self.position.advance(&self.bytes[self.counted..offset]);
        self.counted = offset;
    }

    /// Consumes a byte-order mark, which takes up no column.
    pub fn skip_byte_order_mark(&mut self) -> bool {
        let found = self.unread().starts_with(BYTE_ORDER_MARK);
        if found {
            self.start += BYTE_ORDER_MARK.len();
            self.last = 0;
        }
        found
    }

    /// The line on which the last piece starts.
    pub fn line(&mut self) -> u64 {
        self.count_to(self.start - self.last);
        self.position.lines + 1
    }

    /// An error about `span` of the last piece.
    pub fn diagnose(&mut self, span: Range<usize>, problem: &str) -> Diagnostic {
        self.count_to(self.start - self.last);
        self.diagnose_counted(span, problem)
    }

    /// As `diagnose`, but quick only if the lines before the last piece have been counted.
    pub fn diagnose_counted(&self, span: Range<usize>, problem: &str) -> Diagnostic {
        let (piece, end) = (self.start - self.last, self.start);
        self.describe((piece + span.start).min(end)..(piece + span.end).min(end), end, problem)
    }

    /// A buffer that has only the last piece, at the same line and column.
    pub fn copy_of_last(&mut self) -> Buffer {
        self.count_to(self.start - self.last);
        let (bytes, last) = (self.last().to_vec(), self.last);
        Buffer { bytes, start: last, last, counted: 0, position: self.position }
    }

    /// An error about the end of what has arrived.
    pub fn diagnose_end(&self, problem: &str) -> Diagnostic {
        let end = self.bytes.len();
        let mut diagnostic = self.describe(end..end, end, problem);
        diagnostic.0.excerpt = Default::default();
        diagnostic
    }

    fn describe(&self, span: Range<usize>, end: usize, problem: &str) -> Diagnostic {
        let mut position = self.position;
        position.advance(&self.bytes[self.counted..span.start]);
        let before = &self.bytes[span.start.saturating_sub(CONTEXT)..span.start];
        let before = before.rsplit(|&byte| is_line_end(byte)).next().unwrap_or_default();
        let rest = &self.bytes[span.start..end.min(span.start + 2 * CONTEXT)];
        let rest = rest.split(|&byte| is_line_end(byte)).next().unwrap_or_default();
        let marked = (span.len().min(CONTEXT)..rest.len()).find(|&at| starts_character(rest[at]));
        let (marked, after) = rest.split_at(marked.unwrap_or(rest.len()));
        let mut excerpt = [before, marked, after].map(show);
        if before.len() == CONTEXT {
            excerpt[0].insert_str(0, "...");
        }
        if rest.len() == 2 * CONTEXT {
            excerpt[2].push_str("...");
        }
        Diagnostic(Box::new(Details {
            problem: Printable(problem).to_string(),
            line: position.lines + 1,
            column: position.characters + 1,
            excerpt,
            ..Details::default()
        }))
    }
}

fn show(bytes: &[u8]) -> String {
    // An excerpt may begin or end within a character, and such a part is left out.
    let mark = |invalid: &[u8]| if invalid == [BAD_BYTE] { "\u{fffd}" } else { "" };
    let whole: String =
        bytes.utf8_chunks().flat_map(|it| [it.valid(), mark(it.invalid())]).collect();
    Printable(&whole.replace('\t', " ").replace('\u{feff}', "")).to_string()
}
