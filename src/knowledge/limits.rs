//! The bounds on what a knowledge base holds and does.

use crate::logic::Budget;

/// This and the next limit bound the size of the adverts.
pub(super) const MAX_PREDICATE_BYTES: usize = 256;
pub(super) const MAX_ARGUMENTS: usize = 64;

/// The longest sentence, question or aspect.
pub(super) const MAX_EXPR_BYTES: usize = 64 << 10;
/// The deepest sentence, question or aspect.
pub(super) const MAX_DEPTH: usize = 64;
/// The most bytes in a sender's name and label together, and in an ontology and a language together.
/// Every answer of a stream repeats them.
pub(super) const MAX_ADDRESS_BYTES: usize = 1024;

/// The standing queries that one change affects share this many times the steps of one question.
pub(super) const REFRESH_SHARES: usize = 10;
/// They also share this much room for telling of their new answers.
pub(super) const REFRESH_BYTES: usize = 32 << 20;

/// The most entries in each of three tables: held streams, standing queries, and deletions that can
/// be undone.
pub(super) const MAX_TABLE_ENTRIES: usize = 1000;
pub(super) const MAX_TABLE_MEMORY: usize = 32 << 20;

/// How much a knowledge base holds, and how far it searches. Each field gives its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Facts and rules: 100,000.
    pub max_facts: usize,
    /// Their predicates: 1,000.
    pub max_predicates: usize,
    /// Their size: 64 MiB. Each counts as its text, 12 bytes for each part of it, and 256 more.
    pub max_fact_bytes: usize,
    /// The answers to one question: 10,000.
    pub max_answers: usize,
    /// Their text: 2 MiB.
    pub max_answer_bytes: usize,
    /// The steps of one search, each about one short fact or rule tried: 1,000,000.
    pub max_steps: usize,
    /// The memory of one search: 128 MiB.
    pub max_search_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            max_facts: 100_000,
            max_predicates: 1000,
            max_fact_bytes: 64 << 20,
            max_answers: 10_000,
            max_answer_bytes: 2 << 20,
            max_steps: 1_000_000,
            max_search_bytes: 128 << 20,
        }
    }
}

impl Limits {
    pub(super) fn budget(&self) -> Budget {
        Budget::new(self.max_steps, self.max_search_bytes)
    }
}
