//! The state that an agent's tasks share with its handles.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::mpsc::{WeakSender, error::TrySendError};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::ledger::Ledger;
use super::replies::Replies;
use super::session::SessionState;
use crate::conversation::FACILITATOR;
use crate::facilitator::MARK_REPLIES;
use crate::message::Message;
use crate::net::lock;
use crate::syntax::{Name, Performative, Writer};

/// With this much unread, the agent reads its connection only while some question waits for a reply.
/// Otherwise it leaves mail with the facilitator, which slows the senders.
pub(super) const READ_AHEAD_BYTES: usize = 4 << 20;
const PROBE_PREFIX: &str = "probe-";
/// How long the receipt for a registration may take, before the client looks for another sign.
pub(super) const RECEIPT_WAIT: Duration = Duration::from_millis(500);
/// The messages that `send` writes within this time are confirmed by one probe.
const PROBE_DELAY: Duration = Duration::from_millis(100);
/// An answer of this length and depth is taken to be within any facilitator's limits.
const SHORT_ANSWER_BYTES: usize = 256;
const SHALLOW_ANSWER_DEPTH: usize = 8;

/// The values that an agent's handlers share, one of each type.
pub(super) type States = Vec<Arc<dyn Any + Send + Sync>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Connected,
    Reconnecting,
    Closed,
}

/// What the connection's task is given to do, in order.
pub(super) enum Outgoing {
    Message(Performative),
    /// Report when all before this has been written.
    Report(oneshot::Sender<()>),
    Reconnect,
    Leave,
}

pub(super) struct Shared {
    pub phase: watch::Sender<Phase>,
    pub replies: Mutex<Replies>,
    pub inbox: Mutex<Inbox>,
    pub session: Mutex<SessionState>,
    pub ledger: Mutex<Ledger>,
    pub states: States,
    /// The way into the connection's queue. It does not keep the agent from leaving.
    pub outgoing: WeakSender<Outgoing>,
    runtime: Handle,
    /// Whether the facilitator gives receipts, once that is known.
    receipts: watch::Sender<Option<bool>>,
    /// The greatest length and depth of the answers that the facilitator has taken.
    pub longest_answer: AtomicUsize,
    pub deepest_answer: AtomicUsize,
    /// Whether the facilitator has confirmed, on this connection, that it marks the replies that count.
    marks_replies: AtomicBool,
    /// Notified when `may_read` may have become true.
    pub may_read: Notify,
    /// Cancelled when the handlers have to stop without finishing.
    pub stopping: CancellationToken,
    /// Cancelled when the agent has to stop without finishing.
    pub aborted: CancellationToken,
    /// A random part of every label, so that an answer to an earlier holder of this name is not
    /// taken for an answer to this agent.
    label_prefix: u32,
    labels: AtomicU64,
    pub is_durable: bool,
    pub has_name: bool,
}

impl Shared {
    pub fn new(
        has_name: bool,
        is_durable: bool,
        inbox: Inbox,
        states: States,
        outgoing: WeakSender<Outgoing>,
    ) -> Self {
        Shared {
            phase: watch::Sender::new(Phase::Connected),
            replies: Mutex::default(),
            inbox: Mutex::new(inbox),
            session: Mutex::default(),
            ledger: Mutex::default(),
            states,
            outgoing,
            runtime: Handle::current(),
            receipts: watch::Sender::new(None),
            longest_answer: AtomicUsize::new(SHORT_ANSWER_BYTES),
            deepest_answer: AtomicUsize::new(SHALLOW_ANSWER_DEPTH),
            stopping: CancellationToken::new(),
            marks_replies: AtomicBool::new(false),
            may_read: Notify::new(),
            aborted: CancellationToken::new(),
            label_prefix: uuid::Uuid::new_v4().as_fields().0,
            labels: AtomicU64::new(1),
            is_durable,
            has_name,
        }
    }

    pub fn new_label(&self) -> String {
        format!("k{:x}-{}", self.label_prefix, self.labels.fetch_add(1, Relaxed))
    }

