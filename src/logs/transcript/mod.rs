//! Files of messages: KQML, JSON and TRIPS logs.

mod json;
mod scan;

use std::io::{self, Read};

use crate::message::Message;
use crate::syntax::{self, Diagnostic, ExprBuf, Performative, Reader};
use json::JsonReader;

const CHUNK_BYTES: usize = 64 << 10;

/// One item of a [`Transcript`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Entry {
    /// A KQML message.
    Kqml(Performative),
    /// A bus message that was written as JSON.
    Json(Message),
    /// An expression, if the reader is one of [`expressions`](Reader::expressions).
    Expr(ExprBuf),
    /// A comment or other text between messages.
    Text(String),
    /// An error, for which one message was skipped, or a warning.
    Diagnostic(Diagnostic),
}

/// Reads a file of any size, as KQML, a TRIPS log, or JSON, whichever it turns out to be.
///
/// ```
/// use kqml::transcript::{Entry, Transcript};
///
/// let mut transcript = Transcript::new("(tell :content (price jet 120))".as_bytes());
/// assert!(matches!(transcript.next(), Some(Ok(Entry::Kqml(_)))));
/// assert!(transcript.next().is_none());
/// ```
#[derive(Debug)]
pub struct Transcript<R> {
    input: R,
    chunk: Box<[u8]>,
    kqml: Reader,
    /// The JSON reader. It also detects the format, and is dropped if the input is not JSON.
    json: Option<JsonReader>,
    /// The bytes read while the format was still unknown.
    opening: Option<Vec<u8>>,
    ended: bool,
    /// Points at the last message, once the reader has had to let go of its text.
    last_place: Option<Diagnostic>,
}

impl<R: Read> Transcript<R> {
    /// Reads `input` with the default limits.
    pub fn new(input: R) -> Self {
        Self::with_reader(input, Reader::file())
    }

    /// Reads `input` with the limits and options of `reader`.
    pub fn with_reader(input: R, reader: Reader) -> Self {
        Transcript {
            input,
            chunk: vec![0; CHUNK_BYTES].into(),
            json: Some(JsonReader::new(reader.max_bytes(), reader.file_encoding())),
            kqml: reader,
            opening: Some(Vec::new()),
            ended: false,
            last_place: None,
        }
    }

    /// The KQML reader, which has details of the entry just returned. It is `None` for JSON input.
    pub fn reader(&mut self) -> Option<&mut Reader> {
        self.json.is_none().then_some(&mut self.kqml)
    }

    /// The line on which the entry just returned starts.
    pub fn line(&mut self) -> u64 {
        self.json.as_mut().map_or_else(|| self.kqml.line(), JsonReader::line)
    }

    /// The JSON of the entry just returned, as it was written but on one line.
    pub fn json_text(&self) -> Option<String> {
        self.json.as_ref().map(JsonReader::text)
    }

    /// Turns an error about the message just returned into a diagnostic that has the message's
    /// position.
    pub fn diagnose(&mut self, error: &impl std::fmt::Display) -> Diagnostic {
        match &mut self.json {
            Some(json) => json.diagnose(&error.to_string()),
            None => match &self.last_place {
                Some(place) => place.clone().with_problem(&error.to_string()),
                None => self.kqml.diagnose(&error.to_string()),
            },
        }
    }

    /// Whether the input's end had been reached when the entry just returned was read.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn read_whole_logs(&mut self) {
        self.kqml.read_whole_logs();
    }

    /// The comment on the line of the KQML message just returned. It is still returned as text.
    pub(crate) fn comment_after(&mut self) -> io::Result<Option<&str>> {
        while self.kqml.comment_after().is_none() {
            self.last_place.get_or_insert_with(|| self.kqml.diagnose(""));
            self.fill()?;
        }
        Ok(self.kqml.comment_after().and_then(|comment| std::str::from_utf8(comment).ok()))
    }

    fn fill(&mut self) -> io::Result<()> {
        let len = loop {
            match self.input.read(&mut self.chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read.inspect_err(|_| self.ended = true)?,
            }
        };
        self.ended = len == 0;
        let bytes = &self.chunk[..len];
        let Some(json) = &mut self.json else {
            self.kqml.feed(bytes);
            if self.ended {
                self.kqml.finish();
            }
            return Ok(());
        };
        json.feed(bytes, self.ended);
        if let Some(opening) = &mut self.opening {
            opening.extend_from_slice(bytes);
            match json.is_json().or((self.ended || opening.len() > CHUNK_BYTES).then_some(false)) {
                None => return Ok(()),
                Some(true) => {}
                Some(false) => {
                    self.kqml.feed(opening);
                    self.json = None;
                    if self.ended {
                        self.kqml.finish();
                    }
                }
            }
            self.opening = None;
        }
        Ok(())
    }
}

/// Adds a hint to a diagnostic about stray text that looks like JSON. JSON that comes after a title
/// or after KQML is not detected, and so reaches the KQML reader.
fn with_json_hint(diagnostic: Diagnostic) -> Diagnostic {
    let [before, marked, _] = diagnostic.excerpt();
    if !before.trim().is_empty() || !marked.trim_start_matches('[').starts_with("{\"") {
        return diagnostic;
    }
    diagnostic
        .with_cure(Some("this looks like JSON, which is read only if nothing comes before it"))
}

impl<R: Read> Iterator for Transcript<R> {
    type Item = io::Result<Entry>;

    fn next(&mut self) -> Option<io::Result<Entry>> {
        self.last_place = None;
        loop {
            let entry = match &mut self.json {
                Some(_) if self.opening.is_some() => None,
                Some(json) => json.next(),
                None => self.kqml.next().map(|event| match event {
                    syntax::Event::Message(message) => Entry::Kqml(message),
                    syntax::Event::Expr(expr) => Entry::Expr(expr),
                    syntax::Event::Text(text) => Entry::Text(text),
                    syntax::Event::Diagnostic(diagnostic) => {
                        Entry::Diagnostic(with_json_hint(diagnostic))
                    }
                }),
            };
            if entry.is_some() || self.ended {
                return entry.map(Ok);
            }
            if let Err(error) = self.fill() {
                return Some(Err(error));
            }
        }
    }
}
