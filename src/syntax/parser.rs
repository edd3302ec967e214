//! The rules for expressions and messages, as nom parsers over the tokens of `grammar.rs`.
//!
//! They write to a flat tape and not to a tree. Lists that are open wait on an explicit stack, so
//! no input can overflow the call stack.

use std::ops::Range;

use foldhash::HashSet;
use nom::Parser as _;
use nom::branch::alt;
use nom::combinator::not;
use nom::multi::many0_count;

use super::fault::{Cause, Fault, MAX_WARNINGS};
use super::grammar::{
    Parsed, Stop, Token, byte, comment, counted_string, fail, keyword, line_break, spaces,
    starts_item, token, word,
};
use super::limits::Limits;
use super::name::Caseless;
use super::plain;
use super::tape::Tape;

/// What the parser is asked to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Message,
    Expression,
}

/// Where one parameter is in the source.
#[derive(Clone, Debug)]
struct Parameter {
    /// From the colon to the end of the name.
    key: Range<usize>,
    name_len: usize,
    value_start: usize,
}

impl Parameter {
    fn name(&self) -> Range<usize> {
        self.key.end - self.name_len..self.key.end
    }
}

/// The result of the last parse. Its memory is reused for the next.
#[derive(Debug, Default)]
pub(super) struct Parser {
    pub tape: Tape,
    pub warnings: Vec<Fault>,
    /// Why the text is no message, although it is a whole expression.
    pub shape_error: Option<Fault>,
    parameters: Vec<Parameter>,
}

impl Parser {
    /// Reads the expression or message that `source` starts with, and returns its length.
    #[inline]
    pub fn parse(&mut self, source: &[u8], goal: Goal, limits: Limits) -> Result<usize, Fault> {
        self.tape.clear();
        self.warnings.clear();
        self.shape_error = None;
        self.parameters.clear();
        let mut rules = Rules { source, limits, out: self };
        let parsed = match goal {
            Goal::Message => rules.message(source),
            Goal::Expression => rules.expression(source),
        };
        match parsed {
            Ok((rest, ())) => Ok(source.len() - rest.len()),
            Err(stop) => self.diagnose(source, stop, limits),
        }
    }

    /// A message of the wrong shape is read again as an expression. That finds its end, or else a
    /// worse mistake, such as a string that never closes.
    #[cold]
    fn diagnose(
        &mut self,
        source: &[u8],
        stop: nom::Err<Stop>,
        limits: Limits,
    ) -> Result<usize, Fault> {
        let fault = match stop {
            nom::Err::Error(stop) | nom::Err::Failure(stop)
                if stop.cause != Cause::UnclosedList =>
            {
                let start = source.len() - stop.left;
                stop.cause.at(start..start + stop.len)
            }
            _ => {
                let start = self.tape.innermost().map_or(0, |open| open.start as usize);
                Cause::UnclosedList.at(start..start + 1)
            }
        };
        if !fault.cause.is_about_shape() {
            return Err(fault);
        }
        let len = self.parse(source, Goal::Expression, limits)?;
        self.shape_error = Some(fault);
        Ok(len)
    }

    /// Warns of each parameter whose name has been given before.
    pub fn check_repeats(&mut self, source: &str) {
        let mut seen = HashSet::default();
        let repeats =
            self.parameters.iter().filter(|it| !seen.insert(Caseless(&source[it.name()])));
        for parameter in repeats.take(MAX_WARNINGS) {
            self.warnings.push(Cause::RepeatedParameter.at(parameter.key.clone()));
        }
    }
}

/// One parse. Each method takes the input that is left, which is a suffix of `source`.
struct Rules<'a, 'p> {
    source: &'a [u8],
    limits: Limits,
    out: &'p mut Parser,
}

