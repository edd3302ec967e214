//! The facilitator: names, subscriptions, adverts and conversations among KQML agents.
//!
//! [`Facilitator`] does no I/O and reads no clock. It takes messages and the time, and hands back
//! mail and [`Effect`]s, so the REPL, the server and the tests all drive the same code.
//! [`Session`] drives it without connections, in simulated time.

mod access;
mod delivery;
mod durable;
#[cfg(feature = "a2a")]
mod gateways;
mod groups;
mod intake;
mod interests;
mod listeners;
mod matchmaking;
mod names;
pub(crate) mod nodes;
mod notices;
mod questions;
mod recent;
mod registering;
mod requests;
mod session;
mod settings;
mod snapshot;
mod storing;
mod taps;
mod tokens;
mod trace;
mod transports;
mod trips;
mod verbs;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

pub use access::{Credential, Peer};
#[cfg(feature = "web")]
pub(crate) use recent::{Recent, TrafficSample};
pub use session::Session;
pub use settings::Settings;
pub use snapshot::{AgentInfo, DeadLetter, OpenBreaker, OpenQuestion};
pub use trace::{Trace, Via};
pub(crate) use trips::TripsWays;

use crate::bus::{
    AgentId, BusError, Capacity, Failure, Interest, MailboxId, Report, Router, Stats, Table, Target,
};
use crate::conversation::FACILITATOR;
use crate::filter::{Filter, FilterIndex};
use crate::message::{Ids, Message, Slot, Timestamp};
use crate::syntax::Performative;
use groups::Groups;
use names::{Agent, Connection};
use questions::RequestContext;

/// One connection to a [`Facilitator`]. It is never used for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub(crate) MailboxId);

/// Something that whoever drives a [`Facilitator`] has to act on.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect {
    /// This connection has mail, and had none. Take it with [`Facilitator::take_mail`].
    Mail(ConnectionId),
    /// This connection's mailbox is no longer full, which ends any [`Pause`] behind it.
    Drained(ConnectionId),
    /// Flush this connection's mail and close it.
    Close(ConnectionId),
    /// A message has passed. These come only with [`Settings::trace`].
    Passed(Trace),
    /// A connection with the right to do so has sent this `exit`, `chdir` or `start-module`
    /// request. Answer it with [`Facilitator::answer_control`].
    Control(ConnectionId, Message),
}

/// As an [`Effect`], for the parts of this crate that do input and output.
#[derive(Debug)]
#[cfg_attr(not(feature = "net"), expect(dead_code))]
pub(crate) enum Chore {
    /// This new connection stands for an agent that listens, and its mail has to be dialled out.
    Dial(ConnectionId),
    /// The operator should read this.
    Warn(String),
}

/// Asks for a connection not to be read, because it outruns a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// The pause ends when this connection's mailbox has drained.
    pub behind: ConnectionId,
    /// It also ends at this time. There is none for a connection that is behind its own mail,
    /// or behind the disk.
    pub until: Option<Timestamp>,
}

/// The facilitator's core.
///
/// ```
/// use kqml::Timestamp;
/// use kqml::facilitator::{Facilitator, Peer, Settings};
///
/// let now = Timestamp::UNIX_EPOCH;
/// let mut facilitator = Facilitator::new(Settings::default());
/// let (a, b) = (facilitator.connect(Peer::InProcess), facilitator.connect(Peer::InProcess));
/// facilitator.handle(b, "(register :name b)".parse()?, now);
/// facilitator.handle(a, "(tell :sender a :receiver b :content (hello))".parse()?, now);
/// assert_eq!(facilitator.take_mail(b).unwrap().sender(), "a");
/// # Ok::<(), kqml::Diagnostic>(())
/// ```
pub struct Facilitator {
    settings: Settings,
    router: Router<RequestContext>,
    me: AgentId,
    ids: Ids,
    now: Timestamp,
    connections: Table<MailboxId, Connection>,
    agents: Table<AgentId, Agent>,
    /// Named agents with no adverts, who are asked in every round.
    generalists: BTreeSet<AgentId>,
    groups: Groups,
    adverts: FilterIndex<Interest>,
    taps: Vec<taps::Tap>,
    dead_letters: snapshot::DeadLetters,
    /// Set in a [`Session`], where agents may answer what was asked before they were known.
    calls: Option<session::Calls>,
    /// Set while every open question is being failed, so that a broker tries nobody else.
    is_stopping: bool,
    /// Numbers subscriptions, turns, generated names and labels.
    serial: u64,
    /// How many notices there have been.
    notices: u64,
    /// Sets the names and labels of this run apart from those in mail that an earlier one stored.
    run: Option<u64>,
    effects: VecDeque<Effect>,
    /// Apart from other effects, since the messages after one have to wait until it is obeyed.
    pub(crate) controls: VecDeque<(ConnectionId, Message)>,
    pub(crate) chores: VecDeque<Chore>,
    listeners: listeners::Listeners,
    receipts: durable::Receipts,
    /// Set if this is one node of several.
    space: Option<Box<nodes::Space>>,
    pub(crate) recent: Option<recent::Recent>,
    /// How often an agent's part in a question has failed, by reason.
    failed_answers: BTreeMap<&'static str, u64>,
    /// What has passed during this call, if anyone is watching.
    passed: Vec<Trace>,
    // These are kept only to save allocating them for each message.
    report: Report,
    targets: Vec<Target>,
    found: Vec<(u64, Interest)>,
}

