//! Checks that a parsed list is a message, and turns its source into wire form.

use std::collections::HashSet;
use std::ops::Range;

use super::expr::{Expr, ExprBuf, ExprKind, Node};
use super::fault::{Cause, Fault};
use super::name::{Caseless, same};
use super::parser::Parser;
use super::pretty::Comment;
use super::token::is_line_end;
use super::writer::Writer;

/// The most warnings that are reported about one message.
const MAX_WARNINGS: usize = 8;

/// Two neighbouring items that are read as one.
#[derive(Clone, Copy, Debug)]
enum Join {
    /// `: sender`
    ColonAndName,
    /// `price(ibm, X)`
    WordAndList,
}

/// The result of checking one message: the repairs that it needs, each with the offset of its first
/// item, and the warnings about it.
#[derive(Debug, Default)]
pub(super) struct Shape {
    joins: Vec<(usize, Join)>,
    pub warnings: Vec<Fault>,
}

fn span(expr: Expr<'_>) -> Range<usize> {
    expr.tape[0].span()
}

/// The word that `expr` spells, unless it is a counted string, which looks like a word in source
/// text.
fn source_word(expr: Expr<'_>) -> Option<&str> {
    expr.as_word().filter(|word| counted_characters(word).is_none())
}

fn counted_characters(token: &str) -> Option<&str> {
    let digits = token.strip_prefix('#')?;
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() == digits.len() {
        return None;
    }
    rest.strip_prefix('"')
}

impl Shape {
    pub fn clear(&mut self) {
        self.joins.clear();
        self.warnings.clear();
    }

    /// Checks for a verb followed by pairs of a parameter name and a value.
    #[inline]
    pub fn check(&mut self, source: &str, parser: &Parser) -> Result<(), Fault> {
        if parser.is_wire && is_valid_without_warnings(source.as_bytes(), &parser.tape) {
            return Ok(());
        }
        self.examine(source, &parser.tape)
    }

    fn examine(&mut self, source: &str, tape: &[Node]) -> Result<(), Fault> {
        let message = Expr { text: source, tape };
        if !message.is_list() {
            return Err(Cause::NotAMessage.at(span(message)));
        }
        let mut items = message.items().peekable();
        let verb = items.next().ok_or_else(|| Cause::EmptyMessage.at(span(message)))?;
        if source_word(verb).is_none_or(|word| word.starts_with(':')) {
            return Err(Cause::NoVerb.at(span(verb)));
        }
        let mut names = Names::default();
        let mut previous = None;
        while let Some(key) = items.next() {
            let mut key_span = span(key);
            let name = match key.as_keyword() {
                Some(name) => name,
                None => {
                    let name = if key.is(":") { items.next() } else { None };
                    let Some((name, word)) = name.zip(name.and_then(plain_name)) else {
                        return Err(stray(key, previous));
                    };
                    key_span.end = span(name).end;
                    self.join(Join::ColonAndName, key_span.clone());
                    word
                }
            };
            let value = items.next().ok_or_else(|| Cause::NoValue.at(key_span.clone()))?;
            let touches = |next: &Expr<'_>| {
                span(*next).start == span(value).end
                    && next.is_list()
                    && source_word(value).is_some()
            };
            if let Some(list) = items.next_if(touches) {
                self.join(Join::WordAndList, span(value).start..span(list).end);
            }
            if !names.insert(name) {
                self.warn(Cause::RepeatedParameter.at(key_span.clone()));
            }
            previous = Some((key_span, value));
        }
        Ok(())
    }

    /// The start of the first two items that were read as one.
    pub fn first_join(&self) -> Option<Range<usize>> {
        self.joins.first().map(|&(at, _)| at..at + 1)
    }

    #[cold]
    fn join(&mut self, join: Join, span: Range<usize>) {
        self.joins.push((span.start, join));
        self.warn(match join {
            Join::ColonAndName => Cause::SpaceAfterColon.at(span),
            Join::WordAndList => Cause::BareTerm.at(span),
        });
    }

    #[cold]
    fn warn(&mut self, fault: Fault) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(fault);
        }
    }

    /// The wire form of what `parser` read from `source`.
    #[inline]
    pub fn wire_form(&self, source: &str, parser: &Parser) -> ExprBuf {
        if parser.is_wire && self.joins.is_empty() {
            return ExprBuf { text: source.into(), tape: parser.tape.as_slice().into() };
        }
        self.rewrite(source, &parser.tape, &[]).0
    }

    /// The wire form, and the place of each comment in it.
    pub fn rewrite<'a>(
        &self,
        source: &'a str,
        tape: &[Node],
        comments: &[Range<usize>],
    ) -> (ExprBuf, Vec<Comment<'a>>) {
        let whole = Expr { text: source, tape };
        let mut writer = Writer::with_capacity(source.len(), tape.len());
        let mut joins = self.joins.iter().peekable();
        let mut comments = comments.iter().peekable();
        let mut placed = Vec::new();
        let mut list_ends: Vec<usize> = Vec::new();
        let mut index = 0;
        while index < tape.len() || !list_ends.is_empty() {
            let start = tape.get(index).map_or(source.len(), |node| node.start as usize);
            let closing = list_ends.last().copied().filter(|&end| end <= start);
            while let Some(comment) = comments.next_if(|c| c.start < closing.unwrap_or(start)) {
                let before =
                    source[..comment.start].trim_end_matches([' ', '\t', '\x0c', '\u{a0}']);
                let own_line = before.bytes().last().is_some_and(is_line_end);
                placed.push(Comment { at: writer.len(), text: &source[comment.clone()], own_line });
            }
            if closing.is_some() {
                list_ends.pop();
                writer.close();
                continue;
            }
            let item = whole.descendant(index);
            index += 1;
            if let Some((_, join)) = joins.next_if(|(at, _)| *at == start) {
                let second = whole.descendant(index);
                index += second.size();
                match join {
                    Join::ColonAndName => writer.key(second.as_str()),
                    Join::WordAndList => {
                        while comments.next_if(|c| c.start < span(second).end).is_some() {}
                        writer.string(&source[start..span(second).end])
                    }
                };
                continue;
            }
            match (item.kind(), counted_characters(item.as_str())) {
                (ExprKind::List, _) => {
                    list_ends.push(span(item).end);
                    writer.open()
                }
                (ExprKind::Quotation, _) => writer.begin(char::from(source.as_bytes()[start])),
                (_, Some(characters)) => writer.string(characters),
                (_, None) => writer.word(item.as_str()),
            };
        }
        (writer.finish(), placed)
    }
}

