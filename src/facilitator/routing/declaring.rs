//! `define-ontology` and `define-protocol`.

use crate::conversation::declared::{Declarations, Flaw};
use crate::facilitator::admission::access::require_admin;
use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::refusal::Refusal;

/// Takes an admin's declaration, unless it has an error.
pub(super) fn declare(core: &mut Core, incoming: &Incoming) -> Result<(), Refusal> {
    require_admin(core, incoming.from, "a declaration to be taken")?;
    let mut declarations = core.router.declarations();
    let flaws = declarations.declare(&incoming.message);
    let mut errors = flaws.iter().filter(|flaw| flaw.is_error());
    if let Some(first) = errors.next() {
        let more = match errors.count() {
            0 => String::new(),
            count => format!(" ({count} more; `kqml lint` lists them)"),
        };
        return Err(Refusal::invalid(describe(first) + &more));
    }
    if core.updates.is_some() {
        check_for_nodes(&declarations).map_err(Refusal::invalid)?;
    }
    core.router.set_declarations(declarations, core.settings.on_violation);
    Ok(())
}

fn describe(flaw: &Flaw) -> String {
    match flaw.path() {
        [] => format!("{}: {flaw}", flaw.code()),
        path => format!("{}: {flaw}; reached by {}", flaw.code(), path.join(", ")),
    }
}

/// Checks that each protocol can be judged by the node of the agent that opens a run. That node
/// sees only what this agent sends and gets.
pub(in crate::facilitator) fn check_for_nodes(declarations: &Declarations) -> Result<(), String> {
    for protocol in declarations.protocols() {
        let openings = protocol.moves_from(protocol.start).filter_map(|(_, step)| step.template());
        let openers: std::collections::BTreeSet<_> = openings.map(|it| it.sender).collect();
        for opener in openers {
            let mut moves = protocol.moves.iter().filter_map(|step| step.template());
            if let Some(unseen) = moves.find(|it| it.sender != opener && it.receiver != opener) {
                let [opener, sender, receiver] =
                    [opener, unseen.sender, unseen.receiver].map(|role| &protocol.roles[role]);
                return Err(format!(
                    "the protocol {} cannot be judged with several nodes: the node of {opener}, who \
                     opens it, does not see the {} from {sender} to {receiver}",
                    protocol.name, unseen.verb
                ));
            }
        }
    }
    Ok(())
}
