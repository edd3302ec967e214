//! The router: a state machine that routes each message, queues it, and matches it to its question.

mod judging;

use super::broadcasts::Broadcasts;
use super::channels::Channels;
use super::delivery::{Congestion, Delivery, Report};
use super::failure::BusError;
use super::inbox::{self, Selection};
use super::mail::{Capacity, Envelope, Lane, Mail, MailboxId};
use super::members::{AgentId, Location, Members};
#[cfg(feature = "cluster")]
use super::outbox::Outboxes;
#[cfg(feature = "store")]
use super::persistence::{CommitBatch, CommitResult, Page, Retention, Stored};
use super::persistence::{Journal, Persistence};
use super::policy::{Channel, ChannelId};
use super::questions::{
    Ask, Breakers, CalledOff, Correlation, Event, Match, Questions, counts_as_late,
};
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

    // Ending questions.

    /// Deals with the deadlines up to `now`, each as of its own time.
    pub fn advance(&mut self, now: Timestamp) {
        if let Some(runs) = &mut self.runs {
            runs.advance(&mut self.delivery, &mut self.questions, now);
        }
        self.questions.advance(&mut self.delivery, now);
    }

    /// When `advance` will next have something to do.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let due = self.questions.next_deadline();
        let Some(runs) = &self.runs else { return due };
        due.into_iter().chain(runs.referee().next_deadline()).min()
    }

    /// Whether it is worth calling `poll_event`.
    pub fn may_have_events(&self) -> bool {
        self.runs.is_some() || self.questions.has_events()
    }

    /// The next answer or ending that the router's owner has to act on.
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        if let Some(runs) = &mut self.runs {
            runs.end_failed(&mut self.delivery, &mut self.questions);
        }
        self.questions.poll_event()
    }

    /// Closes the questions that `agent` has asked, since it cannot hear their answers.
    pub fn abandon_questions(&mut self, agent: AgentId, now: Timestamp) {
        self.questions.abandon(&mut self.delivery, agent, usize::MAX, now);
    }

    /// As `abandon_questions`, for an agent that is leaving, but it stops after a short while. Returns whether there were any.
    #[cfg(feature = "net")]
    pub fn abandon_some_questions(&mut self, agent: AgentId, now: Timestamp) -> bool {
        const STEP_BYTES: usize = 512 << 10;
        let had_any = self.questions.abandon(&mut self.delivery, agent, STEP_BYTES, now);
        if !self.persistence().is_durable(agent) {
            // Most of these tombstones go when it has left, and that too is done in short steps.
            self.questions.trim_tombstones(agent);
        }
        had_any
    }

    /// Ends what `message` from `owner` calls off, if anything: the part of `responder`, or else everyone's.
    pub fn call_off(
        &mut self,
        owner: AgentId,
        responder: Option<AgentId>,
        message: &Message,
        now: Timestamp,
    ) -> Vec<CalledOff> {
        self.questions.call_off(&mut self.delivery, (owner, responder), message, now)
    }

    /// Ends one responder's part in one question, because a reply of its own has not reached the asker.
    pub fn lose_reply(&mut self, question: Correlation, failure: Failure, now: Timestamp) {
        self.questions.lose_reply(&mut self.delivery, question, failure, now);
    }

    /// Ends one responder's part in one question, with `failure`.
    pub fn fail(&mut self, question: Correlation, failure: &Failure, now: Timestamp) {
        self.questions.fail(&mut self.delivery, question, failure, now);
    }

    /// Ends an agent's part in every question that it has been asked, with `failure`.
    pub fn fail_all_asked_of(&mut self, agent: AgentId, failure: &Failure, now: Timestamp) {
        for question in self.questions.asked_of(agent) {
            self.fail(question, failure, now);
        }
    }

    /// Ends every open question, with `failure` for each responder that has not finished.
    pub fn fail_all(&mut self, failure: &Failure, now: Timestamp) {
        self.questions.fail_all(&mut self.delivery, failure, now);
    }

    /// Lets agents that are still unknown answer the question that `asker` has just asked. All that
    /// came `after` an agent count as unknown, if one is given.
    pub fn admit_newcomers(&mut self, asker: AgentId, label: &str, after: Option<AgentId>) {
        let watermark = after.unwrap_or(self.delivery.members.watermark());
        self.questions.admit_newcomers(asker, label, watermark);
    }

    /// Notes that `agent` has been given a question which another node keeps. It `is_new` if it is
    /// the message that was sent last.
    #[cfg(feature = "cluster")]
    pub fn expect_answer(
        &mut self,
        ask: Ask<T>,
        question: &Message,
        (agent, tickets): (AgentId, &[(AgentId, super::Ticket)]),
        is_new: bool,
        now: Timestamp,
    ) {
        self.questions.open_forwarded(&mut self.delivery, ask, question, (agent, tickets), now);
        if is_new && let Some(runs) = &self.runs {
            self.questions.tie_to_runs(runs.played());
        }
    }

    /// Notes that `node` keeps a record of this part, and so has to be told when its question ends.
    #[cfg(feature = "cluster")]
    pub fn note_record(&mut self, part: Correlation, node: super::NodeId) {
        self.questions.note_record(part, node);
    }

    /// The records that other nodes may still keep of questions that have ended here.
    #[cfg(feature = "cluster")]
    pub fn take_stale_records(&mut self) -> Vec<(super::NodeId, super::RecordKey)> {
        self.questions.take_stale_records()
    }

    /// Closes this node's record of a question that has ended on its asker's node.
    #[cfg(feature = "cluster")]
    pub fn close_record(&mut self, part: Correlation, is_late: bool, now: Timestamp) {
        self.questions.close_record(&mut self.delivery, part, is_late, now);
    }

    /// Keeps from `agent` the stored mail with this delivery number, which another node is deleting.
    #[cfg(feature = "cluster")]
    pub fn hold_back(&mut self, agent: AgentId, delivery: u64) {
        self.delivery.hold_back(agent, delivery);
    }

    // Setting up and tearing down.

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

    // The exchange with a store.

    /// Takes over what a store holds, and journals every change from now on. The caller has added
    /// the stored agents as members, and restores their interests.
    #[cfg(feature = "store")]
    pub fn attach_store(&mut self, stored: Stored, retention: Retention, store: &std::task::Waker) {
        let Delivery { members, channels, persistence, .. } = &mut self.delivery;
        persistence.attach(&stored, retention, store, members);
        channels.set_history_lengths(&retention);
        for record in stored.records {
            channels.restore(
                record,
                |name| members.find(name).is_some(),
                persistence.journal_mut(),
            );
        }
    }

    /// The next changes to commit, and pages to read. Only one batch may be under way.
    #[cfg(feature = "store")]
    pub fn poll_batch(&mut self) -> Option<CommitBatch> {
        self.delivery.persistence.poll_batch(&self.delivery.mail)
    }

    /// Takes note of how a commit went. Its pages are handed out separately.
    #[cfg(feature = "store")]
    pub fn handle_commit(&mut self, result: &CommitResult) {
        self.delivery.handle_commit(result);
    }

    /// Takes the size of every agent's mail in a store that other nodes write to, and its limits.
    #[cfg(feature = "cluster")]
    pub fn note_usage(
        &mut self,
        backlogs: &std::collections::HashMap<Name, super::Backlog>,
        retention: Retention,
    ) {
        self.delivery.persistence.note_usage(backlogs, retention, &self.delivery.members);
    }

    /// Puts a page of stored mail in its reader's mailbox. Returns the reader, unless it has left.
    #[cfg(feature = "store")]
    pub fn hand_out(&mut self, mut page: Page, now: Timestamp) -> Option<AgentId> {
        self.persistence_mut().readers_mut().drop_withdrawn(&mut page);
        let (agent, mailbox, notices) = self.persistence_mut().readers_mut().handle_page(&page)?;
        for message in page.messages {
            self.persistence_mut().readers_mut().note_handed_out(agent, &message);
            let channel = self.route(&message).channel.carrier(&message);
            self.delivery.push(mailbox, Lane::ByPriority, message, channel, now);
        }
        for notice in notices {
            self.delivery.push(mailbox, Lane::Last, notice, ChannelId::HIERARCHICAL, now);
        }
        Some(agent)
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
