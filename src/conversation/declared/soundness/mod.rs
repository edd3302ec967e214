//! The checks of a protocol itself.

use super::flaw::Flaw;
use super::protocol::Protocol;

pub(super) fn flaws(_protocol: &Protocol) -> Vec<Flaw> {
    Vec::new()
}
