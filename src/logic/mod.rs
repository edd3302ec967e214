//! Terms, rules and the solver. Nothing here knows of messages.
//!
//! KIF and Prolog are read into the same [`Term`]s. A formula is compiled into clauses, a [`Base`]
//! holds facts and rules, and a [`Search`] answers one question from a base, within a [`Budget`].

mod atom;
mod base;
mod bindings;
mod budget;
mod clause;
mod compile;
mod condition;
mod derivations;
mod dialects;
mod error;
mod gaps;
pub(crate) mod interchange;
mod keys;
mod kif;
mod known;
mod library;
mod needs;
mod notation;
mod number;
mod operators;
mod prolog;
mod proof;
mod rules;
mod scope;
mod search;
mod select;
mod sentence;
mod strata;
mod table;
mod term;

pub(crate) use base::{Base, Entry};
pub(crate) use bindings::unifiable;
pub(crate) use budget::Budget;
pub(crate) use clause::CompiledQuery;
pub(crate) use condition::Condition;
pub(crate) use dialects::is_comparison;
pub(crate) use error::{Error, diagnose};
pub(crate) use notation::{Notation, Text};
pub(crate) use number::is_arithmetic_operation;
pub(crate) use operators::{is_operator, leading_goals};
pub(crate) use proof::Line;
pub(crate) use scope::Scope;
pub(crate) use search::{Search, Tracking};
pub(crate) use select::select;
pub(crate) use sentence::{Sentence, sentences};
pub(crate) use term::{Predicate, Term, Variables};
