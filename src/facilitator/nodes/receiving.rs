//! Frames from another node, and their acks.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;

use super::broken_link;
use super::wire::{self, Frame, Item, Refused};
use crate::bus::{AgentId, Failure, MailboxId};
use crate::facilitator::Facilitator;
use crate::message::{Indexed, Message, Timestamp};
use crate::syntax::{Event, Limits, Name, Performative, Reader};

/// An ack that waits until the durable mail in its batch is stored.
#[derive(Default)]
pub(super) struct Owed {
    last_frame: u64,
    pub refused: Vec<Refused>,
    /// For each message that made durable mail: its index, its receiver and that mail's numbers.
    pub stored: Vec<(usize, Name, Range<u64>)>,
    commit: u64,
}

#[derive(Default)]
pub(super) struct Stream {
    /// It is 0 between sessions.
    session: u64,
    latest_session: u64,
    frames: u64,
    unfinished: Vec<u8>,
    owed: VecDeque<Owed>,
    /// Copies from before this session, until it has named them again.
    unconfirmed: HashSet<AgentId>,
    pub has_snapshot: bool,
    /// Agents here whose mailboxes it has filled, and until when it should wait for each.
    pub choked: Vec<(AgentId, Timestamp)>,
}

impl Stream {
    pub fn is_open(&self) -> bool {
        self.session > 0
    }
}

/// The sender's node has applied its limits.
pub(super) fn reader() -> Reader {
    Reader::socket().limits(Limits::WRAPPED)
}

pub(super) fn next_message(reader: &mut Reader) -> Option<Performative> {
    reader.find_map(|event| if let Event::Message(text) = event { Some(text) } else { None })
}

impl Facilitator {
    /// Takes one frame. One that cannot be read counts as lost.
    pub(crate) fn handle_frame(&mut self, bytes: &[u8], now: Timestamp) {
        let Some((frame, body)) = wire::split::<Frame>(bytes).filter(|_| self.is_joined(now))
        else {
            return;
        };
        let (Frame::Data { from, .. } | Frame::Ack { from, .. } | Frame::Gap { from, .. }) = &frame;
        let Some(node) = self.meet(from) else { return };
        match frame {
            Frame::Ack { session, number, refused, choked, .. } => {
                self.take_ack(node, (session, number), &refused, &choked)
            }
            Frame::Gap { session, .. } => self.take_gap(node, session),
            Frame::Data { session, number, has_more, .. } => {
                if self.take_data(node, (session, number), has_more, body).is_none() {
                    self.report_gap(node, session);
                }
            }
        }
        self.settle();
    }

    fn report_gap(&mut self, node: MailboxId, session: u64) {
        if self.node_mut(node).is_some_and(|node| node.incoming.session <= session) {
            self.abandon_incoming(node, &broken_link());
        }
        if let Some(space) = &mut self.space
            && let Some(node) = space.nodes.get(&node)
        {
            space.frames.push((
                node.id.clone(),
                Frame::Gap { from: space.id.clone(), session }.with_body(&[]),
            ));
        }
    }

    pub(super) fn abandon_incoming(&mut self, mailbox: MailboxId, failure: &Failure) {
        let Some(node) = self.node_mut(mailbox) else { return };
        node.incoming =
            Stream { latest_session: node.incoming.latest_session, ..Stream::default() };
        self.review_reach(mailbox);
        self.end_questions_with(mailbox, failure);
    }

    fn take_data(
        &mut self,
        node: MailboxId,
        (session, number): (u64, u64),
        has_more: bool,
        body: &[u8],
    ) -> Option<()> {
        if number == 0 && session > self.node_mut(node)?.incoming.latest_session {
            self.abandon_incoming(node, &broken_link());
            let unconfirmed = self.agents_on(node).into_iter().collect();
            self.node_mut(node)?.incoming =
                Stream { session, latest_session: session, unconfirmed, ..Stream::default() };
            self.review_reach(node);
        }
        let most = self.settings.max_total_bytes;
        let stream = &mut self.node_mut(node)?.incoming;
        if !stream.is_open()
            || (session, number) != (stream.session, stream.frames)
            || stream.unfinished.len() > most
        {
            return None;
        }
        stream.frames += 1;
        if has_more || !stream.unfinished.is_empty() {
            stream.unfinished.extend_from_slice(body);
        }
        if has_more {
            return Some(());
        }
        let whole = std::mem::take(&mut stream.unfinished);
        let mut owed = self.take_batch(node, if whole.is_empty() { body } else { &whole })?;
        owed.last_frame = number;
        owed.commit = if owed.stored.is_empty() { 0 } else { self.router.next_commit() };
        self.node_mut(node)?.incoming.owed.push_back(owed);
        self.pay_acks(node);
        Some(())
    }

