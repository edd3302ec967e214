//! What an agent has set up at the facilitator, and has to set up again after reconnecting.

use indexmap::IndexMap;

use crate::message::Verb;
use crate::syntax::{Expr, Performative};

/// The facilitator refuses more than this long before.
const MAX_ENTRIES: usize = 200_000;

#[derive(Default)]
pub(super) struct SessionState(IndexMap<(Verb, String), Vec<Performative>>);

impl SessionState {
    /// Notes a message that has been sent.
    pub fn follow(&mut self, message: &Performative) {
        use Verb::*;
        if message
            .get("receiver")
            .is_some_and(|name| !name.text().eq_ignore_ascii_case("facilitator"))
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
            let (alike, message) = (self.0.entry(key).or_default(), message.without("receipt"));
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

    pub fn messages(&self) -> Vec<Performative> {
        self.0.values().flatten().cloned().collect()
    }
}
