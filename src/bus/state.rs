//! What the bus's lock guards.

use std::collections::HashMap;
use std::sync::{Arc, Condvar};
use std::time::Duration;

use super::Clock;
use super::observers::{Observers, Watching};
use crate::conversation::{
    AMBIGUOUS_REPLY, Addressee, Closure, DEFAULT_TIMEOUT, Ending, Failure, ReplyAddress, ReplyMode,
    calls_off, is_round, no_provider, stated_retries, stated_timeout,
};
use crate::filter::{Filter, Groups};
use crate::message::{Ids, Indexed, Level, Message, Slot, Timestamp};
use crate::router::Cursor;
use crate::router::{
    AgentId, Ask, BusError, CalledOff, Capacity, ChannelId, Dispatch, Event, Location, Match,
    Members, Reach, Report, Router, Settings, Target, Targets,
};
use crate::syntax::{ExprBuf, Name, Performative};

const MAX_QUESTIONS: usize = 100_000;
/// For how many forgotten agents the bus remembers which broadcasts they have read.
const MAX_CURSORS: usize = 1_000_000;

/// The number of a call that is waiting for answers.
pub(super) type Ticket = u64;

/// Who hears of a question's end.
#[derive(Clone)]
pub(super) enum Waiter {
    /// A thread that is blocked in a call.
    Call(Ticket),
    /// The asker, in a message with this address.
    Mailbox(ReplyAddress),
}

/// What a sleeping thread waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Awaited {
    Mail(AgentId),
    Call(Ticket),
    Store,
}

/// What has come for a call so far.
#[derive(Default)]
pub(super) struct Call {
    pub answers: Vec<Message>,
    /// This is set when the question ends.
    pub endings: Option<Vec<(Name, Ending)>>,
}

pub(super) struct State {
    pub router: Router<Waiter>,
    pub observers: Observers,
    pub sleepers: Vec<(Awaited, Arc<Condvar>)>,
    /// Each agent's subscriptions, by their text.
    pub interests: HashMap<AgentId, HashMap<String, Filter>>,
    calls: HashMap<Ticket, Call>,
    last_ticket: Ticket,
    /// Which broadcasts each forgotten agent has read, so that it does not get them again.
    cursors: HashMap<Name, Box<Cursor>>,
    max_agents: usize,
    /// The next deadline, as the sleeping threads know it.
    alarm: Option<Timestamp>,
}

impl State {
    pub fn new(settings: Settings) -> Self {
        let capacity = Capacity {
            messages: settings.max_mailbox,
            bytes: usize::MAX,
            total_bytes: usize::MAX,
            grace: None,
            questions: MAX_QUESTIONS,
        };
        State {
            router: Router::new(capacity, settings.max_broadcasts, settings.breaker),
            observers: Observers::default(),
            sleepers: Vec::new(),
            interests: HashMap::new(),
            calls: HashMap::new(),
            last_ticket: 0,
            cursors: HashMap::new(),
            alarm: None,
            max_agents: settings.max_agents.min(Members::MAX),
        }
    }

    /// The agent with this name. One that is not known is added, as absent.
    pub fn mention(&mut self, name: &str) -> Result<AgentId, BusError> {
        self.router.members().find(name).map_or_else(|| self.add_absent(name.into()), Ok)
    }

    fn add_absent(&mut self, name: Name) -> Result<AgentId, BusError> {
        if self.router.members().len() >= self.max_agents {
            self.forget_idle();
        }
        if self.router.members().len() >= self.max_agents {
            let most = self.max_agents;
            return Err(BusError::Limit(format!("the bus has its limit of {most} agents")));
        }
        let cursor = self.cursors.remove(&name);
        let mailbox = self.router.mail_mut().open();
        let id = self.router.members_mut().add(name, Location::Local(mailbox));
        if let Some(member) = self.router.members_mut().get_mut(id) {
            member.is_present = false;
            member.cursor = cursor;
        }
        Ok(id)
    }

    /// Drops the agents that are absent, have no mail and wait for nothing.
    fn forget_idle(&mut self) {
        if self.cursors.len() >= MAX_CURSORS {
            self.cursors.retain(|_, cursor| self.router.broadcasts().has_any_read(cursor));
        }
        let members = self.router.members().by_age().into_iter().map(|(id, _)| id);
        for id in members.filter(|id| self.is_idle(*id)).collect::<Vec<_>>() {
            let Some(member) = self.router.members_mut().get_mut(id) else { continue };
            if member.cursor.is_some() && self.cursors.len() >= MAX_CURSORS {
                continue;
            }
            if let Some(cursor) = member.cursor.take() {
                self.cursors.insert(member.name.clone(), cursor);
            }
            if let Some(mailbox) = member.location.mailbox() {
                self.router.mail_mut().close(mailbox);
            }
            self.router.remove_member(id, Timestamp::UNIX_EPOCH);
        }
    }

