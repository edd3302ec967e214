//! The reader's steps for a message or an expression.

use std::borrow::Cow;

use super::{Event, Origin, Reader, State};
use crate::syntax::between::Log;
use crate::syntax::expr::ExprBuf;
use crate::syntax::fault::{Cause, Fault};
use crate::syntax::fipa::IdentifierSearch;
use crate::syntax::form::Found;
use crate::syntax::grammar::{Token, tokens};
use crate::syntax::limits::Rewrite;
use crate::syntax::parser::Goal;
use crate::syntax::performative::Performative;
use crate::syntax::slots::Slots;

impl Reader {
    /// Whether the input is a file of messages that may be written loosely, as a program prints them.
    pub(super) fn is_loose_file(&self) -> bool {
        self.origin == Origin::File
            && self.interpreter.goal == Goal::Message
            && !self.interpreter.is_strict
            && !self.is_log()
    }

    /// Chooses the rules for strings, and begins on the file's first message.
    pub(super) fn read_first(&mut self, mut search: IdentifierSearch) -> Option<()> {
        if self.is_loose_file() {
            if search.is_needless(self.buffer.unread()) {
                self.parse_directly(true);
                if matches!(self.state, State::Between) {
                    return Some(());
                }
            }
            let found = search.run(self.buffer.unread(), self.ended, self.max_bytes());
            self.state = State::First(search);
            self.forms.limits.is_fipa = found?;
            self.interpreter.limits.is_fipa = found?;
        }
        self.parse_directly(true);
        Some(())
    }

    /// The fast path: parses a message that has arrived whole and well formed, as most do. If it
    /// has not all arrived and `may_wait`, it gets a second try. Anything else goes to the framer.
    pub(super) fn parse_directly(&mut self, may_wait: bool) {
        let rest = self.buffer.unread();
        if let Some(view) = self.forms.direct_view(rest) {
            match self.interpreter.parse(view) {
                // The meaning of a final `|)` depends on the byte after it.
                Ok(len) if len == view.len() && view.ends_with(b"|)") => {}
                Ok(len) => {
                    self.consume(len);
                    self.state = State::Between;
                    self.met_anything = true;
                    let parsed = self.interpreter.finish(self.buffer.last());
                    return self.take_parsed(parsed);
                }
                Err(Fault { cause: Cause::UnclosedList | Cause::UnclosedString, .. })
                    if may_wait && view.len() == rest.len() =>
                {
                    self.state = State::CutShort(rest.len());
                    return;
                }
                Err(_) => {}
            }
        }
        self.forms.begin();
        self.state = State::Form;
    }

    /// The slow path: finds the form's end with the framer, and then parses or refuses the form.
    pub(super) fn read_form(&mut self) -> Option<()> {
        let found = self.forms.search(&mut self.buffer, self.ended)?;
        if let Found::Form | Found::EndOfRefused = found {
            self.state = State::Between;
            self.met_anything = true;
        }
        match found {
            Found::Form => self.take_form(),
            Found::Refusal(fault) => self.report(&fault),
            Found::NoEndWithinLimit => {
                let fault = self.interpreter.missing_end(self.buffer.last());
                self.report(&fault);
            }
            Found::EndOfRefused => {}
        }
        self.interpreter.release();
        Some(())
    }

    fn take_form(&mut self) {
        let source = self.buffer.last();
        // A block comment that is never closed is left to the parser, which says so.
        if matches!(tokens(source).next(), Some((Token::Comment, _))) {
            return self.take_comment();
        }
        let source = match self.forms.limits.rewrite {
            Some(Rewrite(rewrite)) => rewrite(source),
            None => Cow::Borrowed(source),
        };
        match self.interpreter.parse(&source) {
            // The parser can stop before the framer did. If a bar ran past the limit, the framer
            // may have counted parentheses that were inside the bars.
            Ok(end) if end < source.len() => self.report(&Cause::TextOutside.at(end..end + 1)),
            Ok(_) => {
                let parsed = self.interpreter.finish(&source);
                self.take_parsed(parsed);
            }
            Err(fault) => self.report_bad_form(fault),
        }
    }

    #[cold]
    fn report_bad_form(&mut self, error: Fault) {
        if self.report_bad_bytes() {
            return;
        }
        for fault in self.interpreter.with_likely_cause(self.buffer.last(), error) {
            self.report(&fault);
        }
    }

    /// Reports any bytes of the last piece that did not decode. Returns whether there were some.
    pub(super) fn report_bad_bytes(&mut self) -> bool {
        let Some(Err(error)) = self.decoder.as_ref().map(|it| it.check(&mut self.buffer)) else {
            return false;
        };
        if !matches!(self.log, Log::Sent | Log::Copy(_)) {
            self.met_message_or_error = true;
            self.ready.push_back(Event::Diagnostic(error));
        }
        true
    }

    #[inline(always)]
    fn take_parsed(&mut self, parsed: Result<(ExprBuf, Slots), Fault>) {
        let (expr, slots) = match parsed {
            Ok(_) if matches!(self.log, Log::Sent) => return,
            Ok(parsed) => parsed,
            Err(fault) => return self.report_bad_form(fault),
        };
        if let Some(warnings) = self.interpreter.take_warnings() {
            for warning in &warnings {
                self.report(warning);
            }
        }
        self.met_message_or_error = true;
        self.ready.push_back(match self.interpreter.goal {
            Goal::Message => Event::Message(Performative { expr, slots }),
            Goal::Expression => Event::Expr(expr),
        });
    }
}
