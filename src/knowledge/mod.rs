//! A knowledge-base agent: facts and rules, and the KQML conversations about them.
//!
//! [`KnowledgeBase`] does no I/O and reads no clock. It takes a message and returns what to send.

mod adverts;
mod asker;
mod content;
#[cfg_attr(not(feature = "net"), allow(dead_code))]
pub(crate) mod engine;
mod facts;
#[cfg(feature = "store")]
mod journal;
mod limits;
mod query;
mod standing;
mod streams;
mod table;
mod twins;
mod updates;
mod why;
mod writers;

use std::fmt;

pub use facts::FactError;
pub use limits::Limits;
pub use writers::Writers;

pub(crate) use twins::Twin;

use crate::conversation::{
    FACILITATOR, Failure, MAX_WRAPPERS, QuestionKind, ReplyKind, calls_off, denial, denied,
    forwarded, is_from_facilitator, is_silent_deletion, seeks_provider,
};
use crate::logic::{Notation, Scope, Term, Text, diagnose};
use crate::message::{Message, MessageType, Slot, Verb};
use crate::syntax::{Diagnostic, ExprBuf, Performative};
use asker::{Asker, Refusal};
use facts::{Changes, Facts, Hold};
use query::Query;
use standing::StandingQueries;
use streams::HeldStreams;
use table::Counter;
use updates::Deletions;

/// Facts and rules, in KIF or Prolog, and an agent that answers from them.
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
    /// The context that `add` puts sentences in.
    microtheory: Option<Term>,
    deletions: Deletions,
    streams: HeldStreams,
    standing: StandingQueries,
    /// The source of numbers for deletions, streams and standing queries.
    numbers: Counter,
    /// `None` until they have been set, which lets everybody write.
    writers: Option<Writers>,
    #[cfg(feature = "store")]
    journal: Option<journal::Journal>,
    /// Why a change could not be stored. The facts then differ from the disk, and are not used again.
    breakdown: Option<String>,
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
        Verb::Other if ReplyKind::of(message).is_negative() => true,
        Verb::Other => message.reply_to().is_some() && !seeks_provider(message),
        verb => verb.ends_answers() || message.kind() == MessageType::Response,
    }
}

/// Whether `message` asks for a search, and changes no fact.
#[cfg(feature = "net")]
pub(crate) fn only_reads(message: &Message) -> bool {
    use Verb::*;
    let inner = forwarded(message);
    let message = inner.as_ref().unwrap_or(message);
    let verb = Twin::of(message).map_or(message.verb(), |twin| twin.message.verb());
    verb.is_query() || matches!(verb, Standby | Generator | Subscribe | Monitor)
}

impl KnowledgeBase {
    /// A base with no facts.
    pub fn new() -> Self {
        Self::default()
    }

    /// A base with no facts, and these limits.
    pub fn with_limits(limits: Limits) -> Self {
        let mut base = Self::default();
        base.facts.limits = limits;
        base
    }

    /// A base whose goals `engine` solves, and which starts with the program that it has loaded.
    #[cfg(feature = "net")]
    pub(crate) fn with_engine(
        limits: Limits,
        engine: Box<dyn engine::Engine>,
        program: &engine::Listing,
    ) -> Result<Self, FactError> {
        let mut base = Self::with_limits(limits);
        let (engine, sentences) = engine::Attached::new(engine, program)?;
        // One at a time and in order, so that each has the number that the engine knows it by.
        for sentence in sentences {
            base.facts.add(vec![sentence], None, &Hold::default())?;
            base.facts.take_changes();
        }
        base.facts.engine = Some(engine);
        Ok(base)
    }

    /// Says who may change the base. Others get `error :reason not-authorized`.
    ///
    /// By default that is everybody, or nobody if the base's agent signs in with a token.
    pub fn set_writers(&mut self, writers: Writers) {
        self.writers = Some(writers);
    }

    /// Lets nobody change the base, unless its writers have been set.
    #[cfg(feature = "net")]
    pub(crate) fn close_by_default(&mut self) {
        self.writers.get_or_insert(Writers::NOBODY);
    }

