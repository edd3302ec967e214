//! Closes the connections that hold the most, when the memory budget is nearly used up.

use std::time::Duration;

use super::core::Core;
use super::directory::Connection;
use super::interests::Interests;
use super::peer::Peer;
use super::{membership, unread};
use crate::message::Timestamp;
use crate::router::MailboxId;

/// A search looks at every connection, so one that finds nobody is not repeated sooner than this.
const SEARCH_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Eviction {
    next_search: Timestamp,
    /// How short memory was when a search last found nobody. One is due as soon as it is shorter.
    last_shortage: Shortage,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Shortage {
    None,
    Short,
    OnReserve,
}

impl Eviction {
    pub fn new() -> Self {
        Eviction { next_search: Timestamp::UNIX_EPOCH, last_shortage: Shortage::None }
    }

    /// Closes the largest holder, if there is one to blame. Returns whether it has.
    #[cold]
    pub fn close_hog(&mut self, core: &mut Core, interests: &mut Interests) -> bool {
        let shortage = match core.router.mail() {
            mail if mail.is_on_reserve() => Shortage::OnReserve,
            mail if mail.is_short() => Shortage::Short,
            _ => Shortage::None,
        };
        if core.now < self.next_search && shortage <= self.last_shortage {
            return false;
        }
        let is_closable = |own: &Connection| {
            // A large message gets as long to arrive as its sender would wait for room.
            let is_sending = own
                .large_input
                .is_some_and(|(since, _)| core.now.since(since) < core.settings.wait_for_room());
            // A connection within the process, such as a gateway's, could not connect again.
            matches!(own.peer, Peer::Remote(_)) && !own.is_evicted && !is_sending
        };
        let may_close = |id| core.directory.connection(id).is_some_and(is_closable);
        let Some((hog, bytes)) = core.router.mail_mut().find_hog(core.now, may_close) else {
            self.next_search = core.now + SEARCH_INTERVAL;
            self.last_shortage = shortage;
            return false;
        };
        if let Some(connection) = core.directory.connection_mut(hog) {
            connection.is_evicted = true;
        }
        let comment = format!(
            "the facilitator is near its limit of {} bytes, and this connection is among those that hold the \
             most: {bytes} bytes of unread mail, subscriptions, open questions or unfinished input",
            core.settings.max_total_bytes
        );
        self.last_shortage = Shortage::None;
        unread::return_all(core, hog, Vec::new());
        expel(core, interests, hog, &comment);
        true
    }
}

fn expel(core: &mut Core, interests: &mut Interests, connection: MailboxId, comment: &str) {
    let name = core.address_of(connection, None).reply.asker;
    core.effects.warn(format!("closed the connection of `{name}`: {comment}"));
    membership::expel(core, interests, connection, "too-large", comment);
}

/// Closes a connection whose unfinished message does not fit.
pub(super) fn refuse_input(core: &mut Core, interests: &mut Interests, connection: MailboxId) {
    let limit = core.settings.max_total_bytes;
    let comment = format!(
        "this message does not fit in what is left of the facilitator's limit of {limit} bytes"
    );
    expel(core, interests, connection, &comment);
}
