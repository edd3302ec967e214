//! A facilitator whose agents are only names in a transcript, in simulated time.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::time::Duration;

use super::admission::identify;
use super::context::Incoming;
use super::{ConnectionId, Effect, Facilitator, Peer, Progress, Settings, Trace, Via};
use crate::conversation::FACILITATOR;
use crate::conversation::declared::{Declarations, Referee};
use crate::filter::Filter;
use crate::message::{Ids, Indexed, Message, Slot, Timestamp, UNKNOWN, Verb};
use crate::router::BusError;
use crate::syntax::{Name, Performative};

/// How many messages attached agents may take in one step. Two of them could answer each other for ever.
const MAX_TURNS: usize = 10_000;

/// The memory for the runs of a log. Past it, the oldest are dropped.
const MAX_LOGGED_RUN_BYTES: usize = 256 << 20;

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
    /// The connection for messages that name no sender.
    nameless: ConnectionId,
    responders: HashMap<ConnectionId, Responder>,
    keeps_mail: bool,
    /// Follows the runs of a log, whose messages the facilitator does not deliver.
    logged_runs: Referee,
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
            plays_transcript: true,
            ..Settings::default()
        };
        let mut facilitator = Facilitator::new(settings);
        facilitator.advance(now);
        Session {
            nameless: facilitator.connect(Peer::InProcess),
            facilitator,
            responders: HashMap::new(),
            keeps_mail: true,
            logged_runs: Referee::default(),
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

    /// Holds what starts from now on to these ontologies and protocols, in place of any others.
    ///
    /// ```
    /// let mut session = kqml::facilitator::Session::new(kqml::Timestamp::UNIX_EPOCH);
    /// session.set_declarations(kqml::protocol::Declarations::stock());
    /// let traces = session.play("(request :sender a :receiver b :protocol fipa-request)".parse()?);
    /// assert!(traces[0].moves[0].next.iter().any(|next| next.ends_with(": agree")));
    /// assert_eq!(session.open_runs().count(), 1);
    /// # Ok::<(), kqml::Diagnostic>(())
    /// ```
    pub fn set_declarations(&mut self, declarations: Declarations) {
        self.logged_runs.declarations = declarations.clone();
        self.facilitator.set_declarations(declarations);
    }

    /// The runs of declared protocols that are not over, oldest first. A log's are left out.
    pub fn open_runs(&self) -> impl Iterator<Item = Progress> {
        let runs = self.facilitator.core.router.runs();
        runs.into_iter().flat_map(|runs| runs.referee().runs()).map(Progress::of_open)
    }

    /// Routes the messages that pass `filter` to `channel`. Earlier rules come first.
    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.facilitator.add_rule(filter, channel)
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
        let is_about_a_name = matches!(text.verb(), Verb::Register | Verb::Unregister);
        let subject = if is_about_a_name { text.text(Slot::Name) } else { None };
        let from = match (text.text(Slot::Sender), subject) {
            (Some(sender), _) => self.mention(sender),
            (None, Some(name)) => self
                .connection_of(name)
                .unwrap_or_else(|| self.facilitator.connect(Peer::InProcess)),
            (None, None) => self.nameless,
        };
        let has_destination = matches!(text.verb(), Verb::Forward | Verb::Pipe);
        let passed_to = if has_destination { text.text(Slot::To) } else { None };
        if let Some(name) = text.text(Slot::Receiver).or(passed_to) {
            self.mention(name);
        }
        self.facilitator.handle(from, message, self.facilitator.core.now);
        self.run()
    }

    /// As `play`, for a message that was born on the bus.
    pub fn play_message(&mut self, message: Message) -> Vec<Trace> {
        if [UNKNOWN, FACILITATOR].contains(&message.sender()) {
            return self.play(message.performative().clone());
        }
        let from = self.mention(message.sender());
        if let Some(name) = message.recipient() {
            self.mention(name);
        }
        match self.speak_as(from, message.sender()) {
            Some(sender) if !matches!(message.verb(), Verb::Register | Verb::Deny) => {
                let mark = self.facilitator.core.mark();
                self.facilitator.route(&Incoming::new(from.0, sender, message), mark);
                self.facilitator.finish(from.0, mark);
                self.run()
            }
            _ => self.play(message.performative().clone()),
        }
    }

    /// Traces a message whose receivers are known, without delivering it. If it sets something up
    /// with the facilitator, that counts for what is played later.
    pub(crate) fn play_delivered(
        &mut self,
        message: &Message,
        receivers: &[Name],
        time: Option<Timestamp>,
    ) -> Vec<Trace> {
        let sets_up = message.verb().sets_up() || Declarations::is_declaration(message);
        if sets_up && receivers.iter().all(|name| *name == FACILITATOR) {
            let ids = self.facilitator.core.ids.clone();
            self.play(message.performative().without("receipt"));
            self.facilitator.core.ids = ids;
        }
        let moves = self.follow_logged(message, receivers, time);
        let core = &mut self.facilitator.core;
        let message = match message.born_as_kqml() {
            Some(text) => {
                let time = time.unwrap_or(core.now);
                Message::lenient(text.clone(), core.ids.next_serial(), time)
            }
            None => message.clone(),
        };
        if let Some(trace) = core.trace(&message, Via::Recorded) {
            trace.delivered_to = receivers.to_vec();
            trace.moves = moves;
            trace.is_original = true;
        }
        self.facilitator.settle();
        self.run()
    }

    /// Makes the moves of a message in a log.
    fn follow_logged(
        &mut self,
        message: &Message,
        receivers: &[Name],
        time: Option<Timestamp>,
    ) -> Vec<Progress> {
        let (referee, now) = (&mut self.logged_runs, time.unwrap_or(self.facilitator.core.now));
        referee.advance(now);
        let agents = receivers.iter().filter(|name| **name != FACILITATOR).map(Name::as_str);
        let mut moves = Vec::new();
        for step in referee.judge(message, agents).steps {
            let receiver = step.receiver.clone();
            moves.extend(
                referee.play(step, message, now).map(|it| Progress::of_move(&receiver, &it)),
            );
        }
        while referee.bytes() > MAX_LOGGED_RUN_BYTES && referee.make_room("") {}
        while referee.poll_event().is_some() {}
        moves
    }

    /// Notes a declaration that has been played, and lists the move that a notice tells of.
    fn complete(&mut self, mut trace: Trace) -> Trace {
        if Declarations::is_declaration(&trace.message) {
            self.logged_runs.declarations = self.facilitator.declarations();
        }
        trace.moves.extend(Progress::of_expiry(&trace.message, &self.logged_runs.declarations));
        trace
    }

    /// A transcript may hold what a facilitator said. That is shown, and changes nothing.
    fn recall(&mut self, notice: Performative) -> Vec<Trace> {
        let notice = self.facilitator.core.own_message(notice);
        if let Some(trace) = self.facilitator.core.trace(&notice, Via::Name) {
            trace.delivered_to.extend(notice.recipient().map(Name::from));
            trace.answers = notice.reply_to().map(Name::from);
            trace.is_original = true;
        }
        self.facilitator.settle();
        self.run()
    }

    /// Moves time on, and returns what that caused.
    pub fn wait(&mut self, duration: Duration) -> Vec<Trace> {
        self.facilitator.advance(self.facilitator.core.now + duration);
        self.run()
    }

    /// Takes an agent's mail, most urgent first. `None` means that there is no such agent.
    pub fn take_inbox(&mut self, name: &str) -> Option<Vec<Message>> {
        let connection = self.connection_of(name)?;
        Some(std::iter::from_fn(|| self.facilitator.take_mail(connection)).collect())
    }

    fn connection_of(&self, name: &str) -> Option<ConnectionId> {
        let core = &self.facilitator.core;
        core.connection_of(core.find(name)?).map(ConnectionId)
    }

    /// The agent that a connection speaks as under `name`, if it may.
    fn speak_as(&mut self, from: ConnectionId, name: &str) -> Option<crate::router::AgentId> {
        let Facilitator { core, interests, .. } = &mut self.facilitator;
        identify(core, interests, from.0, Some(name)).ok()
    }

    /// The connection of an agent, which comes to exist if it can.
    fn mention(&mut self, name: &str) -> ConnectionId {
        self.connection_of(name).unwrap_or_else(|| {
            let connection = self.facilitator.connect(Peer::InProcess);
            if self.speak_as(connection, name).is_some() {
                return connection;
            }
            self.facilitator.disconnect(connection, self.facilitator.core.now);
            self.nameless
        })
    }

    /// Collects traces, and lets attached agents answer, until nothing more happens.
    fn run(&mut self) -> Vec<Trace> {
        let (mut traces, mut woken) = (Vec::new(), BTreeSet::new());
        let mut turns = 0;
        loop {
            while let Some(effect) = self.facilitator.poll_effect() {
                match effect {
                    Effect::Passed(trace) => traces.push(self.complete(trace)),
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
            let Some(respond) = responder else { continue };
            if turns >= MAX_TURNS {
                continue;
            }
            turns += mail.len();
            for answer in mail.iter().flat_map(respond) {
                self.facilitator.handle(connection, answer, self.facilitator.core.now);
            }
        }
    }
}
