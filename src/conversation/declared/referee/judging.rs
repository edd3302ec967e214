//! Decides what a message does to the runs. Nothing here changes them.

use std::cell::OnceCell;
use std::sync::Arc;

use smallvec::SmallVec;

use super::aftermath::Ended;
use super::explaining::{no_move, too_late};
use super::index::ANYONE;
use super::run::{Run, RunId, Said, Values};
use super::{MAX_CANDIDATES, Referee};
use crate::conversation::declared::ontology::Ontology;
use crate::conversation::declared::protocol::Protocol;
use crate::conversation::declared::violation::Violation;
use crate::conversation::{ReplyKind, brokered_question, is_from_facilitator};
use crate::message::{Message, Slot, Verb};
use crate::syntax::Name;

/// What a message would do. A receiver that has neither a step nor a violation is unconcerned.
#[derive(Debug, Default)]
pub(crate) struct Verdict {
    /// Each is played once the message has been delivered to its receiver.
    pub steps: SmallVec<[Step; 1]>,
    pub violations: Vec<Violation>,
}

/// What a message does when it reaches one receiver.
#[derive(Debug)]
pub(crate) struct Step {
    /// It is empty for a step that is played whoever gets the message.
    pub receiver: Name,
    pub(super) action: Action,
}

#[derive(Debug)]
pub(super) enum Action {
    Begin {
        protocol: Arc<Protocol>,
        step: usize,
        values: Values,
    },
    /// `seen` is how many moves the run had made when this one was judged.
    Move {
        run: RunId,
        seen: u64,
        step: usize,
        values: Values,
    },
    Abandon(RunId),
    /// It is in no run, and has a label that a run has used.
    Reuse,
    /// It confirms the `cancel` that is remembered under this key.
    Confirm(u64),
    /// Its label is now that of a question with `:aspect`, or is so no longer.
    Aspect {
        key: u64,
        has_aspect: bool,
    },
}

impl Step {
    /// The run that it goes on with.
    pub fn run(&self) -> Option<RunId> {
        match self.action {
            Action::Move { run, .. } | Action::Abandon(run) => Some(run),
            _ => None,
        }
    }

    /// The move that it makes.
    pub fn place(&self) -> Option<usize> {
        match self.action {
            Action::Begin { step, .. } | Action::Move { step, .. } => Some(step),
            _ => None,
        }
    }

    /// Whether it begins a run.
    pub fn begins(&self) -> bool {
        matches!(self.action, Action::Begin { .. })
    }
}

/// One message, and what has been found out about it for all its receivers.
struct Case<'a> {
    message: &'a Message,
    /// Whether it answers a question with `:aspect`, so that no ontology describes its content.
    is_exempt: bool,
    /// The last ontology that its content was found to fit.
    fits: Option<&'a Ontology>,
}

impl<'a> Case<'a> {
    fn check(&mut self, ontology: Option<&'a Arc<Ontology>>) -> Result<(), Violation> {
        if let Some(ontology) = ontology
            && !self.is_exempt
            && !self.fits.is_some_and(|known| std::ptr::eq(known, &**ontology))
        {
            ontology.check(self.message).map_err(Violation::of_content)?;
            self.fits = Some(ontology);
        }
        Ok(())
    }
}

/// Whether it is `error`, `not-understood` or `cancel`, which may end any run.
fn abandons(verb: &str) -> bool {
    ["error", "not-understood", "cancel"].iter().any(|known| known.eq_ignore_ascii_case(verb))
}

fn has_aspect(message: &Message) -> bool {
    let has = |message: &Message| message.indexed().has(Slot::Aspect);
    has(message) || brokered_question(message).is_some_and(|question| has(&question))
}

