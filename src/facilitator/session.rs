//! A facilitator whose agents are only names in a transcript, in simulated time.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;

use super::intake::Incoming;
use super::{
    ConnectionId, Effect, FACILITATOR, Facilitator, Peer, Settings, Trace, TripsWays, Via,
};
use crate::bus::{AgentId, BusError, Correlation, RequestId};
use crate::filter::Filter;
use crate::message::{Ids, Indexed, Message, Slot, Timestamp, UNKNOWN, Verb};
use crate::syntax::{Caseless, Name, Performative};

const MAX_CALLS: usize = 100_000;
/// Two attached agents could answer each other for ever.
const MAX_TURNS: usize = 10_000;

/// A question to nobody in particular.
#[derive(Clone, Copy)]
struct Call {
    asker: AgentId,
    /// Agents with later ids were unknown when it was asked.
    known: AgentId,
    request: Option<RequestId>,
}

/// For each label, the last call under it by each of its last few askers.
#[derive(Default)]
pub(super) struct Calls {
    by_label: IndexMap<Name, VecDeque<Call>>,
    /// The asker, if the message being handled answers a call that is no longer open.
    answered: Option<AgentId>,
}

impl Facilitator {
    pub(super) fn note_call(&mut self, incoming: &Incoming) {
        let call = Call {
            asker: incoming.sender,
            known: self.router.watermark(),
            request: self.report.request,
        };
        let Some(Calls { by_label, .. }) = &mut self.calls else { return };
        if by_label.len() >= MAX_CALLS {
            by_label.drain(..MAX_CALLS / 2);
        }
        let calls = by_label.entry(incoming.message.id().into()).or_default();
        calls.retain(|earlier| earlier.asker != call.asker);
        calls.push_front(call);
        calls.truncate(16);
    }

    /// Lets an agent answer a question that was asked before it was known.
    pub(super) fn tie_newcomer(
        &mut self,
        responder: AgentId,
        asker: Option<AgentId>,
        label: &str,
    ) -> Option<Correlation> {
        let calls = self.calls.as_mut()?;
        let mut fitting =
            calls.by_label.get(&Caseless(label))?.iter().filter(|call| {
                responder > call.known && asker.is_none_or(|asker| asker == call.asker)
            });
        let call = *fitting.next().filter(|_| fitting.next().is_none())?;
        calls.answered = Some(call.asker);
        call.request.filter(|request| self.router.enlist(*request, responder))?;
        self.router.tie(responder, Some(call.asker), label)
    }

    /// The asker of the ended call that the message being handled answers.
    pub(super) fn take_ended_call(&mut self) -> Option<AgentId> {
        self.calls.as_mut()?.answered.take()
    }
}

type Responder = Box<dyn FnMut(&Message) -> Vec<Performative> + Send>;

/// A facilitator for playing messages through, as `kqml route` and the REPL do.
///
/// An agent exists from its first mention, and time stands still unless it is moved. A round
/// with nobody to ask stays open, and a reply is tied to its question even if its sender was
/// unknown when that was asked.
///
/// ```
/// use kqml::{Timestamp, facilitator::Session};
///
/// let mut session = Session::new(Timestamp::UNIX_EPOCH);
/// session.play("(ask-all :sender Ag1 :reply-with q :content (PRIX JET ?p))".parse()?);
/// let traces = session.play("(tell :sender shop :in-reply-to q :content (PRIX JET 120))".parse()?);
/// assert_eq!(traces[0].delivered_to, ["Ag1"]);
/// # Ok::<(), kqml::Diagnostic>(())
/// ```
pub struct Session {
    facilitator: Facilitator,
    /// For messages that name no sender.
    nameless: ConnectionId,
    responders: HashMap<ConnectionId, Responder>,
    keeps_mail: bool,
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.facilitator.fmt(f)
    }
}

impl Session {
    /// A session whose clock stands at `now`. The same messages always get the same ids.
    pub fn new(now: Timestamp) -> Self {
        let settings = Settings {
            trace: true,
            ids: Ids::seeded(0),
            stall_grace: Duration::ZERO,
            ..Settings::default()
        };
        let mut facilitator = Facilitator::new(settings);
        facilitator.calls = Some(Calls::default());
        facilitator.advance(now);
        Session {
            nameless: facilitator.connect(Peer::InProcess),
            facilitator,
            responders: HashMap::new(),
            keeps_mail: true,
        }
    }

    /// Drops mail once it is delivered, so that a transcript of any length can be played.
    #[must_use]
    pub fn without_inboxes(self) -> Self {
        Session { keeps_mail: false, ..self }
    }

    /// The facilitator, for looking at its state.
    pub fn facilitator(&self) -> &Facilitator {
        &self.facilitator
    }