impl<'a> Rules<'a, '_> {
    /// `message = "(" *gap verb parameters ")"`
    #[inline(never)]
    fn message(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        let Ok((rest, _)) = byte::<b'('>(input) else {
            return self.misplaced(input, Cause::NotAMessage);
        };
        let (rest, ()) = self.open_list(input, rest)?;
        let (rest, ()) = self.verb(rest)?;
        let (rest, _) = many0_count(|rest| self.parameter(rest)).parse(rest)?;
        let (rest, _) = byte::<b')'>(rest)?;
        self.out.tape.close(self.offset(rest));
        Ok((rest, ()))
    }

    /// `verb = other-word / short-word`
    fn verb(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        match self.token(input)? {
            (rest, Token::Word) if !input.starts_with(b":") => {
                self.out.tape.push(self.span(input, rest));
                self.separator(rest)
            }
            (rest, Token::Close) => self.refuse(0..self.offset(rest), Cause::EmptyMessage),
            _ => self.misplaced(input, Cause::NoVerb),
        }
    }

    /// `parameter = name *gap (expression / term) *gap`
    fn parameter(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        not(byte::<b')'>).parse(input)?;
        let (rest, name) = self.name(input)?;
        let key = self.span(input, rest);
        let (value, ()) = self.separator(rest)?;
        if value.starts_with(b")") {
            return self.refuse(key, Cause::NoValue);
        }
        let (rest, ()) = self.value(value)?;
        let value_start = self.offset(value);
        self.out.parameters.push(Parameter { key, name_len: name.len(), value_start });
        self.separator(rest)
    }

    /// `name = keyword / lone-colon plain-word`. Returns the name without its colon.
    fn name(&mut self, input: &'a [u8]) -> Parsed<'a> {
        let (rest, name) = match keyword(input) {
            Err(nom::Err::Error(_)) => return self.name_after_lone_colon(input),
            parsed => parsed?,
        };
        self.out.tape.push(self.span(input, rest));
        Ok((rest, name))
    }

    /// `lone-colon plain-word`, as in `: sender`
    #[cold]
    fn name_after_lone_colon(&mut self, input: &'a [u8]) -> Parsed<'a> {
        let Some(rest) = input.strip_prefix(b":") else { return self.stray(input) };
        self.out.tape.push(self.span(input, rest));
        let (name, ()) = self.gaps(rest, false)?;
        match self.token(name)? {
            (rest, Token::Word) if !matches!(name[0], b':' | b'#' | b'|') => {
                self.out.tape.extend_word(self.offset(rest));
                self.warn(Cause::SpaceAfterColon.at(self.span(input, rest)));
                Ok((rest, &self.source[self.span(name, rest)]))
            }
            _ => self.stray(input),
        }
    }

    /// `expression / term`.
    fn value(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        match self.token(input)? {
            (list @ [b'(', ..], Token::Word) => self.term(input, list),
            (rest, Token::Word | Token::String) => {
                self.out.tape.push(self.span(input, rest));
                Ok((rest, ()))
            }
            _ => self.expression(input),
        }
    }

    /// `term = word list`, as in `price(ibm, X)`. It is read as a string of its text.
    #[cold]
    fn term(&mut self, input: &'a [u8], list: &'a [u8]) -> Parsed<'a, ()> {
        let before = self.out.tape.checkpoint();
        let (rest, ()) = self.expression(list)?;
        let span = self.span(input, rest);
        self.out.tape.rewind(before);
        self.out.tape.push_as_string(span.clone(), &self.source[span.clone()]);
        self.warn(Cause::BareTerm.at(span));
        Ok((rest, ()))
    }

    /// `expression = quote-mark expression / list / string / "#" counted / word`, where
    /// `list = "(" *(gap / expression) ")"`. The loop and the tape's stack take the place of recursion.
    fn expression(&mut self, mut input: &'a [u8]) -> Parsed<'a, ()> {
        let depth = self.out.tape.depth();
        // Whether the innermost thing that this call has opened is a list.
        let mut is_in_list = false;
        loop {
            if is_in_list && input.first().is_some_and(|first| plain::starts(*first)) {
                let (start, max_depth) = (self.offset(input), self.limits.max_depth);
                input =
                    &self.source[plain::read(self.source, start, &mut self.out.tape, max_depth)..];
            }
            let (rest, kind) = self.token(input)?;
            match kind {
                Token::Word | Token::String => self.out.tape.push(self.span(input, rest)),
                Token::CountedString => {
                    let (_, characters) = counted_string(input)?;
                    self.out.tape.push_as_string(self.span(input, rest), characters);
                }
                Token::Close if self.out.tape.depth() == depth => {
                    return fail(input, Cause::ExtraClose);
                }
                Token::Close => self.out.tape.close(self.offset(rest)),
                Token::Open => {
                    (input, ()) = self.open_list(input, rest)?;
                    is_in_list = true;
                    continue;
                }
                Token::QuoteMark => {
                    self.descend(input, true)?;
                    is_in_list = false;
                    input = rest;
                    continue;
                }
                Token::Space | Token::Comment => {
                    (input, ()) = self.gaps(input, false)?;
                    continue;
                }
            }
            // An item has ended, and with it each quotation that was waiting for that item.
            while self.out.tape.innermost().is_some_and(|open| open.is_quotation) {
                self.out.tape.close(self.offset(rest));
            }
            if self.out.tape.depth() == depth {
                return Ok((rest, ()));
            }
            is_in_list = true;
            (input, ()) = self.separator(rest)?;
        }
    }

    /// `"(" *gap`, where `rest` follows the parenthesis.
    #[inline(always)]
    fn open_list(&mut self, input: &'a [u8], rest: &'a [u8]) -> Parsed<'a, ()> {
        self.descend(input, false)?;
        if starts_item(rest) { Ok((rest, ())) } else { self.gaps(rest, false) }
    }

    /// Opens a list or quotation, if the limit on nesting allows one more.
    #[inline(always)]
    fn descend(&mut self, input: &'a [u8], is_quotation: bool) -> Parsed<'a, ()> {
        if self.out.tape.depth() >= self.limits.max_depth {
            return fail(input, Cause::TooDeep(self.limits.max_depth));
        }
        self.out.tape.open(self.offset(input), is_quotation);
        Ok((input, ()))
    }

    /// The `*gap` after an item. The wire form has one space there, or none at a list's end.
    #[inline(always)]
    fn separator(&mut self, input: &'a [u8]) -> Parsed<'a, ()> {
        match input {
            [b' ', rest @ ..] if starts_item(rest) => Ok((rest, ())),
            [b')', ..] => Ok((input, ())),
            _ => match line_break(input) {
                Ok((rest, _)) if starts_item(rest) => {
                    self.out.tape.replace_gap(self.span(input, rest), true);
                    Ok((rest, ()))
                }
                _ => self.gaps(input, true),
            },
        }
    }

    /// `*gap`, where `gap = space / comment`
    fn gaps(&mut self, input: &'a [u8], follows_item: bool) -> Parsed<'a, ()> {
        let start = self.offset(input);
        let noted_comment = |input| {
            if !self.limits.has_line_comments {
                not(byte::<b';'>).parse(input)?;
            }
            let (rest, text) = comment(input)?;
            self.out.tape.note_comment(self.span(input, rest), start);
            Ok((rest, text))
        };
        let (rest, _) = many0_count(alt((spaces, noted_comment))).parse(input)?;
        let (span, needs_space) = (self.span(input, rest), follows_item && !rest.starts_with(b")"));
        if !matches!((&self.source[span.clone()], needs_space), (b" ", true) | (b"", false)) {
            self.out.tape.replace_gap(span, needs_space);
        }
        Ok((rest, ()))
    }

    /// Any token. Where there are no line comments, `;` begins a word.
    #[inline(always)]
    fn token(&self, input: &'a [u8]) -> Parsed<'a, Token> {
        match input {
            [b';', ..] if !self.limits.has_line_comments => Ok((word(input)?.0, Token::Word)),
            _ => token(input),
        }
    }

    // Places and errors.

    #[inline(always)]
    fn offset(&self, input: &[u8]) -> usize {
        self.source.len() - input.len()
    }

    #[inline(always)]
    fn span(&self, input: &[u8], rest: &[u8]) -> Range<usize> {
        self.offset(input)..self.offset(rest)
    }

    fn warn(&mut self, warning: Fault) {
        if self.out.warnings.len() < MAX_WARNINGS {
            self.out.warnings.push(warning);
        }
    }

    #[cold]
    fn refuse<T>(&self, span: Range<usize>, cause: Cause) -> Parsed<'a, T> {
        Err(nom::Err::Failure(Stop {
            cause,
            left: self.source.len() - span.start,
            len: span.len(),
        }))
    }

    /// Refuses the expression that `input` starts with.
    #[cold]
    fn misplaced<T>(&mut self, input: &'a [u8], cause: Cause) -> Parsed<'a, T> {
        let (rest, ()) = self.expression(input)?;
        self.refuse(self.span(input, rest), cause)
    }

    /// Refuses an item that stands where a parameter's name is due.
    #[cold]
    fn stray<T>(&mut self, input: &'a [u8]) -> Parsed<'a, T> {
        match self.out.parameters.last() {
            // In `:sender :content (a)`, the likelier mistake is that `:sender` lacks its value.
            Some(last) if keyword(&self.source[last.value_start..]).is_ok() => {
                self.refuse(last.key.clone(), Cause::NoValue)
            }
            _ => self.misplaced(input, Cause::StrayItem),
        }
    }
}
