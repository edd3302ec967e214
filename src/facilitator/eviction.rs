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
    /// Whether memory was short when a search last found nobody. If not, one is due as soon as it is.
    was_short: bool,
}

impl Eviction {
    pub fn new() -> Self {
        Eviction { next_search: Timestamp::UNIX_EPOCH, was_short: false }
    }

    /// Closes the largest holder, if there is one to blame. Returns whether it has.
    #[cold]
    pub fn close_hog(&mut self, core: &mut Core, interests: &mut Interests) -> bool {
        let is_short = core.router.mail().is_short();
        let has_become_short = is_short && !self.was_short;
        if core.now < self.next_search && !has_become_short {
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
            self.was_short = is_short;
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
        self.was_short = false;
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
