//! The durable agents that are here now, and how far each has got through its stored mail.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
#[cfg(feature = "store")]
use std::ops::Bound;
use std::task::Waker;

use hashlink::LinkedHashMap;

#[cfg(feature = "store")]
use super::batch::{Fetch, Page};
use crate::message::{Message, Priority, Slot};
use crate::router::mail::{Mail, MailboxId};
use crate::router::members::AgentId;
use crate::syntax::Name;

/// A mailbox that holds less than this gets another page.
const LOW_BYTES: usize = 512 << 10;
#[cfg(feature = "store")]
pub(super) const PAGE_BYTES: usize = 256 << 10;
/// A reader that has this many notices waiting is not reading anyway, so more go out at once.
const MAX_NOTICES: usize = 10_000;

#[derive(Debug)]
#[cfg_attr(not(feature = "store"), expect(dead_code))]
struct Reader {
    name: Name,
    mailbox: MailboxId,
    /// Numbers the times that any durable agent has come.
    visit: u64,
    /// For each priority, the last delivery number that was handed out.
    cursors: [u64; Priority::ALL.len()],
    /// All mail below this number has been handed out.
    frontier: u64,
    /// The number of the newest mail that was posted during this visit.
    newest: Option<u64>,
    /// The same, of the mail that the store has taken. Notices do not wait for what it has refused.
    newest_stored: Option<u64>,
    /// Whether it gets no mail for now, because the receipt for its registration must come first.
    is_held: bool,
    /// Notices that each wait until the mail with this number has been handed out.
    notices: VecDeque<(u64, Message)>,
    /// The numbers of mail that has been withdrawn, and may be in a page that is on its way.
    withdrawn: BTreeSet<u64>,
}

pub(super) fn delivery_number(message: &Message) -> Option<u64> {
    message.indexed().text(Slot::Delivery)?.parse().ok()
}

#[derive(Default)]
pub(crate) struct Readers {
    by_agent: BTreeMap<AgentId, Reader>,
    /// Readers who may have more mail in the store.
    wanted: BTreeSet<AgentId>,
    /// Readers who may have more too, but whose mailboxes must drain first.
    parked: BTreeMap<MailboxId, BTreeSet<AgentId>>,
    /// Whose the latest stored mail is that has been handed out, by its delivery number, oldest first.
    owners: LinkedHashMap<u64, AgentId>,
    store: Option<Waker>,
    visits: u64,
    #[cfg(feature = "store")]
    last_served: Option<AgentId>,
}

impl Readers {
    #[cfg(feature = "store")]
    pub(super) fn set_store(&mut self, store: Option<Waker>) {
        self.store = store;
    }

    /// Starts handing out all of an agent's unconfirmed mail, unless that has begun already.
    pub(super) fn open(&mut self, agent: AgentId, name: Name, mailbox: MailboxId) {
        if self.by_agent.contains_key(&agent) {
            return;
        }
        self.visits += 1;
        let reader = Reader {
            name,
            mailbox,
            visit: self.visits,
            cursors: Default::default(),
            frontier: 0,
            newest: None,
            newest_stored: None,
            is_held: false,
            notices: VecDeque::new(),
            withdrawn: BTreeSet::new(),
        };
        self.by_agent.insert(agent, reader);
        self.want(agent);
    }

    /// Stops handing out an agent's mail.
    pub fn close(&mut self, agent: AgentId) {
        let Some(reader) = self.by_agent.remove(&agent) else { return };
        self.wanted.remove(&agent);
        if let Some(parked) = self.parked.get_mut(&reader.mailbox) {
            parked.remove(&agent);
            if parked.is_empty() {
                self.parked.remove(&reader.mailbox);
            }
        }
    }

    /// Has the store look for more of this agent's mail.
    pub fn want(&mut self, agent: AgentId) {
        if self.by_agent.contains_key(&agent)
            && self.wanted.insert(agent)
            && let Some(store) = &self.store
        {
            store.wake_by_ref();
        }
    }

    /// Has the store look for more mail for every reader.
    #[cfg(feature = "cluster")]
    pub fn want_all(&mut self) {
        for agent in self.by_agent.keys().copied().collect::<Vec<_>>() {
            self.want(agent);
        }
    }

    #[cfg(feature = "store")]
    pub(in crate::router) fn note_handed_out(&mut self, agent: AgentId, message: &Message) {
        const MAX_OWNERS: usize = 100_000;
        if let Some(number) = delivery_number(message) {
            self.owners.insert(number, agent);
        }
        if self.owners.len() > MAX_OWNERS {
            self.owners.pop_front();
        }
    }

    /// Keeps from `agent` the stored mail with this number, which the store has been told to delete.
    pub(in crate::router) fn withdraw(&mut self, agent: AgentId, number: u64, mail: &mut Mail) {
        let Some(reader) = self.by_agent.get_mut(&agent) else { return };
        if self.owners.get(&number) != Some(&agent) {
            reader.withdrawn.insert(number);
            if reader.withdrawn.len() > MAX_NOTICES {
                reader.withdrawn.pop_first();
            }
            return;
        }
        // A mailbox holds only a few pages of stored mail.
        let mut waiting =
            (0..Priority::ALL.len()).filter_map(|lane| mail.lane(reader.mailbox, lane)).flatten();
        let found = waiting.find(|envelope| delivery_number(&envelope.message) == Some(number));
        if let Some(serial) = found.map(|envelope| envelope.serial) {
            mail.withdraw(reader.mailbox, serial);
        }
    }

