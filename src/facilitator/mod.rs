//! The facilitator: names, subscriptions, adverts and conversations among KQML agents.
//!
//! [`Facilitator`] does no I/O and reads no clock. It takes messages and the time, and hands back
//! mail and [`Effect`]s, so the REPL, the server and the tests all drive the same code.
//! [`Session`] drives it without connections, in simulated time.

mod admin;
mod admission;
mod backpressure;
mod compat;
mod context;
mod core;
mod crowds;
mod dialect;
mod directory;
mod effects;
mod eviction;
mod following;
#[cfg(feature = "a2a")]
mod gateway;
mod groups;
mod hooks;
mod interests;
mod membership;
mod naming;
#[cfg(feature = "cluster")]
pub(crate) mod node_protocol;
mod observe;
#[cfg(feature = "web")]
mod page;
mod peer;
mod progress;
mod receipts;
mod refusal;
mod routing;
mod session;
mod settings;
#[cfg(feature = "net")]
mod storage;
mod trace;
#[cfg(feature = "net")]
mod transport;
mod unread;
mod updates;
pub(crate) mod vocabulary;

use std::fmt;

pub use crate::router::OnViolation;
pub use admin::{AgentInfo, OpenBreaker, OpenQuestion};
pub use effects::{ConnectionId, Effect, Pause};
pub use peer::{Credential, Peer};
pub use progress::Progress;
pub use session::Session;
pub use settings::Settings;
pub use trace::{DeadLetter, Trace, Via};

#[cfg(feature = "net")]
pub(crate) use dialect::{Controllers, Dialect};
#[cfg(feature = "net")]
pub(crate) use interests::{interest_of, updates_of};
#[cfg(feature = "web")]
pub(crate) use observe::{Seen, Sighting};
#[cfg(feature = "net")]
pub(crate) use vocabulary::{MARK_REPLIES, has_mark_replies, is_for_facilitator};

use self::core::{Core, Mark};
use crate::conversation::Failure;
use crate::conversation::declared::Declarations;
use crate::filter::Filter;
use crate::message::{Indexed, Message, Timestamp, Verb};
use crate::router::{BusError, MailboxId, Stats};
use crate::syntax::{Diagnostic, ExprBuf, Performative};
use admin::Snapshot;
use compat::Listeners;
use context::{Handled, Incoming, ReturnAddress};
use effects::PauseCause;
use eviction::Eviction;
use hooks::{Claim, ClusterHooks, Hold};
use interests::Interests;
#[cfg(feature = "cluster")]
use node_protocol::Cluster;
use observe::Observers;
use receipts::Receipts;
use refusal::Refusal;
use routing::audience::{self, Destination};
use routing::closing::{self, Phase};
use routing::{delivery, verbs};

/// Without the feature nothing implements the hooks, so a facilitator never has a cluster.
#[cfg(not(feature = "cluster"))]
type Cluster = dyn ClusterHooks + Send;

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
    core: Core,
    interests: Interests,
    observers: Observers,
    receipts: Receipts,
    listeners: Listeners,
    eviction: Eviction,
    /// Set if this is one node of several.
    cluster: Option<Box<Cluster>>,
}

impl fmt::Debug for Facilitator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents = self.core.directory.agent_count();
        f.debug_struct("Facilitator").field("agents", &agents).finish_non_exhaustive()
    }
}

impl Facilitator {
    /// A facilitator with no connections.
    pub fn new(settings: Settings) -> Self {
        let (mut core, observers) = (Core::new(settings), Observers::default());
        observers.state_demand(&mut core);
        Facilitator {
            core,
            interests: Interests::default(),
            observers,
            receipts: Receipts::default(),
            listeners: Listeners::default(),
            eviction: Eviction::new(),
            cluster: None,
        }
    }

