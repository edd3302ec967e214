//! Reads bus messages as JSON: one a line, pretty-printed, or in an array.
//!
//! Each object is found by its brackets before serde reads it, so an error skips only that object.

use super::Entry;
use super::scan::Scan;
use crate::message::Message;
use crate::syntax::{Buffer, Decoder, Diagnostic};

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
}

impl JsonReader {
    pub fn new(max_bytes: usize) -> Self {
        JsonReader {
            buffer: Buffer::default(),
            decoder: Decoder::default(),
            max_bytes,
            scan: None,
            in_array: false,
            indent: 0,
            is_in_indent: true,
            searched: 0,
            ended: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], ended: bool) {
        self.decoder.decode(bytes, ended, &mut self.buffer);
        self.ended = ended;
    }

    /// Whether the input starts like JSON. Returns `None` until enough has arrived to tell.
    pub fn is_json(&self) -> Option<bool> {
        let text = self.buffer.unread();
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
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

    pub fn next(&mut self) -> Option<Entry> {
        loop {
            let Some(mut scan) = self.scan.take().or_else(|| self.begin()) else {
                return self.closing_entry();
            };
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
                return Some(self.parse(scan.is_stray).map_or_else(Entry::Diagnostic, Entry::Json));
            }
            end?;
        }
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
        self.decoder.complaint.take().map(Entry::Diagnostic)
    }

    fn parse(&mut self, is_stray: bool) -> Result<Message, Diagnostic> {
        let text = self.buffer.last();
        if is_stray {
            let problem = "this is not a JSON object, but the input began as JSON";
            return Err(self.buffer.diagnose(0..text.trim_ascii_end().len(), problem));
        }
        let error = match serde_json::from_slice(text.trim_ascii_end()) {
            Ok(message) => return Ok(message),
            Err(error) => error,
        };
        let earlier_lines =
            text.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
        let at = earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
        let description = error.to_string();
        let description = description
            .rsplit_once(" at line ")
            .map_or(description.as_str(), |(description, _)| description);
        let problem = match error.classify() {
            serde_json::error::Category::Eof => "this JSON message is cut short".into(),
            serde_json::error::Category::Data => {
                format!("this is not a bus message: {description}")
            }
            _ => format!("this is not valid JSON: {description}"),
        };
        Err(self.buffer.diagnose(at..at + 1, &crate::syntax::shorten(&problem, 300)))
    }
}
