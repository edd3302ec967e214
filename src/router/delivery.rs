//! Puts one message where one agent will find it: in a mailbox, in the store, or in the outbox
//! for another node.

use smallvec::SmallVec;

use super::broadcasts::Broadcasts;
use super::channels::Channels;
use super::mail::{Capacity, Lane, Mail, MailboxId};
use super::members::{AgentId, Location, Members};
#[cfg(feature = "cluster")]
use super::outbox::{Addressee, Outboxes, Recall};
use super::persistence::Persistence;
use super::policy::ChannelId;
use super::stats::Stats;
use super::target::Amendment;
use crate::conversation::Failure;
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// What became of a message.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub delivered: SmallVec<[AgentId; 2]>,
    pub refused: Vec<(AgentId, Failure)>,
    /// Whether it was taken as a reply to an open question.
    pub is_answer: bool,
    /// Whether it went to a broker, who passes on answers but not questions.
    pub(super) is_relayed: bool,
    /// The reply as its asker got it, if the responder had been given another label.
    pub restored: Option<Message>,
    /// Where each copy was put, if it is a question that this router does not keep.
    pub tickets: Vec<(AgentId, Ticket)>,
}

impl Report {
    #[inline(always)]
    pub(super) fn note(&mut self, agent: AgentId, outcome: Result<(), Failure>) {
        match outcome {
            Ok(()) => self.delivered.push(agent),
            Err(failure) => self.refused.push((agent, failure)),
        }
    }
}

/// Where a message has been put, so that it can be withdrawn while it waits there.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ticket {
    /// In its receiver's mailbox, with this serial number.
    Mailbox(u64),
    /// In the store, posted under this number.
    Store(u64),
    /// On its way to another node, in the item with this serial number.
    #[cfg(feature = "cluster")]
    Outbox(super::members::NodeId, u64),
    /// Nowhere that it can be withdrawn from, but this node keeps a record of the question.
    #[cfg(feature = "cluster")]
    Record(super::members::NodeId),
}

/// A receiver that was given mail although it is full. The sender should slow down.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Congestion {
    pub receiver: Location,
    /// When the receiver stops accepting mail, unless it has drained by then.
    pub until: Timestamp,
}

/// One recipient's copy of a message.
#[inline(always)]
fn copy(message: &Message, amendment: Option<&Amendment>, now: Timestamp) -> Message {
    amendment.map_or_else(|| message.clone(), |own| own.apply(message, now))
}

/// The agents, and all the places where their mail waits.
pub(super) struct Delivery {
    pub members: Members,
    pub channels: Channels,
    pub mail: Mail,
    pub broadcasts: Broadcasts,
    pub persistence: Persistence,
    #[cfg(feature = "cluster")]
    pub outboxes: Outboxes,
    /// Set while mail from another node is delivered. Such mail goes to no further node.
    #[cfg(feature = "cluster")]
    pub is_last_hop: bool,
    pub stats: Stats,
    congestion: Option<Congestion>,
}

impl Delivery {
    pub fn new(capacity: Capacity, max_broadcasts: usize) -> Self {
        let channels = Channels::default();
        let mut stats = Stats::default();
        for name in channels.names() {
            stats.add_channel(name);
        }
        Delivery {
            members: Members::default(),
            channels,
            mail: Mail::new(capacity),
            broadcasts: Broadcasts::new(max_broadcasts),
            persistence: Persistence::default(),
            #[cfg(feature = "cluster")]
            outboxes: Outboxes::new(capacity.grace.unwrap_or_default()),
            #[cfg(feature = "cluster")]
            is_last_hop: false,
            stats,
            congestion: None,
        }
    }

    /// Returns where `agent` is, if the channel lets `message` go to it.
    pub fn admit(
        &self,
        agent: AgentId,
        message: &Message,
        channel: ChannelId,
    ) -> Result<Location, Failure> {
        let member = self.members.get(agent).ok_or(Failure::UnknownAgent)?;
        let admitted = self.channels.admit(channel, message, Some(member.as_recipient()));
        admitted.map(|()| member.location).map_err(Failure::NotAuthorized)
    }