    fn is_idle(&self, id: AgentId) -> bool {
        let router = &self.router;
        router.members().get(id).is_some_and(|member| !member.is_present)
            && router.members().mailbox(id).is_some_and(|own| router.mail().messages_in(own) == 0)
            && !router.persistence().is_durable(id)
            && !router.questions().has_any_of(id)
            && self.sleepers.iter().all(|(awaited, _)| *awaited != Awaited::Mail(id))
    }

    pub fn join(&mut self, name: &str, level: Level) -> Result<AgentId, BusError> {
        let id = self.mention(name)?;
        if self.router.persistence().is_durable(id) {
            return Err(BusError::NameTaken(name.into()));
        }
        self.occupy(id, level)
    }

    /// Marks an absent agent as present.
    pub fn occupy(&mut self, id: AgentId, level: Level) -> Result<AgentId, BusError> {
        match self.router.members_mut().get_mut(id) {
            Some(member) if !member.is_present => {
                member.is_present = true;
                member.level = Some(level);
                self.router.breakers_mut().reset(id);
                Ok(id)
            }
            _ => Err(BusError::NameTaken(self.router.members().name(id).to_string())),
        }
    }

    pub fn leave(&mut self, id: AgentId, now: Timestamp) {
        for filter in self.interests.remove(&id).unwrap_or_default().values() {
            self.router.unsubscribe(filter, (id, 0));
        }
        let Some(member) = self.router.members_mut().get_mut(id) else { return };
        member.is_present = false;
        let (name, mailbox) = (member.name.clone(), member.location.mailbox());
        if let Some(mailbox) = mailbox
            && self.router.persistence().is_durable(id)
        {
            // Whatever a durable agent has not confirmed will come again from the store.
            self.router.persistence_mut().readers_mut().close(id);
            while self.router.mail_mut().pop(mailbox).is_some() {}
        } else {
            let (channels, journal) = self.router.channels_mut();
            channels.collaboration.leave_all(name.as_str(), journal);
        }
        let is_durable = self.router.persistence().is_durable(id);
        if !is_durable {
            self.router.leave_runs(id, now);
        }
        self.router.abandon_questions(id, now);
        for part in self.router.questions().asked_of(id) {
            // A durable agent may come back and answer, but no thread is kept waiting for that.
            let question = self.router.questions().get(part);
            if !is_durable || question.is_some_and(|own| matches!(own.ask.context, Waiter::Call(_)))
            {
                self.router.fail(part, &Failure::Disconnected, now);
            }
        }
        self.pass_on_events(now);
    }

    /// Every agent that has a handle, other than `asker`. A bus has no adverts, so any of them may
    /// know the answer to a question.
    pub fn present_but(&self, asker: AgentId) -> Targets {
        let members = self.router.members().by_age().into_iter();
        let others = members.filter(|(id, member)| member.is_present && *id != asker);
        others.map(|(id, _)| Target::from(id)).collect()
    }

    /// Sends a message. Also returns the callbacks to run, once the lock is released.
    pub fn send(
        &mut self,
        message: &Message,
        channel: Option<ChannelId>,
        clock: &Clock,
    ) -> (Result<(), BusError>, Option<Watching>) {
        let channel = channel.unwrap_or_else(|| self.router.route(message).channel);
        // Reading the clock is a good part of a send's cost, and a plain delivery has no use for it.
        let is_timeless = message.reply_to().is_none()
            && matches!(channel, ChannelId::HIERARCHICAL | ChannelId::LOCAL)
            && !is_kqml_question(message)
            && self.router.runs().is_none();
        let now = if is_timeless { message.timestamp() } else { self.catch_up(clock) };
        let report = match self.deliver(message, channel, now) {
            Ok(Some(report)) => report,
            Ok(None) => return (Ok(()), None),
            Err(error) => {
                self.pass_on_events(now);
                return (Err(error), None);
            }
        };
        self.pass_on_events(now);
        if report.refused.is_empty() {
            return (Ok(()), self.observers.watching(channel, message));
        }
        let was_sent = !report.delivered.is_empty();
        let watching = if was_sent { self.observers.watching(channel, message) } else { None };
        let refused = report.refused.into_iter();
        let refused = refused.map(|(id, failure)| (self.router.members().name(id), failure));
        (Err(BusError::Undelivered(refused.collect())), watching)
    }

