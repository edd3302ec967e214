//! Who may do what. That depends on the connection that a message came from, never on its text.

use std::fmt;
use std::hint::black_box;
use std::net::IpAddr;

use super::Facilitator;
use super::notices::Refusal;
use crate::bus::MailboxId;
use crate::message::Level;
use crate::syntax::{Expr, ExprKind, Name, Performative, shorten};

/// Where a connection comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// A socket from this address.
    Remote(IpAddr),
    /// The program that the facilitator runs in. It needs no token, and may tap.
    InProcess,
    /// The operator's start-up input, which may also stop the facilitator and launch programs.
    Init,
}

/// What lets an agent in, and what it may then do.
#[derive(Clone)]
pub struct Credential {
    pub(crate) name: Name,
    token: String,
    pub(crate) level: Level,
    pub(crate) is_admin: bool,
}

impl Credential {
    /// Admits the holder of `token` under `name`, at the operational level.
    pub fn new(name: &str, token: &str) -> Self {
        Credential {
            name: name.into(),
            token: token.into(),
            level: Level::Operational,
            is_admin: false,
        }
    }

    /// Sets the agent's level, which it cannot change.
    #[must_use]
    pub fn level(self, level: Level) -> Self {
        Credential { level, ..self }
    }

    /// Lets the agent tap traffic and read dead letters.
    #[must_use]
    pub fn admin(self, is_admin: bool) -> Self {
        Credential { is_admin, ..self }
    }

    pub(crate) fn accepts(&self, token: &str) -> bool {
        same_secret(&self.token, token)
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The time that this takes depends only on the length of `given`.
pub(super) fn same_secret(secret: &str, given: &str) -> bool {
    let pairs = given.bytes().zip(secret.bytes().cycle());
    let difference =
        pairs.fold(secret.len() ^ given.len(), |sum, (a, b)| black_box(sum | usize::from(a ^ b)));
    difference == 0 && !secret.is_empty()
}

impl Facilitator {
    /// Whether a connection can only use names whose tokens it gives.
    #[inline]
    pub(super) fn needs_tokens(&self, from: MailboxId) -> bool {
        self.settings.credentials.is_some()
            && self.connections.get(from).is_some_and(|each| matches!(each.peer, Peer::Remote(_)))
    }

    /// The credential that `token` proves. An unknown name and a wrong token look the same.
    pub(super) fn authenticate(
        &self,
        name: &str,
        token: Option<&str>,
    ) -> Result<Credential, Refusal> {
        let mut credentials = self.settings.credentials.iter().flatten();
        let found = credentials
            .find(|each| each.name == name)
            .filter(|each| each.accepts(token.unwrap_or_default()));
        found
            .cloned()
            .ok_or_else(|| Refusal::not_authorized("the name or the token is wrong").closing())
    }

    pub(super) fn require_admin(&self, from: MailboxId, what: &str) -> Result<(), Refusal> {
        let has_credentials = self.settings.credentials.is_some();
        let is_allowed =
            self.connections.get(from).is_some_and(|connection| match connection.peer {
                _ if connection.is_confined => connection.is_admin,
                Peer::Remote(_) if has_credentials => connection.is_admin,
                Peer::Remote(address) => address.to_canonical().is_loopback(),
                Peer::InProcess | Peer::Init => true,
            });
        let who = if has_credentials { "an admin" } else { "a connection from this machine" };
        if is_allowed {
            Ok(())
        } else {
            Err(Refusal::not_authorized(format!("only {who} may ask for {what}")))
        }
    }

    pub(super) fn check_unconfined(&self, from: MailboxId) -> Result<(), Refusal> {
        match self.connections.get(from).is_some_and(|connection| connection.is_confined) {
            true => {
                Err(Refusal::not_authorized("this connection can neither take nor give up names"))
            }
            false => Ok(()),
        }
    }

    pub(super) fn require_control(&self, from: MailboxId, request: &str) -> Result<(), Refusal> {
        let peer = self.connections.get(from).map(|connection| connection.peer);
        let is_local = matches!(peer, Some(Peer::Remote(ip)) if ip.to_canonical().is_loopback());
        let source = match self.settings.trips {
            _ if peer == Some(Peer::Init) => return Ok(()),
            None => "the --init file",
            Some(trips) if request == "start-module" && !trips.allow_exec => {
                "standard input, unless the facilitator is started with --allow-exec"
            }
            Some(_) if is_local || peer == Some(Peer::InProcess) => return Ok(()),
            Some(_) => "this machine",
        };
        Err(Refusal::not_authorized(format!("{request} is obeyed only from {source}")))
    }
}

/// One word that pykqml cannot read ends its receive loop for good.
pub(super) fn check_portable(message: &Performative) -> Result<(), Refusal> {
    let is_unreadable = |item: &Expr<'_>| match item.kind() {
        ExprKind::Word => item.as_str().contains(|c: char| !c.is_ascii() || "#,'`".contains(c)),
        ExprKind::Quotation => item.as_str().starts_with(','),
        _ => false,
    };
    match message.as_expr().descendants().find(is_unreadable) {
        Some(word) => {
            let word = shorten(word.as_str(), 40);
            Err(Refusal::invalid(format!(
                "some agents here cannot read the word {word}; put it in a string"
            )))
        }
        None => Ok(()),
    }
}
