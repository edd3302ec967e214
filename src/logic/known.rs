//! The predicates that a base has heard of, even if it has no facts of them now.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::kif::functor_of;
use super::term::{Predicate, Term};

/// How many it remembers beside those that are in use.
const MAX_UNUSED: usize = 10_000;
/// No longer name is compared for a spelling hint.
const MAX_HINTED_BYTES: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Known {
    /// Each name and arity, with whether a directive has declared it.
    predicates: IndexMap<(Term, usize), bool, RandomState>,
    /// How many were left when the unused ones were last forgotten.
    in_use: usize,
}

impl Known {
    pub fn add(&mut self, Predicate { name, arity }: Predicate, is_declared: bool) {
        *self.predicates.entry((name, arity)).or_default() |= is_declared;
    }

    /// Forgets the unused ones if there are too many. A question about one is then refused.
    pub fn prune(&mut self, is_used: impl Fn(&Term, usize) -> bool) {
        if self.predicates.len() > 2 * self.in_use + MAX_UNUSED {
            self.predicates.retain(|(name, arity), _| is_used(name, *arity));
            self.in_use = self.predicates.len();
        }
    }

    fn get(&self, goal: &Term) -> Option<bool> {
        let (name, arguments) = goal.items().split_first()?;
        self.predicates.get(&(name.clone(), arguments.len())).copied()
    }

    pub fn has(&self, goal: &Term) -> bool {
        self.get(goal).is_some()
    }

    pub fn is_declared(&self, goal: &Term) -> bool {
        self.get(goal) == Some(true)
    }

    /// The predicate that `goal` may be a slip for, such as `parent/2`.
    pub fn nearest(&self, goal: &Term) -> Option<String> {
        let asked = goal.head().filter(|name| name.len() <= MAX_HINTED_BYTES)?.to_ascii_lowercase();
        let most = (asked.len() / 4).min(2);
        let near = self.predicates.keys().filter_map(|(name, arity)| {
            let name = name.as_word().filter(|name| name.len().abs_diff(asked.len()) <= most)?;
            let slips = strsim::osa_distance(&asked, &name.to_ascii_lowercase());
            (slips <= most).then_some((
                (slips, arity.abs_diff(goal.arguments().len())),
                name,
                arity,
            ))
        });
        let (_, name, arity) = near.min_by_key(|(distance, ..)| *distance)?;
        Some(format!("{}/{arity}", functor_of(name)))
    }
}

/// A goal's predicate, as in `parent/2`.
pub(super) fn indicator(goal: &Term) -> String {
    let name = crate::syntax::shorten(functor_of(goal.head().unwrap_or_default()), 60);
    format!("{name}/{}", goal.arguments().len())
}
