//! Reads messages from a stream that may be split anywhere and may hold mistakes.

mod lines;
mod messages;

use std::borrow::Cow;
use std::collections::VecDeque;

use super::between::{Log, is_foreign_comment};
use super::buffer::Buffer;
use super::decode::{Decoder, Encoding};
use super::diagnostic::Diagnostic;
use super::expr::ExprBuf;
use super::fault::{Cause, Fault};
use super::fipa::{IdentifierSearch, as_fipa_spells};
use super::form::Forms;
use super::grammar::space;
use super::interpreter::Interpreter;
use super::leaves::Mode;
use super::lexical::{find_line_end, is_line_end};
use super::limits::Limits;
use super::parser::Goal;
use super::performative::Performative;
use super::salvage::salvage;
use super::source::Source;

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

/// Where the input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    File,
    Socket,
    Keyboard,
}

/// What the reader is in the middle of.
#[derive(Clone, Copy, Debug)]
enum State {
    /// Between messages.
    Between,
    /// At the first message of a file, which shows whether the file is FIPA-ACL.
    First(IdentifierSearch),
    /// At a message that the parser has found cut short, when this many bytes had arrived.
    CutShort(usize),
    /// In a *form*: a message, an expression or a block comment.
    Form,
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
    origin: Origin,
    /// Whether the copies in a TRIPS log are returned, and its markup as text.
    reads_whole_logs: bool,
    buffer: Buffer,
    /// Only a file has one, and a TRIPS module.
    decoder: Option<Box<Decoder>>,
    state: State,
    ended: bool,
    ready: VecDeque<Event>,
    forms: Forms,
    interpreter: Interpreter,
    log: Log,
    /// The number of line ends since the last message or text, and whether the last byte was a
    /// carriage return.
    line_ends: (usize, bool),
    /// The number of line ends before the last message or text.
    gap: usize,
    /// Whether it is a file whose first message has not begun.
    awaits_first: bool,
    met_anything: bool,
    met_message_or_error: bool,
    /// The error to report at the end, if the file turns out to have skipped text and no message.
    no_message: Option<Diagnostic>,
}

impl Reader {
    /// A reader for a file. It reads UTF-8, or UTF-16 with its mark. It allows notes between messages,
    /// reads TRIPS logs, and recovers after a list or string that is never closed.
    pub fn file() -> Self {
        let (decoder, forms) =
            (Some(Box::new(Decoder::new(Encoding::default()))), Forms::new(true));
        Reader {
            origin: Origin::File,
            awaits_first: true,
            decoder,
            forms,
            interpreter: Interpreter::new(true),
            ..Self::socket()
        }
    }

    /// A reader for what a person types. It takes what [`socket`](Self::socket) takes, but it warns
    /// of stray and curly quotes, and waits for the end of a bad line so that it can show that line.
    pub fn typed() -> Self {
        Reader { origin: Origin::Keyboard, interpreter: Interpreter::new(true), ..Self::socket() }
    }

    /// A reader for a socket: it takes only UTF-8, messages and comments, and never guesses.
    pub fn socket() -> Self {
        Reader {
            origin: Origin::Socket,
            reads_whole_logs: false,
            buffer: Buffer::default(),
            decoder: None,
            state: State::Between,
            ended: false,
            ready: VecDeque::new(),
            forms: Forms::new(false),
            interpreter: Interpreter::new(false),
            log: Log::Absent,
            line_ends: (0, false),
            gap: 0,
            awaits_first: false,
            met_anything: false,
            met_message_or_error: false,
            no_message: None,
        }
    }

