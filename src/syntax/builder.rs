//! Building messages from their parts.

use super::{ExprBuf, Performative, Printable, Writer, is_word};

/// Text that cannot be a word, because it would read back as something else.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` would not read back as one word; use a string, or put it between bars", Printable(.0))]
pub struct InvalidWord(pub(super) String);

/// Builds a [`Performative`]; see [`Performative::builder`].
#[derive(Debug)]
#[must_use]
pub struct Builder(Result<Writer, InvalidWord>);

impl Builder {
    pub(super) fn new(verb: &str) -> Self {
        if is_word(verb) && !verb.starts_with(':') {
            Builder(Ok(Writer::message(verb)))
        } else {
            Builder(Err(InvalidWord(verb.into())))
        }
    }

    /// Adds a parameter. The colon before `name` is optional.
    pub fn param(self, name: &str, value: impl Into<ExprBuf>) -> Self {
        Builder(self.0.and_then(|mut writer| {
            let key = keyword(name)?;
            writer.word(&key).expr(value.into().as_expr());
            Ok(writer)
        }))
    }

    /// The message, unless its verb or a parameter's name is not a word.
    pub fn build(self) -> Result<Performative, InvalidWord> {
        Ok(self.0?.finish_message())
    }
}

pub(super) fn keyword(name: &str) -> Result<String, InvalidWord> {
    let key = format!(":{}", name.strip_prefix(':').unwrap_or(name));
    if key.len() > 1 && is_word(&key) { Ok(key) } else { Err(InvalidWord(key)) }
}
