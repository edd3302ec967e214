//! The server's handle on one connection, for what the public methods do not cover.

use super::compat::Listener;
use super::effects::{ConnectionId, Pause, PauseCause};
use super::hooks::Hold;
use super::routing::delivery::return_to_sender;
use super::{Facilitator, membership, unread};
use crate::conversation::Failure;
use crate::message::{Message, Timestamp};
use crate::router::{AgentId, LARGE_BYTES, MailboxId};
use crate::syntax::Performative;

pub(crate) struct Transport<'a> {
    pub(super) facilitator: &'a mut Facilitator,
    pub(super) connection: MailboxId,
}

/// The handle for memory that belongs to no connection, such as that of an HTTP request.
#[cfg(feature = "http")]
pub(crate) struct Memory<'a>(pub(super) &'a mut Facilitator);

#[cfg(feature = "http")]
impl Memory<'_> {
    /// Counts memory that is about to be used, if the budget allows it.
    pub fn reserve(self, bytes: usize) -> bool {
        self.0.make_room();
        self.0.core.router.mail_mut().reserve(None, bytes)
    }

    pub fn release(self, bytes: usize) {
        self.0.core.router.mail_mut().release(None, bytes);
    }
}

/// Why a connection could not be given a name.
#[cfg(feature = "http")]
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NameError(String);

