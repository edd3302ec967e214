//! Finds the end of one *form*: a message, an expression or a block comment. Applies the limits to
//! it, and recovers if it is never closed.

use super::buffer::Buffer;
use super::fault::{Cause, Fault};
use super::framer::{Framer, Scan};
use super::lexical::is_line_end;
use super::limits::Limits;

/// A message that ends within this many bytes is parsed directly, without the framer.
const DIRECT_BYTES: usize = 32 << 10;
/// How far a file is searched for the end of a message, however low the limit is. This keeps what
/// is nested in an oversized message from being read as the next message.
const LEAST_WINDOW: usize = 1 << 20;
/// How many lists are remembered as never closed. Any more take another search.
const MAX_NEVER_CLOSED: usize = 1 << 16;

/// What a search has come to. Each speaks of the piece that the buffer consumed last.
pub(super) enum Found {
    /// That piece is the whole form.
    Form,
    /// The form has passed a limit. The search goes on, and drops the rest of it.
    Refusal(Fault),
    /// As `Refusal`, for a form that is too long, and may only lack its end. The piece reaches to
    /// the first line that starts with `(`.
    NoEndWithinLimit,
    /// A form that was refused has ended.
    EndOfRefused,
}

/// How far the framer has come with one form. Offsets count from the first unread byte.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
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
    /// Its end, if that was found along with the reason to refuse it.
    end: Option<usize>,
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
struct Recovery {
    /// The bytes searched without success, less `ALLOWANCE` for each byte consumed since.
    debt: usize,
    /// How many of the unread bytes have already been searched without success.
    searched: usize,
    /// Where the lists start that a search has found open at the end of the input, as rising
    /// distances from that end. They need no search of their own.
    never_closed: Vec<usize>,
}

impl Recovery {
    const ALLOWANCE: usize = 4;

    fn advance(&mut self, len: usize) {
        self.debt = self.debt.saturating_sub(len.saturating_mul(Self::ALLOWANCE));
        self.searched = self.searched.saturating_sub(len);
    }

    /// Whether the form that starts `left` bytes before the end of the input is known never to close.
    fn never_closes(&mut self, left: usize) -> bool {
        while self.never_closed.pop_if(|distance| *distance > left).is_some() {}
        self.never_closed.last() == Some(&left)
    }

    fn lookahead(&self, window: usize) -> usize {
        window.saturating_mul(Self::ALLOWANCE).saturating_sub(self.debt).min(window)
    }
}

/// The search for each form's end in one stream.
#[derive(Debug, Default)]
pub(super) struct Forms {
    pub limits: Limits,
    /// Whether a form that never closes is taken to end before the next line that starts with `(`.
    recovers: bool,
    framer: Framer,
    progress: Progress,
    recovery: Recovery,
}

impl Forms {
    pub fn new(recovers: bool) -> Self {
        Forms { recovers, ..Forms::default() }
    }

    /// Consumes the next `len` bytes of `buffer`.
    pub fn consume(&mut self, buffer: &mut Buffer, len: usize) {
        buffer.consume(len);
        self.pass(len);
    }

    /// Adjusts the offsets after `len` bytes have been consumed.
    pub fn pass(&mut self, len: usize) {
        self.framer.shift(len);
        self.recovery.advance(len);
    }

    fn lookahead(&self) -> usize {
        self.recovery.lookahead(self.limits.max_bytes.max(LEAST_WINDOW))
    }

