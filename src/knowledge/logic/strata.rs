//! Strata. Each predicate has a level that is at least that of the predicates which it uses, and
//! above that of those which it denies. The solver finishes lower levels first, so a `not` is
//! decided only when all that it denies is known.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::clause::Clause;
use super::error::{Error, Result};
use super::term::{Predicate, Term};

/// A rule that uses a predicate.
#[derive(Debug)]
struct Use {
    rule: u64,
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
    uses: HashMap<Predicate, Vec<Use>>,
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

    /// Adds a clause of the rule with this number. If that makes a predicate depend on its own
    /// negation, the levels stay as they were, and the caller has to `remove` the clause.
    pub fn add(&mut self, rule: u64, clause: &Clause) -> Result<()> {
        let Some(head) = clause.head.predicate() else { return Ok(()) };
        clause.visit_calls(0, false, &mut |goal, nots| {
            if let Some(used) = goal.and_then(Term::predicate) {
                self.uses.entry(used).or_default().push(Use { rule, head: head.clone(), nots });
            }
        });
        let level = self.of_clause(clause, false);
        if level <= self.of(&head) {
            return Ok(());
        }
        let mut raised = HashMap::from_iter([(head.clone(), level)]);
        let mut unvisited = VecDeque::from([head.clone()]);
        while let Some(predicate) = unvisited.pop_front() {
            let level = raised[&predicate];
            for Use { head: user, nots, .. } in self.uses.get(&predicate).into_iter().flatten() {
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

    pub fn remove(&mut self, rule: u64, clause: &Clause) {
        clause.visit_calls(0, false, &mut |goal, _| {
            if let Some(used) = goal.and_then(Term::predicate)
                && let Some(uses) = self.uses.get_mut(&used)
            {
                uses.retain(|own| own.rule != rule);
                if uses.is_empty() {
                    self.uses.remove(&used);
                }
            }
        });
    }

    /// Notes that a predicate has no rules any more.
    pub fn forget(&mut self, predicate: &Predicate) {
        self.levels.remove(predicate);
    }
}
