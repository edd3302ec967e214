//! Which symbols and labels of a live run stand for which of a recording.

use std::collections::{HashMap, HashSet};

use super::shape::Token;
use crate::syntax::{Name, Performative};

/// A symbol with this many digits is taken to be generated. `shop-2` and `A380` are names.
const GENERATED_DIGITS: usize = 4;

/// What comes before the number in a symbol such as `V40358`, `IO-7` or `ONT::V12`.
pub fn stem(word: &str) -> Option<&str> {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_symbol = stem.trim_start_matches(['?', '#', ':', '_']).starts_with(char::is_alphabetic);
    (is_symbol && stem.len() < word.len()).then_some(stem)
}

pub fn is_generated(word: &str) -> bool {
    stem(word).is_some_and(|stem| word.len() - stem.len() >= GENERATED_DIGITS)
}

fn may_stand_for(recorded: &str, live: &str) -> bool {
    let stems = stem(recorded).zip(stem(live));
    stems.is_some_and(|(left, right)| left.eq_ignore_ascii_case(right))
        && (is_generated(recorded) || is_generated(live) || recorded.eq_ignore_ascii_case(live))
}

/// Symbols are renamed one to one. A label may be used again, and so keeps only its latest meaning.
#[derive(Debug, Default)]
pub struct Renaming {
    symbols: HashMap<Name, Name>,
    taken: HashSet<Name>,
    labels: HashMap<Name, Name>,
}

impl Renaming {
    pub fn bind_symbol(&mut self, recorded: &str, live: &str) {
        self.symbols.insert(recorded.into(), live.into());
        self.taken.insert(live.into());
    }

    pub fn bind_label(&mut self, recorded: &str, live: &str) {
        self.labels.insert(recorded.into(), live.into());
    }

    pub fn live_label(&self, recorded: &str) -> Option<&Name> {
        self.labels.get(&Name::from(recorded))
    }

    /// Whether `live` quotes what `recorded` did. Only the agent's own labels change.
    pub fn quotes_alike(&self, recorded: &str, live: &str) -> bool {
        recorded.eq_ignore_ascii_case(live)
            || self.live_label(recorded).is_some_and(|label| *label == live)
    }

    /// Whether two shapes are alike, under this renaming or one that adds to it.
    pub fn allows(&self, recorded: &[Token], live: &[Token]) -> bool {
        let mut new = Renaming::default();
        recorded.len() == live.len()
            && recorded.iter().zip(live).all(|(left, right)| self.pair(left, right, &mut new))
    }

    /// Takes up what two shapes show, wherever they are alike.
    pub fn learn(&mut self, recorded: &[Token], live: &[Token]) {
        let mut new = Renaming::default();
        for (left, right) in recorded.iter().zip(live) {
            self.pair(left, right, &mut new);
        }
        self.symbols.extend(new.symbols);
        self.taken.extend(new.taken);
        self.labels.extend(new.labels);
    }

    /// Whether two tokens are alike. What has to be renamed for that goes in `new`.
    fn pair(&self, recorded: &Token, live: &Token, new: &mut Renaming) -> bool {
        match (recorded, live) {
            (Token::Word(recorded), Token::Word(live)) if stem(recorded).is_some() => {
                let (from, to) = (Name::from(&**recorded), Name::from(&**live));
                if let Some(known) = self.symbols.get(&from).or(new.symbols.get(&from)) {
                    return *known == to;
                }
                let is_free = !self.taken.contains(&to) && !new.taken.contains(&to);
                let fits = is_free && may_stand_for(recorded, live);
                if fits {
                    new.bind_symbol(recorded, live);
                }
                fits
            }
            (Token::Word(recorded), Token::Word(live)) => recorded.eq_ignore_ascii_case(live),
            (Token::Label(recorded), Token::Label(live)) => {
                new.bind_label(recorded, live);
                true
            }
            (Token::Quoted(recorded), Token::Quoted(live)) => self.quotes_alike(recorded, live),
            _ => recorded == live,
        }
    }

