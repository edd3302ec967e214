//! The keys by which facts and rules are indexed.

use smallvec::SmallVec;

use super::atom::hash_of;
use super::clause::Role;
use super::operators::is_missing_function;
use super::term::Term;

/// Facts and rules are indexed by this many of their first arguments.
pub(super) const INDEXED_ARGUMENTS: usize = 3;

/// A key of the index. It is a hash, so each fact that it finds is then tested in full.
pub(super) type Key = u64;
pub(super) const EVERYTHING: Key = 0;

pub(super) fn predicate_key(goal: &Term) -> Key {
    hash_of((goal.items().first(), goal.items().len()))
}

pub(super) fn argument_key(predicate: Key, place: usize, argument: &Term) -> Key {
    hash_of((predicate, place, argument.fingerprint()))
}

/// The key of the facts that define `term`, or any with its name and number of arguments.
pub(super) fn definition_key(role: Role, term: &Term) -> Key {
    let name = term.items().first().unwrap_or(term);
    match role {
        Role::Goal => predicate_key(term),
        _ => hash_of((role, name, term.items().len())),
    }
}

/// The keys of what an equation defines.
pub(super) fn equation_keys(sentence: &Term) -> SmallVec<[Key; 2]> {
    let mut keys = SmallVec::new();
    if let (true, [term, _]) = (sentence.has_head("="), sentence.arguments()) {
        keys.push(definition_key(Role::Function, term));
        term.any(&mut |part| {
            let key = is_missing_function(part).then(|| definition_key(Role::Argument, part));
            keys.extend(key.filter(|key| !keys.contains(key)));
            false
        });
    }
    keys
}

/// The keys under which a fact is found, apart from its whole term.
pub(super) fn partial_keys(fact: &Term) -> impl Iterator<Item = Key> {
    let predicate = predicate_key(fact);
    let arguments = fact.arguments().iter().take(INDEXED_ARGUMENTS).enumerate();
    let by_argument = arguments.map(move |(place, own)| argument_key(predicate, place, own));
    [EVERYTHING, predicate].into_iter().chain(by_argument).chain(equation_keys(fact))
}
