//! Rules out the pairs of moves that plainly differ, as in their verbs or in one word.
//!
//! A state may have 10,000 moves, and so 50 million pairs. Sets of bits take them 64 at a time.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::conversation::declared::protocol::{Move, Trigger};
use crate::syntax::Expr;

/// The most marks that are taken from one move.
const MAX_MARKS: usize = 128;

/// A set of moves, by their places in a state.
#[derive(Clone)]
pub(super) struct Bits(Vec<u64>);

impl Bits {
    fn of(members: impl Iterator<Item = usize>, len: usize) -> Self {
        let mut words = vec![0; len.div_ceil(64)];
        for member in members {
            words[member / 64] |= 1 << (member % 64);
        }
        Bits(words)
    }

    fn flip(&mut self, marked: &[(u64, usize)]) {
        for (_, member) in marked {
            self.0[member / 64] ^= 1 << (member % 64);
        }
    }

    fn add(&mut self, other: &Bits) {
        for (word, more) in self.0.iter_mut().zip(&other.0) {
            *word |= more;
        }
    }

    /// The places below `end` that are not in the set.
    pub fn absent(&self, end: usize) -> impl Iterator<Item = usize> {
        let open = self.0.iter().enumerate().filter(|(_, word)| **word != u64::MAX);
        open.flat_map(|(at, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 0).map(move |bit| at * 64 + bit)
        })
        .take_while(move |place| *place < end)
    }
}

/// For each move, those that plainly cannot clash with it: they lead to the same state, or have
/// another mark in the same place.
pub(super) fn plainly_apart(moves: &[&Move], open_roles: u64) -> Vec<Bits> {
    let len = moves.len();
    let mut by_target: HashMap<usize, Vec<usize>> = HashMap::default();
    let mut by_place: HashMap<u64, Vec<(u64, usize)>> = HashMap::default();
    for (index, step) in moves.iter().enumerate() {
        by_target.entry(step.to).or_default().push(index);
        for (place, mark) in marks(step, open_roles) {
            by_place.entry(place).or_default().push((mark, index));
        }
    }
    let mut apart = vec![Bits(Vec::new()); len];
    for together in by_target.into_values() {
        let bits = Bits::of(together.iter().copied(), len);
        for index in together {
            apart[index] = bits.clone();
        }
    }
    for mut marked in by_place.into_values() {
        marked.sort_unstable();
        if marked[0].0 == marked[marked.len() - 1].0 {
            continue;
        }
        let mut others = Bits::of(marked.iter().map(|it| it.1), len);
        for alike in marked.chunk_by(|a, b| a.0 == b.0) {
            others.flip(alike);
            for (_, index) in alike {
                apart[*index].add(&others);
            }
            others.flip(alike);
        }
    }
    apart
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// What any message that makes a move must have: hashes of places, and of what stands there.
fn marks(step: &Move, open_roles: u64) -> Vec<(u64, u64)> {
    let template = match &step.trigger {
        Trigger::After(wait) => return vec![(hash("trigger"), hash(wait))],
        Trigger::Message(template) => template,
    };
    let role = |role: usize| hash((open_roles >> role & 1 == 0).then_some(role));
    let mut marks = vec![
        (hash("trigger"), hash(&template.verb)),
        (hash("sender"), role(template.sender)),
        (hash("receiver"), role(template.receiver)),
    ];
    // Breadth first, since it is the heads of lists that differ most often.
    let mut pending: VecDeque<(u64, Expr<'_>)> =
        template.params.iter().map(|(name, it)| (hash((0, name)), it.as_expr())).collect();
    while marks.len() < MAX_MARKS
        && let Some((place, pattern)) = pending.pop_front()
    {
        if pattern.is_list() {
            marks.push((place, hash("list")));
            let fixed = pattern.items().take_while(|item| !item.is(".") && !item.is("&key"));
            let before = pending.len();
            pending.extend(fixed.enumerate().map(|(at, item)| (hash((place, at)), item)));
            let count = pending.len() - before;
            let mut rest = pattern.items().skip(count);
            if rest.next().is_none() {
                marks.push((hash((place, "length")), hash(count)));
            }
            let mut keys = HashSet::default();
            while let (Some(key), Some(value)) = (rest.next(), rest.next()) {
                if keys.insert(key) {
                    pending.push_back((hash((place, count, key)), value));
                }
            }
        } else if !pattern.is("*") && !pattern.is_variable() {
            marks.push((place, hash((0, pattern))));
        }
    }
    marks
}