    /// Notes that the agent has been told these symbols. It did not generate those that are new,
    /// so it has to give them back unchanged.
    pub fn pin(&mut self, told: &[Token]) {
        for token in told {
            if let Token::Word(word) = token
                && stem(word).is_some()
                && !self.symbols.contains_key(&Name::from(&**word))
            {
                self.bind_symbol(word, word);
            }
        }
    }

    /// A recorded message with live symbols, and with live labels in any wrapped reply. The
    /// message's own addresses and labels stay as they are.
    pub fn apply(&self, recorded: &Performative) -> Performative {
        let (text, mut renamed, mut copied) = (recorded.as_str(), String::new(), 0);
        for (key, value) in recorded.params() {
            let is = |name: &&str| key.eq_ignore_ascii_case(name);
            if ["sender", "receiver", "reply-with", "in-reply-to"].iter().any(is) {
                continue;
            }
            let mut is_label = false;
            for item in value.descendants() {
                let names = if is_label { &self.labels } else { &self.symbols };
                is_label = item.is(":in-reply-to");
                let Some(word) = item.as_word() else { continue };
                let Some(live) = names.get(&Name::from(word)).filter(|live| **live != word) else {
                    continue;
                };
                // A word is a slice of its message's text.
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                renamed.extend([&text[copied..start], live.as_str()]);
                copied = start + word.len();
            }
        }
        if copied == 0 {
            return recorded.clone();
        }
        (renamed + &text[copied..]).parse().unwrap_or_else(|_| recorded.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::super::shape;
    use super::*;

    fn tokens(text: &str) -> Vec<Token> {
        shape::of(&text.parse().unwrap(), &["at".into()])
    }

    fn said(content: &str) -> Vec<Token> {
        tokens(&format!("(tell :content {content})"))
    }

    #[test]
    fn only_what_a_message_means_counts() {
        let (left, right) = ("(tell :a 1 :reply-with x :b 2)", "(p::TELL :B 2 :a 1 :at 9)");
        assert!(Renaming::default().allows(&tokens(left), &tokens(right)));
        for (recorded, live, is_alike) in [
            ("(f :a 1 :b 2 :at 3)", "(F :b 2 :a 1)", true),
            ("(f a b)", "(f b a)", false),
            ("(f (a) b)", "(f (a b))", false),
            ("\"a\"", "\"A\"", false),
            ("'(a)", "'(b)", false),
            ("(ask :reply-with a)", "(ask :reply-with b)", true),
            ("(V40358 IO-42024 V40358)", "(v7 IO-50000 V7)", true),
            ("(V40358 V40358)", "(V50000 V50001)", false),
            ("(V40358 V40359)", "(V50000 V50000)", false),
            ("V40358", "W40358", false),
            ("A380", "A320", false),
            ("12000", "12500", false),
            ("1e1000", "1e1001", false),
        ] {
            let verdict = Renaming::default().allows(&said(recorded), &said(live));
            assert_eq!(verdict, is_alike, "{recorded} and {live}");
        }
    }

    #[test]
    fn a_renaming_lasts_and_is_applied() {
        let mut renaming = Renaming::default();
        renaming.learn(&said("(V1000 :reply-with a)"), &said("(V2 :reply-with b)"));
        renaming.pin(&said("(V1000 V3000)"));
        assert!(renaming.allows(&said("(V1000 V3000)"), &said("(V2 V3000)")));
        assert!(!renaming.allows(&said("V1000"), &said("V1000")));
        assert!(!renaming.allows(&said("V3000"), &said("V3001")));
        let recorded = "(tell :reply-with V1000 :content (é v1000 \"V1000\" a :in-reply-to a))";
        assert_eq!(
            renaming.apply(&recorded.parse().unwrap()).as_str(),
            "(tell :reply-with V1000 :content (é V2 \"V1000\" a :in-reply-to b))"
        );
    }
}
