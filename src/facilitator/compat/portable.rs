//! Keeps out the words that pykqml cannot read. One such word ends its receive loop for good.

use crate::facilitator::refusal::Refusal;
use crate::syntax::{Expr, ExprKind, Performative, shorten};

pub(in crate::facilitator) fn check_portable(message: &Performative) -> Result<(), Refusal> {
    let is_unreadable = |item: &Expr<'_>| match item.kind() {
        ExprKind::Word => item.as_str().contains(|c: char| !c.is_ascii() || "#,'`".contains(c)),
        ExprKind::Quotation => item.as_str().starts_with(','),
        _ => false,
    };
    let Some(word) = message.as_expr().descendants().find(is_unreadable) else { return Ok(()) };
    let word = shorten(word.as_str(), 40);
    Err(Refusal::invalid(format!(
        "some agents here cannot read the word {word}; put it in a string"
    )))
}