    /// Routes the messages that pass `filter` to `channel`. Earlier rules come first.
    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.core.router.add_rule(filter, channel)
    }

    /// The ontologies and protocols that are in force.
    pub fn declarations(&self) -> Declarations {
        self.core.router.declarations()
    }

    /// Holds what starts from now on to these ontologies and protocols, in place of any others.
    pub fn set_declarations(&mut self, declarations: Declarations) {
        self.core.router.set_declarations(declarations, self.core.settings.on_violation);
    }

    /// The credentials that are in force.
    #[cfg(feature = "http")]
    pub(crate) fn credentials(&self) -> Option<&[Credential]> {
        self.core.settings.credentials.as_deref()
    }

    #[cfg(feature = "net")]
    pub(crate) fn set_credentials(&mut self, credentials: Vec<Credential>, now: Timestamp) {
        self.advance(now);
        admission::replace_credentials(&mut self.core, &mut self.interests, credentials);
        self.settle();
    }

    /// Opens a connection.
    pub fn connect(&mut self, peer: Peer) -> ConnectionId {
        ConnectionId(membership::connect(&mut self.core, peer))
    }

    // The way of a message.

    /// Takes one message from a connection.
    pub fn handle(
        &mut self,
        from: ConnectionId,
        message: Performative,
        now: Timestamp,
    ) -> Option<Pause> {
        self.handle_indexed(from, Indexed::new(message), now)
    }

    pub(crate) fn handle_indexed(
        &mut self,
        from: ConnectionId,
        mut text: Indexed,
        now: Timestamp,
    ) -> Option<Pause> {
        self.advance(now);
        if !self.core.directory.is_open(from.0) {
            return None;
        }
        let mark = self.core.mark();
        verbs::resolve_denial(&self.core, &mut text);
        let claim = match &mut self.cluster {
            Some(cluster) => cluster.check_claim(&self.core, from.0, &text),
            None => Claim::Decided(Ok(())),
        };
        let Claim::Decided(claim) = claim else {
            return Some(Pause { behind: from, until: None, cause: PauseCause::Claim });
        };
        self.admit_and_route(from.0, text, claim, mark);
        backpressure::pause(&mut self.core, from, mark)
    }

    fn admit_and_route(
        &mut self,
        from: MailboxId,
        text: Indexed,
        claim: Result<(), Refusal>,
        mark: Mark,
    ) {
        let Facilitator { core, interests, listeners, .. } = self;
        core.observations.following.begin_input(from);
        if let Some(ref incoming) = admission::admit(core, interests, listeners, from, text, claim)
        {
            // Other nodes must know of a new sender before they get its mail.
            self.replicate();
            self.route(incoming, mark);
        }
        self.finish(from, mark);
    }

    /// Chooses the audience of an admitted message, delivers it, and acknowledges it.
    fn route(&mut self, incoming: &Incoming, mark: Mark) {
        let (core, message) = (&mut self.core, &incoming.message);
        let handled = match audience::choose(core, &mut self.interests, incoming) {
            Ok(Destination::Agents(ref mut audience)) => {
                delivery::deliver(core, incoming, audience)
            }
            Ok(Destination::TooLate) => delivery::drop_late(core, message),
            Ok(Destination::Nobody) => {
                verbs::note_taken(core, message);
                Ok(verbs::done(core, message))
            }
            Ok(Destination::Facilitator) => self.serve(incoming),
            Err(refusal) => Err(refusal),
        };
        // This comes first, so that the receipt also waits for what other nodes have to be told.
        self.replicate();
        match handled {
            Ok(handled) => self.receipts.acknowledge(&mut self.core, incoming, handled, mark),
            Err(refusal) => {
                // Observers see every message, even one that was refused before it was traced.
                if self.core.observations.count == mark.passed {
                    self.core.trace(message, Via::Refused);
                }
                self.core.refuse(incoming.return_address(), message, &refusal);
                delivery::note_refused_row(&mut self.core, incoming.sender, message, &refusal);
            }
        }
    }

    /// Acts on a message that is for the facilitator itself.
    #[inline(never)]
    fn serve(&mut self, incoming: &Incoming) -> Result<Handled, Refusal> {
        let Facilitator { core, interests, observers, listeners, cluster, .. } = self;
        verbs::check_content(core, &incoming.message)?;
        if incoming.message.verb() != Verb::Request {
            return verbs::serve(core, interests, listeners, incoming);
        }
        verbs::note_taken(core, &incoming.message);
        let cluster = cluster.as_deref().map(|cluster| cluster as &dyn ClusterHooks);
        admin::requests::serve(core, interests, observers, cluster, incoming)
    }

    /// Ends the handling of one input from a connection, which began at `mark`.
    fn finish(&mut self, from: MailboxId, mark: Mark) {
        // The first trace since the mark is of the input itself, and any others are what it caused.
        self.core.observations.mark_original(mark.passed);
        if let Some(cluster) = &mut self.cluster {
            cluster.replicate(&mut self.core, &self.interests);
            cluster.after_input(&mut self.core, from, mark);
        }
        self.settle();
        self.make_room();
    }

    /// Closes connections while memory is short.
    fn make_room(&mut self) {
        while self.core.router.mail().needs_room()
            && self.eviction.close_hog(&mut self.core, &mut self.interests)
        {
            self.settle();
        }
    }

    /// Finishes what the last event set off: it tells askers of the questions that have ended, other
    /// nodes of what has changed, and observers of what has passed.
    fn settle(&mut self) {
        if self.core.router.may_have_events() {
            closing::close_questions(&mut self.core, &mut self.observers, Phase::Running);
        }
        if self.core.router.runs().is_some() {
            for warning in self.core.router.take_warnings() {
                self.core.effects.warn(warning);
            }
        }
        self.interests.end_gaps(&mut self.core);
        self.replicate();
        self.observers.collect(&mut self.core);
    }

    fn replicate(&mut self) {
        if let Some(cluster) = &mut self.cluster {
            cluster.replicate(&mut self.core, &self.interests);
        }
    }

    fn is_held(&self, connection: MailboxId, what: Hold) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.holds(connection, what))
    }

    // Other things that happen on a connection.

    /// Tells a connection that it sent text which could not be read.
    pub fn reject(
        &mut self,
        from: ConnectionId,
        error: &Diagnostic,
        now: Timestamp,
    ) -> Option<Pause> {
        self.advance(now);
        let mark = self.core.mark();
        if let Some(bad) =
            admission::reject_text(&mut self.core, &mut self.interests, from.0, error)
        {
            delivery::note_refused_row(&mut self.core, bad.sender, &bad.message, &bad.refusal);
        }
        self.settle();
        backpressure::pause(&mut self.core, from, mark)
    }

    /// Counts a connection's unfinished message towards the limit on all waiting bytes. If it
    /// does not fit, the connection is told so and closed.
    pub fn hold_unfinished(&mut self, connection: ConnectionId, bytes: usize) {
        self.make_room();
        if self.core.directory.is_open(connection.0)
            && !self.core.try_hold_input(connection.0, bytes)
        {
            eviction::refuse_input(&mut self.core, &mut self.interests, connection.0);
            self.settle();
        }
    }

    /// Reports how an [`Effect::Control`] went.
    pub fn answer_control(
        &mut self,
        from: ConnectionId,
        request: &Message,
        outcome: Result<(), String>,
    ) {
        let to = ReturnAddress::of(from.0, request);
        match outcome {
            Ok(()) if to.reply.label.is_none() => {}
            Ok(()) => {
                self.core.notify(&to, to.with_content("reply", ExprBuf::list(["ok"]).as_expr()))
            }
            Err(comment) => self.core.notify(&to, to.error("invalid", &comment)),
        }
        self.settle();
    }

    /// Sends a connection an `error` with this reason, and has it closed.
    #[cfg(feature = "net")]
    pub(crate) fn expel(&mut self, connection: ConnectionId, reason: &str, comment: &str) {
        membership::expel(&mut self.core, &mut self.interests, connection.0, reason, comment);
        self.settle();
    }

    /// Says that a connection will send no more. Its names, subscriptions and adverts go, and
    /// its mail can still be taken.
    pub fn end_input(&mut self, connection: ConnectionId, now: Timestamp) {
        self.advance(now);
        let mark = self.core.mark();
        membership::retire(&mut self.core, &mut self.interests, connection.0);
        self.finish(connection.0, mark);
    }

    /// Closes a connection. Mail that it has not taken becomes dead letters, and the senders of
    /// addressed mail are told.
    pub fn disconnect(&mut self, connection: ConnectionId, now: Timestamp) {
        self.end_input(connection, now);
        let core = &mut self.core;
        unread::return_all(core, connection.0, Vec::new());
        core.directory.remove_connection(connection.0);
        core.router.mail_mut().close(connection.0);
        core.observations.following.page.take_if(|page| *page == connection.0);
        self.listeners.remove(connection.0);
        let has_store = core.router.persistence().has_store();
        self.observers.collect(core);
        debug_assert!(
            self.core.directory.connection_count() > 0 || has_store || self.is_idle(),
            "state outlives its owner"
        );
    }

    /// Whether nothing is held for any agent or connection.
    fn is_idle(&self) -> bool {
        self.core.router.is_idle()
            && self.core.router.members().len() == 1
            && self.core.directory.has_no_agents()
            && self.interests.is_empty()
            && !self.observers.has_taps()
    }

    // Time.

    /// When [`advance`](Self::advance) will next have something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.core.router.next_deadline()
    }

    /// Moves time on, and deals with each deadline as of its own time.
    pub fn advance(&mut self, now: Timestamp) {
        while let Some(due) = self.next_deadline()
            && due <= now
        {
            self.core.now = self.core.now.max(due);
            self.core.router.advance(due);
            self.settle();
        }
        self.core.now = self.core.now.max(now);
        // Congestion that was met before now is not the next sender's doing.
        self.core.router.take_congestion();
    }

    /// Fails every open question, as the facilitator does before it stops.
    pub fn fail_open_questions(&mut self, now: Timestamp) {
        self.advance(now);
        self.core.router.fail_all(&Failure::Disconnected, self.core.now);
        closing::close_questions(&mut self.core, &mut self.observers, Phase::Stopping);
        self.settle();
    }

    // What comes out.

    /// The next message for a connection: the most urgent, and then the oldest.
    pub fn take_mail(&mut self, connection: ConnectionId) -> Option<Message> {
        if self.is_held(connection.0, Hold::Mail) {
            return None;
        }
        let mail = self.core.router.take_mail(connection.0);
        mail.or_else(|| self.observers.report_gap(&mut self.core, connection.0))
    }

    /// The next thing to act on. Call this until it gives `None` after each other call.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        if let Some(effect) = self.core.effects.poll() {
            return Some(effect);
        }
        let mail = self.core.router.mail_mut();
        let effect = match mail.poll_woken() {
            Some(woken) => Effect::Mail(ConnectionId(woken)),
            None => Effect::Drained(ConnectionId(mail.poll_drained()?)),
        };
        Some(effect)
    }

    /// Takes a control request ahead of the other effects, so that later messages can wait for it.
    #[cfg(feature = "net")]
    pub(crate) fn poll_control(&mut self) -> Option<(ConnectionId, Message)> {
        self.core.effects.poll_control()
    }

    // Looking.

    /// The counts so far.
    pub fn stats(&self) -> &Stats {
        self.core.router.stats()
    }

    /// The agents that have names of their own, in order of arrival.
    pub fn agents(&self) -> Vec<AgentInfo> {
        self.snapshot().agents(usize::MAX)
    }

    /// The oldest `most` questions that are open.
    pub fn open_questions(&self, most: usize) -> Vec<OpenQuestion> {
        self.snapshot().open_questions(most)
    }

    /// The breakers that are open, or are waiting for a probe.
    pub fn open_breakers(&self) -> Vec<OpenBreaker> {
        self.snapshot().open_breakers()
    }

    /// The last 1,000 dead letters, oldest first.
    pub fn dead_letters(&self) -> Vec<DeadLetter> {
        self.observers.dead_letters().to_vec()
    }

    // Handles for the parts of this crate that do input and output.

    pub(crate) fn snapshot(&self) -> Snapshot<'_> {
        let Facilitator { core, interests, observers, cluster, .. } = self;
        let cluster = cluster.as_deref().map(|cluster| cluster as &dyn ClusterHooks);
        Snapshot { core, interests, observers, cluster }
    }

    /// `stem`, with this node's id if there are several, so that each node can have such a name.
    #[cfg(feature = "http")]
    pub(crate) fn own_name(&self, stem: &str) -> String {
        self.core.names.on_this_node(stem)
    }

    #[cfg(feature = "net")]
    pub(crate) fn transport(&mut self, connection: ConnectionId) -> transport::Transport<'_> {
        transport::Transport { facilitator: self, connection: connection.0 }
    }

    #[cfg(feature = "http")]
    pub(crate) fn memory(&mut self) -> transport::Memory<'_> {
        transport::Memory(self)
    }

    #[cfg(feature = "a2a")]
    pub(crate) fn gateway(&mut self, connection: ConnectionId) -> gateway::Gateway<'_> {
        gateway::Gateway(self.transport(connection))
    }

    #[cfg(feature = "net")]
    pub(crate) fn storage(&mut self) -> storage::Storage<'_> {
        storage::Storage(self)
    }

    #[cfg(feature = "cluster")]
    pub(crate) fn node(&mut self) -> node_protocol::Node<'_> {
        node_protocol::Node::new(self)
    }
}