    /// Applies the records of earlier runs. From now on, each change goes to `keeper` before anyone
    /// is told of it.
    #[cfg(feature = "store")]
    pub(crate) fn restore(
        &mut self,
        records: Vec<(u64, Performative)>,
        keeper: journal::Keeper,
    ) -> Result<(), String> {
        let restored = journal::Journal::restore(&mut self.facts, records, keeper);
        self.standing.note_unannounced(&self.facts.take_changes());
        self.journal = Some(restored.inspect_err(|why| self.breakdown = Some(why.clone()))?);
        Ok(())
    }

    /// Takes the latest changes to the facts, and stores them if the base keeps its changes.
    fn commit(&mut self) -> Result<Changes, Refusal> {
        let changes = self.facts.take_changes();
        #[cfg(feature = "store")]
        if let Some(journal) = &mut self.journal
            && let Err(why) = journal.record(&changes, &self.facts)
        {
            self.breakdown = Some(why);
        }
        self.check_health().map(|()| changes)
    }

    fn check_health(&self) -> Result<(), Refusal> {
        let Some(why) = &self.breakdown else { return Ok(()) };
        Err(Refusal::Lost(format!("this base cannot keep its data, and must be restarted: {why}")))
    }

    /// Adds a fact, a rule, or an `and` of them. `(in-microtheory M)` puts all that is added after
    /// it in the context M.
    ///
    /// This is for loading, and sends nothing. Once the agent is running, [`handle`](Self::handle) a
    /// `tell` instead, which also updates the adverts and notifies subscribers.
    pub fn add(&mut self, fact: ExprBuf) -> Result<(), FactError> {
        let fact = fact.as_expr();
        if fact.item(0).is_some_and(|head| head.is("in-microtheory"))
            && let Some(name) = fact.item(1)
        {
            self.microtheory = Some(content::context_named(name)?);
            return Ok(());
        }
        let Ok(text) = Text::read(fact, Notation::Kif) else {
            self.facts.skip(None, Notation::Kif, &FactError::TooLarge);
            return Err(FactError::TooLarge);
        };
        self.load(&text)
    }

    /// Adds the clauses of a Prolog program, as [`add`](Self::add) does. Returns the line of each
    /// clause that cannot be used, and why.
    ///
    /// It stops at a syntax error or when the base is full. The clauses before that stay.
    pub fn add_prolog(&mut self, program: &str) -> Result<Vec<(u64, FactError)>, Diagnostic> {
        let (mut skipped, mut line, mut counted) = (Vec::new(), 1, 0);
        let mut has_skipped_directive = false;
        for clause in Text::read_program(program) {
            let (offset, text) = match clause {
                Ok(clause) => clause,
                Err(error) => {
                    let why = FactError::Unusable(format!(
                        "the rest cannot be read: {}",
                        error.problem()
                    ));
                    self.facts.skip(None, Notation::Prolog, &why);
                    // A directive such as `op` may have changed the syntax.
                    if !has_skipped_directive {
                        return Err(error);
                    }
                    skipped.push((error.line(), why));
                    break;
                }
            };
            match self.load(&text) {
                Ok(()) => {}
                Err(full @ FactError::Full) => {
                    self.facts.skip(None, Notation::Prolog, &full);
                    return Err(diagnose(program, offset, &full.to_string()));
                }
                Err(error) => {
                    line += program[counted..offset].matches('\n').count() as u64;
                    counted = offset;
                    has_skipped_directive |= text.term.has_head(":-");
                    skipped.push((line, error));
                }
            }
        }
        Ok(skipped)
    }

    fn load(&mut self, text: &Text) -> Result<(), FactError> {
        let context = self.microtheory.as_ref();
        let added = self
            .facts
            .sentences(text)
            .and_then(|all| self.facts.add(all, context, &Hold::default()));
        added.inspect_err(|why| self.facts.skip(Some(text), text.notation, why))?;
        let changes = self.commit().map_err(|why| FactError::Unusable(why.into_comment()))?;
        self.standing.note_unannounced(&changes);
        Ok(())
    }

    /// Whether the Prolog that has been added needs more than this solver has: a clause or directive
    /// was not taken, or a rule uses a predicate or arithmetic that only a whole Prolog builds in.
    pub fn needs_whole_prolog(&self) -> bool {
        self.facts.base().needs_whole_prolog()
    }

    /// Each predicate that a rule needs and nothing gives, such as `parent/2`.
    pub fn undefined(&self) -> Vec<String> {
        self.facts.base().undefined()
    }