    /// The bytes on which the parser may be tried first, since most messages arrive whole and well
    /// formed. It is `None` if only the framer can be trusted with this form.
    pub fn direct_view<'a>(&self, rest: &'a [u8]) -> Option<&'a [u8]> {
        let is_recovering = self.recovery.searched > 0 || self.lookahead() < DIRECT_BYTES;
        let needs_framer = self.framer.met_unclosed_bar() || self.limits.rewrite.is_some();
        if rest.first() != Some(&b'(') || is_recovering || needs_framer {
            return None;
        }
        Some(&rest[..rest.len().min(DIRECT_BYTES).min(self.limits.max_bytes)])
    }

    /// Begins to search for the end of the form that the unread bytes start with.
    pub fn begin(&mut self) {
        self.framer.restart();
        self.progress = Progress { ahead: self.lookahead().max(1), ..Progress::default() };
    }

    /// Continues the search. Returns `None` if it needs more input.
    pub fn search(&mut self, buffer: &mut Buffer, ended: bool) -> Option<Found> {
        if let Some(len) = self.progress.end {
            return Some(self.end(buffer, len));
        }
        if self.progress.shown == 0 && self.recovery.never_closes(buffer.unread().len()) {
            self.progress.ahead = 1;
        }
        let limit = self.limits.max_bytes;
        loop {
            let available = buffer.unread().len();
            self.show_more(buffer.unread());
            let Progress { shown, resume, refused, .. } = self.progress;
            let at_horizon = shown == self.progress.horizon();
            let is_last = ended && shown == available && !at_horizon;
            match self.framer.scan(&buffer.unread()[..shown], is_last, self.limits) {
                Scan::End(len) if len > limit && !refused => {
                    self.progress.end = Some(len);
                    return Some(self.refuse_oversized(buffer));
                }
                Scan::End(len) => return Some(self.end(buffer, len)),
                Scan::TooDeep(at) if !self.recovers && !refused && at < limit => {
                    self.refuse(buffer, at + 1);
                    return Some(Found::Refusal(
                        Cause::TooDeep(self.limits.max_depth).at(at..at + 1),
                    ));
                }
                Scan::TooDeep(_) => continue,
                Scan::NeedMore => {}
            }
            let least = if self.recovers { self.framer.settled() } else { self.framer.least_len() };
            if !refused && (least > limit || is_last && shown > limit) {
                return Some(self.refuse_oversized(buffer));
            }
            if is_last && !refused && resume.is_some() {
                let starts = Framer::never_closed(buffer.unread(), self.limits, MAX_NEVER_CLOSED);
                self.recovery.never_closed = starts.iter().rev().map(|at| available - at).collect();
            }
            if is_last || at_horizon {
                return Some(self.give_up(buffer));
            }
            if refused {
                // One byte is kept, so that a line end is still seen before a `(`.
                let needed = resume.unwrap_or(shown).saturating_sub(1);
                self.drop_bytes(buffer, needed.min(self.framer.settled()));
            }
            if shown == available {
                return None;
            }
        }
    }

    /// Gives the framer about twice as much input as before. Growing by steps means that a short
    /// message never costs a search of a long buffer.
    fn show_more(&mut self, rest: &[u8]) {
        let progress = &mut self.progress;
        let from = progress.shown.max(1);
        progress.shown = rest.len().min(progress.shown * 2 + 256);
        if self.recovers && progress.resume.is_none() {
            let opens =
                memchr::memchr_iter(b'(', rest.get(from..progress.shown).unwrap_or_default());
            progress.resume = opens.map(|at| from + at).find(|at| is_line_end(rest[at - 1]));
        }
        progress.shown = progress.shown.min(progress.horizon());
    }

    fn end(&mut self, buffer: &mut Buffer, len: usize) -> Found {
        self.consume(buffer, len);
        if self.progress.refused { Found::EndOfRefused } else { Found::Form }
    }

    /// Ends a form whose own end has not been found.
    fn give_up(&mut self, buffer: &mut Buffer) -> Found {
        let Progress { shown, resume, .. } = self.progress;
        let len = resume.unwrap_or(shown);
        self.recovery.searched = self.recovery.searched.max(shown);
        let found = self.end(buffer, len);
        // The debt is added after the form is consumed. Otherwise it would depend on how much had
        // been consumed earlier, and so on how the input was split.
        self.recovery.debt += shown - len;
        // What the framer learnt about bars further on does not hold for the lines that will now
        // be read again.
        self.framer = Framer::default();
        found
    }

    fn drop_bytes(&mut self, buffer: &mut Buffer, len: usize) {
        self.consume(buffer, len);
        self.progress.shown -= len;
        self.progress.resume = self.progress.resume.map(|at| at - len);
        self.progress.end = self.progress.end.map(|at| at - len);
    }

    /// Marks the form as refused, and makes its first `len` bytes the piece for an error to show.
    fn refuse(&mut self, buffer: &mut Buffer, len: usize) {
        self.drop_bytes(buffer, len);
        self.progress.refused = true;
    }

    fn refuse_oversized(&mut self, buffer: &mut Buffer) -> Found {
        let limit = self.limits.max_bytes;
        let resume = self.progress.resume.filter(|at| *at <= limit);
        self.refuse(buffer, resume.unwrap_or(1));
        match resume {
            Some(_) => Found::NoEndWithinLimit,
            None => Found::Refusal(Cause::TooLarge(limit).at(0..1)),
        }
    }
}
