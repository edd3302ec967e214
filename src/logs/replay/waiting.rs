//! What the live agent has said, while it waits for its place in the script.
//!
//! An agent may answer thousands of questions in any order, so messages and steps are filed under
//! keys. A message has the key of every step that it fits, and is still compared with it in full.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::shape::{Token, label};
use super::symbols::stem;
use crate::syntax::{Caseless, Performative};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// The label that a reply quotes.
    Thread(u64),
    /// The part of a shape that no renaming changes.
    Outline(u64),
}

impl Key {
    pub fn thread(label: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        Caseless(label).hash(&mut hasher);
        Key::Thread(hasher.finish())
    }

    pub fn outline(tokens: &[Token]) -> Self {
        let mut hasher = DefaultHasher::new();
        for token in tokens {
            match token {
                Token::Word(word) | Token::Embedded(word) => {
                    Caseless(stem(word).unwrap_or(word)).hash(&mut hasher);
                }
                Token::Mark(_) | Token::Text(_) => token.hash(&mut hasher),
                Token::Label(_) | Token::Quoted(_) => {}
            }
        }
        Key::Outline(hasher.finish())
    }
}

/// Something that the live agent has said.
#[derive(Debug)]
pub struct Said {
    pub message: Performative,
    pub tokens: Vec<Token>,
    /// The line of the last message that was played before it.
    pub after: Option<u64>,
}

impl Said {
    pub fn keys(&self) -> impl Iterator<Item = Key> + use<> {
        let quoted = label(&self.message, "in-reply-to").map(|it| Key::thread(it.as_str()));
        quoted.into_iter().chain([Key::outline(&self.tokens)])
    }
}

/// The waiting messages, numbered in the order in which they came.
#[derive(Debug, Default)]
pub struct Waiting {
    messages: BTreeMap<usize, Said>,
    by_key: BTreeSet<(Key, usize)>,
    bytes: usize,
    next_number: usize,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, said: Said) {
        let number = self.next_number;
        self.next_number += 1;
        self.bytes += said.message.as_str().len();
        self.by_key.extend(said.keys().map(|key| (key, number)));
        self.messages.insert(number, said);
    }

    pub fn take(&mut self, number: usize) -> Option<Said> {
        let said = self.messages.remove(&number)?;
        self.bytes -= said.message.as_str().len();
        for key in said.keys() {
            self.by_key.remove(&(key, number));
        }
        Some(said)
    }

    pub fn take_oldest(&mut self) -> Option<Said> {
        self.take(*self.messages.keys().next()?)
    }

    /// The messages that have `key`, or all if there is none, from the oldest on.
    pub fn under(&self, key: Option<Key>) -> Box<dyn Iterator<Item = (usize, &Said)> + '_> {
        let Some(key) = key else {
            return Box::new(self.messages.iter().map(|(number, said)| (*number, said)));
        };
        let numbers = self.by_key.range((key, 0)..=(key, usize::MAX));
        Box::new(numbers.map(|(_, number)| (*number, &self.messages[number])))
    }
}
