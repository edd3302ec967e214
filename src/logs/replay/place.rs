//! Finds the place at which a live message departs from a recorded one.

use std::ops::Range;

use super::renaming::Renaming;
use super::shape::{self, Token};
use crate::syntax::Performative;

/// The first place at which two messages differ, as a range of bytes in the text of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The place in the recorded message.
    pub expected: Range<usize>,
    /// The place in the live one.
    pub got: Range<usize>,
}

impl Place {
    pub(super) fn find(
        messages: [&Performative; 2],
        ignored: &[String],
        renaming: &Renaming,
    ) -> Self {
        let [recorded, live] = messages.map(|message| shape::with_sources(message, ignored));
        let at = renaming.first_difference(&recorded.tokens, &live.tokens);
        let mut parts = match at {
            Some(at) => [&recorded, &live].map(|shape| shape.sources.get(at).copied()),
            None => messages.map(|message| message.get("receiver").map(|name| name.as_str())),
        };
        if let Some(at) = at
            && let [Some(Token::Text(_)), Some(Token::Text(_))] =
                [recorded.tokens.get(at), live.tokens.get(at)]
        {
            parts = narrowed(recorded.sources[at], live.sources[at]).map(Some);
        }
        let [expected, got] = [0, 1].map(|side| range(messages[side].as_str(), parts[side]));
        Place { expected, got }
    }
}

/// Two texts without the start and the end that they share.
fn narrowed<'a>(left: &'a str, right: &'a str) -> [&'a str; 2] {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(left, right)| left == right).map(|(it, _)| it.len_utf8()).sum()
    }
    let start = shared(left.chars().zip(right.chars()));
    let (left, right) = (&left[start..], &right[start..]);
    let end = shared(left.chars().rev().zip(right.chars().rev()));
    [left, right].map(|text| &text[..text.len() - end])
}

/// Where a slice of a message stands. What a message lacks is shown at its closing bracket.
fn range(message: &str, part: Option<&str>) -> Range<usize> {
    let Some(part) = part else { return message.len() - 1..message.len() };
    let start = shape::offset(message, part);
    start..start + part.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_place_is_past_all_that_does_not_count() {
        for (recorded, live, wanted) in [
            (":content (V1000 :a 1 :b 2)", ":content (v2000 :B 3 :a 1)", ["2", "3"]),
            (":content (V1000 V1000)", ":content (V2000 V3000)", ["V1000", "V3000"]),
            (r#":content "é \"V1000\" is red.""#, r#":content "é \"V7\" is tan.""#, ["red", "tan"]),
            (":content (a b)", ":content (a b c)", [")", "c"]),
            (":content a", ":content a :force t", [")", "force"]),
            (":content a :receiver b", ":receiver c :content a", ["b", "c"]),
        ] {
            let [recorded, live]: [Performative; 2] =
                [recorded, live].map(|it| format!("(tell {it})").parse().unwrap());
            let place = Place::find([&recorded, &live], &[], &Renaming::default());
            assert_eq!([&recorded.as_str()[place.expected], &live.as_str()[place.got]], wanted);
        }
    }
}
