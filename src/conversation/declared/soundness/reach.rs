//! States that lead to no end, and states and moves that no run comes to.

use super::findings::Findings;
use super::graph::{Graph, Paths};
use crate::conversation::declared::flaw::{either, nearest};

const UNREACHABLE: &str = "unreachable-state";

pub(super) fn dead_ends(graph: &Graph<'_>, paths: &Paths<'_>, found: &mut Findings) {
    let states = &graph.protocol.states;
    let mut sources = vec![Vec::new(); graph.len()];
    for node in 0..graph.len() {
        for (_, step) in graph.exits(node) {
            sources[step.to].push(node);
        }
    }
    let mut pending: Vec<_> = (0..states.len()).filter(|it| states[*it].is_end).collect();
    let ends: Vec<_> = pending.iter().map(|end| graph.name(*end)).collect();
    let mut can_end = vec![false; graph.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut can_end[node], true) {
            pending.extend(&sources[node]);
        }
    }
    let mut dead: Vec<_> = paths.reached.iter().copied().filter(|node| !can_end[*node]).collect();
    // A state with no way out is the likely cause of the others, so it must not be left out.
    dead.sort_by_key(|node| graph.exits(*node).next().is_some());
    for node in dead {
        let (name, state) = (graph.name(node), &states[graph.state(node)]);
        let cause = match graph.exits(node).next() {
            Some(_) => "its moves lead only to states that cannot end",
            None if state.moves.is_empty() => "no move leaves it",
            None => "a run begins with a message, and it has none",
        };
        let problem = format!("no end can be reached from `{name}`: {cause}");
        found.add("dead-end", &state.span, problem, |flaw| {
            // A misspelt state leaves the one that was meant with nothing that leads to it.
            let orphans = (0..states.len()).filter(|it| !paths.reaches(*it));
            let others = orphans.map(|it| graph.name(it)).filter(|other| *other != name);
            let cure = match nearest(name, others) {
                Some(meant) if state.moves.is_empty() => format!("did you mean `{meant}`?"),
                _ => format!(
                    "add a move that leads on to {}, or list `{name}` in :end",
                    either(&ends)
                ),
            };
            flaw.with_cure(cure).with_path(paths.to(node))
        });
    }
}

pub(super) fn unreachable(graph: &Graph<'_>, paths: &Paths<'_>, found: &mut Findings) {
    let protocol = graph.protocol;
    let mut is_made = vec![false; protocol.moves.len()];
    for (place, _) in paths.reached.iter().flat_map(|node| graph.exits(*node)) {
        is_made[place] = true;
    }
    for (place, state) in protocol.states.iter().enumerate() {
        let name = &state.name;
        let node = if place == protocol.start { graph.opening() } else { place };
        if !paths.reaches(node) {
            let problem =
                format!("nothing leads from `{}` to `{name}`", graph.name(protocol.start));
            found.add(UNREACHABLE, &state.span, problem, |flaw| {
                flaw.warning().with_cure("add a move that leads there, or remove the state")
            });
            continue;
        }
        for (_, step) in protocol.moves_from(place).filter(|(it, _)| !is_made[*it]) {
            let (cause, cure) = if state.is_end {
                (format!("a run is over when it comes to `{name}`"), "take its state out of :end")
            } else if paths.reaches(place) {
                (format!("a shorter `after` leaves `{name}` first"), "give the shorter one an :if")
            } else {
                ("no time passes before a run's first message".into(), "put it in a later state")
            };
            let problem = format!("this move can never be made: {cause}");
            found.add(UNREACHABLE, &step.span, problem, |flaw| {
                flaw.warning().with_cure(format!("remove it, or {cure}")).with_path(paths.to(node))
            });
        }
    }
}
