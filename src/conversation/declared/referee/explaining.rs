//! Says why no move of a run allows a message.

use indexmap::IndexSet;

use super::run::{Misfit, Run, Said};
use crate::conversation::declared::flaw::either;
use crate::conversation::declared::protocol::Protocol;
use crate::conversation::declared::violation::Violation;
use crate::syntax::{Name, shorten};

/// The violation of a message that makes none of the moves of `run`.
pub(super) fn no_move(run: &Run, said: &Said<'_>) -> Violation {
    let protocol = &run.protocol;
    let expected = verbs(run, |role| run.may_play(role, said.sender));
    let mut misfits = run
        .moves_like(said)
        .filter_map(|(_, step, template)| run.fit(step, template, said).err())
        .peekable();
    let cause = if misfits.peek().is_some() {
        let causes: IndexSet<_> = misfits.take(3).map(|it| describe(run, it)).collect();
        let causes = Vec::from_iter(causes).join(", or ");
        format!("this {} does not fit: {causes}", shorten(said.verb, 40))
    } else {
        whose_turn(run, said, &expected)
    };
    let comment = format!("in {}, {cause}", protocol.name);
    Violation::of_move(expected, &comment).in_run(protocol, run.state, said.receiver)
}

/// The violation of a reply to a run that is over.
pub(super) fn too_late(protocol: &Protocol, state: usize, said: &Said<'_>) -> Violation {
    let comment = format!(
        "this replies to a run of {} that is over; it ended in {}",
        protocol.name,
        protocol.state_name(state)
    );
    Violation::of_move(Vec::new(), &comment).in_run(protocol, state, said.receiver)
}

/// The verbs that some roles may use now, in the order of the declaration.
fn verbs(run: &Run, is_meant: impl Fn(usize) -> bool) -> Vec<Name> {
    let templates = run.protocol.moves_from(run.state).filter_map(|(_, step)| step.template());
    let verbs: IndexSet<_> =
        templates.filter(|it| is_meant(it.sender)).map(|it| it.verb.clone()).collect();
    verbs.into_iter().collect()
}

fn either_of(names: &[Name]) -> String {
    either(&Vec::from_iter(names.iter().map(Name::as_str)))
}

fn whose_turn(run: &Run, said: &Said<'_>, expected: &[Name]) -> String {
    let roles = &run.protocol.roles;
    if run.moves == 0
        && let Some(label) = said.message.reply_to()
    {
        return format!(
            "a run begins with {}, and this replies to `{}`, which made no move in one",
            either_of(expected),
            shorten(label, 40)
        );
    }
    if run.moves == 0 {
        return format!(
            "a run begins with {}; to go on with a run, give its :in-reply-to or :conversation-id",
            either_of(expected)
        );
    }
    let speaker = match run.role_of(said.sender) {
        Some(role) => roles[role].to_string(),
        None => shorten(said.sender, 40).into(),
    };
    if expected.iter().any(|verb| *verb == said.verb) {
        let receiver = shorten(said.receiver, 40);
        return format!("{speaker} may now send {}, but not to {receiver}", said.verb);
    }
    if !expected.is_empty() {
        return format!("{speaker} may now send {}", either_of(expected));
    }
    let mut text = format!("{speaker} may send nothing now");
    for (role, name) in roles.iter().enumerate() {
        let theirs = verbs(run, |sender| sender == role);
        if !theirs.is_empty() {
            text += &format!("; {name} may send {}", either_of(&theirs));
        }
    }
    text
}

fn describe(run: &Run, misfit: Misfit<'_>) -> String {
    match misfit {
        Misfit::Missing(name) => format!("it needs :{name}"),
        Misfit::Pattern(name, pattern) => {
            format!(":{name} must match {}", shorten(pattern.as_expr().as_str(), 80))
        }
        Misfit::Value(variable) => {
            let name = &run.protocol.variables[variable];
            match run.value(variable) {
                Some(value) => format!(
                    "{name} is {} in this run, until a move has :forget ({name})",
                    shorten(value.as_str(), 80)
                ),
                None => format!("{name} must have one value throughout"),
            }
        }
        Misfit::Guard(guard) => {
            format!("{} must hold", shorten(run.protocol.text(&guard.span), 80))
        }
    }
}
