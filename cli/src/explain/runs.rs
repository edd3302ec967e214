//! Says what a message did to the runs of declared protocols, and what may come next.

use std::borrow::Cow;

use kqml::facilitator::{Progress, Session, Trace};
use kqml::protocol::Declarations;
use kqml::syntax::Printable;
use kqml::{Expr, Name};
use serde_json::{Value, json};

use super::{LABEL_WIDTH, MAX_NAMES, names, pad};
use crate::palette::{GREEN, Palette, RED};

const MAX_OPEN_RUNS: usize = 100;

/// The rows for a message's moves. `caused` are the traces after it, which may hold its refusal.
pub(super) fn rows(trace: &Trace, caused: &[Trace], palette: Palette) -> String {
    let mut text = String::new();
    let mut row = |style, label: &str, said: &str| {
        let label = palette.paint(style, pad(label, LABEL_WIDTH));
        text += &format!("  {label} {}\n", Printable(said));
    };
    for progress in merged(&trace.moves) {
        let with = match trace.moves.len() {
            1 => String::new(),
            _ => format!(" with {}", names(&progress.agents)),
        };
        row(GREEN, "move", &format!("in {}{with}, {}", progress.protocol, change(&progress)));
        for (index, next) in progress.next.iter().enumerate() {
            row(GREEN, if index == 0 { "next" } else { "  or" }, next);
        }
    }
    if trace.message.sender() != "facilitator" {
        for (reason, comment) in caused.iter().map_while(violation).take(MAX_NAMES) {
            row(RED, reason, &comment);
        }
    }
    text
}

/// What `--brief` adds to a message's line.
pub(super) fn briefly(trace: &Trace) -> String {
    if let Some((reason, comment)) = violation(trace) {
        return format!(" {{{reason}: {comment}}}");
    }
    let words = |it: &Progress| format!(" {{{}: {}}}", it.protocol, change(it));
    merged(&trace.moves).iter().map(words).collect()
}

pub(super) fn to_json(progress: &Progress) -> Value {
    json!({
        "protocol": progress.protocol.as_str(),
        "receiver": progress.agents.first().map(Name::as_str),
        "from": progress.from.as_ref().map(Name::as_str),
        "state": progress.state.as_str(),
        "over": progress.is_over,
        "next": progress.next,
    })
}

/// One line for each open run.
pub fn open(session: &Session) -> String {
    let (mut runs, mut text) = (session.open_runs(), String::new());
    for Progress { protocol, agents, state, next, .. } in runs.by_ref().take(MAX_OPEN_RUNS) {
        let (agents, next) = (names(&agents), next.join(", or "));
        let said = format!("{protocol} between {agents} is in {state}; next is {next}");
        text += &format!("  {}\n", Printable(&said));
    }
    match runs.count() {
        0 => text,
        more => format!("{text}  and {more} more\n"),
    }
}

/// A line that names the ontologies, and one that names the protocols.
pub fn declared(declarations: &Declarations) -> String {
    let line = |kind: &str, all: Vec<Name>| {
        let listed = if all.is_empty() { "none".into() } else { names(&all) };
        format!("{kind}: {}.\n", Printable(&listed))
    };
    line("Ontologies", declarations.ontologies().map(|it| it.name().into()).collect())
        + &line("Protocols", declarations.protocols().map(|it| it.name().into()).collect())
}

/// The moves of one message, with those that differ only in their receivers as one.
fn merged(moves: &[Progress]) -> Vec<Progress> {
    let mut merged: Vec<Progress> = Vec::new();
    for progress in moves {
        let is_alike = |it: &&mut Progress| {
            (&it.protocol, &it.from, &it.state)
                == (&progress.protocol, &progress.from, &progress.state)
        };
        match merged.iter_mut().find(is_alike) {
            Some(alike) => alike.agents.extend_from_slice(&progress.agents),
            None => merged.push(progress.clone()),
        }
    }
    merged
}

fn change(Progress { from, state, is_over, .. }: &Progress) -> String {
    match from {
        None => format!("the run is broken off in {state}"),
        Some(from) if *is_over => format!("from {from} to {state}, which ends the run"),
        Some(from) => format!("from {from} to {state}"),
    }
}

/// The code and the cause, if this is the facilitator's word that a message broke a declaration.
fn violation(notice: &Trace) -> Option<(&str, Cow<'_, str>)> {
    let message = &notice.message;
    let reason = message.performative().get("reason").map(Expr::as_str)?;
    let is_violation =
        message.sender() == "facilitator" && matches!(reason, "off-protocol" | "off-ontology");
    is_violation.then(|| (reason, message.comment().unwrap_or_default()))
}
