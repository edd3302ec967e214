//! The router: a state machine that routes each message, queues it, and matches it to its question.

mod ending;
mod judging;
#[cfg(feature = "cluster")]
mod nodes;
#[cfg(feature = "store")]
mod storing;

use super::broadcasts::Broadcasts;
use super::channels::Channels;
use super::delivery::{Congestion, Delivery, Report};
use super::failure::BusError;
use super::inbox::{self, Selection};
use super::mail::{Capacity, Envelope, Lane, Mail, MailboxId};
use super::members::{AgentId, Location, Members};
#[cfg(feature = "cluster")]
use super::outbox::Outboxes;
use super::persistence::{Journal, Persistence};
use super::policy::{Channel, ChannelId};
use super::questions::{Ask, Breakers, Correlation, Match, Questions, counts_as_late};
use super::routing::{Route, Rules};
use super::runs::Runs;
use super::settings::BreakerSettings;
use super::stats::Stats;
use super::target::{Target, Targets};
use crate::conversation::{Failure, asks_everyone};
use crate::filter::{Filter, FilterIndex, Groups};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

/// One subscription or advert: its agent, and a number that tells that agent's interests apart.
pub(crate) type Interest = (AgentId, u64);

/// Whom a message with no recipient is for.
pub(crate) enum Reach {
    /// The other participants of its conversation.
    Participants(Targets),
    /// The members of the group that its `group_id` names.
    Group(String),
    /// Everyone who may know the answer.
    Round,
    /// Every agent.
    Everyone,
    /// Those who have subscribed to it.
    Subscribers,
}

/// A message, with its audience made explicit.
pub(crate) struct Dispatch<'a, T> {
    pub message: &'a Message,
    pub channel: ChannelId,
    /// `None` is everyone, including readers who have not yet been seen.
    pub targets: Option<&'a [Target]>,
    /// The open question that it answers.
    pub answers: Option<Correlation>,
    /// How to keep track of it, if it is a question itself. It is boxed because it is often moved.
    pub ask: Option<Box<Ask<T>>>,
    /// Whether it has been held to the declarations already, here or on another node.
    pub is_judged: bool,
}

impl<'a, T> Dispatch<'a, T> {
    /// A message that is neither a question nor a reply.
    pub fn to(targets: &'a [Target], message: &'a Message, channel: ChannelId) -> Self {
        Dispatch {
            message,
            channel,
            targets: Some(targets),
            answers: None,
            ask: None,
            is_judged: false,
        }
    }
}

/// `T` is what the router's owner keeps with each question, and gets back when the question ends.
pub(crate) struct Router<T> {
    delivery: Delivery,
    questions: Questions<T>,
    /// Set once anything is declared.
    runs: Option<Box<Runs>>,
    total_bytes: usize,
    rules: Rules,
    subscriptions: FilterIndex<Interest>,
    /// The buffer that `subscribers` returns, kept to save an allocation for each message.
    matches: Vec<(u64, Interest)>,
}

impl<T: Clone> Router<T> {
    pub fn new(capacity: Capacity, max_broadcasts: usize, breaker: BreakerSettings) -> Self {
        Router {
            delivery: Delivery::new(capacity, max_broadcasts),
            questions: Questions::new(breaker, capacity.questions),
            runs: None,
            total_bytes: capacity.total_bytes,
            rules: Rules::default(),
            subscriptions: FilterIndex::default(),
            matches: Vec::new(),
        }
    }

    // Sending: choose the channel and the audience, find the question that is answered, deliver.

    /// The channel that carries `message`, and the reason.
    pub fn route(&self, message: &Message) -> Route {
        self.rules.route(message, &self.delivery.channels)
    }

    /// Whom `message`, which has no recipient, is for.
    pub fn reach(&self, message: &Message, channel: ChannelId, is_reply: bool) -> Reach {
        if channel == ChannelId::COLLABORATION
            && let Some(conversation) = message.conversation()
        {
            return Reach::Participants(self.other_participants(conversation, message.sender()));
        }
        if let Some(group) = message.group() {
            return Reach::Group(group);
        }
        let is_published = channel == ChannelId::PUBSUB && message.topic().is_some();
        match message.stated_verb() {
            Some(_) if asks_everyone(message) => Reach::Round,
            None if message.is_broadcast() && !is_reply && !is_published => Reach::Everyone,
            _ => Reach::Subscribers,
        }
    }

