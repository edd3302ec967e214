//! What the bus's lock guards.

use std::collections::HashMap;
use std::sync::{Arc, Condvar};

use super::Clock;
use super::observers::{Observers, Watching};
use crate::bus::router::Member;
use crate::bus::{
    AgentId, BusError, Capacity, ChannelId, Dispatch, Ending, Event, Failure, Interest, Report,
    Router, Settings, Target,
};
use crate::filter::Filter;
use crate::message::{Level, Message, MessageType, Timestamp};
use crate::syntax::Name;

/// The number of a call that is waiting for answers.
pub(super) type Ticket = u64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Awaited {
    Mail(AgentId),
    Call(Ticket),
    Store,
}

#[derive(Default)]
pub(super) struct Call {
    pub answers: Vec<Message>,
    pub endings: Option<Vec<(Name, Ending)>>,
}

pub(super) struct State {
    pub router: Router<Ticket>,
    pub observers: Observers,
    pub sleepers: Vec<(Awaited, Arc<Condvar>)>,
    pub calls: HashMap<Ticket, Call>,
    pub tickets: Ticket,
    pub interests: HashMap<AgentId, HashMap<String, Filter>>,
    pub report: Report,
    targets: Vec<Target>,
    found: Vec<(u64, Interest)>,
    max_agents: usize,
}

impl State {
    pub fn new(settings: Settings) -> Self {
        let capacity = Capacity {
            messages: settings.max_mailbox,
            bytes: usize::MAX,
            total_bytes: usize::MAX,
            grace: None,
        };
        State {
            router: Router::new(capacity, settings.max_broadcasts, settings.breaker),
            observers: Observers::default(),
            sleepers: Vec::new(),
            calls: HashMap::new(),
            tickets: 0,
            interests: HashMap::new(),
            report: Report::default(),
            targets: Vec::new(),
            found: Vec::new(),
            max_agents: settings.max_agents.min(Router::<Ticket>::MAX_MEMBERS),
        }
    }

    /// The agent with this name, which need never have been seen.
    #[inline]
    pub fn mention(&mut self, name: &str) -> Result<AgentId, BusError> {
        self.router.find(name).map_or_else(|| self.add_absent(name), Ok)
    }

    fn add_absent(&mut self, name: &str) -> Result<AgentId, BusError> {
        if self.router.member_count() >= self.max_agents {
            self.forget_idle();
        }
        if self.router.member_count() >= self.max_agents {
            return Err(BusError::Limit(format!(
                "the bus has its limit of {} agents",
                self.max_agents
            )));
        }
        let mailbox = self.router.mail.open();
        let id = self.router.add_member(name.into(), mailbox);
        self.router.member_mut(id).into_iter().for_each(|member| member.is_present = false);
        Ok(id)
    }

    /// Drops the agents that are absent and have no mail.
    fn forget_idle(&mut self) {
        let idle = self.router.members().into_iter().filter(|(id, member)| {
            let is_asleep = self.sleepers.iter().any(|(awaited, _)| *awaited == Awaited::Mail(*id));
            !member.is_present
                && !is_asleep
                && self.router.durables.of(*id).is_none()
                && self.router.mail.depth(member.mailbox).0 == 0
        });
        for (id, mailbox) in idle.map(|(id, member)| (id, member.mailbox)).collect::<Vec<_>>() {
            self.router.remove_member(id, Timestamp::UNIX_EPOCH);
            self.router.mail.close(mailbox);
        }
    }

    pub fn join(&mut self, name: &str, level: Level) -> Result<AgentId, BusError> {
        let id = self.mention(name)?;
        if self.router.durables.of(id).is_some() {
            return Err(BusError::NameTaken(name.into()));
        }
        self.occupy(id, level)
    }

    pub fn occupy(&mut self, id: AgentId, level: Level) -> Result<AgentId, BusError> {
        let name = self.router.name(id);
        let member = self.router.member_mut(id).filter(|member| !member.is_present);
        let member = member.ok_or_else(|| BusError::NameTaken(name.to_string()))?;
        (member.is_present, member.level) = (true, Some(level));
        self.router.reset_breakers(id);
        Ok(id)
    }

    pub fn leave(&mut self, id: AgentId, now: Timestamp) {
        for filter in self.interests.remove(&id).unwrap_or_default().values() {
            self.router.interests.remove(filter, (id, 0));
        }
        self.router.member_mut(id).into_iter().for_each(|member| member.is_present = false);
        let name = self.router.name(id);
        match self.router.member(id).filter(|_| self.router.durables.of(id).is_some()) {
            // What it has not confirmed will come again from the store.
            Some(&Member { mailbox, .. }) => {
                self.router.durables.close(id, mailbox);
                while self.router.mail.pop(mailbox).is_some() {}
            }
            None => self.router.channels.collaboration.leave_all(name.as_str()),
        }
        self.router.depart(id, Failure::Disconnected, now);
        self.pass_on_events();
    }

