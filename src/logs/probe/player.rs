//! Writes the message for a move, and has the referee judge it.

use std::sync::Arc;
use std::time::Duration;

use super::choices::Choices;
use super::content::{Filler, Stock, Want};
use super::error::Error;
use super::play::{Line, Play};
use crate::conversation::declared::{
    Declarations, Played, Protocol, Referee, Step, Template, Type,
};
use crate::conversation::{ReplyKind, calls_off};
use crate::logs::replay::playable;
use crate::message::{Indexed, Message, Timestamp, Verb};
use crate::syntax::{ExprBuf, Name, Performative};

/// How many messages are tried for one move.
const ATTEMPTS: usize = 200;
/// Values for the parameters that take only certain ones.
const USUAL: [(&str, &str); 5] = [
    ("language", "kif"),
    ("priority", "normal"),
    ("timeout", "30"),
    ("retries", "0"),
    ("force", "tentative"),
];

pub(super) fn message(text: Performative, now: Duration) -> Message {
    Message::lenient(Indexed::new(text), 0, Timestamp::UNIX_EPOCH + now)
}

#[derive(Debug)]
pub(super) struct Player {
    pub protocol: Arc<Protocol>,
    pub referee: Referee,
    /// The agent in each role.
    pub names: Vec<Name>,
    pub choices: Choices,
    stock: Stock,
    /// How many messages have been made. It numbers their labels.
    made: u64,
    /// How many conversations have been begun.
    begun: u64,
    /// How many messages have been tried.
    pub attempts: u64,
}

impl Player {
    /// A player of the declared or stock protocol with this name.
    pub fn new(declarations: &Declarations, name: &str) -> Result<Self, Error> {
        let mut known = declarations.clone();
        for stock in Declarations::stock().protocols() {
            if known.protocol(stock.name()).is_none() {
                known.add_protocol(stock.clone());
            }
        }
        let Some(protocol) = known.protocol(name).cloned() else {
            let known = Vec::from_iter(known.protocols().map(|it| it.name())).join(", ");
            return Err(Error::NoSuchProtocol { name: name.into(), known });
        };
        Ok(Player {
            referee: Referee::new(known),
            names: protocol.roles.iter().map(playable).collect(),
            choices: Choices::new(0),
            stock: Stock::new(&protocol),
            made: 0,
            begun: 0,
            attempts: 0,
            protocol,
        })
    }

    /// The moves that leave a state, in an order that chance gives.
    pub fn shuffled_moves(&mut self, state: usize) -> Vec<usize> {
        let mut moves = self.protocol.states[state].moves.clone();
        moves.sort_by_cached_key(|_| self.choices.rng.u32(..));
        moves
    }

    /// Makes a move, if a message for it is found that the referee and `is_allowed` take.
    pub fn make(
        &mut self,
        play: &mut Play,
        place: usize,
        now: Duration,
        is_allowed: impl Fn(&Performative) -> bool,
    ) -> Option<Performative> {
        let protocol = self.protocol.clone();
        let template = protocol.moves[place].template()?;
        let envelope =
            self.envelope(play, template, protocol.states[protocol.moves[place].to].is_end)?;
        for _ in 0..ATTEMPTS {
            self.attempts += 1;
            self.choices.begin(place);
            let Some(text) = self.fill(play, template, &envelope).filter(&is_allowed) else {
                continue;
            };
            let message = message(text.clone(), now);
            let verdict = self.referee.judge(&message, [self.names[template.receiver].as_str()]);
            if verdict.steps.iter().any(|it| it.place() == Some(place) && it.run() == play.id) {
                self.made += 1;
                self.begun += u64::from(play.id.is_none());
                self.apply(play, verdict.steps, message, now);
                return Some(text);
            }
        }
        None
    }

    /// Plays the steps that the referee has found for a message.
    pub fn apply(
        &mut self,
        play: &mut Play,
        steps: impl IntoIterator<Item = Step>,
        message: Message,
        now: Duration,
    ) -> Option<Played> {
        let mut last = None;
        for step in steps {
            let receiver = step.receiver.clone();
            if let Some(played) = self.referee.play(step, &message, Timestamp::UNIX_EPOCH + now) {
                play.id = Some(played.run);
                play.state = played.step.map_or(played.from, |it| self.protocol.moves[it].to);
                play.is_over = played.is_over;
                play.add(message.clone(), receiver, now);
                last = Some(played);
            }
        }
        last
    }

