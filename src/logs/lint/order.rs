//! Verbs that may only follow one other verb.

use std::sync::LazyLock;

use hashlink::LruCache;

use super::endings::usual_replies;
use super::finding::{Code, Draft};
use crate::conversation::declared::{Declarations, Move, Protocol};
use crate::logs::timeline::{Record, Timeline};
use crate::message::Verb;
use crate::syntax::Name;

const MAX_OPENINGS: usize = 10_000;
const MAX_NAME_BYTES: usize = 256;

/// A verb that must reply to one other verb.
struct Rule {
    verb: Name,
    follows: Name,
    /// Whether it may also open a conversation.
    may_open: bool,
}

/// The rules of generators, and those that the stock protocols give for proposals.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let generator =
        |verb: &str| Rule { verb: verb.into(), follows: "ready".into(), may_open: false };
    let mut rules = vec![generator("next"), generator("rest")];
    let stock = Declarations::stock();
    let (Some(offer), Some(contract)) =
        (stock.protocol("fipa-propose"), stock.protocol("fipa-contract-net"))
    else {
        return rules;
    };
    for (step, verb) in verbs(offer) {
        let from = verbs(contract).find(|(_, own)| *own == verb).map(|(step, _)| step.from);
        if let Some((_, before)) = verbs(contract).find(|(step, _)| Some(step.to) == from) {
            let may_open = step.from == offer.start;
            rules.push(Rule { verb: verb.clone(), follows: before.clone(), may_open });
        }
    }
    rules
});

/// The moves that a message makes, each with its verb.
fn verbs(protocol: &Protocol) -> impl Iterator<Item = (&Move, &Name)> {
    protocol.moves.iter().filter_map(|step| Some((step, &step.template()?.verb)))
}

/// A `propose` or a `ready` that one agent has sent another.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Opening {
    verb: &'static str,
    sender: Name,
    receiver: Name,
}

impl Opening {
    fn new(verb: &'static str, sender: &str, receiver: &str) -> Self {
        let short = |name: &str| Name::from(&name[..name.floor_char_boundary(MAX_NAME_BYTES)]);
        Opening { verb, sender: short(sender), receiver: short(receiver) }
    }
}

/// The latest openings. They judge the messages that quote no label.
#[derive(Debug)]
pub(super) struct Openings(LruCache<Opening, ()>);

impl Default for Openings {
    fn default() -> Self {
        Openings(LruCache::new(MAX_OPENINGS))
    }
}

impl Openings {
    pub fn check(&mut self, timeline: &Timeline, record: &Record<'_>) -> Option<Draft> {
        let message = record.message;
        if !matches!(message.verb(), Verb::Other | Verb::Next | Verb::Rest | Verb::Ready) {
            return None;
        }
        let verb = Verb::bare(message.performative().verb());
        let (sender, receiver) = (message.sender(), message.recipient().unwrap_or_default());
        if let Some(rule) = RULES.iter().find(|rule| !rule.may_open && rule.follows == verb) {
            self.0.insert(Opening::new(rule.follows.as_str(), sender, receiver), ());
        }
        let rule = RULES.iter().find(|rule| rule.verb == verb)?;
        let needed = rule.follows.as_str();
        let quoted = message.reply_to().and_then(|label| timeline.last_use(record, label));
        let Some(quoted) = quoted else {
            // A proposal may open a conversation, and a label that nobody gave has its own finding.
            let is_excused = rule.may_open
                || timeline.has_gap()
                || message.reply_to().is_some() && needed != "ready"
                || receiver.is_empty()
                || [sender, ""]
                    .iter()
                    .any(|to| self.0.contains_key(&Opening::new(needed, receiver, to)));
            let problem =
                format!("`{verb}` follows `{needed}`, and {receiver} has sent {sender} none");
            let help = format!("wait for a `{needed}`, and quote its label in :in-reply-to");
            let draft = Draft::new(Code::OutOfOrder, problem).marking(verb).help(&help);
            return (!is_excused).then_some(draft);
        };
        let origin = quoted.origin.as_deref()?;
        let found = origin.verb_text();
        if found.eq_ignore_ascii_case(needed) {
            return None;
        }
        let help = match timeline.question(quoted.position) {
            Some(_) => format!("{} could have come", usual_replies(origin)),
            None => format!("quote the label of a `{needed}`, or send nothing"),
        };
        let problem =
            format!("`{verb}` replies to a `{needed}`, but this one replies to a `{found}`");
        Some(
            Draft::new(Code::OutOfOrder, problem)
                .marking(verb)
                .earlier(Some(origin), "the message that it quotes")
                .help(&help),
        )
    }
}
