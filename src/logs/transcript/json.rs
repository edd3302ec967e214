//! Reads bus messages as JSON: one a line, pretty-printed, or in an array.
//!
//! An object that is not one good line is found by its brackets before serde reads it, so an error
//! skips only that object.

use std::ops::Range;

use serde_json::error::Category;

use super::Entry;
use super::scan::Scan;
use crate::message::{Message, long_integers, may_be_rounded, quote_long_integers};
use crate::syntax::{Buffer, Decoder, Diagnostic, Encoding, shorten};

#[derive(Debug)]
pub(super) struct JsonReader {
    buffer: Buffer,
    decoder: Decoder,
    max_bytes: usize,
    scan: Option<Scan>,
    in_array: bool,
    /// The indentation of the current line: the bytes between the last line end and the first
    /// object after it.
    indent: usize,
    /// Whether the reader is still in that indentation.
    is_in_indent: bool,
    /// How many of the unread bytes have already been searched without finding the end of an
    /// object.
    searched: usize,
    ended: bool,
    /// A message that waits while the warning about it is returned.
    ready: Option<Message>,
}

impl JsonReader {
    pub fn new(max_bytes: usize, encoding: Encoding) -> Self {
        JsonReader {
            buffer: Buffer::default(),
            decoder: Decoder::new(encoding),
            max_bytes,
            scan: None,
            in_array: false,
            indent: 0,
            is_in_indent: true,
            searched: 0,
            ended: false,
            ready: None,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], ended: bool) {
        self.decoder.decode(bytes, ended, &mut self.buffer);
        self.ended = ended;
    }

    /// Whether the input starts like JSON. Returns `None` until enough has arrived to tell.
    pub fn is_json(&self) -> Option<bool> {
        let text = self.buffer.unread();
        let opening: Vec<u8> =
            text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2).collect();
        match opening[..] {
            [b'{', b'"'] | [b'[', b'{' | b']'] => Some(true),
            [] | [b'{' | b'['] => None,
            _ => Some(false),
        }
    }

    pub fn line(&mut self) -> u64 {
        self.buffer.line()
    }

    pub fn text(&self) -> String {
        // A string in valid JSON holds no line end, so every line end is between tokens and can be
        // removed.
        String::from_utf8_lossy(self.buffer.last())
            .split(['\n', '\r'])
            .map(str::trim_ascii)
            .collect()
    }

    /// Makes an error that points at the message just returned.
    pub fn diagnose(&mut self, problem: &str) -> Diagnostic {
        self.buffer.diagnose(0..self.buffer.last().len(), problem)
    }

    pub fn next(&mut self) -> Option<Entry> {
        if let Some(message) = self.ready.take() {
            return Some(Entry::Json(message));
        }
        loop {
            let Some(mut scan) = self.scan.take().or_else(|| self.begin()) else {
                return self.closing_entry();
            };
            if scan.at == 0
                && !scan.is_refused
                && let Some(message) = self.parse_line()
            {
                return Some(Entry::Json(message));
            }
            let end = scan.run(self.buffer.unread(), self.ended, self.max_bytes);
            let len = end.unwrap_or(scan.at);
            let is_too_long = len > self.max_bytes && !scan.is_refused;
            if end.is_none() && !is_too_long && !scan.is_refused {
                self.scan = Some(scan);
                return None;
            }
            self.searched = self.searched.max(scan.at);
            self.consume(len);
            self.scan = end.is_none().then(|| scan.refused());
            if is_too_long {
                let problem = format!("this is longer than the limit of {} bytes", self.max_bytes);
                return Some(Entry::Diagnostic(self.buffer.diagnose(0..1, &problem).into_limit()));
            }
            if !scan.is_refused {
                return Some(self.parse(scan.is_stray));
            }
            end?;
        }
    }

    /// The fast path: reads a message that has a line to itself and nothing wrong with it, as most do.
    fn parse_line(&mut self) -> Option<Message> {
        let rest = self.buffer.unread();
        if self.in_array || self.searched > 0 || !rest.starts_with(b"{") {
            return None;
        }
        let end = memchr::memchr(b'\n', &rest[..rest.len().min(self.max_bytes)])?;
        let line = simdutf8::basic::from_utf8(rest[..end].trim_ascii_end()).ok()?;
        let message: Message = serde_json::from_str(line).ok()?;
        if message.content().values().chain(message.metadata().values()).any(may_be_rounded) {
            return None;
        }
        self.consume(line.len());
        Some(message)
    }

    fn consume(&mut self, len: usize) {
        self.buffer.consume(len);
        self.searched = self.searched.saturating_sub(len);
    }

    /// Skips white space, commas and an array's brackets, and begins a scan of whatever follows.
    fn begin(&mut self) -> Option<Scan> {
        loop {
            let first = *self.buffer.unread().first()?;
            match first {
                0xef if self.buffer.skip_byte_order_mark() => continue,
                b'[' if !self.in_array => self.in_array = true,
                b']' if self.in_array => self.in_array = false,
                b' ' | b'\t' | b'\r' | b'\n' | b',' => {}
                _ => {
                    self.is_in_indent = false;
                    return Some(Scan::new(first, self.indent, self.in_array, self.searched > 0));
                }
            }
            if matches!(first, b'\r' | b'\n') {
                self.indent = 0;
                self.is_in_indent = true;
            } else {
                self.indent += usize::from(self.is_in_indent);
            }
            self.consume(1);
        }
    }

    fn closing_entry(&mut self) -> Option<Entry> {
        if !self.ended {
            return None;
        }
        if std::mem::take(&mut self.in_array) {
            let error = self.buffer.diagnose_end("the JSON array is never closed");
            return Some(Entry::Diagnostic(error));
        }
        None
    }

    fn parse(&mut self, is_stray: bool) -> Entry {
        if let Err(error) = self.decoder.check(&mut self.buffer) {
            return Entry::Diagnostic(error);
        }
        let text = self.buffer.last().trim_ascii_end();
        if is_stray {
            let problem = "this is not a JSON object, but the input began as JSON";
            return Entry::Diagnostic(self.buffer.diagnose(0..text.len(), problem));
        }
        let first_long_integer = long_integers(text).next();
        if let Some(span) = first_long_integer
            && let Some(Ok(message)) =
                quote_long_integers(text).map(|it| serde_json::from_slice(&it))
        {
            self.ready = Some(message);
            let problem =
                "this integer does not fit in 64 bits, so its digits are kept as a string";
            return Entry::Diagnostic(self.buffer.diagnose(span, problem).into_warning());
        }
        match serde_json::from_slice(text) {
            Ok(message) => Entry::Json(message),
            Err(error) => {
                let (span, problem) = explain(text, &error);
                Entry::Diagnostic(self.buffer.diagnose(span, &shorten(&problem, 300)))
            }
        }
    }
}

