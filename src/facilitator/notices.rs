//! What the facilitator says in its own name.

use super::{ConnectionId, Effect, FACILITATOR, Facilitator, Pause, Via};
use crate::bus::{Addressee, BusError, Failure, Load, MailboxId};
pub(super) use crate::conversation::Label;
use crate::conversation::{DeadlineError, ReplyAddress};
use crate::filter::FilterError;
use crate::message::{Indexed, Message, Slot, Timestamp, UnknownWord};
use crate::syntax::{Diagnostic, Expr, ExprBuf, Name, Performative, Writer, shorten};

/// Comments quote names and labels, which can be of any length.
const MAX_COMMENT_CHARACTERS: usize = 1200;

/// Where a notice goes, and the label that it answers.
#[derive(Clone, Debug)]
pub(super) struct ReturnAddress {
    pub mailbox: MailboxId,
    pub reply: ReplyAddress,
}

impl ReturnAddress {
    /// Begins a notice.
    pub fn begin(&self, verb: &str) -> Writer {
        self.reply.begin(verb, Some(FACILITATOR))
    }

    pub fn reply(&self, content: Expr<'_>) -> Performative {
        self.begin("reply").key("content").expr(content).finish_message()
    }

    pub fn error(&self, reason: &str, comment: &str) -> Performative {
        let comment = shorten(comment, MAX_COMMENT_CHARACTERS);
        self.begin("error")
            .key("reason")
            .word(reason)
            .key("comment")
            .string(&comment)
            .finish_message()
    }
}

/// Word that something has been done.
pub(super) struct Acknowledgement {
    pub to: ReturnAddress,
    pub notice: Performative,
    /// It is for a durable agent's `register`, and has to come before the mail that has waited.
    pub is_return: bool,
}

/// Why a message was not accepted.
#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub reason: &'static str,
    pub comment: String,
    pub closes_connection: bool,
}

impl Refusal {
    pub fn new(reason: &'static str, comment: impl Into<String>) -> Self {
        Refusal { reason, comment: comment.into(), closes_connection: false }
    }

    pub fn invalid(comment: impl Into<String>) -> Self {
        Self::new("invalid", comment)
    }

    pub fn too_large(comment: impl Into<String>) -> Self {
        Self::new("too-large", comment)
    }

    pub fn not_authorized(comment: impl Into<String>) -> Self {
        Self::new("not-authorized", comment)
    }

    pub fn closing(self) -> Self {
        Refusal { closes_connection: true, ..self }
    }

    /// About a message that did not get through to `agent`.
    pub fn of(agent: &str, failure: &Failure) -> Self {
        Self::new(failure.reason(), format!("{agent}: {failure}"))
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::new(failure.reason(), failure.to_string())
    }
}

impl From<BusError> for Refusal {
    fn from(error: BusError) -> Self {
        let reason = if matches!(error, BusError::NotAuthorized(_)) {
            "not-authorized"
        } else {
            "too-large"
        };
        Self::new(reason, error.to_string())
    }
}