    fn other_participants(&self, conversation: &str, sender: &str) -> Targets {
        let participants = self.channels().collaboration.participants(conversation, sender);
        let others = participants.into_iter().flatten().filter(|name| **name != sender);
        others.filter_map(|name| self.members().find(name.as_str())).map(Target::from).collect()
    }

    /// A conversation as a group: all who have joined it but `sender`. Returns `None` if nobody has.
    pub fn fellow_participants(&self, conversation: &str, sender: &str) -> Option<Targets> {
        let all = self.channels().collaboration.members(conversation)?;
        let others = all.iter().filter(|name| **name != sender);
        Some(
            others
                .filter_map(|name| self.members().find(name.as_str()))
                .map(Target::from)
                .collect(),
        )
    }

    /// The subscriptions that `message` matches, sorted by agent.
    pub fn subscribers(&mut self, message: &Message, groups: &Groups<'_>) -> &[(u64, Interest)] {
        self.subscriptions.find_unsorted(message, groups, &mut self.matches);
        self.matches.sort_unstable_by_key(|&(since, (agent, _))| (agent, since));
        &self.matches
    }

    /// Finds the question that `message` from `responder` answers. `asker` is the message's
    /// recipient, if it has one.
    pub fn correlate(
        &mut self,
        responder: AgentId,
        asker: Option<AgentId>,
        message: &Message,
        now: Timestamp,
    ) -> Match {
        if let Some(runs) = &mut self.runs {
            runs.set_time(now);
        }
        let found = self.questions.correlate(&mut self.delivery, responder, asker, message, now);
        if matches!(found, Match::Late) && self.goes_on_with_run(message, asker) {
            // It is delivered after all, as an ordinary message.
            self.delivery.stats.late_replies -= u64::from(counts_as_late(message));
            return Match::None;
        }
        found
    }

    /// Delivers a message. An error means that nothing happened.
    #[inline(always)]
    pub fn send(&mut self, dispatch: Dispatch<'_, T>, now: Timestamp) -> Result<Report, Failure> {
        if let Some(runs) = &mut self.runs {
            runs.forget_moves();
            runs.set_time(now);
            if !dispatch.is_judged && runs.may_concern(dispatch.message) {
                return self.judge_and_send(dispatch, now);
            }
        }
        self.deliver(dispatch, Report::default(), now)
    }

    /// As `send`, for mail from another node. If a durable receiver has moved on, its copy is stored.
    #[cfg(feature = "cluster")]
    pub fn send_from_node(
        &mut self,
        dispatch: Dispatch<'_, T>,
        now: Timestamp,
    ) -> Result<Report, Failure> {
        self.delivery.is_last_hop = true;
        let report = self.send(dispatch, now);
        self.delivery.is_last_hop = false;
        report
    }

    /// As `send`, once it is known who may get the message. `report` has those who may not.
    fn deliver(
        &mut self,
        dispatch: Dispatch<'_, T>,
        mut report: Report,
        now: Timestamp,
    ) -> Result<Report, Failure> {
        let Dispatch { message, channel, targets, answers, ask, .. } = dispatch;
        let carrier = channel.carrier(message);
        if let Err(failure) =
            self.admit(message, carrier, ask.as_deref(), targets.map_or(0, <[_]>::len), now)
        {
            self.count_refusal(message, channel);
            return Err(failure);
        }
        let delivery = &mut self.delivery;
        let restored = self.questions.restore_label(&delivery.members, answers, message);
        let message = restored.as_ref().unwrap_or(message);
        report.restored.clone_from(&restored);
        if let Some(question) = answers {
            self.questions.handle_reply(delivery, question, (message, carrier), now, &mut report);
        }
        let asker = answers.map(|question| question.asker);
        let others =
            targets.unwrap_or_default().iter().filter(|target| Some(target.agent) != asker);
        let is_question = ask.is_some();
        report.delivered.reserve(targets.map_or(0, <[_]>::len));
        match ask {
            Some(ask) => {
                self.questions.open(delivery, ask, (message, carrier), others, now, &mut report);
            }
            None => {
                // Other nodes' questions come as KQML. Asking any other message would convert it.
                let needs_tickets = message.born_as_kqml().is_some() && message.is_question();
                for Target { agent, amendment } in others {
                    let posted = delivery.post(*agent, message, amendment.as_deref(), carrier, now);
                    if let (Ok(ticket), true) = (&posted, needs_tickets) {
                        report.tickets.push((*agent, *ticket));
                    }
                    report.note(*agent, posted.map(drop));
                }
            }
        }
        if targets.is_none() {
            let serial = delivery.mail.next_serial();
            let message = message.clone();
            delivery.broadcasts.push(Envelope {
                serial,
                channel: carrier,
                message,
                share: None,
                is_withdrawn: false,
            });
        } else if report.delivered.is_empty() && !report.is_answer {
            if !report.refused.is_empty() {
                self.count_refusal(message, channel);
                return Ok(report);
            }
            if !is_question {
                delivery.stats.unwanted += 1;
            }
        }
        let journal = delivery.persistence.journal_mut();
        delivery.channels.record(carrier, message, now, journal);
        if carrier != channel {
            delivery.channels.record(channel, message, now, journal);
        }
        self.count_handled(message, channel);
        Ok(report)
    }