/// The fast path: whether wire-form text is certainly a valid message that needs no warning. To
/// detect a repeated parameter, each name sets one bit. The common names all set different bits,
/// and a collision only sends the message to the full check.
#[inline]
fn is_valid_without_warnings(source: &[u8], tape: &[Node]) -> bool {
    let [_, verb, ..] = tape else { return false };
    let (mut at, mut names) = (2, 0_u64);
    while let Some([key, value]) = tape.get(at..at + 2) {
        let [b':', name @ ..] = &source[key.span()] else { return false };
        let (Some(&first), Some(&last)) = (name.first(), name.last()) else { return false };
        let bit =
            1 << ((name.len() + usize::from(first) + usize::from(last)) % 32 + name.len() % 2 * 32);
        if names & bit != 0 {
            return false;
        }
        names |= bit;
        at += 1 + value.size as usize;
    }
    at == tape.len() && source[0] == b'(' && source[verb.start as usize].is_ascii_alphabetic()
}

/// The word that `expr` spells, if a colon in front of it would make a parameter name.
fn plain_name(expr: Expr<'_>) -> Option<&str> {
    expr.as_word().filter(|word| !word.starts_with([':', '#', '|']))
}

#[cold]
fn stray(item: Expr<'_>, previous: Option<(Range<usize>, Expr<'_>)>) -> Fault {
    match previous {
        // In `:sender :content (a)`, the likelier mistake is that `:sender` lacks its value.
        Some((key, value)) if value.as_keyword().is_some() => Cause::NoValue.at(key),
        _ => Cause::StrayItem.at(span(item)),
    }
}

/// The set of parameter names seen so far. The first few are kept in an array, so only an unusually
/// long message needs a hash set.
#[derive(Default)]
struct Names<'a> {
    few: [&'a str; 12],
    count: usize,
    many: Option<HashSet<Caseless<'a>>>,
}

impl<'a> Names<'a> {
    #[inline]
    fn insert(&mut self, name: &'a str) -> bool {
        if self.few[..self.count].iter().any(|seen| same(seen, name)) {
            return false;
        }
        let Some(free) = self.few.get_mut(self.count) else {
            return self.many.get_or_insert_default().insert(Caseless(name));
        };
        *free = name;
        self.count += 1;
        true
    }
}