    /// Every fact and rule as it was told, oldest first, and each context before its sentences.
    pub fn listing(&self) -> Vec<String> {
        let (mut lines, mut context) = (Vec::new(), None);
        let mut entries = self.facts.base().entries();
        entries.sort_by_key(|entry| Scope::of(entry.context.as_ref()).context.is_some());
        let written = |name| Notation::Kif.write(name, &Default::default());
        for entry in entries {
            let scope = Scope::of(entry.context.as_ref());
            if let Some(own) = scope.context.filter(|own| context != Some(*own)) {
                context = Some(own);
                lines.push(format!("(in-microtheory {})", written(own)));
            }
            let sentence = why::plain(&entry.sentence.as_told());
            lines.push(match scope.ontology {
                Some(ontology) => format!("{sentence} ; :ontology {}", written(ontology)),
                None => sentence,
            });
        }
        lines
    }

    /// Draws why a goal holds, as a tree of facts and rules, or returns `None` if it does not. The
    /// goal is KIF if it starts with a parenthesis, and otherwise Prolog.
    pub fn why(&self, goal: &str) -> Result<Option<String>, FactError> {
        why::draw(&self.facts, goal).map_err(|refusal| FactError::Unusable(refusal.into_comment()))
    }

    /// The number of facts and rules.
    pub fn len(&self) -> usize {
        self.facts.base().len()
    }

    /// Whether there are no facts.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `advertise` messages to send on starting. A base without facts has none.
    pub fn adverts(&self) -> Vec<Performative> {
        let mut all: Vec<_> = self.facts.offers().map(|offer| offer.advert("advertise")).collect();
        if !self.is_empty() {
            all.extend(adverts::of_any_fact("advertise"));
        }
        all
    }

    /// Handles a message, and returns what to send, in this order: changes to the adverts,
    /// notifications for standing queries, and the answer to the message. None of them has a
    /// `:sender`.
    pub fn handle(&mut self, message: &Message) -> Vec<Performative> {
        let mut meant = message.clone();
        for _ in 0..MAX_WRAPPERS {
            match self.open(&meant) {
                Ok(Some(inner)) => meant = inner,
                Ok(None) => break,
                Err(refusal) => return vec![Asker::of(message).refuse(&refusal)],
            }
        }
        self.handle_unwrapped(&meant)
    }

    /// The message that a `forward` or a `deny` comes to.
    fn open(&self, wrapper: &Message) -> Result<Option<Message>, Refusal> {
        let Some(inner) = forwarded(wrapper) else {
            // A denied fact stays a `deny`, which unlike `untell` is answered if the fact is not there.
            return Ok(denial(wrapper).filter(|meant| meant.verb() != Verb::Untell));
        };
        // Nobody has checked a `:from` that is not the sender, so it must not lend its rights.
        if !inner.sender().eq_ignore_ascii_case(wrapper.sender()) {
            if inner.sender().eq_ignore_ascii_case(FACILITATOR) {
                return Err(Refusal::NotAuthorized("nobody speaks for the facilitator".into()));
            }
            if let (false, Some(writers)) = (inner.verb().is_query(), &self.writers) {
                writers.check(Verb::Tell, &Asker::of(wrapper))?;
            }
        }
        Ok(Some(inner))
    }

    fn handle_unwrapped(&mut self, message: &Message) -> Vec<Performative> {
        if is_reply(message) {
            return Vec::from_iter(self.note_reply(message));
        }
        let mut sent = Vec::new();
        let Some(twin) = Twin::of(message) else {
            let answers = self.answer(message, &mut sent);
            sent.extend(answers);
            return sent;
        };
        let mut answers = self.answer(&twin.message, &mut sent);
        if let Some(question) = twin.follow_up(&answers) {
            let verdict = self.answer(&question, &mut sent);
            if verdict.iter().all(|it| Verb::of(it.verb()) == Verb::Untell) {
                answers = verdict;
            }
        }
        sent.extend(answers.into_iter().map(|answer| twin.translate(answer)));
        sent
    }

