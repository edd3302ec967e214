//! Reads messages from a stream that may be split anywhere and may hold mistakes.

mod form;
mod line;

use std::collections::VecDeque;
use std::str::FromStr;

use super::between::{Log, is_foreign_comment};
use super::buffer::Buffer;
use super::decode::Decoder;
use super::diagnostic::Diagnostic;
use super::expr::ExprBuf;
use super::fault::{Cause, Fault};
use super::framer::Framer;
use super::limits::Limits;
use super::parser::Parser;
use super::performative::Performative;
use super::pretty;
use super::shape::Shape;
use super::token::{is_line_end, space_len};

/// What a [`Reader`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A message. Any warnings about it came just before.
    Message(Performative),
    /// An expression, from a reader of [`expressions`](Reader::expressions).
    Expr(ExprBuf),
    /// A comment or other text between the messages of a file.
    Text(String),
    /// An error, for which one message was skipped, or a warning.
    Diagnostic(Diagnostic),
}

/// What the reader is in the middle of.
#[derive(Clone, Copy, Debug)]
enum State {
    /// Between messages.
    Between,
    /// In a *form*: a message, an expression or a block comment.
    Form(form::Progress),
    /// In a line that is not a message. This many bytes have been searched for the line's end.
    Line(usize),
    /// In the rest of a line that has already been reported.
    RestOfLine,
}

/// An incremental reader. [`feed`](Self::feed) it bytes, and iterate until it has nothing more;
/// at the end of the input, call [`finish`](Self::finish) and iterate again.
///
/// The events are the same however the input is split, and the work is linear in its length.
///
/// ```
/// use kqml::syntax::{Event, Reader};
///
/// let mut reader = Reader::socket();
/// reader.feed(b"(tell :cont");
/// assert_eq!(reader.next(), None);
/// reader.feed(b"ent (price jet 120))\n");
/// assert!(matches!(reader.next(), Some(Event::Message(m)) if m.verb() == "tell"));
/// ```
#[derive(Debug)]
pub struct Reader {
    is_file: bool,
    reads_expressions: bool,
    reads_copies: bool,
    is_strict: bool,
    limits: Limits,
    buffer: Buffer,
    decoder: Decoder,
    state: State,
    ended: bool,
    ready: VecDeque<Event>,
    framer: Framer,
    parser: Parser,
    shape: Shape,
    log: Log,
    recovery: form::Recovery,
    /// The number of line ends since the last message or text, and whether the last byte was a
    /// carriage return.
    line_ends: (usize, bool),
    /// The number of line ends before the last message or text.
    gap: usize,
    met_anything: bool,
    met_message_or_error: bool,
    /// The error to report at the end, if the file turns out to have skipped text and no message.
    no_message: Option<Diagnostic>,
}

impl Reader {
    /// A reader for a file. It detects the encoding, allows notes between messages, reads TRIPS
    /// logs, and recovers after a list or string that is never closed.
    pub fn file() -> Self {
        Reader { is_file: true, ..Self::socket() }
    }

    /// A reader for a socket: it takes only UTF-8, messages and comments, and never guesses.
    pub fn socket() -> Self {
        Reader {
            is_file: false,
            reads_expressions: false,
            reads_copies: false,
            is_strict: false,
            limits: Limits::default(),
            buffer: Buffer::default(),
            decoder: Decoder::default(),
            state: State::Between,
            ended: false,
            ready: VecDeque::new(),
            framer: Framer::default(),
            parser: Parser::default(),
            shape: Shape::default(),
            log: Log::Absent,
            recovery: form::Recovery::default(),
            line_ends: (0, false),
            gap: 0,
            met_anything: false,
            met_message_or_error: false,
            no_message: None,
        }
    }

