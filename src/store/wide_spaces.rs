//! Reads stored words that hold an ideographic space or the like. The first writer of format 1 took
//! those for word characters, and the grammar takes them for white space.

use std::borrow::Cow;

use crate::syntax::{ExprBuf, Token, is_word, tokens};

fn is_wide_space(character: char) -> bool {
    let first = tokens(character.encode_utf8(&mut [0; 4]).as_bytes()).next();
    first == Some((Token::Space, 0..3))
}

/// Wire-form text in which each word that holds a wide space is still one item. It becomes a string,
/// or gets bars if only a word can stand in its place. Newer text has no such word, and is unchanged.
pub(super) fn keep_words_whole(bytes: &[u8]) -> Cow<'_, [u8]> {
    let text = if bytes.is_ascii() { "" } else { std::str::from_utf8(bytes).unwrap_or_default() };
    if !text.contains(is_wide_space) {
        return Cow::Borrowed(bytes);
    }
    // With other bytes in place of the spaces, the words end where they did.
    let masked = text.replace(is_wide_space, "___");
    let (mut kept, mut copied) = (String::new(), 0);
    for (kind, span) in tokens(masked.as_bytes()) {
        // A counted string can end within a masked space. The wire form has no counted strings, so
        // such text was never stored, and it is left as it is.
        let Some(old) = text.get(span.clone()) else { return Cow::Borrowed(bytes) };
        if kind != Token::Word || is_word(old) || !old.contains(is_wide_space) {
            continue;
        }
        kept.push_str(&text[copied..span.start]);
        copied = span.end;
        if old.starts_with(':') || text[..span.start].ends_with('(') {
            push_barred(&mut kept, old);
        } else {
            kept.push_str(ExprBuf::string(old).as_expr().as_str());
        }
    }
    if copied == 0 { Cow::Borrowed(bytes) } else { Cow::Owned((kept + &text[copied..]).into()) }
}

/// Appends a word, with bars around each wide space that is not between bars already.
fn push_barred(text: &mut String, word: &str) {
    let (mut is_barred, mut is_escaped) = (false, false);
    for character in word.chars() {
        if is_wide_space(character) && !is_barred {
            text.extend(['|', '\\', character, '|']);
        } else {
            text.push(character);
        }
        is_barred ^= character == '|' && !is_escaped;
        is_escaped = is_barred && character == '\\' && !is_escaped;
    }
}
