//! Whether the content of an advert or a standing question covers that of a message.

use super::unify::unifies;
use crate::logic::{Budget, Notation, Text, unifiable};
use crate::syntax::Expr;

/// A longer string is not read, and so matches only itself.
const MAX_STRING_BYTES: usize = 16 << 10;

/// Whether two contents unify. Strings that hold Prolog or KIF are compared as what they hold.
pub(super) fn covers(schema: Expr<'_>, content: Expr<'_>, language: Option<Expr<'_>>) -> bool {
    if unifies(schema, content) {
        return true;
    }
    let read = |string: Expr<'_>| {
        if string.as_str().len() > MAX_STRING_BYTES {
            return None;
        }
        match Notation::of(string, language) {
            Notation::Kif => None,
            notation => Some(Text::read(string, notation).ok()?.term),
        }
    };
    let Some(schema) = read(schema) else { return false };
    let mut budget = Budget::new(4 * MAX_STRING_BYTES, 1 << 20);
    read(content).is_some_and(|content| unifiable(&schema, &content, &mut budget).unwrap_or(false))
}
