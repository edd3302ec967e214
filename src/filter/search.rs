//! Searching a message's text for words and phrases, as a browser searches a page.

use std::cell::OnceCell;

use memchr::memmem::Finder;

use super::{FilterError, Test};

/// The key of a search among criteria.
pub(super) const TEXT: &str = "text";

/// How many phrases a whole filter may have. Each takes one pass over the message.
pub(super) const MAX_PHRASES: usize = 64;
pub(super) const TOO_MANY: FilterError = FilterError::Shape(TEXT, "at most 64 words or phrases");

/// A word or phrase to look for.
#[derive(Clone)]
pub(super) struct Phrase(Box<Finder<'static>>);

impl Phrase {
    fn new(text: &str) -> Result<Self, FilterError> {
        if text.trim().is_empty() {
            return Err(FilterError::Shape(TEXT, "a word or a phrase, and not blank"));
        }
        Ok(Phrase(Box::new(Finder::new(&fold(text)).into_owned())))
    }

    /// Whether it is in `wire`, either as that is spelled or with its escapes undone. `folded`
    /// must serve no other text.
    pub fn is_in(&self, wire: &str, folded: &Folded) -> bool {
        let is_in = |text: &[u8]| self.0.find(text).is_some();
        let plain = || wire.contains('\\').then(|| fold(&unescape(wire)));
        is_in(folded.spelled.get_or_init(|| fold(wire)))
            || folded.plain.get_or_init(plain).as_deref().is_some_and(is_in)
    }
}

/// One message's text, made ready once for all the phrases that are looked for in it.
#[derive(Default)]
pub(super) struct Folded {
    spelled: OnceCell<Vec<u8>>,
    /// The text with its escapes undone, if it has any.
    plain: OnceCell<Option<Vec<u8>>>,
}

/// The tests that a message has all of `phrases`.
pub(super) fn tests(phrases: &[impl AsRef<str>]) -> Result<Vec<Test>, FilterError> {
    if phrases.len() > MAX_PHRASES {
        return Err(TOO_MANY);
    }
    phrases.iter().map(|phrase| Phrase::new(phrase.as_ref()).map(Test::Text)).collect()
}

/// The words and quoted phrases of a search as it was typed. A quote that is left open runs to the end.
pub(super) fn phrases(typed: &str) -> Vec<&str> {
    let (mut phrases, mut rest) = (Vec::new(), typed.trim());
    while !rest.is_empty() {
        let split = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"').unwrap_or((quoted, "")),
            None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        if !split.0.trim().is_empty() {
            phrases.push(split.0);
        }
        rest = split.1.trim_start();
    }
    phrases
}

/// `text` in lower case, with one space for each run of white space.
fn fold(text: &str) -> Vec<u8> {
    // Most messages are printable ASCII, which can be folded many bytes at a time.
    let is_printable = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_printable && !text.contains("  ") {
        return text.as_bytes().to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_whitespace() {
            if !folded.ends_with(' ') {
                folded.push(' ');
            }
        } else if letter.is_ascii() {
            folded.push(letter.to_ascii_lowercase());
        } else {
            // The way through upper case makes `ß` equal `ss`, and `ς` equal `σ`.
            let upper = letter.to_lowercase().flat_map(char::to_uppercase);
            folded.extend(upper.flat_map(char::to_lowercase));
        }
    }
    folded.into_bytes()
}

fn unescape(wire: &str) -> String {
    let (mut plain, mut letters) = (String::with_capacity(wire.len()), wire.chars());
    while let Some(letter) = letters.next() {
        plain.extend(if letter == '\\' { letters.next() } else { Some(letter) });
    }
    plain
}
