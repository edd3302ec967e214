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
    groups: Vec<Name>,
}

impl Credential {
    /// Admits the holder of `token` under `name`, at the operational level.
    pub fn new(name: &str, token: &str) -> Self {
        Credential {
            name: name.into(),
            token: token.into(),
            level: Level::Operational,
            is_admin: false,
            groups: Vec::new(),
        }
    }

    /// Sets the agent's level, which it cannot change.
    #[must_use]
    pub fn level(self, level: Level) -> Self {
        Credential { level, ..self }
    }

    /// Lets the agent tap traffic, read dead letters, define groups, and join any group or conversation.
    #[must_use]
    pub fn admin(self, is_admin: bool) -> Self {
        Credential { is_admin, ..self }
    }

    /// Sets the groups that the agent may join. By default there are none.
    #[must_use]
    pub fn groups(self, groups: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let groups = groups.into_iter().map(|group| group.as_ref().into()).collect();
        Credential { groups, ..self }
    }

    pub(crate) fn may_join(&self, group: &Name) -> bool {
        self.is_admin || self.groups.contains(group)
    }

    #[cfg(feature = "net")]
    pub(super) fn has_token_of(&self, other: &Credential) -> bool {
        self.accepts(&other.token)
    }

    #[cfg(feature = "net")]
    pub(super) fn has_rights_of(&self, other: &Credential) -> bool {
        (self.level, self.is_admin, &self.groups) == (other.level, other.is_admin, &other.groups)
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