    /// Gives `message` to one agent, if the channel allows that and there is room.
    pub fn post(
        &mut self,
        agent: AgentId,
        message: &Message,
        amendment: Option<&Amendment>,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<Ticket, Failure> {
        let location = self.admit(agent, message, channel)?;
        let ticket = match location {
            Location::Local(mailbox) if !self.persistence.is_durable(agent) => {
                let copy = copy(message, amendment, now);
                if !self.mail.has_room(mailbox, &copy, false, now) {
                    return Err(Failure::MailboxFull);
                }
                self.push(mailbox, Lane::ByPriority, copy, channel, now);
                Ticket::Mailbox(self.mail.last_serial())
            }
            _ => self.post_elsewhere(agent, location, message, amendment, now)?,
        };
        if let Some(member) = self.members.get(agent) {
            self.channels.note_delivery(channel, message, member.as_recipient());
        }
        Ok(ticket)
    }

    /// Whether a store or a link is the cause of `failure`, and `agent` is not. `tickets` are those of
    /// the mail that it was sent.
    pub fn is_at_fault(&self, agent: AgentId, tickets: &[Ticket], failure: &Failure) -> bool {
        #[cfg(feature = "cluster")]
        if let Some(Location::Remote(node)) = self.members.location(agent)
            && !self.outboxes.is_up(node)
        {
            return true;
        }
        if let Some(Ticket::Store(number)) = tickets.first()
            && self.persistence.is_storing(*number)
        {
            return true;
        }
        self.persistence.is_durable(agent) && matches!(failure, Failure::SendFailed(_))
    }

    /// Takes back the question that `asker` put to `agent` under `label`, if that has not read it yet.
    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub fn withdraw(&mut self, agent: AgentId, ticket: Ticket, (asker, label): (AgentId, &Name)) {
        let name = self.members.name(agent);
        match ticket {
            Ticket::Mailbox(serial) => {
                if let Some(mailbox) = self.members.mailbox(agent) {
                    self.mail.withdraw(mailbox, serial);
                }
            }
            Ticket::Store(number) => {
                if let Some(delivery) = self.persistence.withdraw(name, number) {
                    self.hold_back(agent, delivery);
                }
            }
            #[cfg(feature = "cluster")]
            Ticket::Outbox(node, serial) => {
                if !self.outboxes.withdraw(node, serial, &name) {
                    let [agent, asker, label] =
                        [&name, &self.members.name(asker), label].map(Name::to_string);
                    self.outboxes.recall(node, Recall::Sent { agent, asker, label, serial });
                }
            }
            #[cfg(feature = "cluster")]
            Ticket::Record(_) => {}
        }
    }

    /// Keeps from `agent` stored mail that is being deleted, and may have been read back already.
    pub fn hold_back(&mut self, agent: AgentId, delivery: u64) {
        #[cfg(feature = "cluster")]
        if let Some(Location::Remote(node)) = self.members.location(agent) {
            let agent = self.members.name(agent).to_string();
            return self.outboxes.recall(node, Recall::Stored { agent, delivery });
        }
        self.persistence.readers_mut().withdraw(agent, delivery, &mut self.mail);
    }

    #[cfg(feature = "store")]
    pub fn handle_commit(&mut self, result: &super::persistence::CommitResult) {
        self.persistence.handle_commit(result, &self.members);
        #[cfg(feature = "cluster")]
        while let Some((name, delivery)) = self.persistence.poll_withdrawn() {
            if let Some(agent) = self.members.find(name.as_str()) {
                self.hold_back(agent, delivery);
            }
        }
    }

    /// Gives `message` to an agent that is on another node, or whose mail is stored.
    #[inline(never)]
    fn post_elsewhere(
        &mut self,
        agent: AgentId,
        location: Location,
        message: &Message,
        amendment: Option<&Amendment>,
        now: Timestamp,
    ) -> Result<Ticket, Failure> {
        match location {
            #[cfg(feature = "cluster")]
            Location::Remote(node) if !(self.is_last_hop && self.persistence.is_durable(agent)) => {
                let to = Addressee::new(self.members.name(agent), amendment);
                let until = self.outboxes.post(node, agent, to, message, now)?;
                self.note_congestion(location, until);
                Ok(Ticket::Outbox(node, self.outboxes.back_serial(node)))
            }
            _ if self.persistence.is_durable(agent) => {
                // The store takes the journal only between messages, so one message's copies are all held at once.
                let held = self.persistence.journal().bytes() + message.weight();
                if amendment.is_some() && !self.mail.can_afford(None, held) {
                    return Err(Failure::MailboxFull);
                }
                let (name, number) = (self.members.name(agent), self.persistence.next_number());
                self.persistence.post(agent, name, copy(message, amendment, now))?;
                Ok(Ticket::Store(number))
            }
            _ => Err(Failure::MailboxFull),
        }
    }

    /// Sends a notice from the router's owner. It is never refused, and overtakes no earlier mail.
    #[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
    pub fn notify(&mut self, to: Location, name: &Name, notice: Message, now: Timestamp) {
        match to {
            Location::Local(mailbox) => {
                self.push(mailbox, Lane::Last, notice, ChannelId::HIERARCHICAL, now);
            }
            Location::Away => {}
            #[cfg(feature = "cluster")]
            Location::Remote(node) => {
                self.outboxes.push_mail(node, Addressee::new(name.clone(), None), notice);
            }
        }
    }

    /// Adds a message to a mailbox, whether or not there is room.
    pub fn push(
        &mut self,
        mailbox: MailboxId,
        lane: Lane,
        message: Message,
        channel: ChannelId,
        now: Timestamp,
    ) {
        let until = self.mail.push(mailbox, lane, message, channel, now);
        self.note_congestion(Location::Local(mailbox), until);
    }

    fn note_congestion(&mut self, receiver: Location, until: Option<Timestamp>) {
        if let Some(until) = until {
            self.congestion = Some(Congestion { receiver, until });
        }
    }

    /// The last congestion that was met since the previous call.
    pub fn take_congestion(&mut self) -> Option<Congestion> {
        self.congestion.take()
    }

    /// Takes a mailbox's messages in order of urgency, for as long as `is_wanted` says.
    #[cfg(feature = "net")]
    pub fn take_while(
        &mut self,
        mailbox: MailboxId,
        is_wanted: impl FnMut(&Message) -> bool,
    ) -> Vec<Message> {
        const USUAL_BATCH: usize = 512;
        let mut taken = Vec::with_capacity(self.mail.messages_in(mailbox).min(USUAL_BATCH));
        self.mail.pop_while(mailbox, is_wanted, |envelope| {
            self.stats.count(&envelope.message, envelope.channel, |counts| &mut counts.received);
            taken.push(envelope.message);
        });
        self.persistence.readers_mut().refill(mailbox, &self.mail);
        taken
    }

    /// Counts a message that a reader has taken, and asks the store for more if that is due.
    pub fn note_taken(&mut self, mailbox: MailboxId, message: &Message, channel: ChannelId) {
        self.persistence.readers_mut().refill(mailbox, &self.mail);
        self.stats.count(message, channel, |counts| &mut counts.received);
    }
}
