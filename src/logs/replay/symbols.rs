//! Finds the symbols that an agent may have generated, in words and inside strings.

use std::ops::Range;

/// A symbol with this many digits is taken to be generated. `shop-2` and `A380` are names.
const GENERATED_DIGITS: usize = 4;

/// What comes before the number in a symbol such as `V40358`, `IO-7` or `!SC26`.
pub fn stem(word: &str) -> Option<&str> {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let name = stem.trim_start_matches(['?', '!', '#', ':', '_']);
    (name.starts_with(char::is_alphabetic) && stem.len() < word.len()).then_some(stem)
}

pub fn is_generated(word: &str) -> bool {
    stem(word).is_some_and(|stem| word.len() - stem.len() >= GENERATED_DIGITS)
}

pub fn may_stand_for(recorded: &str, live: &str) -> bool {
    let stems = stem(recorded).zip(stem(live));
    stems.is_some_and(|(left, right)| left.eq_ignore_ascii_case(right))
        && (is_generated(recorded) || is_generated(live) || recorded.eq_ignore_ascii_case(live))
}

/// The package of a numbered symbol, which may be empty, and the rest. Lisp modules write
/// `ONT::V12` as a word, and the same symbol as `V12` in a string.
pub fn split_package(word: &str) -> (&str, &str) {
    match word.rfind("::").map(|at| word.split_at(at + 2)) {
        Some((package, name)) if !word.starts_with('?') && stem(name).is_some() => (package, name),
        _ => ("", word),
    }
}

/// Where the numbered symbols stand in a string. A database key such as `UP:P27638` is none.
pub fn inside(text: &str) -> Vec<Range<usize>> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let (mut found, mut end) = (Vec::new(), 0);
    while let Some(gap) = text[end..].find(|c: char| c.is_alphanumeric() || c == '_') {
        let (before, rest) = text.split_at(end + gap);
        let start = before.trim_end_matches(['?', '!']).len();
        end = before.len() + rest.find(|c| !is_letter(c)).unwrap_or(rest.len());
        let is_key = before.strip_suffix(':').is_some_and(|it| it.ends_with(char::is_alphanumeric));
        if !is_key && stem(&text[start..end]).is_some() {
            found.push(start..end);
        }
    }
    found
}
