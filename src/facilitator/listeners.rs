//! Agents that open a socket for each message and listen for their mail, as Companions' do.
//!
//! Each has a connection that is no socket. What it sends on any socket counts as from there.

use std::net::{IpAddr, SocketAddr};

use super::intake::{Incoming, is_registration};
use super::notices::Refusal;
use super::{Chore, ConnectionId, Facilitator, Peer};
use crate::bus::MailboxId;
use crate::message::{Indexed, Slot, Verb};
use crate::syntax::{Expr, Name};

const MAX_LISTENERS: usize = 1000;
const NEEDS_FLAG: &str =
    "an agent that listens for its mail needs a facilitator that was started with --dial-back";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Listener {
    pub address: SocketAddr,
    /// How many messages it has sent.
    pub heard: u64,
}

#[derive(Default)]
pub(super) struct Listeners {
    pub count: usize,
    has_warned: bool,
}

/// The port in `("socket://host:8950" nil nil 8950)`, or `None` if that is not the content's form.
fn stated_port(content: Expr<'_>) -> Option<Result<u16, Refusal>> {
    let url = content.item(0).unwrap_or(content).as_string()?;
    let in_url =
        url.strip_prefix("socket://")?.rsplit(':').next()?.trim_end_matches('/').parse().ok();
    let port = content.item(3).and_then(|port| port.text().parse().ok()).or(in_url);
    Some(port.filter(|port| *port > 0).ok_or_else(bad_address))
}

fn bad_address() -> Refusal {
    Refusal::invalid(
        "an address is (\"socket://HOST:PORT\" nil nil PORT), with a port from 1 to 65535",
    )
}

/// Such agents answer every `tell` with this, so two of them would echo for ever.
fn is_echo(text: &Indexed) -> bool {
    matches!(text.verb(), Verb::Tell | Verb::Untell)
        && text.get(Slot::Content).is_some_and(|content| content.is(":ok"))
        && text.get(Slot::InReplyTo).is_none()
}

impl Facilitator {
    fn address_of(&self, connection: MailboxId) -> Option<IpAddr> {
        match self.connections.get(connection)?.peer {
            Peer::Remote(ip) => Some(ip),
            _ => None,
        }
    }

    /// The connection that a message counts as from, or `None` if it is to be dropped.
    #[inline]
    pub(super) fn speaker(&mut self, from: MailboxId, text: &Indexed) -> Option<MailboxId> {
        if self.listeners.count == 0 {
            return Some(from);
        }
        // A `register` with no address wants the name for its own socket.
        if is_registration(text) && text.get(Slot::Content).and_then(stated_port).is_none() {
            return Some(from);
        }
        let names_itself = is_registration(text) || text.verb() == Verb::Unregister;
        let name = text.text(Slot::Sender).or(text.text(Slot::Name).filter(|_| names_itself));
        let holder = name.and_then(|name| self.agents.get(self.router.find(name)?));
        let (holder, ip) = (holder.map_or(from, |agent| agent.connection), self.address_of(from));
        let listener = self.connections.get_mut(holder).and_then(|each| each.listener.as_mut());
        let Some(listener) = listener.filter(|listener| Some(listener.address.ip()) == ip) else {
            return Some(from);
        };
        listener.heard += 1;
        self.router.mail.woken.push(holder);
        (!is_echo(text)).then_some(holder)
    }

    /// The connection that gets the name that `from` registers: a listener's, if an address is given.
    pub(super) fn holder_to_be(
        &mut self,
        from: MailboxId,
        registration: &Indexed,
        name: &Name,
    ) -> Result<MailboxId, Refusal> {
        let Some(port) = registration.get(Slot::Content).and_then(stated_port) else {
            return Ok(from);
        };
        self.require_dial_back()?;
        if super::durable::wants_durability(registration) {
            return Err(Refusal::invalid("an agent that listens cannot be durable"));
        }
        let ip = self
            .address_of(from)
            .ok_or_else(|| Refusal::invalid("only an agent on a socket can be dialled"))?;
        // The host in the text is never dialled, or anyone could aim the facilitator at anything.
        let address = SocketAddr::new(ip, port?);
        if let Some(listener) =
            self.connections.get_mut(from).and_then(|each| each.listener.as_mut())
        {
            listener.address = address;
            return Ok(from);
        }
        self.check_claim(None, name)?;
        if self.listeners.count >= MAX_LISTENERS {
            return Err(Refusal::too_large(format!("at most {MAX_LISTENERS} agents can listen")));
        }
        let ConnectionId(own) = self.connect(Peer::Remote(ip));
        self.connections
            .get_mut(own)
            .into_iter()
            .for_each(|own| own.listener = Some(Listener { address, heard: 0 }));
        self.listeners.count += 1;
        self.chores.push_back(Chore::Dial(ConnectionId(own)));
        Ok(own)
    }

    fn require_dial_back(&mut self) -> Result<(), Refusal> {
        if self.settings.dial_back {
            return Ok(());
        }
        if !std::mem::replace(&mut self.listeners.has_warned, true) {
            self.chores.push_back(Chore::Warn(NEEDS_FLAG.into()));
        }
        Err(Refusal::invalid(NEEDS_FLAG))
    }

    pub(super) fn move_listener(
        &mut self,
        Incoming { from, message, .. }: &Incoming,
    ) -> Result<(), Refusal> {
        self.require_dial_back()?;
        let port =
            message.content_expr().and_then(stated_port).unwrap_or_else(|| Err(bad_address()))?;
        let listener = self.connections.get_mut(*from).and_then(|each| each.listener.as_mut());
        let listener = listener
            .ok_or_else(|| Refusal::invalid("register with an address before changing it"))?;
        listener.address.set_port(port);
        Ok(())
    }
}
