//! The checks of a protocol itself. They take it that any `:if` may hold, and may fail.

mod ambiguity;
mod blindness;
mod findings;
mod graph;
mod marks;
mod overlap;
mod reach;
#[cfg(test)]
mod tests;

use super::flaw::{BAD_DECLARATION, Flaw};
use super::protocol::Protocol;
use findings::Findings;
use graph::{Graph, Paths, binds};

/// What is wrong with a protocol, in the order of its text.
pub(super) fn flaws(protocol: &Protocol) -> Vec<Flaw> {
    let graph = Graph::new(protocol);
    let paths = graph.paths();
    let mut found = Findings::default();
    unbound_variables(&graph, &mut found);
    reach::dead_ends(&graph, &paths, &mut found);
    ambiguity::ambiguous_moves(&graph, &paths, &mut found);
    reach::unreachable(&graph, &paths, &mut found);
    races(&graph, &paths, &mut found);
    blindness::blind_roles(&graph, &paths, &mut found);
    found.0.sort_by_key(|flaw| flaw.span.start);
    found.0
}

fn unbound_variables(graph: &Graph<'_>, found: &mut Findings) {
    let protocol = graph.protocol;
    let mut is_compared = vec![false; protocol.variables.len()];
    for guard in protocol.moves.iter().filter_map(|step| step.guard.as_ref()) {
        for variable in &guard.variables {
            is_compared[*variable] = true;
        }
    }
    for (variable, name) in protocol.variables.iter().enumerate() {
        if !is_compared[variable] || found.is_full(BAD_DECLARATION) {
            continue;
        }
        let paths = graph.paths_without_value(variable);
        let cure = if protocol.moves.iter().any(|step| binds(step, variable)) {
            format!(
                "put {name} in this move's message, or in one on every way here, with no :forget after it"
            )
        } else {
            format!("no message has {name}; check its spelling, or put it in a message")
        };
        for &node in &paths.reached {
            for (_, step) in graph.exits(node) {
                if let Some(guard) = &step.guard
                    && guard.variables.contains(&variable)
                    && !binds(step, variable)
                {
                    let problem = format!(
                        "{name} may have no value in `{}`, where this :if needs it",
                        graph.name(node)
                    );
                    found.add(BAD_DECLARATION, &guard.span, problem, |flaw| {
                        flaw.with_cure(&cure).with_path(paths.to(node))
                    });
                }
            }
        }
    }
}

fn races(graph: &Graph<'_>, paths: &Paths<'_>, found: &mut Findings) {
    let roles = &graph.protocol.roles;
    for &node in &paths.reached {
        let mut messages = graph.exits(node).filter_map(|(_, step)| Some((step, step.template()?)));
        if let Some((_, first)) = messages.next()
            && let Some((step, second)) = messages.find(|(_, it)| it.sender != first.sender)
        {
            let problem = format!(
                "in `{}`, {} may send {} while {} sends {}, so their messages can cross",
                graph.name(node),
                roles[second.sender],
                second.verb,
                roles[first.sender],
                first.verb,
            );
            found.add("race", &step.span, problem, |flaw| {
                flaw.warning()
                    .with_cure(
                        "let one role speak in each state; to stop waiting, use (after SECONDS)",
                    )
                    .with_path(paths.to(node))
            });
        }
    }
}
