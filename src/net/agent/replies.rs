//! The replies that have come for open questions, and have not been read.

use std::collections::{HashMap, VecDeque};
use std::task::{Context, Poll, Waker};

use crate::conversation::{FACILITATOR, Failure};
use crate::message::Message;
use crate::net::Error;
use crate::syntax::Name;

/// When all questions together hold this much, those that are far behind fail.
const MAX_BYTES: usize = 64 << 20;
/// A question with this much unread is far behind.
const FAR_BEHIND_BYTES: usize = 1 << 20;

/// Why a queue gets no more replies.
#[derive(Clone, Copy)]
enum Cut {
    Offline,
    Overflow,
}

#[derive(Default)]
struct Queue {
    labels: Vec<Name>,
    /// Whether it takes only what the facilitator says, which is all that a receipt can be.
    is_for_receipt: bool,
    unread: VecDeque<Message>,
    bytes: usize,
    cut: Option<Cut>,
    reader: Option<Waker>,
}

impl Queue {
    fn is_starved(&self) -> bool {
        self.unread.is_empty() && self.cut.is_none()
    }

    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct QueueId(u64);

#[derive(Default)]
pub(super) struct Replies {
    queues: HashMap<QueueId, Queue>,
    by_label: HashMap<Name, QueueId>,
    last_id: u64,
    bytes: usize,
    /// How many queues are empty, and may get more.
    starved: usize,
}

impl Replies {
    /// Begins to keep the replies under any of `labels`.
    pub fn open(&mut self, labels: Vec<Name>, is_for_receipt: bool) -> Result<QueueId, Error> {
        if let Some(label) = labels.iter().find(|label| self.by_label.contains_key(label)) {
            return Err(Error::Options(format!(
                "a question labelled {label} is still open; use another label"
            )));
        }
        self.last_id += 1;
        let id = QueueId(self.last_id);
        self.by_label.extend(labels.iter().map(|label| (label.clone(), id)));
        self.queues.insert(id, Queue { labels, is_for_receipt, ..Queue::default() });
        self.starved += 1;
        Ok(id)
    }

    /// Also keeps the replies under `label`, in place of any label that was added before.
    pub fn set_extra_label(&mut self, id: QueueId, label: Name) {
        let Some(queue) = self.queues.get_mut(&id).filter(|queue| queue.cut.is_none()) else {
            return;
        };
        for earlier in queue.labels.drain(1..) {
            self.by_label.remove(&earlier);
        }
        queue.labels.push(label.clone());
        self.by_label.insert(label, id);
    }

    /// Changes a queue, and keeps the totals right.
    fn update<T>(&mut self, id: QueueId, change: impl FnOnce(&mut Queue) -> T) -> Option<T> {
        let queue = self.queues.get_mut(&id)?;
        self.starved -= usize::from(queue.is_starved());
        self.bytes -= queue.bytes;
        let result = change(queue);
        self.starved += usize::from(queue.is_starved());
        self.bytes += queue.bytes;
        Some(result)
    }

    /// Gives a message to the question that it replies to. Hands it back if there is none.
    pub fn offer(&mut self, message: Message) -> Option<Message> {
        let found = message.reply_to().and_then(|label| self.by_label.get(&label.into()));
        let Some((id, queue)) = found.and_then(|id| Some((*id, self.queues.get(id)?))) else {
            return Some(message);
        };
        if queue.is_for_receipt && message.sender() != FACILITATOR {
            return Some(message);
        }
        if self.bytes >= MAX_BYTES && queue.bytes >= FAR_BEHIND_BYTES {
            self.cut(id, Cut::Overflow);
            return Some(message);
        }
        self.update(id, |queue| {
            queue.bytes += message.weight();
            queue.unread.push_back(message);
            queue.wake();
        });
        None
    }

    pub fn poll(&mut self, id: QueueId, context: &Context<'_>) -> Poll<Result<Message, Error>> {
        let polled = self.update(id, |queue| match (queue.unread.pop_front(), queue.cut) {
            (Some(reply), _) => {
                queue.bytes -= reply.weight();
                Poll::Ready(Ok(reply))
            }
            (None, Some(Cut::Offline)) => Poll::Ready(Err(Error::Offline)),
            (None, Some(Cut::Overflow)) => {
                let why =
                    "its answers came faster than they were read; the rest go to the handlers";
                Poll::Ready(Err(Error::Failed(Failure::MailboxFull, why.into())))
            }
            (None, None) => {
                queue.reader = Some(context.waker().clone());
                Poll::Pending
            }
        });
        polled.unwrap_or(Poll::Ready(Err(Error::Offline)))
    }

    /// Frees a queue's labels. Its reader gets what is in it, and then an error.
    fn cut(&mut self, id: QueueId, cause: Cut) {
        let labels = self.update(id, |queue| {
            queue.cut.get_or_insert(cause);
            queue.wake();
            std::mem::take(&mut queue.labels)
        });
        for label in labels.unwrap_or_default() {
            self.by_label.remove(&label);
        }
    }

    /// Fails every open question, because the connection has ended.
    pub fn cut_all(&mut self) {
        for id in self.queues.keys().copied().collect::<Vec<_>>() {
            self.cut(id, Cut::Offline);
        }
    }

    /// Removes a queue, and returns the replies in it that were never read.
    pub fn close(&mut self, id: QueueId) -> VecDeque<Message> {
        self.cut(id, Cut::Offline);
        let queue = self.queues.remove(&id).unwrap_or_default();
        self.bytes -= queue.bytes;
        queue.unread
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether some question has nothing to read, so that its caller may be waiting.
    pub fn are_awaited(&self) -> bool {
        self.starved > 0
    }
}
