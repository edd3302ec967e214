//! Checks text that has already been parsed against the 1993 grammar, which is also written out in
//! `grammar/strict.abnf`.

use super::fault::{Cause, Fault};
use super::grammar::{Token, tokens};

fn is_strict_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"<>=+-*/&^~_@$%:.!?".contains(&byte)
}

/// Whether `text` is a word that every KQML reader accepts.
pub(crate) fn is_strict_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(is_strict_byte)
}

/// Reports the first thing in `source` that the strict grammar does not allow. `warnings` are
/// the parser's.
pub(super) fn check(source: &str, warnings: &[Fault]) -> Result<(), Fault> {
    let mut previous = Token::QuoteMark;
    // `lists` says for each open list whether it is inside a backquote, and `in_backquote` says so
    // for the next item.
    let mut lists: Vec<bool> = Vec::new();
    let mut in_backquote = false;
    for (kind, span) in tokens(source.as_bytes()) {
        let text = &source[span.clone()];
        let ends_item = !matches!(previous, Token::Open | Token::QuoteMark | Token::Space);
        let lacking = match (previous, kind) {
            (_, Token::Comment) => Some("comments"),
            (Token::Open, Token::Close) => Some("an empty list"),
            (Token::Open, Token::Space) | (Token::Space, Token::Close) => {
                Some("a space just inside a parenthesis")
            }
            (Token::Open, kind) if kind != Token::Word => Some("a list that starts with no word"),
            (_, Token::Space) if !text.is_ascii() => Some("white space that is not ASCII"),
            (_, Token::Space | Token::Close) => None,
            _ if ends_item => Some("two items with no space between them"),
            (_, Token::Word) if !is_strict_word(text) => Some("these characters in a word"),
            (_, Token::QuoteMark) if text == "," && !in_backquote => {
                Some("a comma outside a backquote")
            }
            _ => None,
        };
        if let Some(what) = lacking {
            return Err(Cause::NotStrict(what).at(span));
        }
        match kind {
            Token::Open => lists.push(in_backquote),
            Token::QuoteMark => in_backquote |= text == "`",
            Token::Close => drop(lists.pop()),
            _ => in_backquote = lists.last().copied().unwrap_or(false),
        }
        previous = kind;
    }
    match warnings.iter().find(|warning| warning.cause == Cause::SpaceAfterColon) {
        Some(Fault { span, .. }) => {
            Err(Cause::NotStrict("a space after a parameter's colon")
                .at(span.start..span.start + 1))
        }
        None => Ok(()),
    }
}
