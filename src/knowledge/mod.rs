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
use standing::StandingQueries;
use streams::HeldStreams;
use table::Counter;
use updates::Deletions;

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
    deletions: Deletions,
    streams: HeldStreams,
    standing: StandingQueries,
    /// The source of numbers for deletions, streams and standing queries.
    numbers: Counter,
}

impl fmt::Debug for KnowledgeBase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KnowledgeBase").field("facts", &self.len()).finish_non_exhaustive()
    }
}

/// Whether `message` answers something. A knowledge base neither answers a reply nor learns from
/// one.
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
        let mut notices = Vec::new();
        let answers =
            match asker.check_size().and_then(|()| self.act(message, &asker, &mut notices)) {
                Ok(mut answers) => {
                    let label = asker.label();
                    if message.is_question()
                        && !answers.iter().any(|it| it.get("in-reply-to") == label)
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
        self.announce_changes(was_empty, &mut notices);
        notices.extend(answers);
        notices
    }

    /// Does what `message` asks, and returns its answers. Messages for other askers go in
    /// `notices`.
    fn act(
        &mut self,
        message: &Message,
        asker: &Asker,
        notices: &mut Vec<Performative>,
    ) -> Result<Vec<Performative>, Refusal> {
        use Verb::*;
        let text = message.performative();
        let facts = &mut self.facts;
        let numbers = &mut self.numbers;
        match message.verb() {
            verb if verb.is_query() => return Query::new(verb, text)?.respond(facts, asker),
            verb @ (Delete | DeleteOne | DeleteAll) => {
                return self.deletions.delete(verb, text, asker, facts, numbers);
            }
            Standby | Generator => {
                return self.streams.stand_by(text, asker, facts, numbers, notices);
            }
            Next | Rest | Discard => return self.follow_handle(message, asker),
            verb if QuestionKind::of(verb) == QuestionKind::Standing => {
                return self.standing.subscribe(text, asker, facts, numbers, notices);
            }
            Unsubscribe => self.standing.unsubscribe(message, asker)?,
            Tell => updates::assert(facts, text, None)?,
            Insert => updates::assert(facts, text, Some(asker.name()))?,
            Untell => updates::retract(facts, content_of(text)?)?,
            Deny => updates::deny(facts, content_of(text)?)?,
            Uninsert => updates::uninsert(facts, content_of(text)?, asker)?,
            Undelete => self.deletions.undelete(content_of(text)?, asker, facts)?,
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
        match (message.verb(), self.streams.own_stream(handle, asker)) {
            (Verb::Next, Some(stream)) => Ok(self.streams.next_answer(stream)),
            (Verb::Rest, Some(stream)) => Ok(self.streams.end_stream(stream, usize::MAX)),
            (_, Some(stream)) => Ok(self.streams.end_stream(stream, 0)),
            (Verb::Discard, None) if self.standing.discard(handle, asker) => Ok(Vec::new()),
            _ => Err(Refusal::sorry("nothing is held for you under that label")),
        }
    }

    /// Adds to `notices` the adverts and notifications that the latest changes to the facts call
    /// for.
    fn announce_changes(&mut self, was_empty: bool, notices: &mut Vec<Performative>) {
        let changes = self.facts.take_changes();
        if changes.keys.is_empty() {
            return;
        }
        for (verb, predicates) in [("advertise", changes.gained), ("unadvertise", changes.lost)] {
            notices.extend(predicates.iter().flat_map(|it| adverts::of_predicate(verb, it)));
        }
        if was_empty != self.is_empty() {
            let verb = if was_empty { "advertise" } else { "unadvertise" };
            notices.extend(adverts::of_any_fact(verb));
        }
        self.standing.refresh(&changes.keys, &self.facts, notices);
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
        let name = self.standing.receiver_of(label).or(self.streams.owner_of(label));
        let Some(name) = name.cloned() else { return };
        self.standing.remove_agent(&name);
        self.streams.remove_agent(&name);
    }
}
