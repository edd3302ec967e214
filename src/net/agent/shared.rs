//! The state that an agent's tasks share with its handles.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashlink::LruCache;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::replies::Replies;
use super::session::SessionState;
use crate::conversation::FACILITATOR;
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

/// When this many names are known to be agents, they are all forgotten.
const MAX_KNOWN_AGENTS: usize = 10_000;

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
    /// The names that have answered for themselves on this connection, and so are no groups.
    pub known_agents: Mutex<LruCache<Name, ()>>,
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
            known_agents: Mutex::new(LruCache::new(MAX_KNOWN_AGENTS)),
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

    /// A request that the client makes of the facilitator for its own needs, and its label. A reply
    /// that comes too late is dropped. `content` writes what is requested.
    pub fn new_probe(
        &self,
        content: impl FnOnce(&mut Writer) -> &mut Writer,
    ) -> (Name, Performative) {
        let label = format!("{PROBE_PREFIX}{}", self.new_label());
        let mut probe = Writer::message("request");
        probe.key("receiver").word(FACILITATOR).key("reply-with").word(&label);
        (label.as_str().into(), content(probe.key("content").open()).finish_message())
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
