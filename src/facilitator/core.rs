//! The state that every part of the facilitator needs, and the sending of its own notices.

use super::compat::{is_always_told, readable_notice};
use super::context::{RequestContext, ReturnAddress};
use super::crowds::Crowds;
use super::directory::Directory;
use super::effects::Effects;
use super::following::Need;
use super::naming::NameMaker;
use super::progress::Progress;
use super::refusal::Refusal;
use super::settings::Settings;
use super::trace::{DeadLetter, Observations, Trace, Via};
use super::updates::Update;
use crate::conversation::{FACILITATOR, Failure, Label, ReplyAddress, no_provider};
use crate::message::{Ids, Indexed, Message, Slot, Timestamp};
use crate::router::{AgentId, Capacity, ChannelId, Location, MailboxId, Report, Router};
use crate::syntax::{Name, Performative};

pub(super) struct Core {
    pub settings: Settings,
    pub router: Router<RequestContext>,
    pub directory: Directory,
    pub effects: Effects,
    pub observations: Observations,
    pub names: NameMaker,
    pub ids: Ids,
    pub now: Timestamp,
    /// The facilitator's own place among the router's members. It is not in the directory.
    pub me: AgentId,
    /// What other nodes have yet to be told. It is `None` if there are no others.
    pub updates: Option<Vec<Update>>,
    /// What subscribers may have missed since the last event was finished.
    pub lost_updates: Vec<LostUpdate>,
    /// Only a facilitator that plays transcripts counts these.
    pub crowds: Crowds,
    /// How many notices have been sent.
    notices: u64,
}

/// A message with no receiver that did not reach `agent`.
pub(super) struct LostUpdate {
    pub agent: AgentId,
    pub message: Message,
    pub failure: Failure,
}

/// The counts from before a message was handled. They show what that message has caused.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub journal_bytes: usize,
    /// The number that the next piece of durable mail will get.
    pub next_delivery: u64,
    /// The number of the last item that was queued for another node.
    pub last_outbound: u64,
    /// How many notices had been sent.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub notices: u64,
    /// How many messages had been counted for observers.
    pub passed: u64,
}

impl Core {
    pub fn new(mut settings: Settings) -> Self {
        let capacity = Capacity {
            messages: usize::MAX,
            bytes: settings.max_mailbox_bytes,
            total_bytes: settings.max_total_bytes,
            grace: Some(settings.stall_grace),
            questions: settings.max_questions,
        };
        let mut router = Router::new(capacity, 0, settings.breaker);
        router.set_declarations(std::mem::take(&mut settings.declarations), settings.on_violation);
        router.channels_mut().0.collaboration.is_private = settings.credentials.is_some();
        let own_mailbox = router.mail_mut().open();
        Core {
            me: router.members_mut().add(FACILITATOR.into(), Location::Local(own_mailbox)),
            router,
            directory: Directory::default(),
            effects: Effects::default(),
            observations: Observations::default(),
            names: NameMaker::default(),
            ids: settings.ids.clone(),
            settings,
            now: Timestamp::UNIX_EPOCH,
            updates: None,
            lost_updates: Vec::new(),
            crowds: Crowds::default(),
            notices: 0,
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            journal_bytes: self.router.persistence().journal().bytes(),
            next_delivery: self.router.persistence().next_number(),
            last_outbound: self.router.last_outbound(),
            notices: self.notices,
            passed: self.observations.count,
        }
    }

    /// Notes a change for the other nodes, if there are any.
    pub fn note_update(&mut self, update: impl FnOnce() -> Update) {
        if let Some(updates) = &mut self.updates {
            updates.push(update());
        }
    }