    /// Sets the limits.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Reader { limits, ..self }
    }

    /// Reads bare expressions, such as facts, in place of messages.
    #[must_use]
    pub fn expressions(self, reads_expressions: bool) -> Self {
        Reader { reads_expressions, ..self }
    }

    /// Also returns each copy that a TRIPS log records as sent. A copy has a
    /// [`logged_receiver`](Self::logged_receiver).
    #[must_use]
    pub fn copies(self, reads_copies: bool) -> Self {
        Reader { reads_copies, ..self }
    }

    /// Makes anything outside the 1993 grammar an error.
    #[must_use]
    pub fn strict(self, is_strict: bool) -> Self {
        Reader { is_strict, ..self }
    }

    pub(crate) fn max_bytes(&self) -> usize {
        self.limits.max_bytes
    }

    /// Adds the next bytes of the input.
    pub fn feed(&mut self, bytes: &[u8]) {
        if self.is_file {
            self.decoder.decode(bytes, false, &mut self.buffer);
        } else {
            self.buffer.extend(bytes);
        }
    }

    /// Marks the end of the input.
    pub fn finish(&mut self) {
        self.decoder.decode(&[], true, &mut self.buffer);
        self.ended = true;
    }

    /// Whether a message has begun and not ended.
    pub fn is_in_message(&self) -> bool {
        matches!(self.state, State::Form(_))
    }

    /// The number of bytes that have been fed and are still held.
    pub fn buffered(&self) -> usize {
        self.buffer.unread().len()
    }

    /// Frees spare memory. Call this when the input has been idle for a while.
    pub fn release_memory(&mut self) {
        self.buffer.release();
        self.parser = Parser::default();
    }

    /// Whether the input has turned out to be a TRIPS log.
    pub fn is_log(&self) -> bool {
        self.log != Log::Absent
    }

    /// Who sent the message just returned, according to the log that holds it.
    pub fn logged_sender(&self) -> Option<&str> {
        match &self.log {
            Log::Received(sender) if !sender.is_empty() => Some(sender),
            _ => None,
        }
    }

    /// Whom the message just returned was sent to, if it is a copy in a log.
    pub fn logged_receiver(&self) -> Option<&str> {
        if let Log::Copy(receiver) = &self.log { Some(receiver) } else { None }
    }

    /// The line on which the message just returned starts.
    pub fn line(&mut self) -> u64 {
        self.buffer.line()
    }

    /// The number of line ends between the message or text just returned and the one before.
    pub fn line_ends_before(&self) -> usize {
        self.gap
    }

    /// Makes an error that points at the message just returned, for a problem that the caller found
    /// in it.
    pub fn diagnose(&mut self, problem: &str) -> Diagnostic {
        self.buffer.diagnose(0..usize::MAX / 2, problem)
    }

    /// The message or expression just returned in pretty form, with its comments.
    pub fn pretty(&mut self) -> Option<String> {
        let source = std::str::from_utf8(self.buffer.last()).ok()?;
        self.parser.parse(source.as_bytes(), self.limits.max_depth).ok()?;
        self.shape.clear();
        if !self.reads_expressions {
            self.shape.check(source, &self.parser).ok()?;
        }
        let (wire, comments) = self.shape.rewrite(source, &self.parser.tape, &self.parser.comments);
        Some(pretty::print(wire.as_expr(), &comments, !self.reads_expressions))
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.buffer.consume(len);
        self.framer.shift(len);
        self.recovery.advance(len);
    }

    /// Reports a fault in the piece that was consumed last.
    #[cold]
    fn report(&mut self, fault: &Fault) {
        if !matches!(self.log, Log::Sent | Log::Copy(_)) {
            let diagnostic = self.explain(fault);
            self.met_message_or_error |= !diagnostic.is_warning();
            self.ready.push_back(Event::Diagnostic(diagnostic));
        }
    }

    fn explain(&mut self, fault: &Fault) -> Diagnostic {
        let (problem, cure) = fault.explain(self.buffer.last());
        let mut diagnostic = self.buffer.diagnose(fault.span.clone(), &problem).with_cure(cure);
        diagnostic.0.is_warning = fault.cause.is_warning();
        diagnostic.0.is_limit = fault.cause.is_limit();
        diagnostic
    }

    /// Skips white space, and sets the state for what comes next. Returns `None` if it needs more
    /// input.
    #[inline]
    fn skip_to_content(&mut self) -> Option<()> {
        loop {
            let rest = self.buffer.unread();
            let first = *rest.first()?;
            if let len @ 1.. = space_len(rest) {
                let (count, after_return) = self.line_ends;
                let is_new = is_line_end(first) && !(after_return && first == b'\n');
                self.line_ends = (count + usize::from(is_new), first == b'\r');
                self.consume(len);
                continue;
            }
            if matches!(rest, [0xc2 | 0xef | b'#' | b'/'] | [0xef, 0xbb]) && !self.ended {
                return None;
            }
            let starts_line = self.is_file && (self.line_ends.0 > 0 || !self.met_anything);
            let is_form = match rest {
                _ if self.log == Log::Error => false,
                [b'(', ..] | [b'#', b'|', ..] => true,
                [b';' | b')', ..] => false,
                _ => self.reads_expressions && !(starts_line && is_foreign_comment(rest)),
            };
            if first == 0xef && self.buffer.skip_byte_order_mark() {
                self.framer.shift(3);
                continue;
            }
            self.gap = std::mem::take(&mut self.line_ends).0;
            self.state =
                if is_form { State::Form(form::Progress::default()) } else { State::Line(0) };
            return Some(());
        }
    }

    fn closing_event(&mut self) -> Option<Event> {
        if let Some(complaint) = self.decoder.complaint.take() {
            return Some(Event::Diagnostic(complaint));
        }
        let no_message = self.no_message.take()?;
        if self.met_message_or_error || self.is_log() {
            return None;
        }
        Some(Event::Diagnostic(no_message))
    }
}

impl Iterator for Reader {
    type Item = Event;

    /// The next event, or `None` until there is more input.
    #[inline]
    fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(event);
            }
            let progressed = match self.state {
                State::Between => self.skip_to_content(),
                State::Form(progress) => self.read_form(progress),
                State::Line(searched) => self.read_line(searched),
                State::RestOfLine => self.skip_line(),
            };
            // A step that needs more input may still have queued an error, such as for an oversized
            // message.
            if progressed.is_none() && self.ready.is_empty() {
                return if self.ended { self.closing_event() } else { None };
            }
        }
    }
}

/// Reads `text`, which must be one message or expression and nothing else but comments.
fn read_one(text: &str, is_expression: bool) -> Result<ExprBuf, Diagnostic> {
    let mut reader = Reader::socket().expressions(is_expression);
    reader.feed(text.as_bytes());
    reader.finish();
    let mut found = None;
    while let Some(event) = reader.next() {
        let expr = match event {
            Event::Message(message) => message.0,
            Event::Expr(expr) => expr,
            Event::Diagnostic(error) if !error.is_warning() => return Err(error),
            Event::Diagnostic(_) | Event::Text(_) => continue,
        };
        if found.replace(expr).is_some() {
            return Err(reader.explain(&Cause::SecondMessage.at(0..1)));
        }
    }
    found.ok_or_else(|| reader.explain(&Cause::NoMessage.at(0..0)))
}

impl FromStr for ExprBuf {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        read_one(text, true)
    }
}

impl FromStr for Performative {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        read_one(text, false).map(Performative)
    }
}
