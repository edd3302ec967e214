//! What has become of the messages that `send` has written.
//!
//! They ask for no receipts. A facilitator reads in order, so its answer to a later probe confirms
//! all of them that it has not refused by then.

use std::collections::VecDeque;

use crate::conversation::{FACILITATOR, Failure};
use crate::message::{Message, Slot, Verb};
use crate::net::Error;
use crate::syntax::{Name, Performative, Printable};

/// Further unconfirmed messages are only counted.
const MAX_NAMED: usize = 1024;
const EXCERPT_BYTES: usize = 200;

struct Entry {
    number: u64,
    receiver: Option<Name>,
    label: Option<Name>,
    excerpt: String,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// The numbers of the last message that was sent, confirmed, and covered by a `flush`.
    sent: u64,
    confirmed: u64,
    flushed: u64,
    unconfirmed: VecDeque<Entry>,
    /// Whether a probe that nobody waits for is planned or under way.
    is_probing: bool,
    /// That probe's label, and the last message that it confirms.
    probe: Option<(Name, u64)>,
    /// The first loss that no `flush` has reported, and how many have followed it.
    loss: Option<(String, u64)>,
    /// How many refusals have come that no call was waiting for, and the last of them.
    refusals: u64,
    last_refusal: Option<Message>,
}

fn excerpt(message: &Performative) -> String {
    let text = message.as_str();
    let (start, rest) = text.split_at(text.floor_char_boundary(EXCERPT_BYTES));
    if rest.is_empty() { start.into() } else { format!("{start}…") }
}

impl Ledger {
    pub fn record(&mut self, message: &Performative) {
        self.sent += 1;
        if self.unconfirmed.len() < MAX_NAMED {
            let name = |key| message.get(key).map(|value| Name::from(&*value.text()));
            self.unconfirmed.push_back(Entry {
                number: self.sent,
                receiver: name("receiver"),
                label: name("reply-with").or_else(|| name("receipt")),
                excerpt: excerpt(message),
            });
        }
    }

    pub fn last_sent(&self) -> u64 {
        self.sent
    }

    pub fn is_settled(&self) -> bool {
        self.confirmed == self.sent
    }

    pub fn confirm(&mut self, number: u64) {
        self.confirmed = self.confirmed.max(number);
        while self.unconfirmed.pop_front_if(|entry| entry.number <= number).is_some() {}
    }

    /// Returns whether the caller should send a probe.
    pub fn plan_probe(&mut self) -> bool {
        !self.is_settled() && !std::mem::replace(&mut self.is_probing, true)
    }

    pub fn note_probe(&mut self, label: Name) {
        self.probe = Some((label, self.sent));
    }

    pub fn handle_probe_reply(&mut self, reply: &Message) {
        let is_answered =
            |probe: &mut (Name, u64)| reply.reply_to().is_some_and(|it| probe.0 == it);
        if let Some((_, number)) = self.probe.take_if(is_answered) {
            self.is_probing = false;
            self.confirm(number);
        }
    }

    /// Takes note of a message that no call was waiting for, if it is the facilitator's refusal.
    pub fn handle_mail(&mut self, message: &Message) {
        if message.verb() != Verb::Error
            || !message.sender().eq_ignore_ascii_case(FACILITATOR)
            || message.indexed().has(Slot::From)
        {
            return;
        }
        let Some(error) = Error::from_reply(message) else { return };
        // The end of a run refuses nothing.
        if matches!(error, Error::Failed(..))
            && message.reply_to().is_none()
            && message.performative().get("protocol").is_some()
        {
            return;
        }
        self.refusals += 1;
        self.last_refusal = Some(message.clone());
        if self.sent == self.flushed || matches!(error, Error::Failed(Failure::Timeout, _)) {
            return;
        }
        let is_refused = |entry: &Entry| match (message.reply_to(), &error, &entry.receiver) {
            (Some(label), ..) => entry.label.as_ref().is_some_and(|own| *own == label),
            (None, Error::Failed(Failure::UnknownAgent, comment), Some(receiver)) => {
                let name = comment.strip_prefix("unknown receiver: ");
                name.or_else(|| Some(comment.split_once(": ")?.0))
                    .is_some_and(|name| *receiver == name)
            }
            _ => false,
        };
        let found = self.unconfirmed.iter().position(is_refused);
        let name = match (found.and_then(|at| self.unconfirmed.remove(at)), message.reply_to()) {
            (Some(entry), _) => entry.excerpt,
            (None, Some(label)) => format!("the message labelled {label}"),
            (None, None) => "a message".into(),
        };
        self.note_loss(format!("{name} was not delivered: {error}"));
    }

    pub fn refusal_count(&self) -> u64 {
        self.refusals
    }

    /// The last refusal, if any has come since there were `count`.
    pub fn refusal_since(&self, count: u64) -> Option<Error> {
        self.last_refusal.as_ref().filter(|_| self.refusals > count).and_then(Error::from_reply)
    }

    /// Gives up on the unconfirmed messages.
    pub fn note_disconnection(&mut self) {
        if !self.is_settled() {
            let first = self.unconfirmed.front().map_or("a message", |entry| &entry.excerpt);
            let later = match self.sent - self.confirmed - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            self.note_loss(format!("{first}{later} may not have arrived: the connection ended"));
        }
        self.confirm(self.sent);
        (self.is_probing, self.probe) = (false, None);
    }

    fn note_loss(&mut self, what: String) {
        tracing::warn!("{}", Printable(&what));
        match &mut self.loss {
            Some((_, later)) => *later += 1,
            None => self.loss = Some((what, 0)),
        }
    }

    /// Fails if a message has been lost since the last call.
    pub fn report(&mut self) -> Result<(), Error> {
        self.flushed = self.confirmed;
        match self.loss.take() {
            None => Ok(()),
            Some((first, 0)) => Err(Error::Undelivered(first)),
            Some((first, later)) => {
                Err(Error::Undelivered(format!("{first}; {later} more failed")))
            }
        }
    }
}