    /// Routes the messages that pass `filter` to `channel`. Earlier rules come first.
    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.facilitator.add_rule(filter, channel)
    }

    /// Keeps the ways of TRIPS from now on, as one of its logs needs. Its orders are not carried out.
    pub fn follow_trips(&mut self) {
        self.facilitator.settings.trips = Some(TripsWays { allow_exec: true });
    }

    /// Has `respond` answer the mail of the agent `name` from now on.
    pub fn attach(
        &mut self,
        name: &str,
        respond: impl FnMut(&Message) -> Vec<Performative> + Send + 'static,
    ) {
        let connection = self.mention(name);
        if connection != self.nameless {
            self.responders.insert(connection, Box::new(respond));
        }
    }

    /// Plays a message. The first trace is its own, and the rest are of what it caused.
    pub fn play(&mut self, message: Performative) -> Vec<Trace> {
        let text = Indexed::new(message.clone());
        if text.text(Slot::Sender) == Some(FACILITATOR) {
            return self.recall(message);
        }
        let subject = text
            .text(Slot::Name)
            .filter(|_| matches!(text.verb(), Verb::Register | Verb::Unregister));
        let from = match (text.text(Slot::Sender), subject) {
            (Some(sender), _) => self.mention(sender),
            (None, Some(name)) => self
                .connection_of(name)
                .unwrap_or_else(|| self.facilitator.connect(Peer::InProcess)),
            (None, None) => self.nameless,
        };
        let passed_to =
            text.text(Slot::To).filter(|_| matches!(text.verb(), Verb::Forward | Verb::Pipe));
        text.text(Slot::Receiver).or(passed_to).map(|name| self.mention(name));
        self.facilitator.handle(from, message, self.facilitator.now);
        self.run()
    }

    /// As `play`, for a message that was born on the bus.
    pub fn play_message(&mut self, message: Message) -> Vec<Trace> {
        if [UNKNOWN, FACILITATOR].contains(&message.sender()) {
            return self.play(message.performative().clone());
        }
        let from = self.mention(message.sender());
        message.recipient().map(|name| self.mention(name));
        match self.facilitator.identify(from.0, Some(message.sender())) {
            Ok(sender) if message.verb() != Verb::Register => {
                self.facilitator.accept(&Incoming::new(from.0, sender, message));
                self.facilitator.mark_original();
                self.facilitator.settle();
                self.run()
            }
            _ => self.play(message.performative().clone()),
        }
    }

    /// A log also holds what its own facilitator said. That is shown, and changes nothing.
    fn recall(&mut self, notice: Performative) -> Vec<Trace> {
        let notice = self.facilitator.own_message(notice);
        if let Some(trace) = self.facilitator.trace(&notice, Via::Name) {
            trace.delivered_to.extend(notice.recipient().map(Name::from));
            trace.answers = notice.reply_to().map(Name::from);
            trace.is_original = true;
        }
        self.facilitator.settle();
        self.run()
    }

    /// Moves time on, and returns what that caused.
    pub fn wait(&mut self, duration: Duration) -> Vec<Trace> {
        self.facilitator.advance(self.facilitator.now + duration);
        self.run()
    }

    /// Takes an agent's mail, most urgent first. `None` means that there is no such agent.
    pub fn take_inbox(&mut self, name: &str) -> Option<Vec<Message>> {
        let connection = self.connection_of(name)?;
        Some(std::iter::from_fn(|| self.facilitator.take_mail(connection)).collect())
    }

    fn connection_of(&self, name: &str) -> Option<ConnectionId> {
        Some(ConnectionId(
            self.facilitator.agents.get(self.facilitator.router.find(name)?)?.connection,
        ))
    }

    /// The connection of an agent, which comes to exist if it can.
    fn mention(&mut self, name: &str) -> ConnectionId {
        self.connection_of(name).unwrap_or_else(|| {
            let connection = self.facilitator.connect(Peer::InProcess);
            if self.facilitator.identify(connection.0, Some(name)).is_ok() {
                return connection;
            }
            self.facilitator.disconnect(connection, self.facilitator.now);
            self.nameless
        })
    }

    /// Collects traces, and lets attached agents answer, until nothing more happens.
    fn run(&mut self) -> Vec<Trace> {
        let (mut traces, mut woken) = (Vec::new(), std::collections::BTreeSet::new());
        let mut turns = 0;
        loop {
            while let Some(effect) = self.facilitator.poll_effect() {
                match effect {
                    Effect::Passed(trace) => traces.push(trace),
                    Effect::Mail(connection) => _ = woken.insert(connection),
                    _ => {}
                }
            }
            let Some(connection) = woken.pop_first() else { return traces };
            let responder = self.responders.get_mut(&connection);
            if responder.is_none() && self.keeps_mail {
                continue;
            }
            let mail: Vec<_> =
                std::iter::from_fn(|| self.facilitator.take_mail(connection)).collect();
            let Some(respond) = responder.filter(|_| turns < MAX_TURNS) else { continue };
            turns += mail.len();
            for answer in mail.iter().flat_map(respond) {
                self.facilitator.handle(connection, answer, self.facilitator.now);
            }
        }
    }
}
