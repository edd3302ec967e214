//! Reads one *form*: a message, an expression or a block comment. Recovers if it is never closed.

use super::{Cause, Event, Fault, Log, Performative, Reader, State};
use crate::syntax::framer::{Framer, Scan};
use crate::syntax::strict;
use crate::syntax::token::{is_line_end, token};

/// A message that ends within this many bytes is parsed directly, without the framer.
const DIRECT_BYTES: usize = if cfg!(fuzzing) { 64 } else { 32 << 10 };

/// How far the framer has come with one form. Offsets count from the first unread byte.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// How many bytes the framer has been given.
    shown: usize,
    /// In a file, the first later line that starts with `(`. Reading resumes there if the form
    /// never ends.
    resume: Option<usize>,
    /// How far past `resume` to search for the form's end. It is fixed when the form begins, so
    /// that the result does not depend on how the input is split.
    ahead: usize,
    /// Whether the form has been refused. If so, its bytes are dropped as they arrive.
    refused: bool,
}

impl Progress {
    /// The offset at which the search for the form's end is given up.
    fn horizon(self) -> usize {
        self.resume.map_or(usize::MAX, |at| at + self.ahead)
    }
}

/// A budget that keeps recovery linear. After a search fails to find a form's end, the same text is
/// searched again for the next form. This limits all such repeated work to a multiple of the
/// input's length.
#[derive(Debug, Default)]
pub(super) struct Recovery {
    /// The bytes searched without success, less `ALLOWANCE` for each byte consumed since.
    debt: usize,
    /// How many of the unread bytes have already been searched without success.
    searched: usize,
}

impl Recovery {
    const ALLOWANCE: usize = 4;

    #[inline]
    pub fn advance(&mut self, len: usize) {
        self.debt = self.debt.saturating_sub(len.saturating_mul(Self::ALLOWANCE));
        self.searched = self.searched.saturating_sub(len);
    }

    fn lookahead(&self, window: usize) -> usize {
        window.saturating_mul(Self::ALLOWANCE).saturating_sub(self.debt).min(window)
    }
}

impl Reader {
    /// How far a file is searched for the end of a message, however low the limit is. This keeps
    /// what is nested in an oversized message from being read as the next message. The window is
    /// small under fuzzing, where inputs are short.
    const LEAST_WINDOW: usize = if cfg!(fuzzing) { 96 } else { 1 << 20 };

    fn lookahead(&self) -> usize {
        self.recovery.lookahead(self.limits.max_bytes.max(Self::LEAST_WINDOW))
    }

    #[inline]
    pub(super) fn read_form(&mut self, mut progress: Progress) -> Option<()> {
        if progress.shown == 0 && !progress.refused {
            if let Some(len) = self.parse_directly() {
                self.end_form(len);
                self.take_parsed();
                return Some(());
            }
            self.framer.restart();
            progress.ahead = self.lookahead().max(1);
        }
        self.frame(progress)
    }

    /// The fast path: parses a message that has arrived whole and well formed, as most do. Returns
    /// its length, or `None` if the framer is needed.
    #[inline]
    fn parse_directly(&mut self) -> Option<usize> {
        let rest = self.buffer.unread();
        let is_recovering = self.recovery.searched > 0 || self.lookahead() < DIRECT_BYTES;
        if rest.first() != Some(&b'(') || is_recovering || self.framer.met_unclosed_bar() {
            return None;
        }
        let view = &rest[..rest.len().min(DIRECT_BYTES).min(self.limits.max_bytes)];
        let len = self.parser.parse(view, self.limits.max_depth).ok()?;
        // The meaning of a final `|)` depends on the byte after it.
        (len < view.len() || !view.ends_with(b"|)")).then_some(len)
    }

    /// The slow path: finds the form's end with the framer, and then parses or refuses the form.
    /// Returns `None` if it needs more input.
    fn frame(&mut self, mut progress: Progress) -> Option<()> {
        let limit = self.limits.max_bytes;
        loop {
            let available = self.buffer.unread().len();
            self.show_more(&mut progress);
            let at_horizon = progress.shown == progress.horizon();
            let is_last = self.ended && progress.shown == available && !at_horizon;
            let view = &self.buffer.unread()[..progress.shown];
            match self.framer.scan(view, is_last, self.limits) {
                Scan::End(len) if len > limit && !progress.refused => {
                    let dropped = self.refuse_oversized(&mut progress);
                    return self.take_framed(len - dropped, true);
                }
                Scan::End(len) => return self.take_framed(len, progress.refused),
                Scan::TooDeep(at) if !self.is_file && !progress.refused && at < limit => {
                    self.refuse(Cause::TooDeep(self.limits.max_depth), at + 1, &mut progress);
                    continue;
                }
                Scan::TooDeep(_) => continue,
                Scan::NeedMore => {}
            }
            let least = if self.is_file { self.framer.settled() } else { self.framer.least_len() };
            let is_too_long = least > limit || is_last && progress.shown > limit;
            if is_too_long && !progress.refused {
                self.refuse_oversized(&mut progress);
                continue;
            }
            if is_last || at_horizon {
                let len = progress.resume.unwrap_or(progress.shown);
                self.recovery.searched = self.recovery.searched.max(progress.shown);
                let taken = self.take_framed(len, progress.refused);
                // The debt is added after the form is consumed. Otherwise it would depend on how
                // much had been consumed earlier, and so on how the input was split.
                self.recovery.debt += progress.shown - len;
                // The framer is reset, because what it learnt about bars further on does not hold
                // for the lines that will now be read again.
                self.framer = Framer::default();
                return taken;
            }
            let is_waiting = progress.shown == available;
            if progress.refused {
                // One byte is kept, so that a line end is still seen before a `(`.
                let needed = progress.resume.unwrap_or(progress.shown).saturating_sub(1);
                self.drop_bytes(needed.min(self.framer.settled()), &mut progress);
            }
            if is_waiting {
                self.state = State::Form(progress);
                return None;
            }
        }
    }

