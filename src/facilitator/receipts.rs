//! Receipts. A receipt promises that its message has taken effect, so it may have to wait.
//!
//! One mechanism covers both things that it can wait for: the commit that stores what the message
//! changed, and the other nodes that the message sent something to. The facilitator's own answer to
//! a message, such as `(ok)`, waits with the receipt if other nodes are concerned.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::context::{Handled, Incoming, ReturnAddress};
use super::core::{Core, Mark};
use super::vocabulary::{MARK_REPLIES, has_mark_replies, is_registration, wants_durability};
use crate::conversation::Label;
use crate::message::{Indexed, Message, Slot};
use crate::router::MailboxId;
use crate::syntax::{ExprBuf, Performative};

/// A message whose sender has yet to hear what became of it.
#[cfg_attr(not(feature = "net"), expect(dead_code))]
struct PendingAck {
    from: MailboxId,
    message: Message,
    /// The content of the facilitator's answer, if that is still to be sent.
    answer: Option<ExprBuf>,
    wants_receipt: bool,
    /// The delivery numbers of the durable mail that it made.
    deliveries: Range<u64>,
    /// The numbers of the items that it queued for other nodes.
    outbound: Range<u64>,
    /// How many of those items, and of commits, are still to be confirmed.
    unconfirmed: u64,
    /// Whether any of them failed. The error that says so then takes the receipt's place.
    has_failed: bool,
}

#[derive(Default)]
pub(super) struct Receipts {
    pending: HashMap<u64, PendingAck>,
    last_id: u64,
    /// Those whose changes are still in the journal.
    awaiting_commit: Vec<u64>,
    /// Those whose changes are in the batch that the store is working on.
    #[cfg(feature = "net")]
    committing: Vec<u64>,
    /// Those that wait for other nodes, under the number of their first outbound item.
    by_outbound: BTreeMap<u64, u64>,
    /// How many each connection has.
    counts: HashMap<MailboxId, usize>,
}

impl Receipts {
    /// Sends the answer and the receipt that a handled message has earned. If the message has
    /// changed the store or sent something to other nodes since `mark`, they are queued instead.
    pub fn acknowledge(
        &mut self,
        core: &mut Core,
        Incoming { from, message, .. }: &Incoming,
        handled: Handled,
        mark: Mark,
    ) {
        let text = message.indexed();
        let wants_receipt = !matches!(handled, Handled::Declined)
            && text.has(Slot::Receipt)
            && core.settings.dialect.gives_receipts;
        let mut answer = match handled {
            Handled::Answered(content) if text.has_value(Slot::ReplyWith) => Some(content),
            _ => None,
        };
        let now = core.mark();
        let awaits_commit = now.journal_bytes > mark.journal_bytes;
        let awaits_nodes =
            now.last_outbound > mark.last_outbound && (wants_receipt || answer.is_some());
        if !awaits_nodes && let Some(content) = answer.take() {
            send_answer(core, *from, message, &content);
        }
        if !awaits_nodes && !awaits_commit {
            if wants_receipt {
                send_receipt(core, *from, message);
            }
            return;
        }
        let outbound =
            if awaits_nodes { mark.last_outbound + 1..now.last_outbound + 1 } else { 0..0 };
        let pending = PendingAck {
            from: *from,
            message: message.clone(),
            answer,
            wants_receipt,
            deliveries: mark.next_delivery..now.next_delivery,
            unconfirmed: outbound.end - outbound.start + u64::from(awaits_commit),
            outbound,
            has_failed: false,
        };
        self.queue(core, pending, awaits_commit);
    }

    fn queue(&mut self, core: &mut Core, pending: PendingAck, awaits_commit: bool) {
        self.last_id += 1;
        if awaits_commit {
            self.awaiting_commit.push(self.last_id);
            core.router.persistence_mut().journal_mut().charge(pending.message.weight());
        }
        if !pending.outbound.is_empty() {
            self.by_outbound.insert(pending.outbound.start, self.last_id);
            hold_mail_of_returning_agent(core, &pending.message, true);
        }
        *self.counts.entry(pending.from).or_default() += 1;
        self.pending.insert(self.last_id, pending);
    }
}

/// What the store and the other nodes report back.
#[cfg(feature = "net")]
impl Receipts {
    /// Whether a connection has yet to hear what became of something that it sent.
    pub fn are_pending_for(&self, connection: MailboxId) -> bool {
        self.counts.contains_key(&connection)
    }

    #[cfg(feature = "cluster")]
    pub fn are_awaiting_store(&self) -> bool {
        !self.awaiting_commit.is_empty() || !self.committing.is_empty()
    }

    /// Notes that the store has taken the journal.
    pub fn begin_commit(&mut self) {
        self.committing = std::mem::take(&mut self.awaiting_commit);
    }

    pub fn handle_commit(&mut self, core: &mut Core, result: &crate::router::CommitResult) {
        for id in std::mem::take(&mut self.committing) {
            let Some(pending) = self.pending.get(&id) else { continue };
            let is_confirmed = result.confirmed.is_some()
                && super::vocabulary::is_ack(pending.message.indexed())
                && pending.deliveries.is_empty();
            let failure =
                if is_confirmed { None } else { result.failure_of(pending.deliveries.clone()) };
            let has_failed = failure.is_some();
            if let Some(failure) = failure {
                report_unstored(core, pending, failure);
            }
            self.confirm(core, id, has_failed);
        }
    }

