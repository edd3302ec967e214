//! Which symbols and labels of a live run stand for which of a recording.

use std::collections::{HashMap, HashSet};

use super::shape::{self, Token};
use super::symbols::{self, may_stand_for, stem};
use crate::syntax::{Expr, ExprKind, Name, Performative};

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
        recorded.len() == live.len() && self.first_difference(recorded, live).is_none()
    }

    /// The position of the first token at which two shapes are not alike.
    pub fn first_difference(&self, recorded: &[Token], live: &[Token]) -> Option<usize> {
        let alike = self.pair_while_alike(recorded.iter().zip(live), &mut Renaming::default());
        (alike < recorded.len().max(live.len())).then_some(alike)
    }

    fn pair_while_alike<'a>(
        &self,
        pairs: impl Iterator<Item = (&'a Token, &'a Token)>,
        new: &mut Renaming,
    ) -> usize {
        pairs.take_while(|(left, right)| self.pair(left, right, new)).count()
    }

    /// Takes up what two shapes show, wherever they are alike. If their lengths differ, only the
    /// start and the end are known to correspond.
    pub fn learn(&mut self, recorded: &[Token], live: &[Token]) {
        let mut new = Renaming::default();
        if recorded.len() == live.len() {
            for (left, right) in recorded.iter().zip(live) {
                self.pair(left, right, &mut new);
            }
        } else {
            let start = self.pair_while_alike(recorded.iter().zip(live), &mut new);
            let ends = recorded[start..].iter().rev().zip(live[start..].iter().rev());
            self.pair_while_alike(ends, &mut new);
        }
        self.symbols.extend(new.symbols);
        self.taken.extend(new.taken);
        self.labels.extend(new.labels);
    }

    /// Whether two tokens are alike. What has to be renamed for that goes in `new`.
    fn pair(&self, recorded: &Token, live: &Token, new: &mut Renaming) -> bool {
        match (recorded, live) {
            (Token::Word(recorded), Token::Word(live)) if stem(recorded).is_some() => {
                self.pair_symbols(recorded, live, new)
            }
            // Case counts in a string.
            (Token::Embedded(recorded), Token::Embedded(live)) => {
                stem(recorded) == stem(live) && self.pair_symbols(recorded, live, new)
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

    fn pair_symbols(&self, recorded: &str, live: &str, new: &mut Renaming) -> bool {
        let (from, to) = (Name::from(recorded), Name::from(live));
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

    /// Notes that the agent has been told these symbols. It did not generate those that are new,
    /// so it has to give them back unchanged.
    pub fn pin(&mut self, told: &[Token]) {
        for token in told {
            if let Token::Word(word) | Token::Embedded(word) = token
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
                let live = self.live_atom(item, is_label);
                is_label = item.is(":in-reply-to");
                if let Some(live) = live {
                    let start = shape::offset(text, item.as_str());
                    renamed.extend([&text[copied..start], &live]);
                    copied = start + item.as_str().len();
                }
            }
        }
        if copied == 0 {
            return recorded.clone();
        }
        (renamed + &text[copied..]).parse().unwrap_or_else(|_| recorded.clone())
    }

    /// How a word or a string is spelled in the live run, if it has changed.
    fn live_atom(&self, atom: Expr<'_>, is_label: bool) -> Option<String> {
        if let Some(word) = atom.as_word() {
            let (names, (package, name)) = match is_label {
                true => (&self.labels, ("", word)),
                false => (&self.symbols, symbols::split_package(word)),
            };
            let live = names.get(&Name::from(name)).filter(|live| **live != name)?;
            return Some(format!("{package}{}", live.as_str()));
        }
        // Escapes stay as they are spelled.
        if atom.kind() == ExprKind::String { self.live_text(atom.as_str()) } else { None }
    }

    /// `text` with the live numbers in its symbols, if any has changed.
    fn live_text(&self, text: &str) -> Option<String> {
        let (mut renamed, mut copied) = (String::new(), 0);
        for place in symbols::inside(text) {
            let symbol = &text[place.clone()];
            if let Some(live) = self.symbols.get(&Name::from(symbol)).filter(|it| **it != symbol)
                && let Some((old, new)) = stem(symbol).zip(stem(live.as_str()))
            {
                renamed.extend([&text[copied..place.start], old, &live.as_str()[new.len()..]]);
                copied = place.end;
            }
        }
        (copied > 0).then(|| renamed + &text[copied..])
    }
}

#[cfg(test)]
mod tests {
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
            ("(!SC2660028862 ?!SC1000 W::!S1000)", "(!SC17 ?!SC2000 W::!S2000)", true),
            (r#"(!SC1000 "a !SC1000.")"#, r#"(!SC2000 "a !SC2000.")"#, true),
            (r#"(ONT::V1000 "<t id=\"V1000\">")"#, r#"(ONT::V7 "<t id=\"V7\">")"#, true),
            (r#"(ONT::V1000 "V1000")"#, r#"(ONT::V2000 "V3000")"#, false),
            ("ONT::V1000", "W::V1000", false),
            (r#""V1000 is red""#, r#""V2000 is tan""#, false),
            (r#""V1000""#, r#""v1000""#, false),
            (r#""V1000""#, "V1000", false),
            (r#""UP:P27638""#, r#""UP:P27639""#, false),
            (r#""A380 costs 12000""#, r#""A380 costs 12500""#, false),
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
        let recorded =
            "(tell :reply-with V1000 :content (é p::v1000 \"\\n v1000.\" a :in-reply-to a))";
        assert_eq!(
            renaming.apply(&recorded.parse().unwrap()).as_str(),
            "(tell :reply-with V1000 :content (é p::V2 \"\\n v2.\" a :in-reply-to b))"
        );
    }
}