    /// Notes that `message` did not reach `agent`, in case that leaves a gap in a subscription.
    pub fn note_loss(&mut self, agent: AgentId, message: &Message, failure: &Failure) {
        // What a channel or a protocol keeps from an agent is no part of its subscription.
        if message.recipient().is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR))
            && !matches!(failure, Failure::NotAuthorized(_) | Failure::Violation(_))
            && self.settings.dialect.keeps_questions
        {
            let (message, failure) = (message.clone(), failure.clone());
            self.lost_updates.push(LostUpdate { agent, message, failure });
        }
    }

    /// As `note_loss`, for each agent that has refused `message`.
    pub fn note_losses(&mut self, message: &Message, report: &Report) {
        for (agent, failure) in &report.refused {
            self.note_loss(*agent, message, failure);
        }
    }

    // Looking agents up.

    /// The agent with this name. It may be the facilitator itself.
    pub fn find(&self, name: &str) -> Option<AgentId> {
        self.router.members().find(name)
    }

    pub fn name(&self, id: AgentId) -> Name {
        self.router.members().name(id)
    }

    /// Where an agent is. The facilitator itself is no agent, and has no location.
    pub fn location(&self, id: AgentId) -> Option<Location> {
        self.directory.agent(id)?;
        self.router.members().location(id)
    }

    /// An agent's connection, if it has one to this facilitator.
    pub fn connection_of(&self, id: AgentId) -> Option<MailboxId> {
        self.location(id)?.mailbox()
    }

    pub fn is_here(&self, id: AgentId) -> bool {
        self.connection_of(id).is_some()
    }

    pub fn is_away(&self, id: AgentId) -> bool {
        self.location(id) == Some(Location::Away)
    }

    pub fn is_durable(&self, id: AgentId) -> bool {
        self.router.persistence().is_durable(id)
    }

    /// Whether an agent is a name of the live page, on this node or on another.
    pub fn is_page(&self, id: AgentId) -> bool {
        self.observations.following.is_page(self.connection_of(id))
            || self.directory.agent(id).is_some_and(|agent| agent.is_remote_page)
    }

    /// Whether an agent's connection has a tap, on this node or on another.
    pub fn is_tap(&self, id: AgentId) -> bool {
        match self.connection_of(id).and_then(|own| self.directory.connection(own)) {
            Some(connection) => connection.has_tap,
            None => self.directory.agent(id).is_some_and(|agent| agent.is_remote_tap),
        }
    }

    /// The part that `responder` still has in the question which `message` asks.
    #[cfg(feature = "net")]
    pub fn question_in(
        &self,
        message: &Message,
        responder: AgentId,
    ) -> Option<crate::router::Correlation> {
        let asker = self.find(message.sender())?;
        self.router.questions().find(responder, Some(asker), message.id())
    }

    /// Sets what the memory budget counts for a connection's input that has yet to be handled.
    pub fn hold_input(&mut self, connection: MailboxId, bytes: usize) {
        let Some(own) = self.directory.connection_mut(connection) else { return };
        let mail = self.router.mail_mut();
        mail.release(Some(connection), std::mem::replace(&mut own.unfinished_bytes, bytes));
        mail.charge(Some(connection), bytes);
    }

    /// As `hold_input`, if the budget allows it. Returns whether it does.
    pub fn try_hold_input(&mut self, connection: MailboxId, bytes: usize) -> bool {
        self.hold_input(connection, 0);
        let Some(own) = self.directory.connection_mut(connection) else { return true };
        let fits = bytes == 0 || self.router.mail_mut().reserve(Some(connection), bytes);
        own.unfinished_bytes = if fits { bytes } else { 0 };
        fits
    }

    // Notices: what the facilitator says in its own name.

    /// The address of a notice to a connection, under its first name. The notice quotes the label
    /// and conversation of `about`.
    pub fn address_of(&self, connection: MailboxId, about: Option<&Indexed>) -> ReturnAddress {
        let agent = self.directory.connection(connection).and_then(|own| own.default_agent());
        let name = agent.map(|agent| self.name(agent)).unwrap_or_default();
        let reply = match about {
            Some(text) => ReplyAddress::new(name, text),
            None => ReplyAddress::unprompted(name),
        };
        ReturnAddress { location: Location::Local(connection), reply }
    }

    /// Makes a message of text that needs no checking.
    pub fn own_message(&mut self, text: Performative) -> Message {
        Message::lenient(Indexed::new(text), self.ids.next_serial(), self.now)
    }

    /// Sends a notice. It is never refused for lack of room, and never overtakes earlier mail.
    pub fn notify(&mut self, to: &ReturnAddress, notice: Performative) {
        let notice = self.issue(to, notice);
        self.router.notify(to.location, &to.reply.asker, notice, self.now);
    }

    /// Sends an `error` that nobody asked for. In some dialects, only observers see it.
    pub fn complain(&mut self, to: &ReturnAddress, error: Performative) {
        if self.settings.dialect.sends_all_errors {
            return self.notify(to, error);
        }
        let error = self.own_message(error);
        self.trace(&error, Via::Refused);
    }

    /// Counts and traces a notice, which the caller then has the router deliver.
    pub fn issue(&mut self, to: &ReturnAddress, notice: Performative) -> Message {
        let notice = self.own_message(readable_notice(&self.settings, to, notice));
        self.notices += 1;
        self.trace_notice(to, &notice);
        self.router.count_handled(&notice, ChannelId::HIERARCHICAL);
        notice
    }

    /// Tells an asker that there was nobody to ask.
    pub fn no_provider(&mut self, to: &ReturnAddress) {
        self.notify(to, no_provider(&to.reply));
    }

    /// Tells the sender why `message` was not accepted, and keeps it as a dead letter.
    pub fn refuse(&mut self, mut to: ReturnAddress, message: &Message, refusal: &Refusal) {
        self.keep_dead_letter(message, refusal.reason);
        // Answering an `error` or `sorry` with another could go on for ever. A violation cannot,
        // since nothing that is sent to the facilitator is a move.
        if message.verb().is_complaint() && refusal.violation.is_none() {
            return;
        }
        if to.reply.label.is_none() {
            to.reply.label = Label::of(message.indexed(), Slot::Receipt);
        }
        let error = to.refusal(refusal);
        if is_always_told(message, refusal) {
            self.notify(&to, error)
        } else {
            self.complain(&to, error)
        }
    }

    // Recording for observers.

    pub fn keep_dead_letter(&mut self, message: &Message, reason: &'static str) {
        self.observations.dead_letters.push(DeadLetter {
            message: message.clone(),
            reason,
            number: None,
        });
    }

    /// Counts a message that has passed. Returns its trace to be filled in, if anyone is watching.
    pub fn trace(&mut self, message: &Message, via: Via) -> Option<&mut Trace> {
        self.observations.count += 1;
        let (wanted_from, need) = (self.observations.wanted_from?, self.need_for(message));
        if wanted_from > self.now && need == Need::default() {
            return None;
        }
        let route = self.router.route(message);
        self.observations.traces.push(Trace {
            message: message.clone(),
            channel: self.router.channels().name(route.channel).into(),
            why: route.why,
            via,
            delivered_to: Vec::new(),
            stored_for: Vec::new(),
            claimed: None,
            answers: None,
            moves: Vec::new(),
            is_original: false,
            number: self.observations.count,
            opens_question: false,
            need,
            is_pinned: false,
        });
        self.observations.traces.last_mut()
    }

    fn need_for(&self, message: &Message) -> Need {
        let following = &self.observations.following;
        let mut need = following.need;
        if following.page.is_some() && message.reply_to().is_some() {
            let receiver = message.recipient().and_then(|name| self.find(name));
            need.is_reply_to_page |=
                following.is_page(receiver.and_then(|id| self.connection_of(id)));
        }
        need
    }

    /// Traces a message that the router has sent.
    pub fn trace_sent(&mut self, message: &Message, via: Via, report: &Report) {
        let message = report.restored.as_ref().unwrap_or(message);
        let reached_nobody = report.delivered.is_empty() && !report.refused.is_empty();
        if self.trace(message, if reached_nobody { Via::Refused } else { via }).is_some()
            && let Some(trace) = self.observations.traces.last_mut()
        {
            let members = self.router.members();
            trace.delivered_to = report.delivered.iter().map(|id| members.name(*id)).collect();
            let away =
                report.delivered.iter().filter(|id| members.location(**id) == Some(Location::Away));
            trace.stored_for = away.map(|id| members.name(*id)).collect();
            if report.is_answer {
                trace.answers = message.reply_to().map(Name::from);
            }
            // What the facilitator acts on is no move, and the router may not have seen it.
            let (Some(runs), false) = (self.router.runs(), via == Via::Facilitator) else { return };
            let moves = runs.played().iter();
            if self.settings.plays_transcript {
                trace.moves = moves.map(|(to, played)| Progress::of_move(to, played)).collect();
            } else if self.observations.following.is_on {
                let after = |(to, played): &(Name, _)| Progress::after(to, played, runs.referee());
                trace.moves = moves.map(after).collect();
            }
        }
    }

    pub fn trace_notice(&mut self, to: &ReturnAddress, notice: &Message) {
        let Some(trace) = self.trace(notice, Via::Name) else { return };
        if !to.reply.asker.as_str().is_empty() {
            trace.delivered_to.push(to.reply.asker.clone());
        }
        trace.answers = notice.reply_to().map(Name::from);
    }
}
