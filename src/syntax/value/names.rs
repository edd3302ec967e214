//! How the names of Rust's types, variants and fields are spelled in KQML, and which text is data.

use crate::syntax::strict::is_strict_word;

/// The words that begin a list to say what it is, where there may be no type to say so.
pub(super) const MAP: &str = "&map";
pub(super) const TUPLE: &str = "&tuple";
pub(super) const EXPR: &str = "&expr";

/// The field that a keyword is taken for, where there is no type to say.
pub(super) fn snake_case(keyword: &str) -> String {
    keyword.to_ascii_lowercase().replace('-', "_")
}

/// A Rust name in lower case with hyphens: `PriceOffer` and `price_offer` are both `price-offer`,
/// and `HTTPServer` is `http-server`.
pub(super) fn hyphenated(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len() + 2);
    for (at, letter) in name.char_indices() {
        if begins_word(name.as_bytes(), at) {
            spelled.push('-');
        }
        spelled.push(if letter == '_' { '-' } else { letter.to_ascii_lowercase() });
    }
    spelled
}

/// Whether the byte at `at` is a capital that begins a word, other than the first.
fn begins_word(name: &[u8], at: usize) -> bool {
    at > 0
        && name[at].is_ascii_uppercase()
        && name[at - 1].is_ascii_alphanumeric()
        && (!name[at - 1].is_ascii_uppercase()
            || name.get(at + 1).is_some_and(u8::is_ascii_lowercase))
}

/// Each byte in lower case, with `-` for `_`.
const FOLDED: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        table[byte] = (byte as u8).to_ascii_lowercase();
        byte += 1;
    }
    table[b'_' as usize] = b'-';
    table
};

fn alike(left: u8, right: u8) -> bool {
    left == right || FOLDED[usize::from(left)] == FOLDED[usize::from(right)]
}

/// Whether `word` is the Rust name `name`, hyphenated or as it is, in any case and with `_` for `-`.
pub(super) fn spells(word: &str, name: &str) -> bool {
    let (word, name) = (word.as_bytes(), name.as_bytes());
    if word.len() == name.len() {
        return (0..name.len()).all(|at| alike(word[at], name[at]));
    }
    word.len() > name.len() && spells_with_hyphens(word, name)
}

fn spells_with_hyphens(word: &[u8], name: &[u8]) -> bool {
    let mut rest = word;
    for (at, letter) in name.iter().enumerate() {
        rest = match rest {
            [first, after @ ..] if alike(*first, *letter) => after,
            [b'-' | b'_', first, after @ ..] if alike(*first, *letter) && begins_word(name, at) => {
                after
            }
            _ => return false,
        };
    }
    rest.is_empty()
}

/// Whether a word is a decimal number, such as `12`, `-.5` or `1e9`.
pub(crate) fn is_number(word: &str) -> bool {
    let digits = word.trim_start_matches(['+', '-']).trim_start_matches('.');
    digits.starts_with(|first: char| first.is_ascii_digit()) && word.parse::<f64>().is_ok()
}

/// Whether `text` can be written as a word that no reader takes for anything but that text.
pub(super) fn is_plain_word(text: &str) -> bool {
    // Constants, and the words that have a meaning in a pattern or at the head of a list.
    const RESERVED: [&str; 11] =
        ["t", "nil", "true", "false", "null", ".", "*", "&key", MAP, TUPLE, EXPR];
    is_strict_word(text)
        && !text.starts_with(['?', ':'])
        && !is_number(text)
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text))
}
