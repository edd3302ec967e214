//! The checks that every message passes before it is routed, and the receipt after.

use super::durable::{is_ack, wants_durability};
use super::notices::{Acknowledgement, Label, Refusal};
use super::tokens::take_token;
use super::{FACILITATOR, Facilitator, Via, access};
use crate::bus::{AgentId, MailboxId};
use crate::message::{Indexed, Message, Slot, Verb};
use crate::syntax::{ExprBuf, Performative};

/// A message whose sender is known to be who it says.
pub(super) struct Incoming {
    pub from: MailboxId,
    pub sender: AgentId,
    pub message: Message,
    /// The label of the `broadcast` that it came in, which a failure to deliver it answers.
    pub outer_label: Option<Label>,
}

impl Incoming {
    #[inline]
    pub fn new(from: MailboxId, sender: AgentId, message: Message) -> Self {
        Incoming { from, sender, message, outer_label: None }
    }
}

/// Whether a message that was not refused has earned its receipt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taken {
    Accepted,
    /// Its sender has been told already why it went nowhere, or it came too late to matter.
    Declined,
}

pub(super) fn is_registration(text: &Indexed) -> bool {
    text.verb() == Verb::Register
        && text.text(Slot::Receiver).is_none_or(|name| name.eq_ignore_ascii_case(FACILITATOR))
}

pub(super) fn check_addresses(text: &Indexed) -> Result<(), Refusal> {
    match text.repeated() {
        Some(slot) => Err(Refusal::invalid(format!(":{} is given twice", slot.name()))),
        None => Ok(()),
    }
}

impl Facilitator {
    #[inline]
    pub(super) fn take_in(&mut self, from: MailboxId, text: Performative) {
        if self.connections.get(from).is_none_or(|connection| connection.is_retired) {
            return;
        }
        let text = Indexed::new(text);
        let Some(claimed) = self.claim_first(from, &text) else { return };
        self.mark_journal();
        let is_stranger = self.needs_tokens(from)
            && self.connections.get(from).is_some_and(|each| each.names.is_empty());
        let (text, token) = take_token(text, is_stranger);
        let Some(mut from) = self.speaker(from, &text) else { return };
        let (text, refusal) = match claimed
            .and_then(|()| self.screen(&mut from, &text, token.as_deref(), is_stranger))
        {
            Ok(sender) => match self.sign(text, sender) {
                Ok(message) => return self.accept(&Incoming::new(from, sender, message)),
                Err(refused) => *refused,
            },
            Err(refusal) => (text, refusal),
        };
        let message = Message::lenient(text, self.ids.next_serial(), self.now);
        self.trace(&message, Via::Refused);
        self.router.count_refusal(&message, self.router.route(&message).channel);
        let to = self.address_of_connection(from, Some(message.indexed()));
        self.refuse(to, &message, &refusal);
    }

    /// Finds out who is speaking. An agent that listens speaks from its own connection as soon as
    /// it has registered.
    #[inline]
    fn screen(
        &mut self,
        from: &mut MailboxId,
        text: &Indexed,
        token: Option<&str>,
        is_stranger: bool,
    ) -> Result<AgentId, Refusal> {
        if is_stranger && !is_registration(text) {
            return Err(Refusal::not_authorized(
                "first send (register :name NAME :token \"TOKEN\")",
            )
            .closing());
        }
        check_addresses(text)?;
        if self.settings.portable {
            access::check_portable(text.performative())?;
        }
        if is_registration(text) {
            self.register(*from, text, token)?;
            *from = self.speaker(*from, text).unwrap_or(*from);
        }
        self.identify(*from, text.text(Slot::Sender))
    }

    /// Fills in the sender, and puts its declared level over any that the text claims.
    #[inline]
    pub(super) fn sign(
        &mut self,
        mut text: Indexed,
        sender: AgentId,
    ) -> Result<Message, Box<(Indexed, Refusal)>> {
        if text.has(Slot::Delivery) && self.router.durables.is_kept() && !is_ack(&text) {
            text = Indexed::new(text.performative().without("delivery"));
        }
        let member = self.router.member(sender);
        let level = member.and_then(|member| member.level);
        if let Some(member) = member.filter(|_| !text.has(Slot::Sender)) {
            text = text.with_sender(member.name.as_str());
        }
        if let Some(level) = level.filter(|level| {
            text.get(Slot::SenderLevel).is_some_and(|said| !said.is(level.as_str()))
        }) {
            text = Indexed::new(
                text.performative().set("sender-level", ExprBuf::from(level.as_str()).as_expr()),
            );
        }
        let serial = self.ids.next_serial();
        Message::from_indexed(text, level, serial, self.now).or_else(|refused| match *refused {
            (text, _) if self.settings.trips.is_some() => {
                Ok(Message::lenient(text, serial, self.now))
            }
            (text, error) => Err(Box::new((text, error.into()))),
        })
    }

    #[inline]
    pub(super) fn accept(&mut self, incoming: &Incoming) {
        let Incoming { from, message, .. } = incoming;
        let first_trace = self.passed.len();
        match self.dispatch(incoming) {
            Ok(taken) if self.has_changed_store() => self.await_store(incoming, taken),
            Ok(Taken::Accepted) if message.indexed().has(Slot::Receipt) => {
                self.give_receipt(*from, message)
            }
            Ok(_) => {}
            Err(refusal) => {
                if self.passed.len() == first_trace {
                    self.trace(message, Via::Refused);
                }
                self.refuse(self.return_address(*from, message), message, &refusal);
            }
        }
    }

    pub(super) fn give_receipt(&mut self, from: MailboxId, message: &Message) {
        let mut to = self.return_address(from, message);
        to.reply.label = Label::of(message.indexed(), Slot::Receipt);
        if to.reply.label.is_some() {
            let is_return =
                is_registration(message.indexed()) && wants_durability(message.indexed());
            let receipt = to.reply(ExprBuf::list(["accepted"]).as_expr());
            self.acknowledge(Acknowledgement { to, notice: receipt, is_return });
        }
    }
}
