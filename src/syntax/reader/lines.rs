//! The reader's steps for the text between messages.

use super::{Event, Origin, Reader, State};
use crate::syntax::between::{Log, is_foreign_comment, line_fault, text_before_message};
use crate::syntax::fault::Cause;
use crate::syntax::lexical::find_line_end;

impl Reader {
    pub(super) fn read_line(&mut self, searched: usize) -> Option<()> {
        let (rest, limit) = (self.buffer.unread(), self.forms.limits.max_bytes);
        let is_comment = *rest.first()? == b';';
        // A peer may never send the line's end, so on a socket the error is reported at once.
        if self.origin == Origin::Socket || self.origin == Origin::Keyboard && is_comment {
            let cause = match rest[0] {
                b';' => self.interpreter.is_strict.then_some(Cause::NotStrict("comments")),
                b')' => Some(Cause::ExtraClose),
                _ => Some(Cause::TextOutside),
            };
            return self.abandon_line(cause);
        }
        let end = find_line_end(&rest[searched..]).map(|at| searched + at);
        let len = end.unwrap_or(rest.len());
        if len > limit {
            return self.abandon_line(Some(Cause::TooLarge(limit)));
        }
        if end.is_none() && !self.ended {
            self.state = State::Line(len);
            return None;
        }
        // Only a line's start is tried, since each try searches for the line's end.
        if self.is_loose_file()
            && (self.gap > 0 || !self.met_anything)
            && let Some(len) = text_before_message(&rest[..len])
        {
            self.skip_text_before_message(len);
            return Some(());
        }
        self.consume(len);
        self.state = State::Between;
        match self.origin {
            Origin::File => self.take_line(),
            _ => self.report(&line_fault(self.buffer.last(), false)),
        }
        Some(())
    }

    fn skip_text_before_message(&mut self, len: usize) {
        self.consume(len);
        self.state = State::Between;
        self.met_anything = true;
        if !self.report_bad_bytes() {
            self.report(&Cause::TextBeforeMessage.at(0..len));
            self.take_text();
        }
    }

    fn abandon_line(&mut self, cause: Option<Cause>) -> Option<()> {
        self.consume(1);
        if let Some(cause) = cause {
            self.report(&cause.at(0..1));
        }
        self.state = State::RestOfLine;
        Some(())
    }

    pub(super) fn skip_line(&mut self) -> Option<()> {
        let rest = self.buffer.unread();
        let end = find_line_end(rest);
        self.consume(end.unwrap_or(rest.len()));
        end?;
        self.state = State::Between;
        Some(())
    }

    /// Handles a line of a file, which may be a log's tag, a comment or a note.
    fn take_line(&mut self) {
        let is_first = !std::mem::replace(&mut self.met_anything, true);
        let is_damaged = self.report_bad_bytes();
        let line = self.buffer.last();
        if (self.is_log() || is_first && Log::starts(line))
            && self.log.follow(line, self.reads_whole_logs)
        {
            self.forms.limits.has_line_comments = false;
            self.interpreter.limits.has_line_comments = false;
            if self.reads_whole_logs {
                self.take_text();
            }
            return;
        }
        if is_damaged {
            return;
        }
        if line.starts_with(b";") || (is_first || self.gap > 0) && is_foreign_comment(line) {
            return self.take_comment();
        }
        let fault = line_fault(line, !self.interpreter.is_strict);
        self.report(&fault);
        if fault.cause.is_warning() {
            if self.no_message.is_none() {
                self.no_message = Some(self.explain(&Cause::NoMessage.at(fault.span)));
            }
            self.take_text();
        }
    }

    /// Handles the comment that was consumed last. It is an error in strict mode, and a text event
    /// in a file.
    pub(super) fn take_comment(&mut self) {
        if self.interpreter.is_strict {
            self.report(&Cause::NotStrict("comments").at(0..1));
        } else if self.origin == Origin::File && !self.report_bad_bytes() {
            self.take_text();
        }
    }

    fn take_text(&mut self) {
        self.ready.push_back(Event::Text(String::from_utf8_lossy(self.buffer.last()).into()));
    }
}
