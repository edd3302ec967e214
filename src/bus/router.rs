//! The one router: a state machine that owns the channels, mailboxes and open requests.

mod receiving;
mod target;

use indexmap::IndexMap;

use super::broadcasts::{Broadcasts, Cursor};
use super::channels::Channels;
use super::durable::Durables;
use super::mail::{Envelope, Mail};
use super::outbox::Outboxes;
use super::requests::Requests;
use super::routing::Rules;
use super::table::{Keys, Table, key};
use super::{
    Ask, BreakerSettings, BusError, Capacity, Channel, ChannelId, Correlation, Failure, MailboxId,
    Recipient, RequestId, Route, Stats,
};
use crate::filter::{Filter, FilterIndex};
use crate::message::{Level, Message, Timestamp};
use crate::syntax::{Caseless, Name};

pub(super) use receiving::Selection;
pub(crate) use target::Amendment;
pub(crate) use target::Target;

key! {
    /// An agent, for as long as it holds its name.
    AgentId
}

#[derive(Debug)]
pub(crate) struct Member {
    pub name: Name,
    pub mailbox: MailboxId,
    pub level: Option<Level>,
    /// Whether it can be asked. Mail waits for it either way.
    pub is_present: bool,
    pub(super) cursor: Option<Box<Cursor>>,
}

impl Member {
    #[inline]
    fn as_recipient(&self) -> Recipient<'_> {
        Recipient { name: self.name.as_str(), level: self.level.unwrap_or(Level::Operational) }
    }
}

/// An agent's interest in unaddressed mail, and a number that tells its interests apart.
pub(crate) type Interest = (AgentId, u64);

/// A message with its audience made explicit.
pub(crate) struct Dispatch<'a, T> {
    pub message: &'a Message,
    pub channel: ChannelId,
    /// `None` is everyone, readers who have not yet been seen included.
    pub targets: Option<&'a [Target]>,
    /// The open question that it answers.
    pub tie: Option<Correlation>,
    /// Set if it is a question itself.
    pub ask: Option<Ask<T>>,
}

/// What became of a message.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub delivered: Vec<AgentId>,
    pub refused: Vec<(AgentId, Failure)>,
    pub request: Option<RequestId>,
    /// Whether it settled, or added to, the question that it was tied to.
    pub answered: bool,
    /// Whether it went to a broker, who passes on answers but not questions.
    pub(super) is_relayed: bool,
}

impl Report {
    #[inline]
    pub fn clear(&mut self) {
        self.delivered.clear();
        self.refused.clear();
        (self.request, self.answered, self.is_relayed) = (None, false, false);
    }
}

/// `T` is what the router's owner wants to be told when a request ends.
pub(crate) struct Router<T> {
    pub channels: Channels,
    pub mail: Mail,
    pub durables: Durables,
    pub outboxes: Outboxes,
    pub interests: FilterIndex<Interest>,
    pub(super) requests: Requests<T>,
    pub(super) stats: Stats,
    pub(super) broadcasts: Broadcasts,
    rules: Rules,
    keys: Keys,
    members: Table<AgentId, Member>,
    by_name: IndexMap<Name, AgentId>,
}

impl<T: Clone> Router<T> {
    /// There must never be this many agents or mailboxes.
    pub const MAX_MEMBERS: usize = Keys::MAX_LIVE - 1;

    pub fn new(capacity: Capacity, max_broadcasts: usize, breaker: BreakerSettings) -> Self {
        let (channels, mut stats) = (Channels::default(), Stats::default());
        channels.names().for_each(|name| stats.add_channel(name));
        Router {
            channels,
            mail: Mail::new(capacity),
            durables: Durables::default(),
            outboxes: Outboxes::default(),
            interests: FilterIndex::default(),
            requests: Requests::new(breaker),
            stats,
            broadcasts: Broadcasts::new(max_broadcasts),
            rules: Rules::default(),
            keys: Keys::default(),
            members: Table::default(),
            by_name: IndexMap::new(),
        }
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.rules.add(filter, channel, &self.channels)
    }

    pub(super) fn add_channel(
        &mut self,
        name: &str,
        channel: Box<dyn Channel>,
    ) -> Result<(), BusError> {
        self.channels.add(name, channel)?;
        self.stats.add_channel(name);
        Ok(())
    }

    #[inline]
    pub fn route(&self, message: &Message) -> Route {
        self.rules.route(message, &self.channels)
    }

    /// `name` must be free.
    pub fn add_member(&mut self, name: Name, mailbox: MailboxId) -> AgentId {
        let id = self.keys.take();
        self.by_name.insert(name.clone(), id);
        self.members
            .insert(id, Member { name, mailbox, level: None, is_present: true, cursor: None });
        id
    }

