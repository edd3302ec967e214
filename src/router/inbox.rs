//! Reads an agent's own mail, and the broadcasts that it has not had, as one queue.

use std::cmp::Reverse;

use super::broadcasts::Cursor;
use super::delivery::Delivery;
use super::mail::Envelope;
use super::members::{AgentId, Member};
use super::policy::{ChannelId, Order};
use crate::filter::Filter;
use crate::message::{Message, Priority};

/// Which of an agent's mail is wanted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Selection<'a> {
    pub channel: Option<ChannelId>,
    pub filter: Option<&'a Filter>,
}

impl Selection<'_> {
    fn includes(self, envelope: &Envelope) -> bool {
        !envelope.is_withdrawn
            && self.channel.is_none_or(|channel| channel == envelope.channel)
            && self.filter.is_none_or(|filter| filter.matches(&envelope.message))
    }
}

/// A selected message, and where it waits.
struct Found<'a> {
    envelope: &'a Envelope,
    lane: usize,
    /// Its place in the agent's own lane. A broadcast has none.
    place: Option<usize>,
}

/// The selected messages of one lane: the agent's own, and the broadcasts.
fn select<'a>(
    delivery: &'a Delivery,
    member: &'a Member,
    cursor: &'a Cursor,
    lane: usize,
    selection: Selection<'a>,
) -> (impl Iterator<Item = Found<'a>>, impl Iterator<Item = Found<'a>>) {
    let own = member.location.mailbox().and_then(|mailbox| delivery.mail.lane(mailbox, lane));
    let own = own.into_iter().flatten().enumerate();
    let own = own.filter(move |(_, envelope)| selection.includes(envelope));
    let shared = delivery.broadcasts.unread(lane, cursor).filter(move |envelope| {
        let reader = Some(member.as_recipient());
        selection.includes(envelope)
            && delivery.channels.admit(envelope.channel, &envelope.message, reader).is_ok()
    });
    (
        own.map(move |(place, envelope)| Found { envelope, lane, place: Some(place) }),
        shared.map(move |envelope| Found { envelope, lane, place: None }),
    )
}

/// The key by which selected messages are handed out, lowest first.
fn rank(
    delivery: &Delivery,
    selection: Selection<'_>,
) -> impl Fn(&Found<'_>) -> (Reverse<usize>, u64) + use<> {
    let order = selection.channel.map_or(Order::Priority, |id| delivery.channels.get(id).order());
    move |found| {
        let urgency = if order == Order::Arrival { 0 } else { found.lane };
        (Reverse(urgency), found.envelope.serial)
    }
}

/// Takes the agent's next selected message.
pub(crate) fn receive(
    delivery: &mut Delivery,
    agent: AgentId,
    selection: Selection<'_>,
) -> Option<Message> {
    let member = delivery.members.get(agent)?;
    let mailbox = member.location.mailbox()?;
    let fresh = Cursor::default();
    let cursor = member.cursor.as_deref().unwrap_or(&fresh);
    let heads = (0..Priority::ALL.len()).flat_map(|lane| {
        let (mut own, mut shared) = select(delivery, member, cursor, lane, selection);
        [own.next(), shared.next()]
    });
    let Found { envelope, lane, place } = heads.flatten().min_by_key(rank(delivery, selection))?;
    let envelope = match place {
        Some(place) => delivery.mail.remove(mailbox, lane, place)?,
        None => {
            let envelope = envelope.clone();
            let cursor = delivery.members.get_mut(agent)?.cursor.get_or_insert_default();
            delivery.broadcasts.mark_read(lane, envelope.serial, cursor);
            envelope
        }
    };
    delivery.note_taken(mailbox, &envelope.message, envelope.channel);
    Some(envelope.message)
}

/// All that `receive` would give, in order.
pub(crate) fn pending(
    delivery: &Delivery,
    agent: AgentId,
    selection: Selection<'_>,
) -> Vec<Message> {
    let Some(member) = delivery.members.get(agent) else { return Vec::new() };
    let fresh = Cursor::default();
    let cursor = member.cursor.as_deref().unwrap_or(&fresh);
    let mut all = Vec::new();
    for lane in 0..Priority::ALL.len() {
        let (own, shared) = select(delivery, member, cursor, lane, selection);
        all.extend(own.chain(shared));
    }
    all.sort_by_key(rank(delivery, selection));
    all.into_iter().map(|found| found.envelope.message.clone()).collect()
}