impl From<FilterError> for Refusal {
    fn from(error: FilterError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<DeadlineError> for Refusal {
    fn from(error: DeadlineError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl From<UnknownWord> for Refusal {
    fn from(error: UnknownWord) -> Self {
        Self::invalid(error.to_string())
    }
}

impl Facilitator {
    /// Tells a connection that it sent text which could not be read.
    pub fn reject(
        &mut self,
        from: ConnectionId,
        error: &Diagnostic,
        now: Timestamp,
    ) -> Option<Pause> {
        self.advance(now);
        let reason = if error.is_limit() { "too-large" } else { "syntax" };
        let to = self.address_of_connection(from.0, None);
        // The comment quotes the bad text, which may hold a token, so only its sender sees it.
        let place = format!("at line {}, column {}", error.line(), error.column());
        let (public, private) = (to.error(reason, &place), to.error(reason, &error.to_string()));
        let (public, private) = (self.own_message(public), self.own_message(private));
        self.trace_notice(&to, &public);
        self.router.mail.push_last(from.0, private, self.now);
        if self.needs_tokens(from.0) && to.reply.asker.as_str().is_empty() {
            self.close(from.0);
        }
        self.settle();
        self.pause(from)
    }

    /// Sends a connection an `error` with this reason, and has it closed.
    pub fn expel(&mut self, connection: ConnectionId, reason: &str, comment: &str) {
        let to = self.address_of_connection(connection.0, None);
        let reason = if crate::syntax::is_strict_word(reason) { reason } else { "invalid" };
        self.notify(&to, to.error(reason, comment));
        self.close(connection.0);
        self.settle();
    }

    /// Tells a connection, under no label, that something which it set going has failed since.
    #[cfg(feature = "net")]
    pub(crate) fn report_mishap(&mut self, to: ConnectionId, comment: &str) {
        let to = self.address_of_connection(to.0, None);
        self.notify(&to, to.error("remote-error", comment));
        self.settle();
    }

    /// Reports how an [`Effect::Control`] went.
    pub fn answer_control(
        &mut self,
        from: ConnectionId,
        request: &Message,
        outcome: Result<(), String>,
    ) {
        let to = self.return_address(from.0, request);
        match outcome {
            Ok(()) => self.reply_ok(&to),
            Err(comment) => self.notify(&to, to.error("invalid", &comment)),
        }
        self.settle();
    }

    pub(super) fn close(&mut self, mailbox: MailboxId) {
        self.retire(mailbox);
        self.effects.push_back(Effect::Close(ConnectionId(mailbox)));
    }

    pub(super) fn own_message(&mut self, text: Performative) -> Message {
        Message::lenient(Indexed::new(text), self.ids.next_serial(), self.now)
    }

    /// A notice is never refused for lack of room, and never overtakes earlier mail.
    pub(super) fn notify(&mut self, to: &ReturnAddress, notice: Performative) {
        let notice = self.issue(to, notice);
        if self.router.outboxes.is_remote(to.mailbox) {
            let first = Addressee { name: to.reply.asker.clone(), amendment: None };
            return self
                .router
                .outboxes
                .push(to.mailbox, Load::Mail { message: notice, first, others: Vec::new() });
        }
        self.router.mail.push_last(to.mailbox, notice, self.now);
    }

    /// Sends it, once any other nodes that it concerns have done their part.
    pub(super) fn acknowledge(&mut self, acknowledgement: Acknowledgement) {
        match self.defer(acknowledgement) {
            Some(Acknowledgement { to, notice, is_return: true }) => {
                let notice = self.issue(&to, notice);
                self.router.mail.push_first(to.mailbox, notice, self.now);
            }
            Some(Acknowledgement { to, notice, .. }) => self.notify(&to, notice),
            None => {}
        }
    }

    /// Counts and traces a notice that is about to be put in a mailbox.
    fn issue(&mut self, to: &ReturnAddress, notice: Performative) -> Message {
        let notice = self.own_message(notice);
        self.notices += 1;
        self.trace_notice(to, &notice);
        self.router.count_handled(&notice, crate::bus::ChannelId::HIERARCHICAL);
        notice
    }

    fn trace_notice(&mut self, to: &ReturnAddress, notice: &Message) {
        if let Some(trace) = self.trace(notice, Via::Name) {
            trace
                .delivered_to
                .extend(Some(to.reply.asker.clone()).filter(|name| !name.as_str().is_empty()));
            trace.answers = notice.reply_to().map(Name::from);
        }
    }

    /// Only a request with a label hears of its success.
    pub(super) fn reply(&mut self, to: &ReturnAddress, content: Expr<'_>) {
        if to.reply.label.is_some() {
            self.acknowledge(Acknowledgement {
                to: to.clone(),
                notice: to.reply(content),
                is_return: false,
            });
        }
    }

    pub(super) fn reply_ok(&mut self, to: &ReturnAddress) {
        self.reply(to, ExprBuf::list(["ok"]).as_expr());
    }

    pub(super) fn no_provider(&mut self, to: &ReturnAddress) {
        self.notify(to, to.begin("sorry").key("reason").word("no-provider").finish_message());
    }

    pub(super) fn return_address(&self, from: MailboxId, message: &Message) -> ReturnAddress {
        ReturnAddress { mailbox: from, reply: ReplyAddress::of(message) }
    }

    pub(super) fn address_of_connection(
        &self,
        mailbox: MailboxId,
        answered: Option<&Indexed>,
    ) -> ReturnAddress {
        let agent = self.connections.get(mailbox).and_then(|connection| connection.default_agent());
        let name = agent.map(|agent| self.router.name(agent)).unwrap_or_default();
        let reply = match answered {
            Some(text) => ReplyAddress::new(name, text),
            None => ReplyAddress::unprompted(name),
        };
        ReturnAddress { mailbox, reply }
    }

    /// Tells the sender why `message` was not accepted, and keeps it as a dead letter.
    pub(super) fn refuse(&mut self, mut to: ReturnAddress, message: &Message, refusal: &Refusal) {
        self.dead_letters.keep(message.clone(), refusal.reason);
        if !message.verb().is_complaint() {
            to.reply.label = to.reply.label.or_else(|| Label::of(message.indexed(), Slot::Receipt));
            self.notify(&to, to.error(refusal.reason, &refusal.comment));
        }
        if refusal.closes_connection {
            self.close(to.mailbox);
        }
    }
}
