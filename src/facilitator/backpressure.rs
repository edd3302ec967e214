//! Decides when a sender has to wait, because it outruns a receiver or the store.

use super::core::{Core, Mark};
use super::effects::{ConnectionId, Pause, PauseCause};
use crate::router::Location;

/// The pause that a connection has earned with what it sent since `mark`.
pub(super) fn pause(core: &mut Core, from: ConnectionId, mark: Mark) -> Option<Pause> {
    let journal = core.router.persistence().journal();
    if journal.bytes() > mark.journal_bytes && journal.is_full() {
        return Some(Pause { behind: from, until: None, cause: PauseCause::Store });
    }
    let congestion = core.router.take_congestion()?;
    let until = (congestion.until > core.now).then_some(congestion.until);
    // A mailbox that has been full for longer than `stall_grace` refuses all but notices. So from
    // then on, only its own reader can add to it, and nobody else has to pause.
    if until.is_none() && congestion.receiver != Location::Local(from.0) {
        return None;
    }
    let behind = congestion.receiver.mailbox().map_or(from, ConnectionId);
    Some(Pause { behind, until, cause: PauseCause::Receiver(congestion.receiver) })
}
