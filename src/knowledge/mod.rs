//! A knowledge-base agent: facts, and the KQML conversations about them.
//!
//! [`KnowledgeBase`] does no I/O and reads no clock. It takes a message and returns what to send.

mod adverts;
mod asker;
mod facts;
mod limits;
mod query;
mod search;
mod standing;
mod streams;
mod table;
mod updates;

use std::fmt;

pub use facts::FactError;

use crate::conversation::{FACILITATOR, Failure, QuestionKind, seeks_provider};
use crate::message::{Message, MessageType, Slot, Verb};
use crate::syntax::{ExprBuf, Performative};
use asker::{Asker, Refusal, content_of};
use facts::Facts;
use query::Query;
use table::BoundedTable;

/// Facts, and the logic of an agent that answers from them by unification.
///
/// ```
/// use kqml::knowledge::KnowledgeBase;
///
/// let mut shop = KnowledgeBase::new();
/// shop.add("(PRIX JET 120)".parse()?)?;
/// let sent = shop.handle(&"(ask-one :sender Ag1 :reply-with q :content (PRIX JET ?p))".parse()?);
/// assert_eq!(sent[0].as_str(), "(tell :receiver Ag1 :in-reply-to q :content (PRIX JET 120))");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct KnowledgeBase {
    facts: Facts,
    deletions: BoundedTable<updates::Deletion>,
    streams: BoundedTable<streams::HeldStream>,
    standing: BoundedTable<standing::StandingQuery>,
    /// The last number given to a deletion, a stream or a standing query.
    last_number: u64,
    /// The messages that the current message causes, other than its own answer.
    notices: Vec<Performative>,
}

impl fmt::Debug for KnowledgeBase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KnowledgeBase").field("facts", &self.len()).finish_non_exhaustive()
    }
}

/// Whether `message` answers something. A knowledge base neither answers a reply nor learns from one.
fn is_reply(message: &Message) -> bool {
    match message.verb() {
        Verb::Ready | Verb::Reply => true,
        Verb::Other => message.reply_to().is_some() && !seeks_provider(message),
        verb => verb.ends_answers() || message.kind() == MessageType::Response,
    }
}

impl KnowledgeBase {
    /// A base with no facts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a fact, unless it is there already. This is for loading, and sends nothing. Once the
    /// agent is running, [`handle`](Self::handle) a `tell` instead, which also updates the adverts
    /// and notifies subscribers.
    pub fn add(&mut self, fact: ExprBuf) -> Result<(), FactError> {
        self.facts.add(fact, false, None)?;
        self.facts.take_changes();
        Ok(())
    }

    /// The number of facts.
    pub fn len(&self) -> usize {
        self.facts.len()
    }

    /// Whether there are no facts.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `advertise` messages to send on starting. A base without facts has none.
    pub fn adverts(&self) -> Vec<Performative> {
        let mut all = Vec::new();
        for predicate in self.facts.predicates() {
            all.extend(adverts::of_predicate("advertise", predicate));
        }
        if !self.is_empty() {
            all.extend(adverts::of_any_fact("advertise"));
        }
        all
    }

    /// Handles a message, and returns what to send, in this order: changes to the adverts,
    /// notifications for standing queries, and the answer to the message. None of them has a
    /// `:sender`.
    pub fn handle(&mut self, message: &Message) -> Vec<Performative> {
        if is_reply(message) {
            self.forget_if_gone(message);
            return Vec::new();
        }
        let asker = Asker::of(message);
        let was_empty = self.is_empty();
        let answers = match asker.check_size().and_then(|()| self.act(message, &asker)) {
            Ok(mut answers) => {
                let label = asker.label();
                if message.is_question() && !answers.iter().any(|it| it.get("in-reply-to") == label)
                {
                    answers.push(asker.say("reply", ExprBuf::list(["ok"]).as_expr()));
                }
                answers
            }
            Err(refusal) => {
                let handle = match message.verb() {
                    Verb::Next | Verb::Rest | Verb::Discard => {
                        message.indexed().get(Slot::InReplyTo)
                    }
                    _ => None,
                };
                vec![asker.with_label(asker.label().or(handle)).refuse(&refusal)]
            }
        };
        self.announce_changes(was_empty);
        std::mem::take(&mut self.notices).into_iter().chain(answers).collect()
    }