    /// Returns `None` for a reply that came too late to be delivered.
    fn deliver(
        &mut self,
        message: &Message,
        channel: ChannelId,
        now: Timestamp,
    ) -> Result<Option<Report>, BusError> {
        let recipient = message.recipient().map(|name| self.mention(name)).transpose()?;
        let (mut answers, mut former_asker) = (None, None);
        let mut targets = Targets::new();
        if (message.reply_to().is_some() || calls_off(message))
            && let Some(sender) = self.router.members().find(message.sender())
        {
            self.router.check_call_off((sender, recipient), message).map_err(refusal)?;
            for CalledOff { responder, label, .. } in
                self.router.call_off(sender, recipient, message, now)
            {
                targets.push(match label.map(|label| ExprBuf::from(label.as_str())) {
                    Some(label) => Target::amended(
                        responder,
                        Slot::InReplyTo,
                        label,
                        Ids::process().next_serial(),
                    ),
                    None => responder.into(),
                });
            }
            match self.router.correlate(sender, recipient, message, now) {
                _ if !targets.is_empty() => {}
                Match::Late => {
                    let asker = recipient.or_else(|| self.router.addressee_in_run(message));
                    self.router.check(message, asker).map_err(refusal)?;
                    return Ok(None);
                }
                Match::Ambiguous => return Err(BusError::Invalid(AMBIGUOUS_REPLY.into())),
                Match::None if recipient.is_none() => {
                    targets.extend(self.router.addressee_in_run(message).map(Target::from));
                }
                Match::Unawaited(asker) => former_asker = Some(asker),
                found => answers = found.open(),
            }
        }
        let mut ask = None;
        let mut targets = match recipient {
            _ if !targets.is_empty() => Some(targets),
            Some(recipient) => {
                // Without a deadline, a question for an absent agent waits for it like any other mail.
                let is_present =
                    self.router.members().get(recipient).is_some_and(|own| own.is_present);
                if is_kqml_question(message) && (is_present || message.indexed().has(Slot::Timeout))
                {
                    ask = Some(self.begin_question(message, false)?);
                }
                Some(Targets::from_iter([recipient.into()]))
            }
            None => match self.router.reach(message, channel, answers.is_some()) {
                Reach::Participants(others) => Some(others),
                Reach::Group(name) => {
                    let Some(others) = self.router.fellow_participants(&name, message.sender())
                    else {
                        self.router.count_refusal(message, channel);
                        let unknown = (name.as_str().into(), Failure::UnknownAgent);
                        return Err(BusError::Undelivered(vec![unknown]));
                    };
                    if is_kqml_question(message) {
                        ask = Some(
                            self.begin_question(message, is_round(message, Addressee::Group))?,
                        );
                    }
                    Some(others)
                }
                Reach::Subscribers => Some(self.subscribers(message)),
                Reach::Everyone => None,
                Reach::Round => {
                    let asker = self.mention(message.sender())?;
                    if message.is_question() {
                        ask = Some(self.begin_question(message, true)?);
                    }
                    Some(self.present_but(asker))
                }
            },
        };
        if let (Some(targets), Some(asker)) = (&mut targets, former_asker)
            && targets.iter().all(|target| target.agent != asker)
        {
            targets.push(asker.into());
        }
        let dispatch = Dispatch {
            message,
            channel,
            targets: targets.as_deref(),
            answers,
            ask: ask.map(Box::new),
            is_judged: false,
        };
        let report = self.router.send(dispatch, now).map_err(refusal)?;
        if targets.is_none() {
            self.wake(|awaited| matches!(awaited, Awaited::Mail(_)));
        }
        Ok(Some(report))
    }

    fn subscribers(&mut self, message: &Message) -> Targets {
        let matches = self.router.subscribers(message, &Groups::none());
        let mut targets: Targets = matches.iter().map(|(_, (agent, _))| (*agent).into()).collect();
        targets.dedup_by_key(|target| target.agent);
        targets
    }

    /// How to keep track of a question whose answers and end go to its sender's mailbox.
    fn begin_question(
        &mut self,
        message: &Message,
        is_round: bool,
    ) -> Result<Ask<Waiter>, BusError> {
        let (asker, text) = (self.mention(message.sender())?, message.indexed());
        let unusable = |error| BusError::Invalid(format!("{error}"));
        let mode = ReplyMode::of(message.verb(), is_round);
        let ask = Ask {
            timeout: stated_timeout(text)
                .map_err(unusable)?
                .or(is_round.then_some(DEFAULT_TIMEOUT)),
            retries: stated_retries(text, message).map_err(unusable)?,
            ..Ask::new(asker, mode, Waiter::Mailbox(ReplyAddress::of(message)))
        };
        if ask.retries > 0 && ask.timeout.is_none() {
            return Err(BusError::Invalid(":retries needs a :timeout".into()));
        }
        // A thread that waits for the asker's mail keeps the question's time, so it must wake to see it.
        self.wake(|awaited| awaited == Awaited::Mail(asker));
        Ok(ask)
    }

