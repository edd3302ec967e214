//! Where connections come from, and the credentials that let agents in.

use std::fmt;
use std::net::IpAddr;

use subtle::ConstantTimeEq;

use crate::message::Level;
use crate::syntax::Name;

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

/// Compares in a time that does not depend on where the two differ. An empty secret matches nothing.
pub(super) fn same_secret(secret: &str, given: &str) -> bool {
    bool::from(secret.as_bytes().ct_eq(given.as_bytes())) && !secret.is_empty()
}
