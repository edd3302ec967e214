//! Filters, in the words that generated messages use, so that some of them match.

use serde_json::{Map, Value};

use super::generator::Generator;
use super::vocabulary::{PARAMETERS, PRIORITIES, VERBS, WORDS};

/// Each key of criteria, with values that it can take.
const KEYS: &[(&str, &[&str])] = &[
    ("performative", VERBS),
    ("priority", PRIORITIES),
    ("message_type", &["information", "request", "response", "command"]),
    ("sender_level", &["operational", "system"]),
    ("sender", WORDS),
    ("recipient", WORDS),
    ("receiver", WORDS),
    ("agent", WORDS),
    ("ontology", WORDS),
    ("language", WORDS),
    ("reply_to", WORDS),
    ("topic", WORDS),
    ("conversation", WORDS),
];

impl Generator<'_> {
    /// The text of a filter: a pattern, or criteria as a keyword list or as JSON.
    pub fn filter(&mut self) -> String {
        match self.below(4) {
            0 | 1 => self.spell(Self::message_pattern),
            2 => self.spell(Self::criteria),
            _ => self.json_criteria().to_string(),
        }
    }

    fn message_pattern(&mut self) {
        self.put("(");
        if self.one_in(4) {
            self.put_one_of(&["*", "?x"])
        } else {
            self.put_one_of(VERBS)
        }
        let is_keyed = !self.one_in(3);
        if is_keyed {
            self.put(" &key");
        }
        self.repeat(2, |it| {
            it.put(" ");
            it.put_one_of(PARAMETERS);
            it.put(" ");
            it.pattern();
        });
        self.put(if is_keyed { ")" } else { " . *)" });
    }

    fn pattern(&mut self) {
        match self.below(8) {
            0..=2 => self.put_one_of(&["*", "?x", "?y"]),
            3 => {
                let text = self.text();
                self.quoted(&text);
            }
            4 if self.can_nest() => self.nest(Self::message_pattern),
            5 if self.can_nest() => {
                self.put("(");
                self.repeat(3, |it| {
                    it.nest(Self::pattern);
                    it.put(" ");
                });
                self.put_one_of(&[")", ". *)"]);
            }
            _ => {
                // These two are part of a pattern's own syntax.
                let word = *self.pick(WORDS);
                self.put(if matches!(word, "." | "&key") { "*" } else { word });
            }
        }
    }

    fn criteria(&mut self) {
        self.put("(");
        self.repeat(3, |it| match it.below(8) {
            6 if it.can_nest() => {
                it.put(" :not ");
                it.nest(|it| if it.one_in(2) { it.message_pattern() } else { it.criteria() });
            }
            7 => {
                it.put(" :content (:a ");
                it.pattern();
                it.put(")");
            }
            _ => {
                let (key, values) = it.pick(KEYS);
                let (key, first) = (key.replace('_', "-"), it.pick(values));
                let criterion = match it.below(3) {
                    0 => format!(" :{key} {first}"),
                    1 => format!(" :{key} \"{first}\""),
                    _ => format!(" :{key} ({first} {})", it.pick(values)),
                };
                it.put(&criterion);
            }
        });
        self.put(")");
    }

    fn json_criteria(&mut self) -> Value {
        let mut criteria = Map::new();
        self.repeat(3, |it| match it.below(8) {
            6 if it.can_nest() => it.nest(|it| {
                criteria.insert("not".into(), it.json_criteria());
            }),
            7 => {
                criteria.insert("content".into(), Value::from_iter([("a", *it.pick(WORDS))]));
            }
            _ => {
                let &(key, values) = it.pick(KEYS);
                let first = *it.pick(values);
                let value =
                    if it.one_in(3) { vec![first, *it.pick(values)].into() } else { first.into() };
                criteria.insert(key.into(), value);
            }
        });
        criteria.into()
    }
}
