//! The bounds on what a knowledge base holds and does.

use crate::syntax::Expr;

pub(super) const MAX_FACTS: usize = 100_000;
pub(super) const MAX_FACT_MEMORY: usize = 64 << 20;
/// With the next two, this bounds the adverts.
pub(super) const MAX_PREDICATES: usize = 1000;
pub(super) const MAX_PREDICATE_BYTES: usize = 256;
pub(super) const MAX_ARGUMENTS: usize = 64;

/// For a fact, a question or an aspect.
pub(super) const MAX_EXPR_BYTES: usize = 64 << 10;
/// A fact inside an aspect inside a message stays within what a reader accepts.
pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_GOALS: usize = 32;
/// A sender's name and label, which every answer of a stream repeats.
pub(super) const MAX_ADDRESS_BYTES: usize = 1024;

pub(super) const MAX_ANSWERS: usize = 10_000;
pub(super) const MAX_ANSWER_BYTES: usize = 2 << 20;
/// For one question. A step is about one short fact tried.
pub(super) const MAX_STEPS: usize = 1_000_000;
/// For all the standing questions that one change touches.
pub(super) const MAX_NEWS_STEPS: usize = 10 * MAX_STEPS;

/// For each of held streams, standing questions and deletions that can be undone.
pub(super) const MAX_KEPT: usize = 1000;
pub(super) const MAX_KEPT_MEMORY: usize = 32 << 20;

pub(super) fn is_oversized(expr: Expr<'_>) -> bool {
    let mut ends = Vec::new();
    expr.as_str().len() > MAX_EXPR_BYTES
        || expr.descendants().enumerate().any(|(place, part)| {
            while ends.pop_if(|end| *end <= place).is_some() {}
            ends.extend((part.is_list() || part.size() > 1).then(|| place + part.size()));
            ends.len() > MAX_DEPTH
        })
}