    fn act(&mut self, message: &Message, asker: &Asker) -> Result<Vec<Performative>, Refusal> {
        use Verb::*;
        let text = message.performative();
        match message.verb() {
            verb if verb.is_query() => return Query::new(verb, text)?.respond(&self.facts, asker),
            verb @ (Delete | DeleteOne | DeleteAll) => return self.delete(verb, text, asker),
            Standby | Generator => return self.stand_by(text, asker),
            Next | Rest | Discard => return self.follow_handle(message, asker),
            verb if QuestionKind::of(verb) == QuestionKind::Standing => {
                return self.subscribe(text, asker);
            }
            Unsubscribe => self.unsubscribe(message, asker)?,
            Tell => self.assert(text, None)?,
            Insert => self.assert(text, Some(asker.name()))?,
            Untell => self.retract(content_of(text)?)?,
            Deny => self.deny(content_of(text)?)?,
            Uninsert => self.uninsert(content_of(text)?, asker)?,
            Undelete => self.undelete(content_of(text)?, asker)?,
            _ => return Err(Refusal::sorry("a knowledge base does not act on this verb")),
        }
        Ok(Vec::new())
    }

    /// Handles `next`, `rest` or `discard`, which name a held stream or a standing query in
    /// `:in-reply-to`.
    fn follow_handle(
        &mut self,
        message: &Message,
        asker: &Asker,
    ) -> Result<Vec<Performative>, Refusal> {
        let missing = || Refusal::Invalid("an :in-reply-to with the handle is missing".into());
        let handle = message.reply_to().ok_or_else(missing)?;
        match (message.verb(), self.own_stream(handle, asker)) {
            (Verb::Next, Some(stream)) => Ok(self.next_answer(stream)),
            (Verb::Rest, Some(stream)) => Ok(self.end_stream(stream, usize::MAX)),
            (_, Some(stream)) => Ok(self.end_stream(stream, 0)),
            (Verb::Discard, None) if self.discard_standing_query(handle, asker) => Ok(Vec::new()),
            _ => Err(Refusal::sorry("nothing is held for you under that label")),
        }
    }

    fn announce_changes(&mut self, was_empty: bool) {
        let changes = self.facts.take_changes();
        if changes.keys.is_empty() {
            return;
        }
        for (verb, predicates) in [("advertise", changes.gained), ("unadvertise", changes.lost)] {
            self.notices.extend(predicates.iter().flat_map(|it| adverts::of_predicate(verb, it)));
        }
        if was_empty != self.is_empty() {
            let verb = if was_empty { "advertise" } else { "unadvertise" };
            self.notices.extend(adverts::of_any_fact(verb));
        }
        self.refresh_standing_queries(&changes.keys);
    }

    /// If `message` is the facilitator's report that an asker is gone, drops that asker's standing
    /// queries and held streams.
    fn forget_if_gone(&mut self, message: &Message) {
        if message.verb() != Verb::Error || !message.sender().eq_ignore_ascii_case(FACILITATOR) {
            return;
        }
        let Some(reason) = message.performative().get("reason") else { return };
        if !reason.is(Failure::UnknownAgent.reason()) && !reason.is(Failure::Unreachable.reason()) {
            return;
        }
        let Some(label) = message.reply_to() else { return };
        let subscriber = standing::number_in_label(label).and_then(|it| self.standing.get(it));
        let reader = streams::number_in_handle(label).and_then(|it| self.streams.get(it));
        let asker = subscriber.map(|it| &it.asker).or(reader.map(|it| &it.asker));
        let Some(name) = asker.map(|asker| asker.name().clone()) else { return };
        self.standing.remove_where(|it| *it.asker.name() == name);
        self.streams.remove_where(|it| *it.asker.name() == name);
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}
