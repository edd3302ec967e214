//! Reads text that release 0.1 stored. To that release, the only white space beyond ASCII was the
//! no-break space, so a stored word may hold an ideographic space or the like.

use std::borrow::Cow;

use super::grammar::{Token, is_word, tokens, word};
use super::lexical::space_len;
use super::writer::push_string;

fn is_wide_space(character: char) -> bool {
    space_len(character.encode_utf8(&mut [0; 4]).as_bytes()) == 3
}

/// Wire-form text in which each word that holds a wide space is still one item. It becomes a string,
/// or gets bars if only a word can stand in its place. Newer text has no such word, and is unchanged.
pub(crate) fn keep_words_whole(bytes: &[u8]) -> Cow<'_, [u8]> {
    let text = if bytes.is_ascii() { "" } else { std::str::from_utf8(bytes).unwrap_or_default() };
    if !text.contains(is_wide_space) {
        return Cow::Borrowed(bytes);
    }
    // With other bytes in place of the spaces, the words end where they did.
    let masked = text.replace(is_wide_space, "___");
    let (mut kept, mut copied) = (String::new(), 0);
    for (kind, span) in tokens(masked.as_bytes()) {
        // A counted string can end within a masked space. The wire form has no counted strings, so
        // release 0.1 did not store such text, and it is left as it is.
        let Some(old) = text.get(span.clone()) else { return Cow::Borrowed(bytes) };
        if kind != Token::Word || is_word(old) || !old.contains(is_wide_space) {
            continue;
        }
        kept.push_str(&text[copied..span.start]);
        copied = span.end;
        if old.starts_with(':') || text[..span.start].ends_with('(') {
            push_barred(&mut kept, old);
        } else {
            push_string(&mut kept, old);
        }
    }
    if copied == 0 { Cow::Borrowed(bytes) } else { Cow::Owned((kept + &text[copied..]).into()) }
}

/// Appends a word, with bars around each character that would end it.
fn push_barred(text: &mut String, mut rest: &str) {
    loop {
        let len = word(rest.as_bytes()).map_or(rest.len(), |(_, part)| part.len());
        text.push_str(&rest[..len]);
        let mut after = rest[len..].chars();
        let Some(space) = after.next() else { return };
        text.extend(['|', '\\', space, '|']);
        rest = after.as_str();
    }
}
