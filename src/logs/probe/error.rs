//! Why a protocol cannot be played.

use crate::syntax::Printable;

/// Why a protocol cannot be played.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No protocol has this name.
    #[error("no protocol is declared as `{}`; there are: {}", Printable(.name), Printable(.known))]
    NoSuchProtocol {
        /// The name that was given.
        name: String,
        /// The names that there are.
        known: String,
    },
    /// The protocol has no such role.
    #[error("the protocol has no role `{}`; it has: {}", Printable(.name), Printable(.known))]
    NoSuchRole {
        /// The name that was given.
        name: String,
        /// The names that there are.
        known: String,
    },
    /// One agent was given two roles, or the live agent's role was to be played.
    #[error("each role needs an agent of its own, and `{}` has one already", Printable(.0))]
    Taken(String),
    /// No run was found that reaches an end. The text says what stood in the way.
    #[error("no whole run of {} can be made: {}", Printable(.protocol), Printable(.why))]
    NoRun {
        /// The protocol's name.
        protocol: String,
        /// What stood in the way.
        why: String,
    },
}
