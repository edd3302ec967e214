//! The steps that the agent has to say, filed so that a live message finds those that it may be.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::script::Script;
use super::shape::{self, Token};
use super::waiting::{Key, Said};

/// How many steps past the next one to be played a message is looked for, before it is taken for
/// a changed one.
pub const LOOK_AHEAD: usize = 100;

#[derive(Debug, Default)]
pub struct Expected {
    keys: HashMap<usize, Key>,
    by_key: BTreeSet<(Key, usize)>,
    /// For each key, how many more steps have it than messages that have been heard.
    unheard: HashMap<Key, usize>,
    /// The steps that the agent gets.
    played: Vec<usize>,
    bytes: usize,
}

impl Expected {
    pub fn new(script: &Script, ignored: &[String]) -> Self {
        let mut expected = Expected::default();
        let compares_labels = !ignored.iter().any(|key| key == "in-reply-to");
        // The agent's own labels may change, so a step cannot be filed under one.
        let mut own_labels = HashSet::new();
        for (at, step) in script.steps.iter().enumerate() {
            if !step.is_said {
                expected.played.push(at);
                continue;
            }
            let tokens = shape::of(&step.message, ignored);
            let key = match step.label("in-reply-to").map(|it| Key::thread(it.as_str())) {
                Some(thread) if compares_labels && !own_labels.contains(&thread) => thread,
                _ => Key::outline(&tokens),
            };
            own_labels.extend(step.label("reply-with").map(|it| Key::thread(it.as_str())));
            for token in &tokens {
                if let Token::Label(label) = token {
                    own_labels.insert(Key::thread(label));
                }
            }
            expected.keys.insert(at, key);
            expected.by_key.insert((key, at));
            *expected.unheard.entry(key).or_default() += 1;
            expected.bytes += step.message.as_str().len();
        }
        expected
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The key of every message that fits a step.
    pub fn key(&self, at: usize) -> Option<Key> {
        self.keys.get(&at).copied()
    }

    /// The key of every reply to the question that a step answers, if they have one.
    pub fn thread(&self, at: usize) -> Option<Key> {
        self.key(at).filter(|key| matches!(key, Key::Thread(_)))
    }

    /// Counts a message against the steps that it may be. Returns whether any was left.
    pub fn count(&mut self, said: &Said) -> bool {
        for key in said.keys() {
            if let Some(left @ 1..) = self.unheard.get_mut(&key) {
                *left -= 1;
                return true;
            }
        }
        false
    }

    /// The steps after `at` that `said` may be, and that the agent may have reached already.
    pub fn after(&self, at: usize, said: &Said) -> impl Iterator<Item = usize> {
        let next_played = self.played.get(self.played.partition_point(|played| *played <= at));
        let end = next_played.map_or(usize::MAX, |played| played + LOOK_AHEAD);
        let steps = said.keys().flat_map(move |key| self.by_key.range((key, at + 1)..(key, end)));
        steps.map(|(_, later)| *later)
    }
}