impl Transport<'_> {
    /// The agent under the connection's first name.
    pub(super) fn agent(&self) -> Option<AgentId> {
        self.facilitator.core.directory.connection(self.connection)?.names().first().copied()
    }

    /// Whether the connection has a name, or is waiting for one.
    pub fn has_name(&self) -> bool {
        self.agent().is_some() || self.facilitator.is_held(self.connection, Hold::Input)
    }

    /// Whether any name on the connection has asked a question that is still open.
    #[cfg(feature = "web")]
    pub fn has_open_questions(&self) -> bool {
        let core = &self.facilitator.core;
        let names = core.directory.connection(self.connection).map_or(&[][..], |own| own.names());
        names.iter().any(|id| core.router.questions().has_any_of(*id))
    }

    /// The names on the connection that `question` asks.
    #[cfg(feature = "web")]
    pub fn names_asked(&self, question: &Message) -> Vec<crate::syntax::Name> {
        let core = &self.facilitator.core;
        let names = core.directory.connection(self.connection).map_or(&[][..], |own| own.names());
        let named = question.recipient().and_then(|name| core.find(name));
        let is_asked =
            |id: &&AgentId| named == Some(**id) || core.question_in(question, **id).is_some();
        names.iter().filter(is_asked).map(|id| core.name(*id)).collect()
    }

    /// Whether the connection has yet to hear what became of something that it sent.
    pub fn awaits_receipts(&self) -> bool {
        self.facilitator.receipts.are_pending_for(self.connection)
            || self.facilitator.is_held(self.connection, Hold::Mail)
    }

    /// Whether the cause of one of the connection's pauses is still there.
    pub fn is_still_paused(&self, pause: Pause) -> bool {
        let router = &self.facilitator.core.router;
        match pause.cause {
            PauseCause::Receiver(receiver) => router.is_congested(receiver),
            PauseCause::Store => router.persistence().journal().is_full(),
            PauseCause::Claim => self.facilitator.is_held(self.connection, Hold::Input),
        }
    }

    /// Whether the connection needs a token, and has not given one.
    pub fn must_sign_in(&self) -> bool {
        super::admission::access::must_sign_in(&self.facilitator.core, self.connection)
    }

    pub fn is_evicted(&self) -> bool {
        self.facilitator
            .core
            .directory
            .connection(self.connection)
            .is_some_and(|own| own.is_evicted)
    }

    /// Counts input that has been read already, and so cannot be refused.
    pub fn hold_input(self, bytes: usize) {
        if self.facilitator.core.directory.is_open(self.connection) {
            self.facilitator.core.hold_input(self.connection, bytes);
        }
    }

    /// Counts an unfinished message, and returns whether the budget lets more of it be read. One that
    /// is not yet large always may be, so that a connection is never closed over an ordinary message.
    pub fn hold_unfinished(self, bytes: usize, now: Timestamp) -> bool {
        let core = &mut self.facilitator.core;
        let is_large = bytes > LARGE_BYTES.min(core.settings.max_total_bytes / 64);
        let Some(own) = core.directory.connection_mut(self.connection) else { return true };
        let earlier = own.large_input.take().filter(|(_, counted)| *counted <= bytes);
        if !is_large || !core.directory.is_open(self.connection) {
            self.hold_input(bytes);
            return true;
        }
        let (since, counted) = earlier.unwrap_or((now, 0));
        self.facilitator.advance(now);
        let core = &mut self.facilitator.core;
        let fits = core.try_hold_input(self.connection, bytes);
        if let Some(own) = core.directory.connection_mut(self.connection) {
            own.large_input = Some((since, if fits { bytes } else { counted }));
        }
        if !fits {
            // The last read stays uncounted, so that waiting senders do not use up the reserve.
            core.hold_input(self.connection, counted);
            self.facilitator.make_room();
        }
        fits
    }

    /// Notes that a part of a large message has been written, so that its reader is not stalled.
    pub fn note_progress(self, now: Timestamp) {
        self.facilitator.core.router.mail_mut().note_progress(self.connection, now);
    }

    /// Takes mail until it has `enough` bytes of text, or a large message. The budget counts the
    /// batch until the next call, since a reader that has stalled holds it for that long.
    pub fn take_batch(self, enough: usize, now: Timestamp) -> Vec<Message> {
        let (id, facilitator) = (self.connection, self.facilitator);
        facilitator.core.router.mail_mut().finish_writing(id);
        let mut bytes = 0;
        let count_if_small = |message: &Message| {
            let is_counted = bytes < enough && message.weight() < LARGE_BYTES;
            bytes += if is_counted { message.performative().as_str().len() } else { 0 };
            is_counted
        };
        let mut batch = Vec::new();
        if !facilitator.is_held(id, Hold::Mail) {
            batch = facilitator.core.router.take_mail_while(id, count_if_small);
        }
        // What may be left is a large message, or the report of a gap in a tap.
        if bytes < enough {
            facilitator.core.router.mail_mut().keep_next_if_large(id);
            if let Some(last) = facilitator.take_mail(ConnectionId(id)) {
                if last.weight() < LARGE_BYTES {
                    bytes += last.performative().as_str().len();
                }
                batch.push(last);
            }
        }
        let mail = facilitator.core.router.mail_mut();
        if let Some(own) = facilitator.core.directory.connection_mut(id) {
            mail.release(Some(id), std::mem::replace(&mut own.output_bytes, bytes));
            mail.charge(Some(id), bytes);
        }
        mail.note_progress(id, now);
        batch
    }

    /// Does a small part of what `end_input` will do, so that an agent with much to clear holds up
    /// nobody. Returns whether nothing large is left.
    pub fn wind_down(self, now: Timestamp) -> bool {
        self.facilitator.advance(now);
        let Facilitator { core, interests, .. } = self.facilitator;
        core.directory.stop_listening(self.connection);
        let Some(own) = core.directory.connection(self.connection) else { return true };
        let agents: Vec<_> = own.names().iter().copied().chain(own.anonymous()).collect();
        let is_done = !agents.into_iter().any(|agent| {
            core.router.abandon_some_questions(agent, core.now)
                || !core.is_durable(agent) && interests.clear_some(core, agent)
        });
        self.facilitator.settle();
        is_done
    }

    /// Where the connection's agent listens, if it is one that is dialled.
    pub fn listener(&self) -> Option<Listener> {
        self.facilitator.listeners.get(self.connection)
    }

    /// Tells the connection, under no label, that something which it set going has failed since.
    pub fn report_failure(self, comment: &str) {
        let core = &mut self.facilitator.core;
        let to = core.address_of(self.connection, None);
        core.notify(&to, to.error("remote-error", comment));
        self.facilitator.settle();
    }

    /// Takes back mail that a closing connection could not write, with all that waits behind it.
    pub fn return_unwritten(self, unwritten: Vec<Performative>, now: Timestamp) {
        self.facilitator.end_input(ConnectionId(self.connection), now);
        let core = &mut self.facilitator.core;
        let unwritten = unwritten.into_iter().map(|text| core.own_message(text)).collect();
        unread::return_all(core, self.connection, unwritten);
        self.facilitator.settle();
    }

    /// Closes the connection because `lost` could not be carried to its agent. The senders of that
    /// message, and of all that wait behind it, are told.
    pub fn give_up(self, lost: Message, failure: &Failure, now: Timestamp) {
        self.facilitator.advance(now);
        let agent = self.agent();
        let Facilitator { core, interests, .. } = self.facilitator;
        let mut undelivered = vec![lost];
        undelivered.extend(std::iter::from_fn(|| core.router.take_mail(self.connection)));
        if let Some(agent) = agent {
            for message in &undelivered {
                return_to_sender(core, agent, message, failure);
            }
            core.router.fail_all_asked_of(agent, failure, core.now);
        }
        membership::close(core, interests, self.connection);
        self.facilitator.settle();
    }

    /// Gives a new connection the one name that it may use. Unless it `is_asked`, rounds and
    /// broadcasts skip it.
    #[cfg(feature = "http")]
    pub fn confine(
        self,
        name: &str,
        level: Option<crate::message::Level>,
        is_asked: bool,
    ) -> Result<(), NameError> {
        use super::directory::{Tenure, checked_name};
        let Facilitator { core, interests, .. } = self.facilitator;
        if core.find(name).is_some() || core.directory.groups().exists(name) {
            return Err(NameError(format!("the name {name} is taken")));
        }
        let tenure = if is_asked { Tenure::Registered } else { Tenure::Generated };
        let id = checked_name(name)
            .and_then(|name| membership::add_local(core, interests, self.connection, name, tenure))
            .map_err(|refusal| NameError(refusal.comment))?;
        core.router.members_mut().set_level(id, level);
        if let Some(connection) = core.directory.connection_mut(self.connection) {
            connection.is_confined = true;
        }
        core.note_update(|| super::updates::Update::Arrived(id));
        self.facilitator.settle();
        Ok(())
    }
}
