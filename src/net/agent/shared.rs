//! The state that an agent's tasks share with its handles.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::replies::Replies;
use super::session::SessionState;
use crate::conversation::FACILITATOR;
use crate::facilitator::MARK_REPLIES;
use crate::message::Message;
use crate::net::lock;
use crate::syntax::{Name, Performative, Writer};

/// With this much unread, the agent reads its connection only while some question waits for a reply.
/// Otherwise it leaves mail with the facilitator, which slows the senders.
const READ_AHEAD_BYTES: usize = 4 << 20;
const PROBE_PREFIX: &str = "probe-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Connected,
    Reconnecting,
    Closed,
}

/// What the connection's task is given to do, in order.
pub(super) enum Outgoing {
    Message(Performative),
    Reconnect,
    Leave,
}

pub(super) struct Shared {
    pub phase: watch::Sender<Phase>,
    pub replies: Mutex<Replies>,
    pub inbox: Mutex<Inbox>,
    pub session: Mutex<SessionState>,
    /// Whether the facilitator has confirmed, on this connection, that it marks the replies that count.
    marks_replies: AtomicBool,
    /// Notified when `may_read` may have become true.
    pub may_read: Notify,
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
    pub fn new(has_name: bool, is_durable: bool, inbox: Inbox) -> Self {
        Shared {
            phase: watch::Sender::new(Phase::Connected),
            replies: Mutex::default(),
            inbox: Mutex::new(inbox),
            session: Mutex::default(),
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

    fn new_probe_label(&self) -> String {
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
