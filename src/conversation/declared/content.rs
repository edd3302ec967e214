//! Content that is written in a string.

use crate::logic::{Notation, Text};
use crate::syntax::{Expr, ExprBuf, Performative};

/// A message's content as KIF, if it is a string that holds KIF or Prolog. The error says why the
/// string cannot be read.
pub(super) fn read_content(message: &Performative) -> Option<Result<ExprBuf, String>> {
    read_string(message.get("content")?, message.get("language"))
}

/// As [`read_content`], for the `:content` and `:language` of a message inside another.
pub(super) fn read_string(
    content: Expr<'_>,
    language: Option<Expr<'_>>,
) -> Option<Result<ExprBuf, String>> {
    let notation = Notation::of(content, language);
    if notation == Notation::Kif {
        return None;
    }
    Some(match Text::read(content, notation) {
        Ok(text) => Ok(Notation::Kif.write(&text.term, &text.variables)),
        Err(error) => Err(error.to_string()),
    })
}