    /// Gives the framer about twice as much input as before. Growing by steps means that a short
    /// message never costs a search of a long buffer.
    fn show_more(&self, progress: &mut Progress) {
        let rest = self.buffer.unread();
        let from = progress.shown.max(1);
        progress.shown = rest.len().min(progress.shown * 2 + 256);
        if self.is_file && progress.resume.is_none() {
            let opens =
                memchr::memchr_iter(b'(', rest.get(from..progress.shown).unwrap_or_default());
            progress.resume = opens.map(|at| from + at).find(|at| is_line_end(rest[at - 1]));
        }
        progress.shown = progress.shown.min(progress.horizon());
    }

    fn drop_bytes(&mut self, len: usize, progress: &mut Progress) {
        self.consume(len);
        progress.shown -= len;
        progress.resume = progress.resume.map(|at| at - len);
    }

    /// Reports that a limit was passed at the last of the next `len` bytes, and marks the form as
    /// refused.
    fn refuse(&mut self, cause: Cause, len: usize, progress: &mut Progress) {
        self.drop_bytes(len, progress);
        self.report(&cause.at(len - 1..len));
        progress.refused = true;
    }

    /// Refuses a form that is too long, and returns how many bytes were dropped. If a line within
    /// the limit starts with `(`, the form may only lack its end, so the error points at what is
    /// still open there.
    fn refuse_oversized(&mut self, progress: &mut Progress) -> usize {
        let limit = self.limits.max_bytes;
        let Some(len) = progress.resume.filter(|at| *at <= limit) else {
            self.refuse(Cause::TooLarge(limit), 1, progress);
            return 1;
        };
        self.drop_bytes(len, progress);
        let fault = match self.parser.parse(self.buffer.last(), self.limits.max_depth) {
            Err(fault) if fault.cause == Cause::UnclosedList => {
                Cause::NotClosedWithin(limit).at(0..1)
            }
            Err(fault) if fault.cause.is_unclosed_text() => {
                Cause::NotClosedWithin(limit).at(fault.span)
            }
            _ => Cause::TooLarge(limit).at(0..1),
        };
        self.parser.release();
        self.report(&fault);
        progress.refused = true;
        len
    }

    #[inline]
    fn end_form(&mut self, len: usize) {
        self.consume(len);
        self.state = State::Between;
        self.met_anything = true;
    }

    fn take_framed(&mut self, len: usize, refused: bool) -> Option<()> {
        self.end_form(len);
        let source = self.buffer.last();
        if refused {
            return Some(());
        }
        if source.starts_with(b"#|") && token(source).is_ok() {
            self.take_comment();
            return Some(());
        }
        match self.parser.parse(source, self.limits.max_depth) {
            // The parser can stop before the framer did. If a bar ran past the limit, the framer
            // may have counted parentheses that were inside the bars.
            Ok(end) if end < source.len() => self.report(&Cause::TextOutside.at(end..end + 1)),
            Ok(_) => self.take_parsed(),
            Err(fault) => self.report(&fault),
        }
        self.parser.release();
        Some(())
    }

    #[inline]
    fn take_parsed(&mut self) {
        match self.parsed_event() {
            Ok(_) if matches!(self.log, Log::Sent) => {}
            Ok(event) => {
                if !self.shape.warnings.is_empty() {
                    for warning in std::mem::take(&mut self.shape.warnings) {
                        self.report(&warning);
                    }
                }
                self.met_message_or_error = true;
                self.ready.push_back(event);
            }
            Err(fault) => self.report(&fault),
        }
    }

    #[inline]
    fn parsed_event(&mut self) -> Result<Event, Fault> {
        let source = std::str::from_utf8(self.buffer.last()).map_err(|error| {
            let at = error.valid_up_to();
            Cause::NotUtf8.at(at..at + 1)
        })?;
        self.shape.clear();
        if !self.reads_expressions {
            self.shape.check(source, &self.parser)?;
        }
        if self.is_strict {
            strict::check(source)?;
            if let Some(span) = self.shape.first_join() {
                return Err(Cause::NotStrict("a space after a parameter's colon").at(span));
            }
        }
        let wire = self.shape.wire_form(source, &self.parser);
        Ok(if self.reads_expressions {
            Event::Expr(wire)
        } else {
            Event::Message(Performative(wire))
        })
    }
}
