//! Reading a line that is not a message.

use super::{Cause, Event, Log, Reader, State, is_foreign_comment};

impl Reader {
    pub(super) fn read_line(&mut self, searched: usize) -> Option<()> {
        let rest = self.buffer.unread();
        if !self.is_file {
            // On a socket the error is reported at once, because the peer may never send the line's
            // end.
            let cause = match rest.first()? {
                b';' => self.is_strict.then_some(Cause::NotStrict("comments")),
                b')' => Some(Cause::ExtraClose),
                _ => Some(Cause::TextOutside),
            };
            return self.abandon_line(cause);
        }
        let end = memchr::memchr2(b'\n', b'\r', &rest[searched..]).map(|at| searched + at);
        let len = end.unwrap_or(rest.len());
        if len > self.limits.max_bytes {
            return self.abandon_line(Some(Cause::TooLarge(self.limits.max_bytes)));
        }
        if end.is_none() && !self.ended {
            self.state = State::Line(len);
            return None;
        }
        self.consume(len);
        self.state = State::Between;
        self.take_line();
        Some(())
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
        let end = memchr::memchr2(b'\n', b'\r', rest);
        self.consume(end.unwrap_or(rest.len()));
        end?;
        self.state = State::Between;
        Some(())
    }

    fn take_line(&mut self) {
        let is_first = !std::mem::replace(&mut self.met_anything, true);
        let line = self.buffer.last();
        if (self.is_log() || is_first && Log::starts(line))
            && self.log.follow(line, self.reads_copies)
        {
            return;
        }
        let whole = 0..line.len();
        let text = Event::Text(String::from_utf8_lossy(line).into());
        if line.starts_with(b";") || (is_first || self.gap > 0) && is_foreign_comment(line) {
            return self.take_comment();
        }
        if line.starts_with(b")") {
            return self.report(&Cause::ExtraClose.at(0..1));
        }
        if self.is_strict || memchr::memchr2(b'(', b')', line).is_some() {
            return self.report(&Cause::TextOutside.at(whole));
        }
        self.report(&Cause::SkippedText.at(whole.clone()));
        if self.no_message.is_none() {
            self.no_message = Some(self.explain(&Cause::NoMessage.at(whole)));
        }
        self.ready.push_back(text);
    }

    /// Handles the comment that was consumed last. It is an error in strict mode, and a text event
    /// in a file.
    pub(super) fn take_comment(&mut self) {
        if self.is_strict {
            self.report(&Cause::NotStrict("comments").at(0..1));
        } else if self.is_file {
            let text = String::from_utf8_lossy(self.buffer.last());
            self.ready.push_back(Event::Text(text.into()));
        }
    }
}