    /// Acts on a message in KQML's own verbs, and returns its answers or its refusal. Adverts and
    /// messages for other askers go in `notices`.
    fn answer(&mut self, message: &Message, notices: &mut Vec<Performative>) -> Vec<Performative> {
        let asker = Asker::of(message);
        let was_empty = self.is_empty();
        let mut outcome =
            self.admit(message, &asker).and_then(|()| self.act(message, &asker, notices));
        match self.commit() {
            Ok(changes) => self.announce_changes(&changes, was_empty, notices),
            Err(refusal) => {
                notices.extend(self.standing.end_all(&refusal));
                outcome = Err(refusal);
            }
        }
        match outcome {
            Ok(mut answers) => {
                let label = asker.label();
                // A standing question may rightly hear nothing, unless it has a deadline.
                let may_wait = QuestionKind::of(message.verb()) == QuestionKind::Standing
                    && !message.indexed().has(Slot::Timeout);
                if message.is_question()
                    && !may_wait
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
        }
    }

    fn admit(&self, message: &Message, asker: &Asker) -> Result<(), Refusal> {
        asker.check_size()?;
        self.check_health()?;
        self.writers.as_ref().map_or(Ok(()), |writers| writers.check(message.verb(), asker))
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
            verb if verb.is_query() => return Query::new(verb, text, facts)?.respond(facts, asker),
            verb @ (Delete | DeleteOne | DeleteAll) => {
                let told = self.deletions.delete(verb, text, asker, facts, numbers)?;
                if !is_silent_deletion(message.indexed()) {
                    return Ok(told);
                }
            }
            Standby | Generator => {
                return self.streams.stand_by(text, asker, facts, numbers, notices);
            }
            Next | Rest | Discard => return self.follow_handle(message, asker),
            verb if QuestionKind::of(verb) == QuestionKind::Standing => {
                return self.standing.subscribe(text, asker, facts, numbers, notices);
            }
            Unsubscribe => self.standing.unsubscribe(message, asker, facts)?,
            Tell => updates::assert(facts, text, None)?,
            Insert => updates::assert(facts, text, Some(asker.name()))?,
            Untell => _ = updates::retract(facts, text)?,
            Deny => updates::deny(facts, text)?,
            Uninsert => updates::uninsert(facts, text, asker)?,
            Undelete => self.deletions.undelete(text, asker, facts)?,
            Forward => {
                return Err(Refusal::sorry(
                    "a knowledge base takes a forward only if it is the :to, and the :content is a message",
                ));
            }
            _ => {
                let verb = crate::syntax::shorten(text.verb(), 40);
                return Err(Refusal::Sorry(format!(
                    "a knowledge base does not act on {verb}; ask it as in (ask-one :content (price ?thing ?p))"
                )));
            }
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
    fn announce_changes(
        &mut self,
        changes: &Changes,
        was_empty: bool,
        notices: &mut Vec<Performative>,
    ) {
        if changes.added.is_empty() && changes.removed.is_empty() {
            return;
        }
        for (verb, offers) in [("advertise", &changes.gained), ("unadvertise", &changes.lost)] {
            notices.extend(offers.iter().map(|offer| offer.advert(verb)));
        }
        if was_empty != self.is_empty() {
            let verb = if was_empty { "advertise" } else { "unadvertise" };
            notices.extend(adverts::of_any_fact(verb));
        }
        self.standing.refresh(changes, &self.facts, notices);
    }

    /// Drops what a reply shows to be of no more use: a standing query that is cancelled or has lost
    /// a notification, and all that is held for an asker that is gone. Returns the error for a loss.
    fn note_reply(&mut self, message: &Message) -> Option<Performative> {
        let label = message.reply_to()?;
        // The facilitator adds the label that this base knows to a `deny` that calls a question off.
        let denies_standing = message.verb() == Verb::Deny
            && denied(message.performative())
                .is_some_and(|it| Verb::of(it.verb()) == Verb::Unsubscribe);
        if calls_off(message) || denies_standing {
            self.standing.discard(label, &Asker::of(message));
            return None;
        }
        // What a broker passes on is signed by the facilitator too, but has :from.
        if message.verb() != Verb::Error
            || !is_from_facilitator(message)
            || message.indexed().has(Slot::From)
        {
            return None;
        }
        let reason = message.performative().get("reason")?;
        if !reason.is(Failure::UnknownAgent.reason()) && !reason.is(Failure::UNREACHABLE.reason()) {
            return self.standing.end_after_loss(label);
        }
        let name = self.standing.receiver_of(label).or(self.streams.owner_of(label))?.clone();
        self.standing.remove_agent(&name);
        self.streams.remove_agent(&name);
        None
    }
}
