//! Makes one form's text into an expression with its warnings, or into an error. It runs the parser,
//! and then the checks that come after parsing.

use super::expr::ExprBuf;
use super::fault::{Cause, Fault, MAX_WARNINGS};
use super::fipa::as_fipa_spells;
use super::limits::Limits;
use super::parser::{Goal, Parser};
use super::slots::Slots;
use super::tape::Anchor;
use super::{pretty, slips, strict};

#[derive(Debug)]
pub(super) struct Interpreter {
    pub goal: Goal,
    pub is_strict: bool,
    pub limits: Limits,
    /// Whether a person wrote the text, so that it is worth searching for slips of typing.
    looks_for_slips: bool,
    parser: Parser,
}

impl Interpreter {
    pub fn new(looks_for_slips: bool) -> Self {
        let (limits, parser) = (Limits::default(), Parser::default());
        Interpreter { goal: Goal::Message, is_strict: false, limits, looks_for_slips, parser }
    }

    /// Parses the form that `source` starts with, and returns its length.
    pub fn parse(&mut self, source: &[u8]) -> Result<usize, Fault> {
        self.parser.parse(source, self.goal, self.limits)
    }

    /// What has just been parsed from `source`, if it passes the checks.
    #[inline(always)]
    pub fn finish(&mut self, source: &[u8]) -> Result<(ExprBuf, Slots), Fault> {
        let source = simdutf8::basic::from_utf8(source).map_err(|_| {
            let at = source.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
            Cause::NotUtf8.at(at..at + 1)
        })?;
        let looks_for_slips = self.may_have_slips(source);
        let parser = &mut self.parser;
        if let Some(error) = parser.shape_error.take() {
            return Err(error);
        }
        if self.is_strict {
            strict::check(source, &parser.warnings)?;
        }
        parser.check_other_names(source);
        let expr = parser.tape.to_expr(source);
        if looks_for_slips && self.limits.rewrite.is_none() {
            slips::add_warnings(source, &expr.text, &parser.tape, &mut parser.warnings);
        }
        Ok((expr, parser.slots))
    }

    /// The search for slips reads strings by KQML's rules, so it leaves out text where FIPA's differ.
    fn may_have_slips(&self, source: &str) -> bool {
        self.looks_for_slips && !(self.limits.is_fipa && source.contains(['\\', '#']))
    }

    /// The first warnings about what was finished last, if there are any.
    pub fn take_warnings(&mut self) -> Option<Vec<Fault>> {
        if self.parser.warnings.is_empty() {
            return None;
        }
        let mut warnings = std::mem::take(&mut self.parser.warnings);
        // A stray quote is never among those left out, since it casts doubt on all the rest.
        warnings.sort_by_key(|it| (it.cause != Cause::StrayQuote, it.span.start));
        warnings.truncate(MAX_WARNINGS);
        Some(warnings)
    }

    /// An error in `source`, after any slip of typing that is likely to have caused it.
    pub fn with_likely_cause(&self, source: &[u8], error: Fault) -> Vec<Fault> {
        let source = std::str::from_utf8(source).unwrap_or_default();
        let stray_quote =
            if self.may_have_slips(source) { slips::stray_quote(source) } else { None };
        let error = slips::full_width_cause(source, &error).unwrap_or(error);
        stray_quote.into_iter().chain([error]).collect()
    }

    /// The error for a form that is too long. It points at whatever is still open at the end of `start`.
    pub fn missing_end(&mut self, start: &[u8]) -> Fault {
        let max_bytes = self.limits.max_bytes;
        let unclosed = Cause::NotClosedWithin(max_bytes);
        match self.parser.parse(start, Goal::Expression, self.limits) {
            Err(fault) if fault.cause == Cause::UnclosedList => unclosed.at(0..1),
            Err(fault) if fault.cause.is_unclosed_text() => unclosed.at(fault.span),
            _ => Cause::TooLarge(max_bytes).at(0..1),
        }
    }

    /// The pretty form of `source`, with its comments.
    pub fn pretty(&mut self, source: &[u8]) -> Option<String> {
        self.parser.parse(source, self.goal, self.limits).ok()?;
        let (source, tape) = (std::str::from_utf8(source).ok()?, &self.parser.tape);
        if self.parser.shape_error.is_some() {
            return None;
        }
        let is_message = self.goal == Goal::Message;
        let text =
            pretty::print(tape.to_expr(source).as_expr(), &tape.comments(source), is_message);
        Some(if self.limits.is_fipa { as_fipa_spells(&text).into() } else { text })
    }

    /// Where the wire form of `source` differs from it.
    pub fn anchors(&mut self, source: &[u8]) -> Option<Vec<Anchor>> {
        self.parser.parse(source, self.goal, self.limits).ok()?;
        Some(self.parser.tape.anchors(std::str::from_utf8(source).ok()?))
    }

    /// Frees the memory that an unusually large message took.
    pub fn release(&mut self) {
        if self.parser.tape.is_oversized() {
            self.release_all();
        }
    }

    pub fn release_all(&mut self) {
        self.parser = Parser::default();
    }
}
