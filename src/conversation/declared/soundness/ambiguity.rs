//! Moves of one state that the same message can make.

use std::cell::OnceCell;

use super::findings::{Budget, Exhausted, Findings};
use super::graph::{Graph, Paths};
use super::marks::plainly_apart;
use super::overlap::overlap;
use crate::conversation::declared::flaw::BAD_DECLARATION;
use crate::conversation::declared::protocol::{Move, Trigger};
use crate::syntax::Caseless;

const AMBIGUOUS: &str = "ambiguous-move";
const MAX_STEPS: usize = 2_000_000;

pub(super) fn ambiguous_moves(graph: &Graph<'_>, paths: &Paths<'_>, found: &mut Findings) {
    let mut search = Search {
        graph,
        budget: Budget(MAX_STEPS),
        open_roles: vec![0; graph.len()],
        may_be_unbound: vec![Default::default(); graph.protocol.variables.len()],
    };
    for role in 0..graph.protocol.roles.len() {
        for node in graph.paths_without_roles(1 << role).reached {
            search.open_roles[node] |= 1 << role;
        }
    }
    for &node in &paths.reached {
        if search.check(node, found).is_err() {
            let problem = format!(
                "the moves of `{}` are too many and too alike to be told apart",
                graph.name(node)
            );
            let span = &graph.protocol.states[graph.state(node)].span;
            return found.add(BAD_DECLARATION, span, problem, |flaw| {
                flaw.with_cure("give them different verbs, or different words in the same place")
                    .with_path(paths.to(node))
            });
        }
    }
}

struct Search<'g, 'p> {
    graph: &'g Graph<'p>,
    budget: Budget,
    /// For each node, a bit for each role that may have no agent there.
    open_roles: Vec<u64>,
    /// For each variable, the nodes where it may have no value. It is worked out when first needed.
    may_be_unbound: Vec<OnceCell<Vec<bool>>>,
}

impl Search<'_, '_> {
    fn check(&mut self, node: usize, found: &mut Findings) -> Result<(), Exhausted> {
        let graph = self.graph;
        let moves: Vec<_> =
            graph.exits(node).map(|it| it.1).filter(|it| it.guard.is_none()).collect();
        if moves.len() < 2 {
            return Ok(());
        }
        let apart = plainly_apart(&moves, self.open_roles[node]);
        for (index, second) in moves.iter().enumerate() {
            if found.is_full(AMBIGUOUS) {
                break;
            }
            for first in apart[index].absent(index).map(|earlier| moves[earlier]) {
                let Some(open_roles) = self.clash(node, first, second)? else { continue };
                let [one, other] = [first, second].map(|step| graph.protocol.describe(step));
                let (cause, cure) = match first.trigger {
                    Trigger::After(_) => ("are due at the same time", "give them different times"),
                    Trigger::Message(_) => {
                        ("can fit the same message", "make their verbs or patterns differ")
                    }
                };
                let problem = format!(
                    "in `{}`, `{one}` and `{other}` {cause}, but one leads to `{}` and the other to `{}`",
                    graph.name(node),
                    graph.name(first.to),
                    graph.name(second.to),
                );
                found.add(AMBIGUOUS, &second.span, problem, |flaw| {
                    flaw.with_cure(format!("{cure}, or add :if to the first"))
                        .with_path(graph.paths_without_roles(open_roles).to(node))
                });
                break;
            }
        }
        Ok(())
    }

    /// If both moves can be made at once, the roles that must have no agent yet for that.
    fn clash(
        &mut self,
        node: usize,
        first: &Move,
        second: &Move,
    ) -> Result<Option<u64>, Exhausted> {
        let graph = self.graph;
        // The marks have compared verbs, times and next states.
        let (Some(first), Some(second)) = (first.template(), second.template()) else {
            return Ok(Some(0));
        };
        self.budget.spend(1 + first.params.len() * second.params.len() / 8)?;
        let mut pairs = Vec::new();
        for (name, pattern) in &first.params {
            if let Some((_, other)) = second.params.iter().find(|(other, _)| other == name) {
                pairs.push([pattern.as_expr(), other.as_expr()]);
            }
        }
        let is_bound = |name: &str| {
            graph.protocol.variables.get_index_of(&Caseless(name)).is_some_and(|variable| {
                !self.may_be_unbound[variable].get_or_init(|| {
                    let paths = graph.paths_without_value(variable);
                    (0..graph.len()).map(|node| paths.reaches(node)).collect()
                })[node]
            })
        };
        if !overlap(&pairs, &is_bound, &mut self.budget)? {
            return Ok(None);
        }
        // One agent fits two roles only while neither is taken.
        let mut open_roles = 0;
        for (one, other) in [(first.sender, second.sender), (first.receiver, second.receiver)] {
            if one != other {
                open_roles |= 1 << one | 1 << other;
            }
        }
        if open_roles != 0 {
            self.budget.spend(graph.protocol.moves.len())?;
            if !graph.paths_without_roles(open_roles).reaches(node) {
                return Ok(None);
            }
        }
        Ok(Some(open_roles))
    }
}
