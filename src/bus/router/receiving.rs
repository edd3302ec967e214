//! Taking mail out: an agent's own letters and the broadcasts that it has not had, as one queue.

use std::cmp::Reverse;

use super::{AgentId, Cursor, Envelope, MailboxId, Member, Router};
use crate::bus::{ChannelId, Order};
use crate::filter::Filter;
use crate::message::{Message, Priority};

/// Which of an agent's mail is wanted.
#[derive(Clone, Copy, Default)]
pub(in crate::bus) struct Selection<'a> {
    pub channel: Option<ChannelId>,
    pub filter: Option<&'a Filter>,
}

impl Selection<'_> {
    fn includes(self, letter: &Envelope) -> bool {
        self.channel.is_none_or(|channel| channel == letter.channel)
            && self.filter.is_none_or(|filter| filter.matches(&letter.message))
    }
}

/// A letter, and its place in the agent's own lane unless it is a broadcast.
type Found<'a> = (&'a Envelope, Option<usize>);

impl<T: Clone> Router<T> {
    /// The most urgent message in a mailbox, without regard to broadcasts.
    #[inline]
    pub fn take_mail(&mut self, mailbox: MailboxId) -> Option<Message> {
        let Envelope { message, channel, .. } = self.mail.pop(mailbox)?;
        self.refill(mailbox);
        self.stats.count(&message, channel, |counts| &mut counts.received);
        Some(message)
    }

    /// The selected letters of one priority: the agent's own, and broadcasts.
    fn lane<'a>(
        &'a self,
        member: &'a Member,
        cursor: &'a Cursor,
        lane: usize,
        selection: Selection<'a>,
    ) -> (impl Iterator<Item = Found<'a>>, impl Iterator<Item = Found<'a>>) {
        let own =
            self.mail.get(member.mailbox).into_iter().flat_map(move |mailbox| &mailbox.lanes[lane]);
        let own = own.enumerate().map(|(at, letter)| (letter, Some(at)));
        let shared = self.broadcasts.unread(lane, cursor).filter(move |letter| {
            let admitted = || {
                self.channels
                    .get(letter.channel)
                    .admit(&letter.message, Some(member.as_recipient()))
            };
            selection.includes(letter) && admitted().is_ok()
        });
        (
            own.filter(move |(letter, _)| selection.includes(letter)),
            shared.map(|letter| (letter, None)),
        )
    }

    fn rank(
        &self,
        selection: Selection<'_>,
    ) -> impl Fn(&Found<'_>) -> (Reverse<Priority>, u64) + use<T> {
        let order = selection.channel.map_or(Order::Priority, |id| self.channels.get(id).order());
        move |(letter, _)| {
            let priority =
                if order == Order::Arrival { Priority::Normal } else { letter.message.priority() };
            (Reverse(priority), letter.serial)
        }
    }

    pub(in crate::bus) fn receive(
        &mut self,
        agent: AgentId,
        selection: Selection<'_>,
    ) -> Option<Message> {
        let member = self.members.get(agent)?;
        let fresh = Cursor::default();
        let cursor = member.cursor.as_deref().unwrap_or(&fresh);
        let heads = (0..Priority::ALL.len()).flat_map(|lane| {
            let (mut own, mut shared) = self.lane(member, cursor, lane, selection);
            [own.next(), shared.next()]
        });
        let (letter, place) = heads.flatten().min_by_key(self.rank(selection))?;
        let (lane, mailbox) = (letter.message.priority() as usize, member.mailbox);
        let letter = match place {
            Some(at) => self.mail.remove(mailbox, lane, at)?,
            None => {
                let letter = letter.clone();
                let cursor = self.members.get_mut(agent)?.cursor.get_or_insert_default();
                self.broadcasts.mark_read(lane, letter.serial, cursor);
                letter
            }
        };
        self.refill(mailbox);
        self.stats.count(&letter.message, letter.channel, |counts| &mut counts.received);
        Some(letter.message)
    }

    /// What `receive` would give, in order.
    pub(in crate::bus) fn pending(&self, agent: AgentId, selection: Selection<'_>) -> Vec<Message> {
        let Some(member) = self.members.get(agent) else { return Vec::new() };
        let fresh = Cursor::default();
        let cursor = member.cursor.as_deref().unwrap_or(&fresh);
        let all = (0..Priority::ALL.len()).flat_map(|lane| {
            let (own, shared) = self.lane(member, cursor, lane, selection);
            own.chain(shared)
        });
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(self.rank(selection));
        all.into_iter().map(|(letter, _)| letter.message.clone()).collect()
    }
}
