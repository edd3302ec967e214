//! The bounds on what a knowledge base holds and does.

use crate::syntax::Expr;

pub(super) const MAX_FACTS: usize = 100_000;
pub(super) const MAX_FACT_MEMORY: usize = 64 << 20;
/// The most predicates. This and the next two limits bound the size of the adverts.
pub(super) const MAX_PREDICATES: usize = 1000;
pub(super) const MAX_PREDICATE_BYTES: usize = 256;
pub(super) const MAX_ARGUMENTS: usize = 64;

/// The longest fact, question or aspect.
pub(super) const MAX_EXPR_BYTES: usize = 64 << 10;
/// The deepest fact, question or aspect. At this depth, a fact inside an aspect inside a message is
/// still within what a reader accepts.
pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_GOALS: usize = 32;
/// The most bytes in a sender's name and label together. Every answer of a stream repeats them.
pub(super) const MAX_ADDRESS_BYTES: usize = 1024;

pub(super) const MAX_ANSWERS: usize = 10_000;
pub(super) const MAX_ANSWER_BYTES: usize = 2 << 20;
/// The most search steps for one question. A step is about the cost of trying one short fact.
pub(super) const MAX_STEPS: usize = 1_000_000;
/// The most search steps for all the standing queries that one change affects.
pub(super) const MAX_REFRESH_STEPS: usize = 10 * MAX_STEPS;

/// The most entries in each of three tables: held streams, standing queries, and deletions that can
/// be undone.
pub(super) const MAX_TABLE_ENTRIES: usize = 1000;
pub(super) const MAX_TABLE_MEMORY: usize = 32 << 20;

pub(super) fn is_oversized(expr: Expr<'_>) -> bool {
    let mut ends = Vec::new();
    expr.as_str().len() > MAX_EXPR_BYTES
        || expr.descendants().enumerate().any(|(place, part)| {
            while ends.pop_if(|end| *end <= place).is_some() {}
            if part.is_list() || part.size() > 1 {
                ends.push(place + part.size());
            }
            ends.len() > MAX_DEPTH
        })
}
