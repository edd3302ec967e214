//! What a base's rules need and nothing gives.

use indexmap::IndexSet;

use super::base::Base;
use super::clause::{Clause, Goal};
use super::dialects::Relation;
use super::keys::{EVERYTHING, definition_key};
use super::known::indicator;
use super::library;
use super::notation::Text;
use super::operators::{is_missing_constant, is_missing_function, leading_goals};

/// Calls `visit` with each goal, inside a `not` too, and whether it is Prolog's.
fn visit_goals(clause: &Clause, visit: &mut impl FnMut(&Goal, bool)) {
    for goal in &clause.goals {
        match goal {
            Goal::Not(negation) => negation.clauses.iter().for_each(|own| visit_goals(own, visit)),
            _ => visit(goal, clause.is_prolog),
        }
    }
}

impl Base {
    fn visit_rules(&self, mut visit: impl FnMut(&Goal, bool)) {
        self.clauses.under(EVERYTHING).for_each(|(_, clause)| visit_goals(clause, &mut visit));
    }

    /// Whether a part of a Prolog program was not taken, or a rule of it uses a predicate or
    /// arithmetic that Prolog has and the solver lacks.
    pub fn needs_whole_prolog(&self) -> bool {
        let mut needs = self.gaps.has_prolog();
        self.visit_rules(|goal, is_prolog| {
            needs |= is_prolog
                && match goal {
                    Goal::Library(goal) => !library::has(goal) && !self.known.has(goal),
                    Goal::Defined(role, term) => {
                        (is_missing_function(term) || is_missing_constant(term))
                            && !self.has_any(definition_key(*role, term))
                    }
                    _ => false,
                };
        });
        needs
    }

    /// The predicates that a rule needs, and that nothing defines, declares or builds in.
    pub fn undefined(&self) -> Vec<String> {
        let mut found = IndexSet::new();
        self.visit_rules(|goal, is_prolog| {
            let goal = match goal {
                Goal::Library(goal) if is_prolog && library::has(goal) => return,
                Goal::Library(goal) if !is_prolog && Relation::of(goal).is_some() => return,
                Goal::Call(goal) | Goal::Library(goal) if !goal.has_head("=") => goal,
                _ => return,
            };
            if !self.known.has(goal) && !self.gaps.names(goal, true) {
                found.insert(indicator(goal));
            }
        });
        found.into_iter().collect()
    }

    /// Advice for a question that begins with a predicate that is a slip away from a known one.
    pub fn spelling_hint(&self, question: &Text) -> Option<String> {
        let goals = leading_goals(&question.term, question.notation);
        let unknown = goals.iter().find(|goal| !goal.has_head("=") && !self.known.has(goal))?;
        let meant = self.known.nearest(unknown)?;
        Some(format!("nothing is known of {}; did you mean {meant}?", indicator(unknown)))
    }
}