    pub fn marks_replies(&self) -> bool {
        self.marks_replies.load(Relaxed)
    }

    pub fn set_marks_replies(&self, marks_replies: bool) {
        self.marks_replies.store(marks_replies, Relaxed);
    }

    /// Whether the facilitator gives receipts, if that is known within `wait`.
    pub async fn gives_receipts(&self, wait: Duration) -> Option<bool> {
        let mut receipts = self.receipts.subscribe();
        *timeout(wait, receipts.wait_for(Option::is_some)).await.ok()?.ok()?
    }

    /// Notes a reply to a registration or probe. If the first is no receipt, none is expected.
    pub fn learn_of_receipts(&self, is_receipt: bool) {
        self.receipts.send_modify(|known| *known = Some(is_receipt || *known == Some(true)));
    }

    /// Forgets what held only for the facilitator of the last connection.
    pub fn forget_facilitator(&self) {
        self.set_marks_replies(false);
        self.receipts.send_replace(None);
        self.longest_answer.store(SHORT_ANSWER_BYTES, Relaxed);
        self.deepest_answer.store(SHALLOW_ANSWER_DEPTH, Relaxed);
    }

    /// Queues a message, for a caller that cannot wait.
    pub fn post(&self, message: Performative) {
        if let Some(outgoing) = self.outgoing.upgrade()
            && let Err(TrySendError::Full(message)) = outgoing.try_send(Outgoing::Message(message))
        {
            self.runtime.spawn(async move { outgoing.send(message).await.is_ok() });
        }
    }

    /// Has a probe confirm what `send` has written, so that a later break casts no doubt on it.
    /// Other facilitators would log each probe, so they get one only from `flush` and `close`.
    pub fn confirm_soon(self: &Arc<Self>) {
        if !self.marks_replies() || !lock(&self.ledger).plan_probe() {
            return;
        }
        let shared = self.clone();
        self.runtime.spawn(async move {
            sleep(PROBE_DELAY).await;
            let (label, probe) = shared.request_for_marks();
            lock(&shared.ledger).note_probe(label);
            shared.post(probe);
        });
    }

    pub fn new_probe_label(&self) -> String {
        format!("{PROBE_PREFIX}{}", self.new_label())
    }

    /// A `register` that takes no name and only asks for marks, and its label. A facilitator that
    /// does not know it refuses it under that label.
    pub fn request_for_marks(&self) -> (Name, Performative) {
        let label = self.new_probe_label();
        let mut request = Writer::message("register");
        request.key(MARK_REPLIES).word("t").key("reply-with").word(&label);
        (label.as_str().into(), request.key("receipt").word(&label).finish_message())
    }

    /// A message whose reply shows that the facilitator has read all before it, and its label. The
    /// reply comes after the mail that was waiting there, and reaches no handler.
    pub fn new_probe(&self) -> (Name, Performative) {
        if self.marks_replies() {
            return self.request_for_marks();
        }
        // Even TRIPS answers this.
        let label = self.new_probe_label();
        let mut probe = Writer::message("request");
        probe.key("receiver").word(FACILITATOR).key("reply-with").word(&label);
        (label.as_str().into(), probe.key("content").open().word("get-status").finish_message())
    }

    pub fn answers_probe(&self, message: &Message) -> bool {
        let rest = message.reply_to().and_then(|label| label.strip_prefix(PROBE_PREFIX));
        rest.is_some_and(|rest| rest.starts_with(&format!("k{:x}-", self.label_prefix)))
    }

    pub async fn wait_until_readable(&self) {
        loop {
            let (waiting, is_closing) = {
                let inbox = lock(&self.inbox);
                (inbox.backlog_bytes(), inbox.is_closing())
            };
            let (unread, is_awaited) = {
                let replies = lock(&self.replies);
                (replies.bytes(), replies.are_awaited())
            };
            if is_awaited || is_closing || waiting + unread < READ_AHEAD_BYTES {
                return;
            }
            self.may_read.notified().await;
        }
    }
}
