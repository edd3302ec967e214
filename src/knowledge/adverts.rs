//! What a knowledge base offers through the facilitator.

use super::facts::Predicate;
use crate::syntax::{Performative, Writer};

/// Adverts match by unification, so each length of `and` needs its own.
const MOST_ADVERTISED_GOALS: usize = 4;

fn begin(verb: &str, offered: &str) -> Writer {
    let mut writer = Writer::message(verb);
    writer.key("content").open().word(offered).key("content");
    writer
}

/// For a goal with this predicate, alone or first in an `and`. `verb` makes or withdraws them.
pub(super) fn of_predicate(
    verb: &str,
    predicate: &Predicate,
) -> impl Iterator<Item = Performative> {
    (1..=MOST_ADVERTISED_GOALS).map(move |goals| {
        let mut writer = begin(verb, "ask-one");
        if goals > 1 {
            writer.open().word("and");
        }
        writer.open().word(predicate.name.as_str());
        (1..=predicate.arity).for_each(|place| _ = writer.word(&format!("?x{place}")));
        writer.close();
        (2..=goals).for_each(|place| _ = writer.word(&format!("?goal{place}")));
        writer.finish_message()
    })
}

/// For the questions that any fact may answer.
pub(super) fn of_any_fact(verb: &str) -> [Performative; 2] {
    ["ask-about", "stream-about"].map(|offered| begin(verb, offered).word("?x").finish_message())
}
