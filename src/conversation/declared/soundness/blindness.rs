//! Roles that cannot know when they are to speak.
//!
//! A role sees the messages that it sends or gets and, once it has an agent, each `after`. What it
//! has seen leaves a set of states in which the last of that may have put the run: its belief. The
//! run may since have gone on unseen. A move is blind if the run can be in its state, while the
//! belief has a state that does not allow its message.

use std::collections::VecDeque;

use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::findings::{Budget, Exhausted, Findings};
use super::graph::{Graph, Paths};
use crate::conversation::declared::protocol::Protocol;

const BLIND: &str = "blind-role";
/// For each role. Beliefs can be exponentially many.
const MAX_STEPS: usize = 200_000;

pub(super) fn blind_roles(graph: &Graph<'_>, paths: &Paths<'_>, found: &mut Findings) {
    let protocol = graph.protocol;
    // Two roles both see everything.
    if protocol.roles.len() == 2 {
        return;
    }
    let looks = looks(protocol);
    let mut allowed = HashSet::default();
    for &node in &paths.reached {
        allowed.extend(graph.exits(node).map(|(place, _)| (node, looks[place].message)));
    }
    let search = Search { graph, paths, looks, allowed };
    for (role, name) in protocol.roles.iter().enumerate() {
        if search.follow(role, found).is_err() {
            let problem =
                format!("what {name} knows has too many cases, so only some were checked");
            found.add(BLIND, &protocol.states[protocol.start].span, problem, |flaw| {
                flaw.warning().with_cure(format!("tell {name} of more of the moves"))
            });
        }
    }
}

/// How a move looks to those who see it. Moves that look alike have the same numbers.
#[derive(Clone, Copy)]
struct Look {
    message: usize,
    /// With its `:if`, or for an `after` with the two states that its notice names.
    whole: usize,
}

fn looks(protocol: &Protocol) -> Vec<Look> {
    let (mut messages, mut wholes) = (IndexSet::new(), IndexSet::new());
    let mut looks = Vec::new();
    for step in &protocol.moves {
        let template = step.template().map(|it| {
            let mut params: Vec<_> =
                it.params.iter().map(|(name, it)| (name, it.as_expr())).collect();
            params.sort_by_key(|(name, _)| name.as_str().to_ascii_lowercase());
            (&it.verb, it.sender, it.receiver, params)
        });
        let notice = template.is_none().then_some((step.from, step.to));
        let guard = step.guard.as_ref().map(|guard| protocol.text(&guard.span));
        let message = messages.insert_full(template).0;
        looks.push(Look { message, whole: wholes.insert_full((message, guard, notice)).0 });
    }
    looks
}

struct Search<'g, 'p> {
    graph: &'g Graph<'p>,
    paths: &'g Paths<'p>,
    looks: Vec<Look>,
    /// Each node, with each message that it allows.
    allowed: HashSet<(usize, usize)>,
}

impl Search<'_, '_> {
    /// Goes through the beliefs that a role can come to.
    fn follow(&self, role: usize, found: &mut Findings) -> Result<(), Exhausted> {
        let graph = self.graph;
        let mut budget = Budget(MAX_STEPS);
        let mut beliefs = HashSet::default();
        let mut pending = VecDeque::from([vec![graph.opening()]]);
        while !found.is_full(BLIND)
            && let Some(belief) = pending.pop_front()
        {
            let has_agent = belief != [graph.opening()];
            let mut possible: IndexSet<usize, foldhash::fast::RandomState> =
                belief.iter().copied().collect();
            let mut next: IndexMap<usize, Vec<usize>, foldhash::fast::RandomState> =
                IndexMap::default();
            let mut visited = 0;
            while let Some(&node) = possible.get_index(visited) {
                visited += 1;
                for (place, step) in graph.exits(node) {
                    budget.spend(1)?;
                    let template = step.template();
                    if template.map_or(has_agent, |it| it.sender == role || it.receiver == role) {
                        next.entry(self.looks[place].whole).or_default().push(step.to);
                    } else {
                        possible.insert(step.to);
                    }
                    if template.is_some_and(|it| it.sender == role) {
                        budget.spend(belief.len())?;
                        let forbids = |it: &&usize| {
                            !self.allowed.contains(&(**it, self.looks[place].message))
                        };
                        if let Some(&other) = belief.iter().find(forbids) {
                            self.report(role, place, node, other, found);
                        }
                    }
                }
            }
            for mut belief in next.into_values() {
                belief.sort_unstable();
                belief.dedup();
                if beliefs.insert(belief.clone()) {
                    pending.push_back(belief);
                }
            }
        }
        Ok(())
    }

    fn report(&self, role: usize, place: usize, node: usize, other: usize, found: &mut Findings) {
        let protocol = self.graph.protocol;
        let (role, state) = (&protocol.roles[role], self.graph.name(node));
        let doubt = if other == self.graph.opening() {
            "no run has begun".into()
        } else {
            format!("the run is in `{}`", self.graph.name(other))
        };
        let problem = format!(
            "{role} is to speak in `{state}`, but for all that it has sent or got, {doubt}"
        );
        found.add(BLIND, &protocol.moves[place].span, problem, |flaw| {
            flaw.warning()
                .with_cure(format!("let a message to {role} tell it that `{state}` has come"))
                .with_path(self.paths.to(node))
        });
    }
}
