//! Verbs that may only follow one other verb.

use hashlink::LruCache;

use super::endings::usual_replies;
use super::finding::{Code, Draft};
use crate::logs::timeline::{Record, Timeline};
use crate::message::Verb;
use crate::syntax::Name;

const MAX_OPENINGS: usize = 10_000;
const MAX_NAME_BYTES: usize = 256;

/// Each verb, and the verb of the message that it must reply to.
const MUST_FOLLOW: [(&str, &str); 5] = [
    ("propose", "cfp"),
    ("accept-proposal", "propose"),
    ("reject-proposal", "propose"),
    ("next", "ready"),
    ("rest", "ready"),
];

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
        if let Some(opening) = ["propose", "ready"].iter().find(|it| it.eq_ignore_ascii_case(verb))
        {
            self.0.insert(Opening::new(opening, sender, receiver), ());
        }
        let (_, needed) = MUST_FOLLOW.iter().find(|(own, _)| own.eq_ignore_ascii_case(verb))?;
        let quoted = message.reply_to().and_then(|label| timeline.last_use(record, label));
        let Some(quoted) = quoted else {
            // A proposal may open a conversation, and a label that nobody gave has its own finding.
            let is_excused = *needed == "cfp"
                || message.reply_to().is_some() && *needed != "ready"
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
