//! For connections whose mail is carried further by a transport that can fail.
#![cfg_attr(not(feature = "net"), allow(dead_code))]

use super::listeners::Listener;
use super::notices::Refusal;
use super::{ConnectionId, Facilitator};
use crate::bus::{AgentId, Failure};
use crate::message::{Message, Timestamp};

impl Facilitator {
    pub(crate) fn listener(&self, connection: ConnectionId) -> Option<Listener> {
        self.connections.get(connection.0)?.listener
    }

    pub(super) fn agent_on(&self, connection: ConnectionId) -> Option<AgentId> {
        self.connections.get(connection.0)?.names.first().copied()
    }

    /// Gives a new connection its one name. Unless it `is_asked`, rounds and broadcasts skip it.
    #[cfg(feature = "http")]
    pub(crate) fn confine(
        &mut self,
        connection: ConnectionId,
        name: &str,
        level: Option<crate::message::Level>,
        is_asked: bool,
    ) -> Result<(), String> {
        let named = super::names::checked(name).and_then(|name| {
            if self.router.find(name.as_str()).is_some() || self.groups.exists(name.as_str()) {
                return Err(Refusal::new("name-taken", format!("the name {name} is taken")));
            }
            self.add_agent(
                connection.0,
                name,
                if is_asked {
                    super::names::Tenure::Registered
                } else {
                    super::names::Tenure::Generated
                },
            )
        });
        let id = named.map_err(|refusal| refusal.comment)?;
        self.router.member_mut(id).into_iter().for_each(|member| member.level = level);
        self.connections.get_mut(connection.0).into_iter().for_each(|own| own.is_confined = true);
        self.note_arrival(id);
        Ok(())
    }

    pub(crate) fn has_name(&self, connection: ConnectionId) -> bool {
        self.agent_on(connection).is_some() || self.is_claiming(connection)
    }

    /// Gives up on a connection's agent, with the mail that was `taken` for it and what still waits.
    pub(crate) fn lose(
        &mut self,
        connection: ConnectionId,
        taken: Vec<Message>,
        failure: &Failure,
        now: Timestamp,
    ) {
        self.advance(now);
        let waiting: Vec<_> = std::iter::from_fn(|| self.router.take_mail(connection.0)).collect();
        if let Some(agent) = self.agent_on(connection) {
            taken
                .iter()
                .chain(&waiting)
                .for_each(|message| self.return_to_sender(agent, message, failure));
            self.router.fail_asked(agent, None, failure, self.now);
        }
        self.close(connection.0);
        self.settle();
    }

    /// Tells the sender that a message which had left `receiver`'s mailbox did not arrive.
    pub(super) fn return_to_sender(
        &mut self,
        receiver: AgentId,
        message: &Message,
        failure: &Failure,
    ) {
        let sender = self.router.find(message.sender());
        let asked = sender.map(|asker| (asker, message.id())).filter(|_| message.is_question());
        if asked.is_some() {
            self.router.fail_asked(receiver, asked, failure, self.now);
        }
        match sender.and_then(|sender| self.agents.get(sender)).filter(|_| asked.is_none()) {
            Some(sender) => self.refuse_undelivered(sender.connection, receiver, message, failure),
            None => self.dead_letters.keep(message.clone(), failure.reason()),
        }
    }

    /// Sends the `error` for a message that did not reach `receiver`.
    pub(super) fn refuse_undelivered(
        &mut self,
        sender: crate::bus::MailboxId,
        receiver: AgentId,
        message: &Message,
        failure: &Failure,
    ) {
        let to = self.return_address(sender, message);
        self.refuse(to, message, &Refusal::of(self.router.name(receiver).as_str(), failure));
    }
}
