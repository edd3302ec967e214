//! The REPL's commands.

use crate::outcome::Stop;

/// Each command, its arguments, and what it does.
pub const COMMANDS: &[(&str, &str, &str)] = &[
    ("help", "[VERB]", "this list, or what a verb or parameter means"),
    ("agents", "", "the agents, with their mail, subscriptions and adverts"),
    ("inbox", "NAME", "take an agent's mail, most urgent first"),
    ("pending", "", "the questions that are open, and open breakers"),
    ("define", "FILE|NAME", "hold messages to the declarations in a file, or to a stock protocol"),
    ("runs", "", "what is declared, and the runs that are open, with what may come next"),
    ("subscribe", "NAME FILTER", "give an agent the unaddressed messages that match"),
    ("rule", "FILTER CHANNEL", "route the messages that match to a channel"),
    ("agent", "NAME FILE", "add an agent that answers from a file of facts"),
    ("facts", "NAME", "list the facts and rules of such an agent"),
    ("why", "GOAL", "draw the facts and rules that a goal follows from"),
    ("wait", "SECONDS", "move time on, so that deadlines pass"),
    ("stats", "", "counts by channel, type and priority"),
    ("json", "", "switch between words and JSON"),
    ("diagram", "[LABEL]", "draw what has happened, or one question and all that it caused"),
    ("load", "FILE", "play the messages in a file"),
    ("save", "FILE", "write all that has passed, as a log"),
    ("quit", "", "leave; Ctrl-D does too"),
];

/// The error for a command that is unknown, or lacks its arguments.
pub fn usage(name: &str) -> Stop {
    Stop::Trouble(match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, "", _)) => format!("/{name} takes no argument"),
        Some((_, arguments, _)) => format!("write /{name} {arguments}"),
        None => format!("there is no command /{name}; /help lists them"),
    })
}

/// A hint for a line that looks like a command, and has not been run as one. `is_between` says that
/// no message was unfinished before it.
pub fn hint(line: &str, is_between: bool) -> Option<String> {
    let word = line.split_whitespace().next()?.to_ascii_lowercase();
    let is_command =
        |name: &str| name == "exit" || COMMANDS.iter().any(|(known, ..)| *known == name);
    match word.strip_prefix('/') {
        None if is_between && is_command(&word) => {
            Some(format!("A command starts with a slash: type /{word}.\n"))
        }
        Some(name) if !is_between && is_command(name) => Some(format!(
            "A message is unfinished, so {word} was read as a part of it. Ctrl-C drops the message.\n"
        )),
        _ => None,
    }
}