impl fmt::Debug for Facilitator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Facilitator").field("agents", &self.agents.len()).finish_non_exhaustive()
    }
}

impl Facilitator {
    /// A facilitator with no connections.
    pub fn new(settings: Settings) -> Self {
        let capacity = Capacity {
            messages: usize::MAX,
            bytes: settings.max_mailbox_bytes,
            total_bytes: settings.max_total_bytes,
            grace: Some(settings.stall_grace),
        };
        let mut router = Router::new(capacity, 0, settings.breaker);
        router.set_max_questions(settings.max_questions);
        let own_mailbox = router.mail.open();
        Facilitator {
            me: router.add_member(FACILITATOR.into(), own_mailbox),
            router,
            ids: settings.ids.clone(),
            settings,
            now: Timestamp::UNIX_EPOCH,
            connections: Table::default(),
            agents: Table::default(),
            generalists: BTreeSet::new(),
            groups: Groups::default(),
            adverts: FilterIndex::default(),
            taps: Vec::new(),
            dead_letters: snapshot::DeadLetters::default(),
            calls: None,
            is_stopping: false,
            serial: 0,
            notices: 0,
            run: None,
            effects: VecDeque::new(),
            controls: VecDeque::new(),
            chores: VecDeque::new(),
            listeners: listeners::Listeners::default(),
            receipts: durable::Receipts::default(),
            recent: None,
            space: None,
            failed_answers: BTreeMap::new(),
            passed: Vec::new(),
            report: Report::default(),
            targets: Vec::new(),
            found: Vec::new(),
        }
    }