    /// A message with only the addresses, the conversation, and the label that it quotes.
    pub fn address(&self, play: &Play, verb: &str, from: &Name, to: &Name) -> Option<Performative> {
        let text = Performative::builder(verb).param("sender", from.as_str());
        let mut text = text.param("receiver", to.as_str()).build().ok()?;
        let is_calling_off =
            calls_off(&message(text.with("in-reply-to", "q").ok()?, Duration::ZERO));
        let own = if is_calling_off { play.open_question(from, to) } else { None };
        let quoted = own.or(play.open_question(to, from)).or(play.last_labelled(to, from));
        let mut has_conversation = false;
        for key in ["conversation", "conversation-id"] {
            if let Some(name) = play.lines.first().and_then(|it| it.message.performative().get(key))
            {
                text = text.with(key, name).ok()?;
                has_conversation = true;
            }
        }
        // With no conversation, only a label ties a message to its run.
        let tie = if has_conversation {
            None
        } else {
            play.lines.iter().rfind(|it| it.label().is_some())
        };
        let label = |line: &Line| Some(line.message.performative().get("reply-with")?.to_buf());
        if let Some(label) = quoted.or(tie).and_then(label) {
            text = text.with("in-reply-to", label).ok()?;
        }
        Some(text)
    }

    /// A move's message, without the parameters that its patterns give.
    fn envelope(&self, play: &Play, template: &Template, is_last: bool) -> Option<Performative> {
        let (verb, protocol) = (template.verb.as_str(), &self.protocol);
        let (from, to) = (&self.names[template.sender], &self.names[template.receiver]);
        let mut text = self.address(play, verb, from, to)?;
        if play.lines.is_empty() {
            let is_fipa = Verb::of(verb) == Verb::Other || protocol.name().starts_with("fipa-");
            let key = if is_fipa { "conversation-id" } else { "conversation" };
            text = text.with(key, format!("run-{}", self.begun + 1)).ok()?;
        }
        // Nothing may reply to a run's last message.
        if !is_last || template.params.iter().any(|(name, _)| *name == "reply-with") {
            text = text.with("reply-with", format!("m{}", self.made + 1)).ok()?;
        }
        text = text.with("protocol", protocol.name()).ok()?;
        if let Some(ontology) = &protocol.ontology {
            text = text.with("ontology", ontology.name()).ok()?;
        }
        Some(text)
    }

    fn fill(
        &mut self,
        play: &Play,
        template: &Template,
        envelope: &Performative,
    ) -> Option<Performative> {
        let bare = message(envelope.clone(), Duration::ZERO);
        let values = play.id.into_iter().flat_map(|id| self.referee.values(id));
        let verb = Verb::bare(template.verb.as_str());
        let mut filler = Filler {
            vocabulary: self.protocol.ontology.as_ref().map(|it| &it.vocabulary),
            stock: &mut self.stock,
            choices: &mut self.choices,
            bound: values.map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
            is_question: bare.verb().is_query()
                || bare.is_standing()
                || bare.is_question() && ["query-ref", "cfp", "askOne", "askAll"].contains(&verb),
            made: 0,
        };
        let mut text = envelope.clone();
        for (name, pattern) in &template.params {
            let pattern = pattern.as_expr();
            let is_free =
                pattern.is("*") || pattern.is_variable() && filler.value_of(pattern).is_none();
            let usual = USUAL.iter().find(|(key, _)| name == key).map(|(_, value)| *value);
            let value = match envelope.get(name.as_str()).map(|it| it.as_str()).or(usual) {
                Some(value) if is_free => value.into(),
                _ if *name == "content" => filler.fill(pattern, Want::Goal, 0),
                _ => filler.fill(pattern, Want::Value(&Type::Any), 0),
            };
            text = text.with(name.as_str(), value.parse::<ExprBuf>().ok()?).ok()?;
        }
        let says_something = ReplyKind::of(&bare) == ReplyKind::Answer && !calls_off(&bare);
        if says_something && text.get("content").is_none() {
            text =
                text.with("content", filler.open(Want::Goal, 0).parse::<ExprBuf>().ok()?).ok()?;
        }
        Some(text)
    }
}