    /// Deals with the deadlines that have passed, and returns the time.
    pub fn catch_up(&mut self, clock: &Clock) -> Timestamp {
        let now = clock.now();
        while let Some(due) = self.router.next_deadline()
            && due <= now
        {
            self.router.advance(due);
            self.pass_on_events(due);
        }
        self.pass_on_events(now);
        now
    }

    /// Deals with the deadlines that have passed, and returns how long it is until the next.
    pub fn keep_time(&mut self, clock: &Clock) -> Duration {
        if self.router.next_deadline().is_none() {
            return Duration::MAX;
        }
        let now = self.catch_up(clock);
        self.router.next_deadline().map_or(Duration::MAX, |due| due.since(now))
    }

    pub fn next_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    pub fn take_finished_call(&mut self, ticket: Ticket) -> Option<Call> {
        self.calls.get(&ticket)?.endings.as_ref()?;
        self.calls.remove(&ticket)
    }

    /// Wakes the sleeping threads whose reason for waiting passes `is_due`.
    pub fn wake(&self, is_due: impl Fn(Awaited) -> bool) {
        for (awaited, signal) in &self.sleepers {
            if is_due(*awaited) {
                signal.notify_one();
            }
        }
    }

    /// Hands answers and endings to their askers, and wakes whoever has something new.
    pub fn pass_on_events(&mut self, now: Timestamp) {
        while let Some(event) = self.router.poll_event() {
            self.handle_event(event, now);
        }
        if self.router.runs().is_some() {
            // Whoever waits keeps the time of the runs too, and must wake to see an earlier deadline.
            let due = self.router.next_deadline();
            if due.is_some_and(|due| self.alarm.is_none_or(|alarm| due < alarm)) {
                self.wake(|awaited| awaited != Awaited::Store);
            }
            self.alarm = due;
        }
        while let Some(mailbox) = self.router.mail_mut().poll_woken() {
            let reads_it = |agent| self.router.members().mailbox(agent) == Some(mailbox);
            self.wake(|awaited| matches!(awaited, Awaited::Mail(agent) if reads_it(agent)));
        }
    }

    fn handle_event(&mut self, event: Event<Waiter>, now: Timestamp) {
        let outcome = match event {
            Event::Closed(outcome) => outcome,
            // On a bus, a standing question has only one responder.
            Event::Dropout { .. } => return,
            Event::Notice { to, notice } => {
                let notice = self.issue(notice, now);
                return self.router.notify_of_run(to, notice, now);
            }
            Event::Answer { ask, message } => {
                if let Waiter::Call(ticket) = ask.context {
                    self.calls.entry(ticket).or_default().answers.push(message);
                }
                return;
            }
        };
        let notice = match &outcome.ask.context {
            Waiter::Call(ticket) => {
                self.calls.entry(*ticket).or_default().endings = Some(outcome.endings);
                return self.wake(|awaited| awaited == Awaited::Call(*ticket));
            }
            Waiter::Mailbox(to)
                if outcome.closure == Closure::Exhausted && outcome.endings.is_empty() =>
            {
                Some(no_provider(to))
            }
            Waiter::Mailbox(to) => outcome.notice(to),
        };
        if let Some(text) = notice {
            let notice = self.issue(text, now);
            self.router.notify_after_stored_mail(outcome.ask.asker, notice, now);
        }
    }

    /// Makes and counts a message in the bus's own name.
    fn issue(&mut self, text: Performative, now: Timestamp) -> Message {
        let notice = Message::lenient(Indexed::new(text), Ids::process().next_serial(), now);
        self.router.count_handled(&notice, ChannelId::HIERARCHICAL);
        notice
    }
}

/// The error of a send that the router has refused as a whole.
fn refusal(failure: Failure) -> BusError {
    match failure {
        Failure::TooLarge(limit) => BusError::Limit(limit),
        Failure::Violation(violation) => BusError::Violation(violation),
        failure => BusError::NotAuthorized(failure.to_string()),
    }
}

/// Whether a message is a question that was written as KQML. A request in the bus's own form is one
/// only when it is passed to `ask`.
fn is_kqml_question(message: &Message) -> bool {
    message.stated_verb().is_some() && message.is_question()
}
