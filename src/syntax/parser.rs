//! The rules for expressions and messages, as nom parsers over the tokens of `grammar.rs`.
//!
//! They write to a flat tape and not to a tree. Lists that are open wait on an explicit stack, so
//! no input can overflow the call stack.

use std::ops::Range;

use foldhash::HashSet;
use nom::Parser as _;
use nom::branch::alt;
use nom::combinator::{not, peek};
use nom::multi::many0_count;
use nom::sequence::terminated;

use super::fault::{Cause, Fault, MAX_WARNINGS};
use super::grammar::{
    Token, close, comment, count, fipa_token, item_ahead, keyword, open, protocol_suffix, space,
    token, usual_keyword,
};
use super::leaves::{Parsed, byte, refuse};
use super::limits::Limits;
use super::name::Caseless;
use super::slots::{Slot, Slots};
use super::tape::Tape;

/// What the parser is asked to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Message,
    Expression,
}

/// Where the name of a parameter is in the source.
#[derive(Clone, Debug)]
struct Key {
    /// From the colon to the end of the name.
    span: Range<usize>,
    name_start: usize,
}

impl Key {
    fn name(&self) -> Range<usize> {
        self.name_start..self.span.end
    }
}

/// The result of the last parse. Its memory is reused for the next.
#[derive(Debug, Default)]
pub(super) struct Parser {
    pub tape: Tape,
    pub slots: Slots,
    pub warnings: Vec<Fault>,
    /// Why the text is no message, although it is a whole expression.
    pub shape_error: Option<Fault>,
    /// The parameters that have no slot.
    other_keys: Vec<Key>,
}

impl Parser {
    /// Reads the expression or message that `source` starts with, and returns its length.
    pub fn parse(&mut self, source: &[u8], goal: Goal, limits: Limits) -> Result<usize, Fault> {
        self.tape.clear();
        self.slots = Slots::default();
        self.warnings.clear();
        self.shape_error = None;
        self.other_keys.clear();
        let parsed = if limits.is_fipa {
            Rules::<true> { source, limits, last: None, out: self }.start(goal)
        } else {
            Rules::<false> { source, limits, last: None, out: self }.start(goal)
        };
        let (cause, start) = match parsed {
            Ok((rest, ())) => return Ok(source.len() - rest.len()),
            Err(nom::Err::Failure(stop)) if stop.cause != Cause::UnclosedList => {
                (stop.cause, source.len() - stop.left)
            }
            Err(_) => {
                (Cause::UnclosedList, self.tape.innermost().map_or(0, |open| open.start as usize))
            }
        };
        Err(cause.at(start..start + 1))
    }

    /// Warns of each parameter without a slot whose name has been given before.
    pub fn check_other_names(&mut self, source: &str) {
        if self.other_keys.len() < 2 {
            return;
        }
        let mut seen = HashSet::default();
        let repeats =
            self.other_keys.iter().filter(|it| !seen.insert(Caseless(&source[it.name()])));
        for key in repeats.take(MAX_WARNINGS) {
            self.warnings.push(Cause::RepeatedParameter.at(key.span.clone()));
        }
    }
}