    /// Routes the messages that pass `filter` to `channel`. Earlier rules come first.
    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.router.add_rule(filter, channel)
    }

    /// Opens a connection.
    pub fn connect(&mut self, peer: Peer) -> ConnectionId {
        let mailbox = self.router.mail.open();
        self.connections.insert(mailbox, Connection::new(peer));
        ConnectionId(mailbox)
    }

    /// Takes one message from a connection.
    #[inline]
    pub fn handle(
        &mut self,
        from: ConnectionId,
        message: Performative,
        now: Timestamp,
    ) -> Option<Pause> {
        self.advance(now);
        let mark = self.mark();
        self.take_in(from.0, message);
        self.mark_original();
        self.follow_up(from.0, mark);
        self.settle();
        if self.is_claiming(from) {
            return Some(Pause { behind: from, until: None });
        }
        self.pause(from)
    }

    /// Says that a connection will send no more. Its names, subscriptions and adverts go, and
    /// its mail can still be taken.
    pub fn end_input(&mut self, connection: ConnectionId, now: Timestamp) {
        self.advance(now);
        let mark = self.mark();
        self.retire(connection.0);
        self.follow_up(connection.0, mark);
        self.settle();
    }

    /// Closes a connection. Mail that it has not taken becomes dead letters.
    pub fn disconnect(&mut self, connection: ConnectionId, now: Timestamp) {
        self.end_input(connection, now);
        let gone = self.connections.remove(connection.0);
        self.listeners.count -= usize::from(gone.is_some_and(|gone| gone.listener.is_some()));
        for message in self.router.mail.close(connection.0) {
            // What a broker passes on is an agent's mail. The facilitator's own notices are not.
            let is_brokered =
                || [Slot::ReplyWith, Slot::From].iter().any(|slot| message.indexed().has(*slot));
            let is_stored = self.router.durables.is_kept() && message.indexed().has(Slot::Delivery);
            if !is_stored && (message.sender() != FACILITATOR || is_brokered()) {
                self.dead_letters.keep(message, Failure::Disconnected.reason());
            }
        }
        debug_assert!(
            self.connections.len() > 0 || self.router.durables.is_kept() || self.is_idle(),
            "state outlives its owner"
        );
    }

    /// Whether nothing is held for any agent or connection.
    fn is_idle(&self) -> bool {
        self.router.is_idle()
            && self.router.member_count() == 1
            && self.agents.len() == 0
            && self.generalists.is_empty()
            && self.adverts.is_empty()
            && self.taps.is_empty()
            && self.groups.are_only_defined()
    }

    /// Fails every open question, as the facilitator does before it stops.
    pub fn fail_open_questions(&mut self, now: Timestamp) {
        self.advance(now);
        self.is_stopping = true;
        self.router.fail_all(&Failure::Disconnected, self.now);
        self.settle();
        self.is_stopping = false;
    }

    /// When [`advance`](Self::advance) will next have something to do.
    #[inline]
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.router.next_deadline()
    }

    /// Moves time on, and deals with each deadline as of its own time.
    #[inline]
    pub fn advance(&mut self, now: Timestamp) {
        while let Some(due) = self.next_deadline().filter(|due| *due <= now) {
            self.now = self.now.max(due);
            self.router.advance(due);
            self.settle();
        }
        self.now = self.now.max(now);
        self.router.mail.congested = None;
    }

    /// The next message for a connection: the most urgent, and then the oldest.
    #[inline]
    pub fn take_mail(&mut self, connection: ConnectionId) -> Option<Message> {
        if self.is_gated(connection.0) {
            return None;
        }
        self.router.take_mail(connection.0).or_else(|| self.tell_of_missed(connection.0))
    }

    /// The next thing to act on. Call this until it gives `None` after each other call.
    #[inline]
    pub fn poll_effect(&mut self) -> Option<Effect> {
        let mail = &mut self.router.mail;
        let effect = self.effects.pop_front().or_else(|| {
            self.controls.pop_front().map(|(from, request)| Effect::Control(from, request))
        });
        let effect = effect.or_else(|| mail.woken.pop().map(|id| Effect::Mail(ConnectionId(id))));
        effect.or_else(|| mail.drained.pop().map(|id| Effect::Drained(ConnectionId(id))))
    }

    /// The counts so far.
    pub fn stats(&self) -> &Stats {
        self.router.stats()
    }

    /// Whether a connection's mailbox is full, and has not yet drained by half.
    pub fn is_congested(&self, connection: ConnectionId) -> bool {
        self.router.mail.is_full(connection.0)
            || self.router.outboxes.is_congested(connection.0)
            || self.is_claiming(connection)
            || connection.0 == MailboxId::STORE && self.receipts.is_behind
    }

    /// Counts a connection's unfinished message towards the limit on all waiting bytes. If it
    /// does not fit, the connection is told so and closed.
    pub fn hold_unfinished(&mut self, connection: ConnectionId, bytes: usize) {
        let Some(held) = self.connections.get_mut(connection.0).map(|each| &mut each.unfinished)
        else {
            return;
        };
        if self.router.mail.recharge(*held, bytes) {
            *held = bytes;
        } else {
            let limit = self.settings.max_total_bytes;
            self.expel(
                connection,
                "too-large",
                &format!("the facilitator holds its limit of {limit} bytes"),
            );
        }
    }

    /// Finishes what the last event set off.
    #[inline]
    fn settle(&mut self) {
        self.close_questions();
        if !self.passed.is_empty() {
            self.publish_traces();
        }
    }

    #[inline]
    fn pause(&mut self, from: ConnectionId) -> Option<Pause> {
        let (mailbox, until) = self.router.mail.congested.take()?;
        let until = (until > self.now).then_some(until);
        // Only the facilitator's own notices get into a mailbox whose time is up.
        (until.is_some() || mailbox == from.0 || mailbox == MailboxId::STORE)
            .then_some(Pause { behind: ConnectionId(mailbox), until })
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