    fn take_batch(&mut self, node: MailboxId, batch: &[u8]) -> Option<Owed> {
        let ((items, text), mut reader) = (wire::split::<Vec<Item>>(batch)?, reader());
        reader.feed(text);
        let (mut owed, mut indices) = (Owed::default(), 0..);
        let mut next = || Some((indices.next()?, Indexed::new(next_message(&mut reader)?)));
        for item in items {
            match item {
                Item::Direct(count) => (0..count).try_for_each(|_| {
                    next().map(|mail| self.take_mail_from(node, mail, None, &mut owed))
                })?,
                Item::Mail { to, level, asked } => {
                    self.take_mail_from(node, next()?, Some((&to, level, asked)), &mut owed)
                }
                Item::Interest { agent, number } => {
                    let source = Message::lenient(next()?.1, 0, self.now);
                    self.copy_on(node, &agent)
                        .into_iter()
                        .for_each(|id| self.mirror_interest(id, number, Some(&source)));
                }
                news => _ = self.take_news(node, news),
            }
            self.settle();
        }
        Some(owed)
    }

    fn take_news(&mut self, node: MailboxId, news: Item) -> Option<()> {
        match news {
            Item::Agent(profile) => {
                let id = self.mirror_agent(node, *profile)?;
                self.node_mut(node)?.incoming.unconfirmed.remove(&id);
            }
            Item::Left { agent, stays } => self.drop_copy(self.copy_on(node, &agent)?, stays),
            Item::Withdrawn { agent, number } => {
                self.mirror_interest(self.copy_on(node, &agent)?, number, None)
            }
            Item::Failed { agent, asker, label, why } => {
                let (agent, asker) = (self.router.find(&agent)?, self.router.find(&asker)?);
                self.router.fail_asked(
                    agent,
                    Some((asker, &label)),
                    &Failure::from(&why),
                    self.now,
                );
            }
            Item::Owed { agent, asker, label, asked } => {
                let agent = self.router.find(&agent).filter(|id| self.is_here(*id))?;
                self.take_reminder(node, agent, (&asker, &label), asked);
            }
            Item::Group { name, parent } => self
                .groups
                .define(&name.as_str().into(), parent.as_deref().map(Name::from).as_ref())
                .ok()?,
            Item::State { conversation, key, value, stamp } => {
                self.mirror_state((conversation.as_str().into(), key.as_str().into()), value, stamp)
            }
            Item::Stored { agent } => self.router.durables.want(self.router.find(&agent)?),
            Item::Whole { address } => {
                let own = self.node_mut(node)?;
                (own.address, own.incoming.has_snapshot) = (address, true);
                let gone = std::mem::take(&mut own.incoming.unconfirmed);
                self.space.as_mut()?.doubts_durables |= !gone.is_empty();
                self.agents_on(node)
                    .into_iter()
                    .filter(|id| gone.contains(id))
                    .for_each(|id| self.drop_copy(id, true));
            }
            Item::Direct(_) | Item::Mail { .. } | Item::Interest { .. } => {}
        }
        Some(())
    }

    /// Completes the acks that waited for the batch that the store has just finished.
    pub(in crate::facilitator) fn note_commit(
        &mut self,
        failure_of: &dyn Fn(&Range<u64>) -> Option<Failure>,
    ) {
        let Some(space) = &mut self.space else { return };
        let waiting = space.nodes.values_mut().flat_map(|node| &mut node.incoming.owed);
        for owed in waiting.filter(|owed| owed.commit == self.router.durables.finished) {
            for (message, agent, numbers) in owed.stored.drain(..) {
                owed.refused.extend(failure_of(&numbers).map(|failure| Refused {
                    message,
                    agent: agent.to_string(),
                    why: (&failure).into(),
                }));
            }
            owed.refused.sort_by_key(|refusal| refusal.message);
        }
        space
            .nodes
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|node| self.pay_acks(node));
        self.router.outboxes.wake();
    }

    fn pay_acks(&mut self, mailbox: MailboxId) {
        let (router, now) = (&self.router, self.now);
        let Some(space) = &mut self.space else { return };
        let Some(node) = space.nodes.get_mut(&mailbox) else { return };
        let stream = &mut node.incoming;
        stream.choked.retain(|(id, until)| {
            now < *until
                && router.member(*id).is_some_and(|member| router.mail.is_full(member.mailbox))
        });
        while let Some(Owed { last_frame, refused, .. }) =
            stream.owed.pop_front_if(|owed| owed.commit <= router.durables.finished)
        {
            let choked = stream.choked.iter().map(|(id, _)| router.name(*id).to_string()).collect();
            let ack = Frame::Ack {
                from: space.id.clone(),
                session: stream.session,
                number: last_frame,
                refused,
                choked,
            };
            space.frames.push((node.id.clone(), ack.with_body(&[])));
        }
    }
}