/// One parse. Each method takes the input that is left, which is a suffix of `source`.
///
/// The rules are compiled once for each value of `IS_FIPA`, so KQML does not pay for FIPA's strings.
struct Rules<'a, 'p, const IS_FIPA: bool> {
    source: &'a [u8],
    limits: Limits,
    /// The name of the last parameter, and the input from its value on.
    last: Option<(Range<usize>, &'a [u8])>,
    out: &'p mut Parser,
}

impl<'a, const IS_FIPA: bool> Rules<'a, '_, IS_FIPA> {
    #[inline(always)]
    fn start(&mut self, goal: Goal) -> Parsed<'a> {
        match goal {
            Goal::Message => self.message(self.source),
            Goal::Expression => self.expression(self.source),
        }
    }

    /// `message = "(" *gap verb *parameter ")"`
    fn message(&mut self, input: &'a [u8]) -> Parsed<'a> {
        let Ok((rest, _)) = open().parse_complete(input) else {
            return self.misplaced(input, Cause::NotAMessage);
        };
        let (rest, ()) = self.open_list(input, rest)?;
        let (rest, ()) = self.verb(rest)?;
        let rest = self.separator(rest);
        let (rest, _) =
            terminated(many0_count(|rest| self.parameter(rest)), close()).parse_complete(rest)?;
        self.out.tape.close(self.offset(rest));
        Ok((rest, ()))
    }

    /// `verb = other-word / short-word`
    fn verb(&mut self, input: &'a [u8]) -> Parsed<'a> {
        match self.token(input)? {
            (rest, Token::Word) if !input.starts_with(b":") => {
                self.word(input, rest);
                Ok((rest, ()))
            }
            (rest, Token::Close) => {
                self.note_bad_shape(Cause::EmptyMessage.at(0..self.offset(rest)));
                Ok((input, ()))
            }
            _ => self.misplaced(input, Cause::NoVerb),
        }
    }

    /// `parameter = name *gap value *gap`
    #[inline(always)]
    fn parameter(&mut self, input: &'a [u8]) -> Parsed<'a> {
        let Ok((value, slot)) = terminated(usual_keyword(), item_ahead()).parse_complete(input)
        else {
            not(close()).parse_complete(input)?;
            return self.other_parameter(input);
        };
        let key = self.offset(input)..self.offset(value) - 1;
        self.out.tape.push(key.clone());
        self.note_slot(slot, key.clone());
        self.last = Some((key, value));
        let (rest, ()) = self.value(value)?;
        Ok((self.separator(rest), ()))
    }

    /// A parameter whose name is not a `usual_keyword`, or is not followed by just one space.
    #[inline(never)]
    fn other_parameter(&mut self, input: &'a [u8]) -> Parsed<'a> {
        let (rest, Some(key)) = self.name(input)? else { return self.stray(input) };
        let value = self.separator(rest);
        if close().parse_complete(value).is_ok() {
            self.note_bad_shape(Cause::NoValue.at(key.span));
            return Ok((value, ()));
        }
        self.last = Some((key.span.clone(), value));
        let slot = Slot::of(&self.source[key.name()]);
        match slot {
            Some(slot) => self.note_slot(slot, key.span),
            None => self.out.other_keys.push(key),
        }
        let (rest, ()) = self.value(value)?;
        if IS_FIPA
            && slot == Some(Slot::Protocol)
            && let Ok((after, ())) = protocol_suffix().parse_complete(rest)
        {
            self.out.tape.replace_gap(self.span(rest, after), false);
            return Ok((self.separator(after), ()));
        }
        Ok((self.separator(rest), ()))
    }

    /// Notes that the next value is that of `slot`, whose name is at `key`.
    #[inline(always)]
    fn note_slot(&mut self, slot: Slot, key: Range<usize>) {
        if !self.out.slots.note(slot, self.out.tape.len()) {
            self.warn(Cause::RepeatedParameter.at(key));
        }
    }

    /// `name = keyword / lone-colon plain-word`
    #[inline(always)]
    fn name(&mut self, input: &'a [u8]) -> Parsed<'a, Option<Key>> {
        let (rest, ()) = match keyword().parse_complete(input) {
            Err(nom::Err::Error(_)) => return self.name_after_lone_colon(input),
            parsed => parsed?,
        };
        let span = self.span(input, rest);
        self.out.tape.push(span.clone());
        Ok((rest, Some(Key { name_start: span.start + 1, span })))
    }

    /// `lone-colon plain-word`, as in `: sender`
    #[cold]
    fn name_after_lone_colon(&mut self, input: &'a [u8]) -> Parsed<'a, Option<Key>> {
        let Some(rest) = input.strip_prefix(b":") else { return Ok((input, None)) };
        self.out.tape.push(self.span(input, rest));
        let name = self.gaps(rest, false);
        match self.token(name)? {
            (rest, Token::Word) if !matches!(name[0], b':' | b'#' | b'|') => {
                let span = self.span(input, rest);
                self.out.tape.extend_word(span.end);
                self.warn(Cause::SpaceAfterColon.at(span.clone()));
                Ok((rest, Some(Key { span, name_start: self.offset(name) })))
            }
            _ => Ok((input, None)),
        }
    }

    /// `value = expression / term`
    #[inline(always)]
    fn value(&mut self, input: &'a [u8]) -> Parsed<'a> {
        match self.token(input)? {
            (list @ [b'(', ..], Token::Word) => self.term(input, list),
            (rest, Token::Word) => {
                self.word(input, rest);
                Ok((rest, ()))
            }
            (rest, Token::String) => {
                self.string(input, rest);
                Ok((rest, ()))
            }
            _ => self.expression(input),
        }
    }

    /// `term = word list`, as in `price(ibm, X)`. It is read as a string of its text.
    #[cold]
    fn term(&mut self, input: &'a [u8], list: &'a [u8]) -> Parsed<'a> {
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
    fn expression(&mut self, mut input: &'a [u8]) -> Parsed<'a> {
        // How many lists and quotations are open in this expression.
        let (mut lists, mut quotations) = (0_u32, 0_u32);
        loop {
            let (rest, kind) = self.token(input)?;
            match kind {
                Token::Word => self.word(input, rest),
                Token::String => self.string(input, rest),
                Token::CountedString => self.counted_string(input, rest),
                Token::Close if lists == 0 => return refuse(input, Cause::ExtraClose),
                Token::Close => {
                    lists -= 1;
                    self.out.tape.close(self.offset(rest));
                }
                Token::Open => {
                    lists += 1;
                    (input, ()) = self.open_list(input, rest)?;
                    continue;
                }
                Token::QuoteMark => {
                    quotations += 1;
                    self.descend(input, true)?;
                    input = rest;
                    continue;
                }
                Token::Space | Token::Comment => {
                    input = self.gaps(input, false);
                    continue;
                }
            }
            // An item has ended, and with it each quotation that was waiting for that item.
            while quotations > 0 && self.out.tape.close_quotation(self.offset(rest)) {
                quotations -= 1;
            }
            if lists == 0 {
                return Ok((rest, ()));
            }
            input = self.separator(rest);
        }
    }

    #[inline(always)]
    fn token(&self, input: &'a [u8]) -> Parsed<'a, Token> {
        if IS_FIPA {
            return fipa_token(self.limits.has_line_comments).parse_complete(input);
        }
        token(self.limits.has_line_comments).parse_complete(input)
    }

    /// Keeps the string that `input` starts with and `rest` follows.
    #[inline(always)]
    fn string(&mut self, input: &'a [u8], rest: &'a [u8]) {
        let span = self.span(input, rest);
        if IS_FIPA {
            self.out.tape.push_fipa_string(span.clone(), &self.source[span]);
        } else {
            self.out.tape.push(span);
        }
    }

    #[cold]
    fn counted_string(&mut self, input: &'a [u8], rest: &'a [u8]) {
        if let Ok((characters, _)) = count().parse_complete(input) {
            let characters = &self.source[self.span(characters, rest)];
            self.out.tape.push_as_string(self.span(input, rest), characters);
        }
    }

    /// Keeps the word that `input` starts with and `rest` follows.
    #[inline(always)]
    fn word(&mut self, input: &'a [u8], rest: &'a [u8]) {
        if input.starts_with(b";") {
            self.out.tape.push_guarded(self.span(input, rest));
        } else {
            self.out.tape.push(self.span(input, rest));
        }
    }

    /// `"(" *gap`, where `rest` follows the parenthesis.
    #[inline(always)]
    fn open_list(&mut self, input: &'a [u8], rest: &'a [u8]) -> Parsed<'a> {
        self.descend(input, false)?;
        let has_item = item_ahead().parse_complete(rest).is_ok();
        Ok((if has_item { rest } else { self.gaps(rest, false) }, ()))
    }

    /// Opens a list or quotation, if the limit on nesting allows one more.
    #[inline(always)]
    fn descend(&mut self, input: &'a [u8], is_quotation: bool) -> Parsed<'a> {
        if self.out.tape.depth() >= self.limits.max_depth {
            return refuse(input, Cause::TooDeep(self.limits.max_depth));
        }
        self.out.tape.open(self.offset(input), is_quotation);
        Ok((input, ()))
    }

    /// The `*gap` after an item. The wire form has one space there, or none at a list's end.
    #[inline(always)]
    fn separator(&mut self, input: &'a [u8]) -> &'a [u8] {
        match alt((terminated(byte(b' '), item_ahead()), peek(close()))).parse_complete(input) {
            Ok((rest, ())) => rest,
            Err(_) => self.gaps(input, true),
        }
    }

    /// `*gap`, where `gap = space / comment`. It stops before a comment that never closes, which the
    /// rule for the next token then refuses.
    #[cold]
    #[inline(never)]
    fn gaps(&mut self, input: &'a [u8], follows_item: bool) -> &'a [u8] {
        let start = self.offset(input);
        let mut rest = input;
        loop {
            if let Ok((after, ())) = space().parse_complete(rest) {
                rest = after;
            } else if let Ok((after, ())) =
                comment(self.limits.has_line_comments).parse_complete(rest)
            {
                self.out.tape.note_comment(self.span(rest, after), start);
                rest = after;
            } else {
                break;
            }
        }
        let (span, needs_space) = (self.span(input, rest), follows_item && !rest.starts_with(b")"));
        if !matches!((&self.source[span.clone()], needs_space), (b" ", true) | (b"", false)) {
            self.out.tape.replace_gap(span, needs_space);
        }
        rest
    }

    // Places and mistakes.

    #[inline(always)]
    fn offset(&self, input: &[u8]) -> usize {
        self.source.len() - input.len()
    }

    #[inline(always)]
    fn span(&self, input: &[u8], rest: &[u8]) -> Range<usize> {
        self.offset(input)..self.offset(rest)
    }

    #[cold]
    fn warn(&mut self, warning: Fault) {
        if self.out.warnings.len() < MAX_WARNINGS {
            self.out.warnings.push(warning);
        }
    }

    /// Notes why the text is no message. The parse goes on, to find the end or else a worse mistake,
    /// such as a string that never closes.
    #[cold]
    fn note_bad_shape(&mut self, fault: Fault) {
        self.out.shape_error.get_or_insert(fault);
    }

    /// Reads an expression that should not be where it is.
    #[cold]
    fn misplaced(&mut self, input: &'a [u8], cause: Cause) -> Parsed<'a> {
        let (rest, ()) = self.expression(input)?;
        self.note_bad_shape(cause.at(self.span(input, rest)));
        Ok((rest, ()))
    }

    /// Reads an item that stands where a parameter's name is due.
    #[cold]
    fn stray(&mut self, input: &'a [u8]) -> Parsed<'a> {
        // In `:sender :content (a)`, the likelier mistake is that `:sender` lacks its value.
        if let Some((key, value)) = self.last.take()
            && keyword().parse_complete(value).is_ok()
        {
            self.note_bad_shape(Cause::NoValue.at(key));
        }
        let (rest, ()) = self.misplaced(input, Cause::StrayItem)?;
        Ok((self.separator(rest), ()))
    }
}
