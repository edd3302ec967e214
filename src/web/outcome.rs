//! What became of a message that was typed on the page, in words.

use serde::Serialize;

use super::describe::printable;
use crate::conversation::{FACILITATOR, is_from_facilitator};
use crate::facilitator::{Trace, Via};
use crate::net::Error;
use crate::syntax::Name;

const MAX_NAMES: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    /// It arrived wherever it was meant to.
    Fine,
    /// It was accepted, but someone does not have it.
    Warning,
    /// It was refused.
    Problem,
}

#[derive(Serialize)]
pub(super) struct Outcome {
    /// Its row.
    number: Option<u64>,
    pub tone: Tone,
    /// Whether any agent, the facilitator or its store has it.
    pub has_arrived: bool,
    words: String,
}

impl Outcome {
    /// The outcome of a message that has no row.
    pub fn without_row(tone: Tone, words: &str) -> Self {
        Outcome { number: None, tone, has_arrived: tone == Tone::Fine, words: words.into() }
    }

    /// Reads the trace of a message, and those of what followed from it at once.
    pub fn of(traces: &[Trace]) -> Self {
        let Some(typed) = traces.first() else {
            return Outcome::without_row(Tone::Fine, "The facilitator took it.");
        };
        // What counts of a `broadcast` or of matchmaking is the message inside.
        let is_unwrapped = |trace: &&Trace| matches!(trace.via, Via::Broadcast | Via::Advert);
        let sent = traces.iter().rfind(is_unwrapped).unwrap_or(typed);
        let has_it = |name: &&Name| {
            let is_echo = sent.via == Via::Broadcast && **name == sent.message.sender();
            **name != FACILITATOR && !is_echo && !sent.stored_for.contains(name)
        };
        let receivers: Vec<_> = sent.delivered_to.iter().filter(has_it).cloned().collect();
        let error = traces[1..].iter().find_map(|notice| error_for([typed, sent], notice));

        let mut sentences = Vec::new();
        if !receivers.is_empty() {
            sentences.push(format!("It went to {}.", spell(&receivers)));
        }
        if !sent.stored_for.is_empty() {
            let verb = if sent.stored_for.len() == 1 { "is" } else { "are" };
            sentences
                .push(format!("It is stored for {}, who {verb} away.", spell(&sent.stored_for)));
        }
        let mut has_arrived = !sentences.is_empty();
        let tone = match error {
            Some(error) if has_arrived => {
                sentences.push(format!("Not everyone got it: {error}"));
                Tone::Warning
            }
            Some(error) => {
                sentences.push(format!("Nobody got it: {error}"));
                Tone::Problem
            }
            None if !sent.stored_for.is_empty() => Tone::Warning,
            None if has_arrived => Tone::Fine,
            None => {
                let (tone, words) = without_receivers(sent);
                sentences.push(words.into());
                has_arrived = tone == Tone::Fine;
                tone
            }
        };
        Outcome { number: Some(typed.number), tone, has_arrived, words: sentences.join(" ") }
    }
}

/// The error that `notice` is, if the facilitator sent it to the sender of either message.
fn error_for(messages: [&Trace; 2], notice: &Trace) -> Option<Error> {
    let is_sender =
        |name: &str| messages.iter().any(|it| it.message.sender().eq_ignore_ascii_case(name));
    if !is_from_facilitator(&notice.message) || !notice.message.recipient().is_none_or(is_sender) {
        return None;
    }
    Error::from_reply(&notice.message)
}

/// What to say of a message that no agent got, and that drew no error.
fn without_receivers(trace: &Trace) -> (Tone, &'static str) {
    match trace.via {
        Via::Refused => (Tone::Problem, "Nobody got it: the facilitator refused it."),
        Via::Late => (Tone::Warning, "Nobody got it: its question has already ended."),
        Via::Facilitator => (Tone::Fine, "The facilitator took it."),
        _ if trace.answers.is_some() => (Tone::Fine, "The facilitator took it as a reply."),
        Via::Subscription => (
            Tone::Warning,
            "Nobody got it: it has no :receiver, and no subscription or advert matches.",
        ),
        _ => (Tone::Warning, "Nobody got it: there is no other agent for it to go to."),
    }
}

fn spell(names: &[Name]) -> String {
    let listed: Vec<_> =
        names.iter().take(MAX_NAMES).map(|name| printable(name.as_str())).collect();
    match names.len() - listed.len() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
