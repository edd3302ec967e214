//! What an agent has set up at the facilitator, and has to set up again after reconnecting.

use indexmap::IndexMap;

use crate::conversation::FACILITATOR;
use crate::message::Verb;
use crate::syntax::{Expr, Performative};

/// A bound on the table. The facilitator's default limits are lower, so it refuses entries first.
const MAX_ENTRIES: usize = 200_000;

/// The messages that are in force, in the order sent. The key is their verb and their subject.
#[derive(Default)]
pub(super) struct SessionState(IndexMap<(Verb, String), Vec<Performative>>);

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
        let (kind, is_start) = match Verb::of(message.verb()) {
            verb @ (Register | Advertise | Subscribe) => (verb, true),
            Monitor => (Subscribe, true),
            Unregister => (Register, false),
            Unadvertise => (Advertise, false),
            Unsubscribe => (Subscribe, false),
            Request if asks("join") || asks("leave") => (Request, asks("join")),
            Discard => return self.discard(message.get("in-reply-to")),
            _ => return,
        };
        let subject = match kind {
            Register => vec![message.get("name").or(message.get("sender"))],
            Request => vec![message.get("sender"), content.and_then(|content| content.item(1))],
            _ => ["sender", "content", "filter", "topic"].map(|name| message.get(name)).into(),
        };
        let key = (kind, format!("{subject:?}").to_ascii_lowercase());
        if !is_start {
            self.0.shift_remove(&key);
        } else if self.0.len() < MAX_ENTRIES {
            let alike = self.0.entry(key).or_default();
            let message = message.without("receipt");
            alike.retain(|earlier| *earlier != message);
            alike.push(message);
        }
    }

    fn discard(&mut self, label: Option<Expr<'_>>) {
        self.0.retain(|(kind, _), alike| {
            alike.retain(|message| {
                *kind != Verb::Subscribe || label.is_none() || message.get("reply-with") != label
            });
            !alike.is_empty()
        });
    }

    /// The messages that set it all up again.
    pub fn messages(&self) -> Vec<Performative> {
        self.0.values().flatten().cloned().collect()
    }
}
