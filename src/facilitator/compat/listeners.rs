//! Dial-back, for agents that open a new socket for each message and listen for their mail, as
//! those of Companions do.
//!
//! Each such agent has a connection that is no socket. Whatever it sends, on any socket, counts as
//! coming from that connection, and the server dials the agent to deliver that connection's mail.

use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use crate::facilitator::context::Incoming;
use crate::facilitator::core::Core;
use crate::facilitator::effects::{ConnectionId, Effect};
use crate::facilitator::membership;
use crate::facilitator::peer::Peer;
use crate::facilitator::refusal::Refusal;
use crate::facilitator::vocabulary::{is_registration, wants_durability};
use crate::message::{Indexed, Slot, Verb};
use crate::router::MailboxId;
use crate::syntax::Expr;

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
pub(in crate::facilitator) struct Listeners {
    by_connection: HashMap<MailboxId, Listener>,
    /// Whether the operator has been told that an agent needs dial-back.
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

/// Whether this is the `:ok` with which such agents answer every `tell`. It is dropped, since two of
/// them would otherwise answer each other for ever.
fn is_echo(text: &Indexed) -> bool {
    matches!(text.verb(), Verb::Tell | Verb::Untell)
        && text.get(Slot::Content).is_some_and(|content| content.is(":ok"))
        && text.get(Slot::InReplyTo).is_none()
}

fn ip_of(core: &Core, connection: MailboxId) -> Option<IpAddr> {
    if let Peer::Remote(ip) = core.directory.peer(connection)? { Some(ip) } else { None }
}

impl Listeners {
    #[cfg(feature = "net")]
    pub fn get(&self, connection: MailboxId) -> Option<Listener> {
        self.by_connection.get(&connection).copied()
    }

    pub fn remove(&mut self, connection: MailboxId) {
        self.by_connection.remove(&connection);
    }

    /// The connection that a message from `socket` counts as coming from, or `None` if the message
    /// is to be dropped.
    pub fn speaker(
        &mut self,
        core: &mut Core,
        socket: MailboxId,
        text: &Indexed,
    ) -> Option<MailboxId> {
        if self.by_connection.is_empty() {
            return Some(socket);
        }
        // A `register` with no address wants the name for its own socket.
        if is_registration(text) && text.get(Slot::Content).and_then(stated_port).is_none() {
            return Some(socket);
        }
        let mut name = text.text(Slot::Sender);
        if is_registration(text) || text.verb() == Verb::Unregister {
            name = name.or(text.text(Slot::Name));
        }
        let holder = match name.and_then(|name| core.location(core.find(name)?)) {
            Some(location) => location.mailbox(),
            None => Some(socket),
        };
        // Only the listener's own machine may speak for it.
        if let Some(holder) = holder
            && let Some(listener) = self.by_connection.get_mut(&holder)
            && Some(listener.address.ip()) == ip_of(core, socket)
        {
            listener.heard += 1;
            core.router.mail_mut().wake(holder);
            return (!is_echo(text)).then_some(holder);
        }
        Some(socket)
    }

    /// The connection that is to hold the name which `from` registers. That is `from` itself, unless
    /// the `register` gives an address. A new connection is made only if `check_name` passes.
    pub fn connection_for(
        &mut self,
        core: &mut Core,
        from: MailboxId,
        registration: &Indexed,
        check_name: impl FnOnce(&Core) -> Result<(), Refusal>,
    ) -> Result<MailboxId, Refusal> {
        let Some(port) = registration.get(Slot::Content).and_then(stated_port) else {
            return Ok(from);
        };
        self.require_dial_back(core)?;
        if wants_durability(registration) {
            return Err(Refusal::invalid("an agent that listens cannot be durable"));
        }
        let ip = ip_of(core, from)
            .ok_or_else(|| Refusal::invalid("only an agent on a socket can be dialled"))?;
        // The host in the text is never dialled, or anyone could aim the facilitator at anything.
        let address = SocketAddr::new(ip, port?);
        if let Some(listener) = self.by_connection.get_mut(&from) {
            listener.address = address;
            return Ok(from);
        }
        check_name(core)?;
        if self.by_connection.len() >= MAX_LISTENERS {
            return Err(Refusal::too_large(format!("at most {MAX_LISTENERS} agents can listen")));
        }
        let own = membership::connect(core, Peer::Remote(ip));
        if let Some(connection) = core.directory.connection_mut(own) {
            connection.ends_with_its_names = true;
        }
        self.by_connection.insert(own, Listener { address, heard: 0 });
        core.effects.push(Effect::Dial(ConnectionId(own)));
        Ok(own)
    }

    /// Acts on a `transport-address`.
    pub fn change_port(&mut self, core: &mut Core, request: &Incoming) -> Result<(), Refusal> {
        self.require_dial_back(core)?;
        let port =
            request.message.content_expr().and_then(stated_port).ok_or_else(bad_address)??;
        let Some(listener) = self.by_connection.get_mut(&request.from) else {
            return Err(Refusal::invalid("register with an address before changing it"));
        };
        listener.address.set_port(port);
        Ok(())
    }

    fn require_dial_back(&mut self, core: &mut Core) -> Result<(), Refusal> {
        if core.settings.dial_back {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_warned, true) {
            core.effects.warn(NEEDS_FLAG.into());
        }
        Err(Refusal::invalid(NEEDS_FLAG))
    }
}
