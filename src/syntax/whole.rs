//! Reads text that is one whole message or expression, as `str::parse` does.

use std::cell::Cell;
use std::str::FromStr;

use super::diagnostic::Diagnostic;
use super::expr::{Expr, ExprBuf, Node};
use super::fault::Cause;
use super::grammar::is_word;
use super::limits::Limits;
use super::parser::{Goal, Parser};
use super::performative::Performative;
use super::reader::{Event, Reader};
use super::slots::Slots;

/// Reads `text`, which must be one message or expression and nothing else but comments.
fn read_one(
    text: &str,
    is_expression: bool,
    limits: Limits,
) -> Result<(ExprBuf, Slots), Diagnostic> {
    let mut reader = Reader::typed().expressions(is_expression).limits(limits);
    reader.feed(text.as_bytes());
    reader.finish();
    let mut found = None;
    while let Some(event) = reader.next() {
        let expr = match event {
            Event::Message(message) => (message.expr, message.slots),
            Event::Expr(expr) => (expr, Slots::default()),
            Event::Diagnostic(error) if !error.is_warning() => return Err(error),
            Event::Diagnostic(_) | Event::Text(_) => continue,
        };
        if found.replace(expr).is_some() {
            return Err(reader.explain(&Cause::SecondMessage.at(0..1)));
        }
    }
    found.ok_or_else(|| reader.explain(&Cause::NoMessage.at(0..0)))
}

thread_local! {
    /// A parser whose memory is kept for the next expression.
    static SPARE_PARSER: Cell<Option<Box<Parser>>> = const { Cell::new(None) };
}

/// Lends `look` the one expression in `text`. A list with nothing around it but white space, which
/// is the usual case, is parsed where it is. Anything else goes through a reader.
pub(super) fn with_expr<T>(text: &str, look: impl FnOnce(Expr<'_>) -> T) -> Result<T, Diagnostic> {
    let (list, limits) = (text.trim_ascii(), Limits::default());
    let mut parser = SPARE_PARSER.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let is_parsed = list.starts_with('(')
        && list.len() <= limits.max_bytes
        && parser.parse(list.as_bytes(), Goal::Expression, limits).ok() == Some(list.len());
    let seen = if is_parsed {
        parser.tape.with_expr(list, look)
    } else {
        look(read_one(text, true, limits)?.0.as_expr())
    };
    if !parser.tape.is_oversized() {
        let _ = SPARE_PARSER.try_with(|spare| spare.set(Some(parser)));
    }
    Ok(seen)
}

/// The tape of `text`, if it is one word.
fn word_node(text: &str) -> Option<Node> {
    let is_one_word = !text.starts_with('(') && is_word(text);
    is_one_word.then_some(Node { start: 0, end: u32::try_from(text.len()).ok()?, size: 1 })
}

/// As `with_expr`, but one word is always itself, even if it starts with a byte-order mark.
pub(super) fn with_value<T>(text: &str, look: impl FnOnce(Expr<'_>) -> T) -> Result<T, Diagnostic> {
    match word_node(text) {
        Some(node) => Ok(look(Expr { text, tape: &[node] })),
        None => with_expr(text, look),
    }
}

/// Reads the wire form of an expression that exists already, and so may be past the usual limits.
pub(crate) fn reread(text: &str) -> Result<ExprBuf, Diagnostic> {
    if let Some(node) = word_node(text) {
        return Ok(Expr { text, tape: &[node] }.to_buf());
    }
    read_one(text, true, Limits::default().max_bytes(usize::MAX).max_depth(usize::MAX))
        .map(|(expr, _)| expr)
}

impl FromStr for ExprBuf {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        with_value(text, |expr| expr.to_buf())
    }
}

impl FromStr for Performative {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        read_one(text, false, Limits::default()).map(|(expr, slots)| Performative { expr, slots })
    }
}
