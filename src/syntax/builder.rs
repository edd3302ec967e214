//! Builds expressions from Rust values.

use super::diagnostic::Printable;
use super::expr::{ExprBuf, Node};
use super::grammar::{is_atom, is_word};
use super::writer::{Writer, push_string};

/// Text that cannot be a word, because it would read back as something else.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` would not read back as one word; use a string, or put it between bars", Printable(.0))]
pub struct InvalidWord(pub(super) String);

pub(super) fn keyword(name: &str) -> Result<String, InvalidWord> {
    let key = format!(":{}", name.strip_prefix(':').unwrap_or(name));
    if key.len() > 1 && is_word(&key) { Ok(key) } else { Err(InvalidWord(key)) }
}

impl ExprBuf {
    /// A word. Text that would not read back as this one word is refused.
    pub fn word(text: &str) -> Result<Self, InvalidWord> {
        if !is_word(text) {
            return Err(InvalidWord(text.into()));
        }
        Ok(Self::token(text))
    }

    /// A string with exactly these characters.
    pub fn string(text: &str) -> Self {
        let mut quoted = String::with_capacity(text.len() + 2);
        push_string(&mut quoted, text);
        Self::token(quoted)
    }

    /// One word or string that is already in wire form.
    pub(crate) fn token(text: impl Into<Box<str>>) -> Self {
        let text = text.into();
        debug_assert!(is_atom(&text), "{text} would not read back");
        ExprBuf { tape: [Node { start: 0, end: text.len() as u32, size: 1 }].into(), text }
    }

    /// A list of these items.
    pub fn list<T: Into<ExprBuf>>(items: impl IntoIterator<Item = T>) -> Self {
        let mut writer = Writer::new();
        writer.open();
        for item in items {
            writer.expr(item.into().as_expr());
        }
        writer.finish()
    }
}

/// Text becomes a word if every KQML reader would take it for one, and otherwise a string.
/// It is never parsed, so it cannot add structure to a message.
impl From<&str> for ExprBuf {
    fn from(text: &str) -> Self {
        Writer::new().atom(text).finish()
    }
}

impl From<String> for ExprBuf {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for ExprBuf {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&ExprBuf> for ExprBuf {
    fn from(expr: &ExprBuf) -> Self {
        expr.clone()
    }
}

/// `t` or `nil`.
impl From<bool> for ExprBuf {
    fn from(is_true: bool) -> Self {
        Writer::new().word(if is_true { "t" } else { "nil" }).finish()
    }
}

macro_rules! from_number {
    ($($number:ty),*) => {$(
        impl From<$number> for ExprBuf {
            fn from(number: $number) -> Self {
                Writer::new().number(number).finish()
            }
        }
    )*};
}

from_number!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f64);