    /// Also returns who is to be told, once the lock is released.
    #[inline]
    pub fn send(
        &mut self,
        message: &Message,
        channel: Option<ChannelId>,
        clock: &Clock,
    ) -> (Result<(), BusError>, Option<Watching>) {
        let channel = channel.unwrap_or_else(|| self.router.route(message).channel);
        // Reading the clock is a good part of a send's cost, and a plain delivery has no use for it.
        let is_timeless = message.reply_to().is_none()
            && matches!(channel, ChannelId::HIERARCHICAL | ChannelId::LOCAL);
        let now = if is_timeless { message.timestamp() } else { self.catch_up(clock) };
        match self.deliver(message, channel, now) {
            Ok(false) => (Ok(()), None),
            Err(error) => (Err(error), None),
            Ok(true) => {
                self.pass_on_events();
                let refused = self.report.refused.iter();
                let refused: Vec<_> =
                    refused.map(|(id, failure)| (self.router.name(*id), failure.clone())).collect();
                let sent =
                    if refused.is_empty() { Ok(()) } else { Err(BusError::Undelivered(refused)) };
                let was_sent = sent.is_ok() || !self.report.delivered.is_empty();
                (sent, self.observers.watching(channel, message).filter(|_| was_sent))
            }
        }
    }

    /// Deals with the deadlines that have passed, and returns the time.
    pub fn catch_up(&mut self, clock: &Clock) -> Timestamp {
        let now = clock.now();
        self.router.advance(now);
        self.pass_on_events();
        now
    }

    /// Returns `false` for a reply that came too late to be delivered.
    #[inline]
    fn deliver(
        &mut self,
        message: &Message,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<bool, BusError> {
        let recipient = message.recipient().map(|name| self.mention(name)).transpose()?;
        let mut tie = None;
        if let Some(label) = message.reply_to()
            && let Some(responder) = self.router.find(message.sender())
        {
            tie = self.router.tie(responder, recipient, label);
            if tie.is_none() && self.router.absorb_late(responder, recipient, message, now) {
                return Ok(false);
            }
        }
        self.targets.clear();
        let is_published =
            message.kind() == MessageType::Publication || channel == ChannelId::PUBSUB;
        let mut is_broadcast = false;
        if let Some(recipient) = recipient {
            self.targets.push(recipient.into());
        } else if let Some(others) = self.router.conversation_audience(message, channel) {
            self.targets = others;
        } else if message.stated_verb().is_some() || is_published && message.topic().is_some() {
            self.router.interests.find(message, &|_, _| false, &mut self.found);
            self.found.sort_by_key(|(_, (agent, _))| *agent);
            self.found.dedup_by_key(|(_, (agent, _))| *agent);
            self.targets.extend(self.found.iter().map(|(_, (agent, _))| Target::from(*agent)));
        } else {
            is_broadcast = tie.is_none();
        }
        let targets = (!is_broadcast).then_some(self.targets.as_slice());
        let sent = self.router.send(
            Dispatch { message, channel, targets, tie, ask: None },
            now,
            &mut self.report,
        );
        sent.map_err(|refusal| BusError::NotAuthorized(refusal.to_string()))?;
        if is_broadcast {
            self.wake(|awaited| matches!(awaited, Awaited::Mail(_)));
        }
        Ok(true)
    }

    pub fn wake(&self, is_due: impl Fn(Awaited) -> bool) {
        self.sleepers
            .iter()
            .filter(|(awaited, _)| is_due(*awaited))
            .for_each(|(_, signal)| signal.notify_one());
    }

    /// Hands answers to their callers, and wakes whoever has something new.
    #[inline]
    pub fn pass_on_events(&mut self) {
        while let Some(event) = self.router.poll_event() {
            match event {
                Event::Answer { ask, message } => {
                    self.calls.entry(ask.tag).or_default().answers.push(message)
                }
                Event::Closed(outcome) => {
                    self.calls.entry(outcome.ask.tag).or_default().endings = Some(outcome.endings);
                    self.wake(|awaited| awaited == Awaited::Call(outcome.ask.tag));
                }
            }
        }
        let mut woken = std::mem::take(&mut self.router.mail.woken);
        let has_new_mail =
            |agent| self.router.member(agent).is_some_and(|member| woken.contains(&member.mailbox));
        self.wake(|awaited| matches!(awaited, Awaited::Mail(agent) if has_new_mail(agent)));
        woken.clear();
        self.router.mail.woken = woken;
    }
}