    /// Removes from a page the mail that was withdrawn while the page was on its way.
    #[cfg(feature = "store")]
    pub fn drop_withdrawn(&mut self, page: &mut Page) {
        if let Some(reader) = page.fetch.agent.and_then(|agent| self.by_agent.get_mut(&agent))
            && !reader.withdrawn.is_empty()
        {
            page.messages.retain(|message| {
                delivery_number(message).is_none_or(|number| !reader.withdrawn.remove(&number))
            });
        }
    }

    /// The reader in `mailbox` whose mail has this delivery number, if that is still remembered.
    pub fn owner_of(&self, number: u64, mailbox: MailboxId) -> Option<AgentId> {
        let agent = *self.owners.get(&number)?;
        (self.by_agent.get(&agent)?.mailbox == mailbox).then_some(agent)
    }

    pub fn set_held(&mut self, agent: AgentId, is_held: bool) {
        if let Some(reader) = self.by_agent.get_mut(&agent) {
            reader.is_held = is_held;
            self.want(agent);
        }
    }

    pub(super) fn note_mail(&mut self, agent: AgentId, number: u64) {
        if let Some(reader) = self.by_agent.get_mut(&agent) {
            reader.newest = Some(number);
            self.want(agent);
        }
    }

    #[cfg(feature = "store")]
    pub(super) fn note_stored(&mut self, agent: AgentId, number: u64) {
        if let Some(reader) = self.by_agent.get_mut(&agent) {
            reader.newest_stored = Some(number);
        }
    }

    /// Returns the notice if it can be sent now. Otherwise queues it behind the agent's stored mail.
    pub(in crate::router) fn queue_notice(
        &mut self,
        agent: AgentId,
        notice: Message,
    ) -> Option<Message> {
        if let Some(reader) = self.by_agent.get_mut(&agent)
            && let Some(newest) = reader.newest
            && newest >= reader.frontier
            && reader.notices.len() < MAX_NOTICES
        {
            reader.notices.push_back((newest, notice));
            return None;
        }
        Some(notice)
    }

    /// Asks for more mail for a mailbox that has just been read, if it is running low.
    pub(in crate::router) fn refill(&mut self, mailbox: MailboxId, mail: &Mail) {
        if !self.parked.is_empty() && mail.bytes_in(mailbox) < LOW_BYTES {
            for agent in self.parked.remove(&mailbox).unwrap_or_default() {
                self.want(agent);
            }
        }
    }

    #[cfg(feature = "store")]
    pub(super) fn wants_pages(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// The next page to ask for. Readers take turns, so that busy ones cannot keep others waiting.
    #[cfg(feature = "store")]
    pub(super) fn poll_fetch(&mut self, mail: &Mail, next_number: u64) -> Option<Fetch> {
        loop {
            let after = self.last_served.map_or(Bound::Unbounded, Bound::Excluded);
            let later = self.wanted.range((after, Bound::Unbounded)).next();
            let agent = *later.or(self.wanted.first())?;
            self.last_served = Some(agent);
            self.wanted.remove(&agent);
            let Some(reader) = self.by_agent.get(&agent) else { continue };
            if mail.bytes_in(reader.mailbox) >= LOW_BYTES {
                self.parked.entry(reader.mailbox).or_default().insert(agent);
            } else if !reader.is_held {
                return Some(Fetch {
                    name: reader.name.clone(),
                    after: reader.cursors,
                    bytes: if mail.is_short() { 1 } else { PAGE_BYTES },
                    agent: Some(agent),
                    visit: reader.visit,
                    next_number,
                });
            }
        }
    }

    /// Moves a reader past a page. Returns the reader, its mailbox, and the notices that may now
    /// follow the page. Returns `None` if the reader has left since it asked.
    #[cfg(feature = "store")]
    pub(in crate::router) fn handle_page(
        &mut self,
        page: &Page,
    ) -> Option<(AgentId, MailboxId, Vec<Message>)> {
        let Page { fetch, rest, .. } = page;
        let agent = fetch.agent?;
        let reader = self.by_agent.get_mut(&agent).filter(|own| own.visit == fetch.visit)?;
        reader.cursors = fetch.after;
        reader.frontier = reader.frontier.max(rest.unwrap_or(u64::MAX).min(fetch.next_number));
        // Even if the page could not be read, there may be nothing to wait for.
        let has_all = reader.newest_stored.is_none_or(|newest| newest < reader.frontier);
        let settled = if has_all { fetch.next_number } else { reader.frontier };
        let is_due = |(number, _): &mut (u64, _)| *number < settled;
        let mut notices = Vec::new();
        while let Some((_, notice)) = reader.notices.pop_front_if(is_due) {
            notices.push(notice);
        }
        let mailbox = reader.mailbox;
        if rest.is_some() {
            self.want(agent);
        }
        Some((agent, mailbox, notices))
    }
}
