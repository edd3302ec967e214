//! What a knowledge base offers through the facilitator.

use super::facts::Predicate;
use crate::syntax::{Performative, Writer};

/// The longest `and` that is advertised. Adverts match by unification, so each length needs its own
/// advert.
const MAX_ADVERTISED_GOALS: usize = 4;

fn begin(verb: &str, offered: &str) -> Writer {
    let mut writer = Writer::message(verb);
    writer.key("content").open().word(offered).key("content");
    writer
}

/// The adverts for a goal with this predicate, alone or first in an `and`. `verb` is `advertise` or
/// `unadvertise`.
pub(super) fn of_predicate(
    verb: &str,
    predicate: &Predicate,
) -> impl Iterator<Item = Performative> {
    (1..=MAX_ADVERTISED_GOALS).map(move |goals| {
        let mut writer = begin(verb, "ask-one");
        if goals > 1 {
            writer.open().word("and");
        }
        writer.open().word(predicate.name.as_str());
        for place in 1..=predicate.arity {
            writer.word(&format!("?x{place}"));
        }
        writer.close();
        for place in 2..=goals {
            writer.word(&format!("?goal{place}"));
        }
        writer.finish_message()
    })
}

/// The adverts for `ask-about` and `stream-about`, which any fact may answer.
pub(super) fn of_any_fact(verb: &str) -> [Performative; 2] {
    ["ask-about", "stream-about"].map(|offered| begin(verb, offered).word("?x").finish_message())
}
