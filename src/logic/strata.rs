//! Strata. Each predicate has a level that is at least that of the predicates which it uses, and
//! above that of those which it denies. The solver finishes lower levels first, so a `not` is
//! decided only when all that it denies is known.

use std::collections::VecDeque;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::budget::Budget;
use super::clause::Clause;
use super::error::{Error, Result};
use super::term::{Predicate, Term};

/// A use of a predicate by the rules of another.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Use {
    head: Predicate,
    /// How many `not`s are around the use.
    nots: u64,
}

#[derive(Debug, Default)]
pub(super) struct Strata {
    /// A predicate that is missing has level 0. A level stays when the rule that raised it goes,
    /// since it is still high enough.
    levels: HashMap<Predicate, u64>,
    highest: u64,
    /// Each use, with the number of goals that make it.
    uses: HashMap<Predicate, IndexMap<Use, usize, RandomState>>,
}

impl Strata {
    /// The level of a goal. One whose predicate is a variable may use any rule.
    pub fn of_goal(&self, goal: &Term) -> u64 {
        goal.predicate().map_or(self.highest, |predicate| self.of(&predicate))
    }

    fn of(&self, predicate: &Predicate) -> u64 {
        self.levels.get(predicate).copied().unwrap_or(0)
    }

    /// The lowest level at which this clause can be used. Rules leave out the values of `words`,
    /// since most words have none, and `(not (= ?x red))` should not count as denying an equation.
    pub fn of_clause(&self, clause: &Clause, words: bool) -> u64 {
        let mut level = 0;
        clause.visit_calls(0, words, &mut |goal, nots| {
            level = level.max(nots + goal.map_or(0, |goal| self.of_goal(goal)));
        });
        level
    }

    /// Notes what a clause uses. The levels are right again once it has been given to `raise`.
    pub fn add(&mut self, clause: &Clause) {
        visit_uses(clause, |used, own| {
            *self.uses.entry(used).or_default().entry(own).or_default() += 1
        });
    }

    /// Raises the levels that an added clause calls for. If it makes a predicate depend on its own
    /// negation, they stay as they were, and the caller has to `remove` the clause.
    pub fn raise(&mut self, clause: &Clause, budget: &mut Budget) -> Result<()> {
        let Some(head) = clause.head.predicate() else { return Ok(()) };
        let level = self.of_clause(clause, false);
        if level <= self.of(&head) {
            return Ok(());
        }
        let mut raised = HashMap::from_iter([(head.clone(), level)]);
        let mut unvisited = VecDeque::from([head.clone()]);
        while let Some(predicate) = unvisited.pop_front() {
            let level = raised[&predicate];
            for (Use { head: user, nots }, _) in self.uses.get(&predicate).into_iter().flatten() {
                budget.spend(8).map_err(|_| {
                    Error::TooLarge(
                        "these rules take too long to order by their `not`s; send them in parts"
                            .into(),
                    )
                })?;
                if level + nots <= raised.get(user).copied().unwrap_or_else(|| self.of(user)) {
                    continue;
                }
                // Any new circle passes through the head, and only one with a `not` can raise it again.
                if *user == head {
                    let name = head.name.as_word().unwrap_or_default();
                    return Err(Error::Unsupported(format!(
                        "this rule would make `{name}` depend on its own negation"
                    )));
                }
                raised.insert(user.clone(), level + nots);
                unvisited.push_back(user.clone());
            }
        }
        self.highest = raised.values().fold(self.highest, |highest, level| highest.max(*level));
        self.levels.extend(raised);
        Ok(())
    }

    pub fn remove(&mut self, clause: &Clause) {
        visit_uses(clause, |used, own| {
            let Some(uses) = self.uses.get_mut(&used) else { return };
            match uses.get_mut(&own) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = uses.swap_remove(&own),
            }
            if uses.is_empty() {
                self.uses.remove(&used);
            }
        });
    }

    /// Notes that a predicate has no rules any more.
    pub fn forget(&mut self, predicate: &Predicate) {
        self.levels.remove(predicate);
    }
}

fn visit_uses(clause: &Clause, mut visit: impl FnMut(Predicate, Use)) {
    let Some(head) = clause.head.predicate() else { return };
    clause.visit_calls(0, false, &mut |goal, nots| {
        if let Some(used) = goal.and_then(Term::predicate) {
            visit(used, Use { head: head.clone(), nots });
        }
    });
}