impl Referee {
    /// Judges a message that is about to go to `receivers`.
    pub fn judge<'r>(
        &self,
        message: &Message,
        receivers: impl IntoIterator<Item = &'r str>,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        if self.is_idle() || message.is_acknowledgement() || is_from_facilitator(message) {
            return verdict;
        }
        let mut receivers = receivers.into_iter().peekable();
        let asker = receivers.peek().copied().or(message.recipient());
        let is_exempt = !self.aspects.is_empty()
            && asker.zip(message.reply_to()).is_some_and(|(asker, label)| {
                self.aspects.contains_key(&self.index.label_key(asker, ANYONE, label))
            });
        let mut case = Case { message, is_exempt, fits: None };
        if let Err(violation) = case.check(self.named_ontology(message)) {
            verdict.violations.push(violation);
            return verdict;
        }
        let named = self.named_protocol(message);
        let (verb, sender) = (Verb::bare(message.performative().verb()), message.sender());
        let read = OnceCell::new();
        for receiver in receivers {
            let said = Said { message, verb, sender, receiver, read: &read };
            let action = self.action(&mut case, named, &said, &verdict);
            match action.map(|action| action.or_else(|| self.reuse(message, receiver))) {
                Ok(Some(action)) => verdict.steps.push(Step { receiver: receiver.into(), action }),
                Ok(None) => {}
                Err(violation) => verdict.violations.push(violation),
            }
        }
        if let Some(action) = self.aspect_change(message) {
            verdict.steps.push(Step { receiver: Name::default(), action });
        }
        verdict
    }

    /// Whether `judge` could find anything in a message, whoever gets it.
    pub fn may_concern(&self, message: &Message) -> bool {
        const LINKS: [Slot; 4] =
            [Slot::ReplyWith, Slot::InReplyTo, Slot::Conversation, Slot::ConversationId];
        let text = message.indexed();
        self.bytes() > 0 && LINKS.into_iter().any(|slot| text.has(slot))
            || self.named_protocol(message).is_some()
            || self.named_ontology(message).is_some()
            || self.aspect_change(message).is_some()
    }

    fn named_ontology(&self, message: &Message) -> Option<&Arc<Ontology>> {
        self.declarations.ontology_of(message, self.assumed_ontology.as_ref().map(Name::as_str))
    }

    /// The declared protocol that a message names.
    pub fn named_protocol(&self, message: &Message) -> Option<&Arc<Protocol>> {
        match message.indexed().text(Slot::Protocol) {
            Some(name) => self.declarations.protocol(name),
            None => self.declarations.protocol(self.assumed_protocol.as_ref()?.as_str()),
        }
    }

    fn aspect_change(&self, message: &Message) -> Option<Action> {
        let has_aspect = self.declarations.ontologies().len() > 0 && has_aspect(message);
        if !has_aspect && self.aspects.is_empty() {
            return None;
        }
        let label = message.indexed().text(Slot::ReplyWith)?;
        Some(Action::Aspect {
            key: self.index.label_key(message.sender(), ANYONE, label),
            has_aspect,
        })
    }

    fn action<'a>(
        &'a self,
        case: &mut Case<'a>,
        named: Option<&'a Arc<Protocol>>,
        said: &Said<'_>,
        so_far: &Verdict,
    ) -> Result<Option<Action>, Violation> {
        let message = said.message;
        let replied =
            message.reply_to().map(|it| self.index.label_key(said.receiver, said.sender, it));
        let candidates = self.candidates(said, replied);
        for &(id, run) in &candidates {
            // One message makes one move in a run, even if it reaches several of its agents.
            if run.agents.len() > 2 && so_far.steps.iter().any(|step| step.run() == Some(id)) {
                return Ok(None);
            }
            if let Some((step, values)) = run.find_move(said) {
                check_in_run(case, &run.protocol, run.state, said)?;
                return Ok(Some(Action::Move { run: id, seen: run.moves, step, values }));
            }
        }
        if named.is_none() && replied.is_some_and(|key| self.index.is_reused(key)) {
            return Ok(None);
        }
        // A label of its own may start a second conversation between two agents that name none.
        if let Some(protocol) = named
            && replied.is_none()
            && message.indexed().has_value(Slot::ReplyWith)
            && self.conversations(message)[..] == [""]
            && let Ok(opening) = open(case, protocol, said)
        {
            return Ok(Some(opening));
        }
        // What fits no run is meant for the one that still waits for a reply under its label.
        let waits = |run: &Run| message.reply_to().is_some_and(|label| run.awaits(label));
        if let Some(&(id, run)) =
            candidates.iter().find(|(_, run)| waits(run)).or(candidates.first())
        {
            if abandons(said.verb) && run.role_of(said.sender).is_some() {
                return Ok(Some(Action::Abandon(id)));
            }
            if run.moves_like(said).next().is_some() {
                check_in_run(case, &run.protocol, run.state, said)?;
            }
            return Err(no_move(run, said));
        }
        if let Some(key) = self.confirmed_cancel(said) {
            return Ok(Some(Action::Confirm(key)));
        }
        let is_negative = ReplyKind::of(message).is_negative();
        if let Some(ended) =
            message.reply_to().and_then(|it| self.ended(said.receiver, said.sender, it))
        {
            return if is_negative {
                Ok(None)
            } else {
                Err(too_late(&ended.protocol, ended.state, said))
            };
        }
        match named.map(|protocol| open(case, protocol, said)).transpose() {
            // A complaint is never answered with another.
            Err(_) if is_negative => Ok(None),
            Err(mut violation) => {
                violation.is_opening = true;
                Err(violation)
            }
            opening => opening,
        }
    }

    /// The key of the `cancel` that this message confirms, if it is the first `inform` to do so.
    fn confirmed_cancel(&self, said: &Said<'_>) -> Option<u64> {
        if self.aftermath.is_empty() || !said.verb.eq_ignore_ascii_case("inform") {
            return None;
        }
        let key = match said.message.reply_to() {
            Some(label) => self.index.label_key(ANYONE, said.sender, label),
            None => {
                let conversation = *self.conversations(said.message).first()?;
                self.index.conversation_key(ANYONE, said.sender, conversation)
            }
        };
        let author = Some(self.index.agent_key(said.receiver));
        self.aftermath.get(key, author, self.now?)?.is_cancel.then_some(key)
    }

    /// The run, if it is over, in which `author` sent `receiver` this label.
    fn ended(&self, author: &str, receiver: &str, label: &str) -> Option<&Ended> {
        let key = self.index.label_key(ANYONE, receiver, label);
        self.aftermath.get(key, Some(self.index.agent_key(author)), self.now?)
    }

    /// The open runs that a message belongs to: those that it replies to, or else those of its
    /// conversation. `replied` is the key of the label that it quotes.
    fn candidates(&self, said: &Said<'_>, replied: Option<u64>) -> SmallVec<[(RunId, &Run); 2]> {
        let mut found = SmallVec::new();
        if self.runs.is_empty() {
            return found;
        }
        let (sender, receiver, index) = (said.sender, said.receiver, &self.index);
        let add = |found: &mut SmallVec<_>, key: u64| {
            for id in index.runs(key).iter().take(MAX_CANDIDATES) {
                if let Some(run) = self.runs.get(id).filter(|run| run.fits_agents(said)) {
                    found.push((*id, run));
                }
            }
        };
        if let Some((key, label)) = replied.zip(said.message.reply_to()) {
            add(&mut found, key);
            // A sender quotes its own label to follow a message up, or to call it off.
            if found.is_empty() {
                add(&mut found, index.label_key(sender, receiver, label));
            }
            if found.is_empty() && self.has_third_roles {
                add(&mut found, index.label_key(receiver, ANYONE, label));
                add(&mut found, index.label_key(sender, ANYONE, label));
            }
        }
        if found.is_empty() {
            for conversation in self.conversations(said.message) {
                if conversation.is_empty() && replied.is_some() {
                    continue;
                }
                add(&mut found, index.conversation_key(sender, receiver, conversation));
                if found.is_empty() && self.has_third_roles {
                    add(&mut found, index.conversation_key(sender, ANYONE, conversation));
                    add(&mut found, index.conversation_key(receiver, ANYONE, conversation));
                }
            }
        }
        if found.len() > 1 {
            found.sort_by_key(|(id, _)| *id);
            found.dedup_by_key(|(id, _)| *id);
        }
        found
    }

    /// The conversations that a message names. Where a protocol is assumed, all the messages of two
    /// agents that name none, and no other protocol, are in one whose name is empty.
    pub(super) fn conversations<'a>(&self, message: &'a Message) -> SmallVec<[&'a str; 2]> {
        let text = message.indexed();
        let mut names = SmallVec::new();
        for slot in [Slot::Conversation, Slot::ConversationId] {
            if let Some(name) = text.text(slot) {
                names.push(name);
            }
        }
        if let Some(assumed) = &self.assumed_protocol
            && names.is_empty()
            && text.text(Slot::Protocol).is_none_or(|named| *assumed == named)
        {
            names.push("");
        }
        names
    }

    /// The action of a message outside any run, if it takes over a run's label.
    fn reuse(&self, message: &Message, receiver: &str) -> Option<Action> {
        if self.runs.is_empty() && self.aftermath.is_empty() {
            return None;
        }
        let label = message.indexed().text(Slot::ReplyWith)?;
        let key = self.index.label_key(message.sender(), receiver, label);
        let is_known = self.ended(message.sender(), receiver, label).is_some()
            || !self.index.runs(key).is_empty();
        is_known.then_some(Action::Reuse)
    }
}

/// The action of a message that has to be a protocol's first.
fn open<'a>(
    case: &mut Case<'a>,
    protocol: &'a Arc<Protocol>,
    said: &Said<'_>,
) -> Result<Action, Violation> {
    let run = Run::new(protocol.clone());
    if run.moves_like(said).next().is_some() {
        check_in_run(case, protocol, run.state, said)?;
    }
    let (step, values) = run.find_move(said).ok_or_else(|| no_move(&run, said))?;
    Ok(Action::Begin { protocol: run.protocol, step, values })
}

fn check_in_run<'a>(
    case: &mut Case<'a>,
    protocol: &'a Protocol,
    state: usize,
    said: &Said<'_>,
) -> Result<(), Violation> {
    case.check(protocol.ontology.as_ref()).map_err(|it| it.in_run(protocol, state, said.receiver))
}