    /// Frees the name. Its interests and its mailbox are the caller's to remove.
    pub fn remove_member(&mut self, id: AgentId, now: Timestamp) {
        self.depart(id, Failure::Disconnected, now);
        self.requests.forget(id);
        self.forget_durable(id);
        if let Some(member) = self.members.remove(id) {
            self.keys.give_back(id);
            self.by_name.swap_remove(&member.name);
            self.channels.collaboration.leave_all(member.name.as_str());
        }
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<AgentId> {
        self.by_name.get(&Caseless(name)).copied()
    }

    #[inline]
    pub fn member(&self, id: AgentId) -> Option<&Member> {
        self.members.get(id)
    }

    pub fn member_mut(&mut self, id: AgentId) -> Option<&mut Member> {
        self.members.get_mut(id)
    }

    pub fn name(&self, id: AgentId) -> Name {
        self.member(id).map(|member| member.name.clone()).unwrap_or_default()
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// Whether nothing is held for any agent. Histories and conversations outlive them.
    pub fn is_idle(&self) -> bool {
        self.mail.bytes() == 0 && self.interests.is_empty() && self.requests.is_empty()
    }

    /// In order of arrival.
    pub fn members(&self) -> Vec<(AgentId, &Member)> {
        self.members.by_age()
    }

    /// An id that sorts between the agents so far and those to come.
    pub fn watermark(&self) -> AgentId {
        self.keys.watermark()
    }

    /// The other participants, if `message` goes to a conversation on `channel`.
    pub fn conversation_audience(
        &self,
        message: &Message,
        channel: ChannelId,
    ) -> Option<Vec<Target>> {
        let conversation =
            message.conversation().filter(|_| channel == ChannelId::COLLABORATION)?;
        let participants = self.channels.collaboration.participants(conversation, message.sender());
        let others = participants.into_iter().flatten().filter(|name| **name != message.sender());
        Some(others.filter_map(|name| Some(self.find(name.as_str())?.into())).collect())
    }

    /// Counts a message that was refused before it could be sent.
    pub fn count_refusal(&mut self, message: &Message, channel: ChannelId) {
        self.stats.count(message, channel, |counts| &mut counts.refused);
    }

    /// Counts a message that the router's owner dealt with itself.
    pub fn count_handled(&mut self, message: &Message, channel: ChannelId) {
        self.stats.count(message, channel, |counts| &mut counts.sent);
    }

    /// Delivers a message. An error means that nothing happened; otherwise `report` says what did.
    #[inline]
    pub fn send(
        &mut self,
        dispatch: Dispatch<'_, T>,
        now: Timestamp,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let Dispatch { message, channel, targets, tie, ask } = dispatch;
        report.clear();
        let carrier = channel.carrier(message);
        let admitted =
            self.channels.get(carrier).admit(message, None).map_err(Failure::NotAuthorized);
        if let Err(failure) = admitted.and_then(|()| self.check_quota(ask.as_ref(), message)) {
            self.count_refusal(message, channel);
            return Err(failure);
        }
        if let Some(tie) = tie {
            self.take_answer(tie, message, carrier, now, report);
        }
        let others = targets
            .unwrap_or_default()
            .iter()
            .filter(|target| tie.is_none_or(|tie| tie.asker != target.agent));
        match ask {
            Some(ask) => self.open_request(ask, message, carrier, others, now, report),
            None => others.for_each(|Target { agent, amendment }| {
                match self.post(*agent, message, amendment.as_deref(), carrier, now) {
                    Ok(()) => report.delivered.push(*agent),
                    Err(failure) => report.refused.push((*agent, failure)),
                }
            }),
        }
        if targets.is_none() {
            let serial = self.mail.next_serial();
            self.broadcasts.push(Envelope { serial, channel: carrier, message: message.clone() });
        } else if report.delivered.is_empty() && !report.answered {
            if !report.refused.is_empty() {
                self.count_refusal(message, channel);
                return Ok(());
            }
            self.stats.unwanted += u64::from(report.request.is_none());
        }
        self.channels.update(carrier, |policy| policy.record(message, now));
        if carrier != channel {
            self.channels.update(channel, |policy| policy.record(message, now));
        }
        self.count_handled(message, channel);
        Ok(())
    }

    /// The mailbox of `agent`, if the channel lets `message` go there.
    #[inline]
    pub(super) fn admit(
        &self,
        agent: AgentId,
        message: &Message,
        channel: ChannelId,
    ) -> Result<MailboxId, Failure> {
        let member = self.members.get(agent).ok_or(Failure::UnknownAgent)?;
        let admitted = self.channels.get(channel).admit(message, Some(member.as_recipient()));
        admitted.map(|()| member.mailbox).map_err(Failure::NotAuthorized)
    }

    /// Puts a message in one agent's mailbox.
    #[inline]
    pub(super) fn post(
        &mut self,
        agent: AgentId,
        message: &Message,
        amendment: Option<&Amendment>,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let mailbox = self.admit(agent, message, channel)?;
        let letter = || amendment.map_or_else(|| message.clone(), |own| own.apply(message, now));
        // Past the total, an empty mailbox may still share a message, but gets no copy of its own.
        if amendment.is_some() && self.mail.is_exhausted() {
            return Err(Failure::MailboxFull);
        } else if self.outboxes.is_remote(mailbox) {
            self.post_remotely(mailbox, agent, message, amendment, now)?;
        } else if self.durables.of(agent).is_some() {
            self.post_durably(agent, letter())?;
        } else if self.mail.has_room(mailbox, now) {
            self.mail.push(mailbox, letter(), channel, now);
        } else {
            return Err(Failure::MailboxFull);
        }
        if let Some(member) = self.members.get(agent) {
            self.channels
                .update(channel, |policy| policy.delivered(message, member.as_recipient()));
        }
        Ok(())
    }
}