    fn admit(
        &mut self,
        message: &Message,
        channel: ChannelId,
        ask: Option<&Ask<T>>,
        responders: usize,
        now: Timestamp,
    ) -> Result<(), Failure> {
        self.channels().admit(channel, message, None).map_err(Failure::NotAuthorized)?;
        ask.map_or(Ok(()), |ask| {
            self.questions.check_room(&mut self.delivery, ask, (message, responders), now)
        })
    }

    /// Counts a message that was refused before it could be sent.
    pub fn count_refusal(&mut self, message: &Message, channel: ChannelId) {
        self.delivery.stats.count(message, channel, |counts| &mut counts.refused);
    }

    /// Counts a message that the router's owner dealt with itself.
    pub fn count_handled(&mut self, message: &Message, channel: ChannelId) {
        self.delivery.stats.count(message, channel, |counts| &mut counts.sent);
    }

    pub(crate) fn count_failed_callback(&mut self) {
        self.delivery.stats.failed_callbacks += 1;
    }

    /// The last full receiver that has been given mail since the previous call.
    pub fn take_congestion(&mut self) -> Option<Congestion> {
        self.delivery.take_congestion()
    }

    /// The number of the last item that was queued for another node.
    pub fn last_outbound(&self) -> u64 {
        #[cfg(feature = "cluster")]
        return self.delivery.outboxes.last_serial();
        #[cfg(not(feature = "cluster"))]
        0
    }

    /// Whether a receiver that has been reported as congested still is.
    #[cfg(feature = "net")]
    pub fn is_congested(&self, receiver: Location) -> bool {
        match receiver {
            Location::Local(mailbox) => self.mail().is_full(mailbox),
            Location::Away => false,
            #[cfg(feature = "cluster")]
            Location::Remote(node) => self.outboxes().is_congested(node),
        }
    }

    // Notices: messages from the router's owner, which are never refused for lack of room.

    /// Sends a notice that overtakes no mail which is already in the receiver's mailbox.
    pub fn notify(&mut self, to: Location, name: &Name, notice: Message, now: Timestamp) {
        self.delivery.notify(to, name, notice, now);
    }

    /// Sends a notice that no later mail overtakes.
    pub fn notify_first(&mut self, mailbox: MailboxId, notice: Message, now: Timestamp) {
        self.delivery.push(mailbox, Lane::First, notice, ChannelId::HIERARCHICAL, now);
    }

    /// As `notify`, but the notice also waits for mail that is on its way to `agent` through the store.
    pub fn notify_after_stored_mail(&mut self, agent: AgentId, notice: Message, now: Timestamp) {
        if let Some(notice) = self.persistence_mut().readers_mut().queue_notice(agent, notice)
            && let Some(mailbox) = self.members().mailbox(agent)
        {
            self.delivery.push(mailbox, Lane::Last, notice, ChannelId::HIERARCHICAL, now);
        }
    }

    // Receiving.

    /// Takes the most urgent message from a mailbox, without regard to broadcasts.
    pub fn take_mail(&mut self, mailbox: MailboxId) -> Option<Message> {
        let Envelope { message, channel, .. } = self.delivery.mail.pop(mailbox)?;
        self.delivery.note_taken(mailbox, &message, channel);
        Some(message)
    }

