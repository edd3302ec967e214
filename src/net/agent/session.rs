//! What an agent has set up at the facilitator, and has to set up again after reconnecting.

use indexmap::IndexMap;

use crate::conversation::FACILITATOR;
use crate::facilitator::{interest_of, is_for_facilitator};
use crate::filter::Filter;
use crate::message::{Indexed, Message, Verb};
use crate::syntax::{Expr, ExprBuf, Performative};

/// A bound on the table. The facilitator's default limits are lower, so it refuses entries first.
const MAX_ENTRIES: usize = 200_000;

/// What a message sets up.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The sender that the message names.
    sender: Option<String>,
    kind: Verb,
    /// Which one of that kind: a name, a conversation or a filter.
    subject: String,
}

/// The messages that are in force, in the order sent.
#[derive(Default)]
pub(super) struct SessionState(IndexMap<Key, Vec<Performative>>);

/// Whether `message` requests `(join CONVERSATION :new t)`.
pub(super) fn begins_conversation(message: &Performative) -> bool {
    Verb::of(message.verb()) == Verb::Request
        && message.get("content").is_some_and(|content| {
            content.item(0).is_some_and(|head| head.is("join")) && content.get("new").is_some()
        })
}

impl SessionState {
    /// Records what a message that has been sent sets up or withdraws.
    pub fn record(&mut self, message: &Performative) {
        use Verb::*;
        if message
            .get("receiver")
            .is_some_and(|name| !name.text().eq_ignore_ascii_case(FACILITATOR))
        {
            return;
        }
        let content = message.get("content");
        let asks = |request: &str| {
            content.and_then(|content| content.item(0)).is_some_and(|head| head.is(request))
        };
        let name = |name: Option<Expr<'_>>| name.map(|it| it.text().to_ascii_lowercase());
        let sender = name(message.get("sender"));
        let verb = Verb::of(message.verb());
        let (subject, is_start) = match verb {
            Register | Unregister => {
                let taken = name(message.get("name")).or(sender).unwrap_or_default();
                let key = Key { sender: None, kind: Register, subject: taken };
                return self.update(key, message, verb == Register);
            }
            // The conversation is no longer new when the agent comes back to it.
            Request if begins_conversation(message) => {
                let join = content.into_iter().flat_map(|join| join.items().take(2));
                let join = ExprBuf::list(join.map(ExprBuf::from));
                return self.record(&message.set("content", join.as_expr()));
            }
            Request if asks("join") || asks("leave") => {
                let conversation = name(content.and_then(|content| content.item(1)));
                (conversation.map(|conversation| (Request, conversation)), asks("join"))
            }
            Advertise | Subscribe | Monitor => (interest_of(&Indexed::new(message.clone())), true),
            Unadvertise | Unsubscribe => (interest_of(&Indexed::new(message.clone())), false),
            _ => return,
        };
        let Some((kind, subject)) = subject else { return };
        let mut key = Key { sender, kind, subject };
        // An `unsubscribe` may also name the bare content of a `monitor`.
        if verb == Unsubscribe
            && !self.0.contains_key(&key)
            && let Some(content) = content
        {
            key = Key { kind: Subscribe, subject: Filter::news(content).to_string(), ..key };
        }
        self.update(key, message, is_start);
    }

    fn update(&mut self, key: Key, message: &Performative, is_start: bool) {
        let message = message.without("receipt");
        if is_start && self.0.len() < MAX_ENTRIES {
            let alike = self.0.entry(key).or_default();
            alike.retain(|earlier| *earlier != message);
            alike.push(message);
        } else if !is_start && let Some(alike) = self.0.get_mut(&key) {
            // A withdrawal with the label of one subscription leaves the others like it.
            let (label, before) =
                (message.get("in-reply-to").or(message.get("reply-with")), alike.len());
            alike.retain(|earlier| label.is_none() || earlier.get("reply-with") != label);
            if alike.len() == before || alike.is_empty() {
                self.0.shift_remove(&key);
            }
        }
    }

    /// Drops the subscriptions whose label a `discard` or the like quotes.
    pub fn call_off(&mut self, call: &Message) {
        if !is_for_facilitator(call.indexed()) {
            return;
        }
        let label = call.performative().get("in-reply-to");
        self.0.retain(|key, alike| {
            alike.retain(|message| {
                key.kind != Verb::Subscribe || message.get("reply-with") != label
            });
            !alike.is_empty()
        });
    }

    /// One `advertise` for each offer that stands.
    pub fn adverts(&self) -> Vec<Performative> {
        let adverts = self.0.iter().filter(|(key, _)| key.kind == Verb::Advertise);
        adverts.filter_map(|(_, alike)| alike.first().cloned()).collect()
    }

    /// The messages that set it all up again.
    pub fn messages(&self) -> Vec<Performative> {
        self.0.values().flatten().cloned().collect()
    }
}