    /// Sets the limits.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.forms.limits = limits;
        self.interpreter.limits = limits;
        if limits.replaces_bad_bytes {
            self.decoder = Some(Box::new(Decoder::lossy()));
        }
        self
    }

    /// Reads bare expressions, such as facts, in place of messages.
    #[must_use]
    pub fn expressions(mut self, reads_expressions: bool) -> Self {
        self.interpreter.goal = if reads_expressions { Goal::Expression } else { Goal::Message };
        self
    }

    /// Reads a file in this encoding, unless it has a byte-order mark. Call it before `feed`.
    #[must_use]
    pub fn encoding(self, encoding: Encoding) -> Self {
        Reader { decoder: Some(Box::new(Decoder::new(encoding))), ..self }
    }

    /// Makes anything outside the 1993 grammar an error.
    #[must_use]
    pub fn strict(mut self, is_strict: bool) -> Self {
        self.interpreter.is_strict = is_strict;
        self
    }

    /// Returns all of a TRIPS log from now on: its copies, and its markup as text.
    pub(crate) fn read_whole_logs(&mut self) {
        self.reads_whole_logs = true;
    }

    pub(crate) fn is_in_logged_error(&self) -> bool {
        self.log == Log::Error
    }

    /// The comment that follows the last message on its line, which is empty if there is none.
    /// `None` means that more input is needed to tell.
    pub(crate) fn comment_after(&self) -> Option<&[u8]> {
        let rest = self.buffer.unread();
        let is_whole = self.ended || rest.len() > self.max_bytes();
        let rest = &rest[rest.iter().take_while(|byte| **byte == b' ').count()..];
        match rest.first() {
            Some(b';') => find_line_end(rest).map(|end| &rest[..end]).or(is_whole.then_some(rest)),
            None if !is_whole => None,
            _ => Some(&[]),
        }
    }

    pub(crate) fn file_encoding(&self) -> Encoding {
        self.decoder.as_deref().map(Decoder::encoding).unwrap_or_default()
    }

    pub(crate) fn max_bytes(&self) -> usize {
        self.forms.limits.max_bytes
    }

    /// Adds the next bytes of the input.
    pub fn feed(&mut self, bytes: &[u8]) {
        match &mut self.decoder {
            Some(decoder) => decoder.decode(bytes, false, &mut self.buffer),
            None => self.buffer.extend(bytes),
        }
    }

    /// Marks the end of the input.
    pub fn finish(&mut self) {
        if let Some(decoder) = &mut self.decoder {
            decoder.decode(&[], true, &mut self.buffer);
        }
        self.ended = true;
    }

    /// Whether a message has begun and not ended.
    pub fn is_in_message(&self) -> bool {
        matches!(self.state, State::First(_) | State::CutShort(_) | State::Form)
    }

    /// The number of bytes that have been fed and are still held.
    pub fn buffered(&self) -> usize {
        self.buffer.unread().len()
    }

    /// Frees spare memory. Call this when the input has been idle for a while.
    pub fn release_memory(&mut self) {
        self.buffer.release();
        self.interpreter.release_all();
    }

    /// Whether the input has turned out to be a TRIPS log.
    pub fn is_log(&self) -> bool {
        self.log != Log::Absent
    }

    /// `message` on one line, with its strings spelled as this input spells them. That differs from
    /// the wire form only in a file of FIPA-ACL.
    pub fn compact<'a>(&self, message: &'a Performative) -> Cow<'a, str> {
        if self.is_fipa() { as_fipa_spells(message.as_str()) } else { message.as_str().into() }
    }

    pub(crate) fn is_fipa(&self) -> bool {
        self.forms.limits.is_fipa
    }

    /// Who sent the message just returned, according to the log that holds it.
    pub fn logged_sender(&self) -> Option<&str> {
        match &self.log {
            Log::Received(sender) if !sender.is_empty() => Some(sender),
            _ => None,
        }
    }

    /// Whom the message just returned was sent to, if it is a copy in a log.
    pub(crate) fn logged_receiver(&self) -> Option<&str> {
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

    /// The message just returned, as it was written.
    pub(crate) fn source(&mut self) -> Source {
        let anchors = self.interpreter.anchors(self.buffer.last()).unwrap_or_default();
        Source { buffer: self.buffer.copy_of_last(), anchors }
    }

    /// The message or expression just returned in pretty form, with its comments.
    pub fn pretty(&mut self) -> Option<String> {
        self.interpreter.pretty(self.buffer.last())
    }

    fn consume(&mut self, len: usize) {
        self.forms.consume(&mut self.buffer, len);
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

    pub(super) fn explain(&mut self, fault: &Fault) -> Diagnostic {
        let (problem, cure) = fault.explain(self.buffer.last());
        let mut diagnostic = self.buffer.diagnose(fault.span.clone(), &problem).with_cure(cure);
        diagnostic.0.is_warning = fault.cause.is_warning();
        diagnostic.0.is_guess = fault.cause == Cause::StrayQuote;
        diagnostic.0.is_limit = fault.cause.is_limit();
        if self.origin != Origin::File && !diagnostic.is_warning() {
            // A message that passes a limit is refused before it has been consumed.
            let source = if diagnostic.is_limit() {
                self.buffer.last_and_unread()
            } else {
                self.buffer.last()
            };
            diagnostic.0.salvaged.0 = salvage(&source[..source.len().min(self.max_bytes())]);
        }
        diagnostic
    }

    /// Skips white space, and begins on what comes next. Like each of the reader's steps, it returns `None`
    /// if it needs more input.
    fn skip_to_content(&mut self) -> Option<()> {
        loop {
            let rest = self.buffer.unread();
            let first = *rest.first()?;
            match Mode::of_input(self.ended).parse(space(), rest) {
                Ok((after, ())) => {
                    let len = rest.len() - after.len();
                    for &byte in &rest[..len] {
                        let (count, after_return) = self.line_ends;
                        let is_new = is_line_end(byte) && !(after_return && byte == b'\n');
                        self.line_ends = (count + usize::from(is_new), byte == b'\r');
                    }
                    self.consume(len);
                    continue;
                }
                Err(nom::Err::Incomplete(_)) => return None,
                Err(_) => {}
            }
            // These may become a byte-order mark or a comment.
            if matches!(rest, [0xef | b'#' | b'/'] | [0xef, 0xbb]) && !self.ended {
                return None;
            }
            let is_form = match rest {
                _ if self.log == Log::Error => false,
                [b'(', ..] | [b'#', b'|', ..] => true,
                [b';' | b')', ..] => false,
                _ => {
                    self.interpreter.goal == Goal::Expression
                        && !(self.origin == Origin::File && is_foreign_comment(rest))
                }
            };
            if first == 0xef && self.buffer.skip_byte_order_mark() {
                self.forms.pass(3);
                continue;
            }
            self.gap = std::mem::take(&mut self.line_ends).0;
            if is_form && self.awaits_first && first == b'(' {
                self.awaits_first = false;
                self.state = State::First(IdentifierSearch::default());
            } else if is_form {
                self.parse_directly(true);
            } else {
                self.state = State::Line(0);
            }
            return Some(());
        }
    }

    fn closing_event(&mut self) -> Option<Event> {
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
    fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(event);
            }
            let progressed = match self.state {
                State::Between => self.skip_to_content(),
                State::First(search) => self.read_first(search),
                State::CutShort(len) if len == self.buffered() && !self.ended => None,
                State::CutShort(_) => {
                    self.parse_directly(false);
                    Some(())
                }
                State::Form => self.read_form(),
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
