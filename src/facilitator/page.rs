//! What the live page asks of the facilitator.

use super::observe::Sighting;
use super::{ConnectionId, Facilitator, Pause, Trace};
use crate::filter::Filter;
use crate::message::Timestamp;
use crate::syntax::Performative;

impl Facilitator {
    /// Begins to queue what passes, for [`take_sightings`](Self::take_sightings).
    pub(crate) fn open_feed(&mut self) {
        self.observers.open_feed(&mut self.core);
    }

    pub(crate) fn has_sightings(&self) -> bool {
        let count = self.core.observations.count;
        self.observers.feed.as_ref().is_some_and(|feed| feed.has_news(count))
    }

    /// What has passed since the last call, in order.
    pub(crate) fn take_sightings(&mut self) -> Vec<Sighting> {
        self.observers.collect(&mut self.core);
        let (count, now) = (self.core.observations.count, self.core.now);
        self.observers.feed.as_mut().map_or(Vec::new(), |feed| feed.take(count, now))
    }

    /// Keeps a flood from crowding out the messages that pass `filter`, for a while. Returns the
    /// number after which none of them has been left out.
    pub(crate) fn focus_feed(&mut self, filter: &Filter, now: Timestamp) -> u64 {
        let count = self.core.observations.count;
        let whole_after = self.observers.feed.as_mut().map(|feed| feed.focus(filter, count, now));
        self.observers.state_demand(&mut self.core);
        whole_after.unwrap_or(count)
    }

    /// Makes a new connection the one that the page sends through. Rounds and broadcast questions
    /// leave its names out.
    pub(crate) fn adopt_page(&mut self, connection: ConnectionId) {
        self.core.observations.following.page = Some(connection.0);
    }

    /// Takes a message that was typed on the page. No flood crowds out it or its replies.
    pub(crate) fn handle_typed(
        &mut self,
        from: ConnectionId,
        message: Performative,
        now: Timestamp,
    ) -> Option<Pause> {
        self.take_typed();
        self.core.observations.following.expects_typed = true;
        self.handle(from, message, now)
    }

    /// The trace of the last typed message, and those of what followed from it at once. There are
    /// none while it waits for other nodes to grant its sender's name.
    pub(crate) fn take_typed(&mut self) -> Vec<Trace> {
        self.observers.feed.as_mut().map_or(Vec::new(), |feed| std::mem::take(&mut feed.typed))
    }
}