    /// Takes the fate of one item that was queued for another node.
    #[cfg(feature = "cluster")]
    pub fn handle_outbound(&mut self, core: &mut Core, serial: u64, has_failed: bool) {
        if let Some((_, &id)) = self.by_outbound.range(..=serial).next_back()
            && self.pending.get(&id).is_some_and(|pending| pending.outbound.contains(&serial))
        {
            self.confirm(core, id, has_failed);
        }
    }

    /// Counts off one of the things that a message waits for. After the last, it is acknowledged.
    fn confirm(&mut self, core: &mut Core, id: u64, has_failed: bool) {
        let Some(pending) = self.pending.get_mut(&id) else { return };
        pending.has_failed |= has_failed;
        pending.unconfirmed -= 1;
        if pending.unconfirmed > 0 {
            return;
        }
        let Some(pending) = self.pending.remove(&id) else { return };
        let PendingAck { from, message, .. } = &pending;
        if !pending.outbound.is_empty() {
            self.by_outbound.remove(&pending.outbound.start);
            hold_mail_of_returning_agent(core, message, false);
        }
        if !pending.has_failed {
            if let Some(content) = &pending.answer {
                send_answer(core, *from, message, content);
            }
            if pending.wants_receipt {
                send_receipt(core, *from, message);
            }
        }
        self.count_off(core, *from);
    }

    fn count_off(&mut self, core: &mut Core, connection: MailboxId) {
        let Some(count) = self.counts.get_mut(&connection) else { return };
        *count -= 1;
        if *count > 0 {
            return;
        }
        self.counts.remove(&connection);
        // A connection that is closing has been waiting for this, even if it gets no receipt.
        if !core.directory.is_open(connection) {
            core.router.mail_mut().wake(connection);
            core.effects.resume();
        }
    }
}

fn send_answer(core: &mut Core, from: MailboxId, message: &Message, content: &ExprBuf) {
    let to = ReturnAddress::of(from, message);
    core.notify(&to, to.with_content("reply", content.as_expr()));
}

fn send_receipt(core: &mut Core, from: MailboxId, message: &Message) {
    let Some(label) = Label::of(message.indexed(), Slot::Receipt) else { return };
    let to = ReturnAddress::of(from, message).under(Some(label));
    let receipt = write_receipt(&to, message.indexed());
    if is_durable_registration(message) {
        // This receipt must come before the mail that has waited for the agent.
        let receipt = core.issue(&to, receipt);
        core.router.notify_first(from, receipt, core.now);
    } else {
        core.notify(&to, receipt);
    }
}

/// The receipt for `message`. That of a `register` also confirms any marks that it asked for.
fn write_receipt(to: &ReturnAddress, message: &Indexed) -> Performative {
    let mut receipt = to.begin("reply");
    receipt.key("content").open().word("accepted").close();
    if is_registration(message) && has_mark_replies(message) {
        receipt.key(MARK_REPLIES).word("t");
    }
    receipt.finish_message()
}

/// Sends the receipt for a `register` that only asks for marks. A connection's first such receipt
/// comes before any marked reply, however urgent that is.
pub(super) fn confirm_marks(core: &mut Core, from: MailboxId, request: &Indexed, is_first: bool) {
    let Some(label) = Label::of(request, Slot::Receipt) else { return };
    let to = core.address_of(from, None).under(Some(label));
    let receipt = core.own_message(write_receipt(&to, request));
    if is_first {
        core.router.notify_first(from, receipt, core.now);
    } else {
        core.router.notify(to.location, &to.reply.asker, receipt, core.now);
    }
}

fn is_durable_registration(message: &Message) -> bool {
    is_registration(message.indexed()) && wants_durability(message.indexed())
}

/// Keeps a durable agent's stored mail back while the receipt for its `register` waits for other nodes.
fn hold_mail_of_returning_agent(core: &mut Core, message: &Message, is_held: bool) {
    if is_durable_registration(message)
        && let Some(agent) =
            core.find(message.indexed().text(Slot::Name).unwrap_or(message.sender()))
    {
        core.router.persistence_mut().readers_mut().set_held(agent, is_held);
    }
}

/// Tells a sender that what its message changed could not be stored.
#[cfg(feature = "net")]
fn report_unstored(core: &mut Core, pending: &PendingAck, failure: crate::conversation::Failure) {
    let PendingAck { from, message, .. } = pending;
    let mut to = ReturnAddress::of(*from, message);
    // Only the end of a question may quote its label. This error is that end only if it takes the
    // place of the facilitator's own answer.
    if message.is_question() && pending.answer.is_none() {
        // A question whose own copy could not be stored has been failed for that already.
        if !pending.deliveries.is_empty() {
            return;
        }
        to = to.under(None);
    }
    core.refuse(to, message, &failure.into());
}
