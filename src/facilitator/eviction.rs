//! Closes the connections that hold the most, when the memory budget is nearly used up.

use std::time::Duration;

use super::core::Core;
use super::directory::Connection;
use super::interests::Interests;
use super::membership;
use super::peer::Peer;
use crate::bus::MailboxId;
use crate::conversation::{FACILITATOR, Failure};
use crate::message::{Slot, Timestamp};

/// A search looks at every connection, so one that finds nobody is not repeated sooner than this.
const SEARCH_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Eviction {
    next_search: Option<Timestamp>,
}

impl Eviction {
    /// Closes the largest holder, if there is one to blame. Returns whether it has.
    #[cold]
    pub fn close_hog(&mut self, core: &mut Core, interests: &mut Interests) -> bool {
        if self.next_search.is_some_and(|next| core.now < next) {
            return false;
        }
        // A connection within the process, such as a gateway's, could not connect again.
        let is_closable = |own: &Connection| matches!(own.peer, Peer::Remote(_)) && !own.is_evicted;
        let may_close = |id| core.directory.connection(id).is_some_and(is_closable);
        let Some((hog, bytes)) = core.router.mail().hog(core.now, may_close) else {
            self.next_search = Some(core.now + SEARCH_INTERVAL);
            return false;
        };
        if let Some(connection) = core.directory.connection_mut(hog) {
            connection.is_evicted = true;
        }
        let name = core.address_of(hog, None).reply.asker;
        let comment = format!(
            "the facilitator is near its limit of {} bytes, and this connection holds the most: \
             {bytes} bytes of unread mail, subscriptions, open questions or unfinished input",
            core.settings.max_total_bytes
        );
        core.effects.warn(format!("closed the connection of {name}: {comment}"));
        drop_mail(core, hog);
        membership::expel(core, interests, hog, "too-large", &comment);
        true
    }
}

/// Empties a connection's mailbox. What is in no store becomes dead letters.
pub(super) fn drop_mail(core: &mut Core, connection: MailboxId) {
    let has_store = core.router.persistence().has_store();
    if let Some(own) = core.directory.connection_mut(connection) {
        core.router.mail_mut().release(Some(connection), std::mem::take(&mut own.output_bytes));
    }
    for message in core.router.mail_mut().clear(connection) {
        let text = message.indexed();
        // What a broker passes on is an agent's mail, though the facilitator has signed it.
        let is_notice =
            message.sender() == FACILITATOR && !text.has(Slot::ReplyWith) && !text.has(Slot::From);
        let is_stored = has_store && text.has(Slot::Delivery);
        if !is_notice && !is_stored {
            core.keep_dead_letter(&message, Failure::Disconnected.reason());
        }
    }
}