    /// As `take_mail`, for as long as `is_wanted` says.
    #[cfg(feature = "net")]
    pub fn take_mail_while(
        &mut self,
        mailbox: MailboxId,
        is_wanted: impl FnMut(&Message) -> bool,
    ) -> Vec<Message> {
        self.delivery.take_while(mailbox, is_wanted)
    }

    pub(crate) fn receive(&mut self, agent: AgentId, selection: Selection<'_>) -> Option<Message> {
        inbox::receive(&mut self.delivery, agent, selection)
    }

    pub(crate) fn pending(&self, agent: AgentId, selection: Selection<'_>) -> Vec<Message> {
        inbox::pending(&self.delivery, agent, selection)
    }

    // Setting up and tearing down.

    /// Sets this router's substitute labels apart from those of any with another `seed`.
    #[cfg(feature = "net")]
    pub fn seed_labels(&mut self, seed: impl std::hash::Hash) {
        self.questions.seed_labels(seed);
    }

    pub fn add_rule(&mut self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.rules.add(filter, channel, &self.delivery.channels)
    }

    pub(crate) fn add_channel(
        &mut self,
        name: &str,
        channel: Box<dyn Channel>,
    ) -> Result<(), BusError> {
        self.delivery.channels.add(name, channel)?;
        self.delivery.stats.add_channel(name);
        Ok(())
    }

    pub fn subscribe(&mut self, filter: &Filter, interest: Interest) {
        self.subscriptions.insert(filter, interest);
    }

    pub fn unsubscribe(&mut self, filter: &Filter, interest: Interest) {
        self.subscriptions.remove(filter, interest);
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.subscriptions.is_empty()
    }

    /// Makes a local agent durable if it is not, and starts handing out its unconfirmed mail.
    pub fn open_durable(&mut self, id: AgentId, token: Option<String>, groups: Option<Vec<Name>>) {
        if let Some(member) = self.delivery.members.get(id) {
            self.delivery.persistence.open(id, member, token, groups);
        }
    }

    /// Frees an agent's name, and ends its questions. Its subscriptions and its mailbox are the
    /// caller's to remove.
    pub fn remove_member(&mut self, id: AgentId, now: Timestamp) {
        self.leave_runs(id, now);
        self.abandon_questions(id, now);
        self.fail_all_asked_of(id, &Failure::Disconnected, now);
        self.questions.forget(id);
        if let Some(member) = self.delivery.members.remove(id) {
            self.persistence_mut().delete(id, &member.name);
            let (channels, journal) = self.channels_mut();
            channels.collaboration.leave_all(member.name.as_str(), journal);
        }
    }

    /// Whether nothing is held for any agent. Histories and conversations outlive their agents.
    pub fn is_idle(&self) -> bool {
        self.mail().bytes() == self.runs().map_or(0, Runs::charged)
            && self.subscriptions.is_empty()
            && self.questions.is_empty()
    }

    // The parts. Each keeps its own fields consistent.

    pub fn members(&self) -> &Members {
        &self.delivery.members
    }

    pub fn members_mut(&mut self) -> &mut Members {
        &mut self.delivery.members
    }

    pub fn mail(&self) -> &Mail {
        &self.delivery.mail
    }

    pub fn mail_mut(&mut self) -> &mut Mail {
        &mut self.delivery.mail
    }

    pub fn channels(&self) -> &Channels {
        &self.delivery.channels
    }

    /// The channels, and the journal that a change to one of them is written in.
    pub fn channels_mut(&mut self) -> (&mut Channels, &mut Journal) {
        (&mut self.delivery.channels, self.delivery.persistence.journal_mut())
    }

    pub(crate) fn broadcasts(&self) -> &Broadcasts {
        &self.delivery.broadcasts
    }

    pub fn questions(&self) -> &Questions<T> {
        &self.questions
    }

    pub fn breakers_mut(&mut self) -> &mut Breakers {
        self.questions.breakers_mut()
    }

    pub fn persistence(&self) -> &Persistence {
        &self.delivery.persistence
    }

    pub fn persistence_mut(&mut self) -> &mut Persistence {
        &mut self.delivery.persistence
    }

    #[cfg(feature = "cluster")]
    pub fn outboxes(&self) -> &Outboxes {
        &self.delivery.outboxes
    }

    #[cfg(feature = "cluster")]
    pub fn outboxes_mut(&mut self) -> &mut Outboxes {
        &mut self.delivery.outboxes
    }

    pub fn stats(&self) -> &Stats {
        &self.delivery.stats
    }
}
