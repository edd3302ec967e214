//! To TRIPS, `;` begins a word. To every other reader it begins a comment.
//!
//! So the word `;a` from TRIPS is held as `||;a`, which reads back as itself, and to Lisp is the same
//! symbol. No Lisp prints a symbol so, and the bars can come off again when TRIPS modules get the word.

/// What stands before such a word in the wire form.
pub(super) const GUARD: &str = "||";

/// Text in wire form, as TRIPS spells it.
#[cfg(feature = "net")]
pub(crate) fn as_trips_spells(text: &str) -> std::borrow::Cow<'_, str> {
    use super::grammar::{Token, tokens};

    let guarded = format!("{GUARD};");
    if !text.contains(&guarded) {
        return text.into();
    }
    let (mut spelled, mut copied) = (String::with_capacity(text.len()), 0);
    for (kind, span) in tokens(text.as_bytes()) {
        if kind == Token::Word && text[span.clone()].starts_with(&guarded) {
            spelled.push_str(&text[copied..span.start]);
            copied = span.start + GUARD.len();
        }
    }
    (spelled + &text[copied..]).into()
}