/// Where in `text` an error is, and what it is. It names the key, and any word that is not JSON.
fn explain(text: &[u8], error: &serde_json::Error) -> (Range<usize>, String) {
    let earlier_lines =
        text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let at = earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
    let description = error.to_string();
    let description =
        description.rsplit_once(" at line ").map_or(&*description, |(start, _)| start);
    let mut json = serde_json::Deserializer::from_slice(text);
    let key = match serde_path_to_error::deserialize::<_, Message>(&mut json) {
        Err(error) if !matches!(&*error.path().to_string(), "." | "?") => {
            format!("in `{}`, ", error.path().to_string().trim_end_matches(".?"))
        }
        _ => String::new(),
    };
    let word = word_around(text, at);
    let spelled = String::from_utf8_lossy(&text[word.clone()]);
    let is_bad_value =
        matches!(description, "expected value" | "expected ident" | "invalid number");
    match error.classify() {
        Category::Eof => (at..at + 1, "this JSON message is cut short".into()),
        Category::Data => (at..at + 1, format!("this is not a bus message: {key}{description}")),
        _ if is_bad_value && !word.is_empty() => {
            (word, format!("this is not valid JSON: {key}`{spelled}` is no JSON value"))
        }
        _ => (at..at + 1, format!("this is not valid JSON: {key}{description}")),
    }
}

/// The run of letters, digits and signs at `at`, such as `NaN` or `-Infinity`.
fn word_around(text: &[u8], at: usize) -> Range<usize> {
    let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte);
    let (before, after) = text.split_at(at.min(text.len()));
    let start = before.len() - before.iter().rev().take_while(is_in_word).count();
    start..before.len() + after.iter().take_while(is_in_word).count()
}
