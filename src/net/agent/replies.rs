//! The replies that have come for open questions, and have not been read.

use std::collections::{HashMap, VecDeque};
use std::task::{Context, Poll, Waker};

use super::question::{Awaited, Mark, Progress};
use crate::conversation::{Ending, Failure};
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
    /// Its question is over.
    Ended,
    Offline,
    Overflow,
}

struct Queue {
    labels: Vec<Name>,
    question: Awaited,
    unread: VecDeque<(Message, Progress)>,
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
    pub fn open(&mut self, labels: Vec<Name>, question: Awaited) -> Result<QueueId, Error> {
        if let Some(label) = labels.iter().find(|label| self.by_label.contains_key(label)) {
            return Err(Error::Options(format!(
                "a question labelled {label} is still open; use another label"
            )));
        }
        self.last_id += 1;
        let id = QueueId(self.last_id);
        self.by_label.extend(labels.iter().map(|label| (label.clone(), id)));
        let unread = VecDeque::new();
        self.queues
            .insert(id, Queue { labels, question, unread, bytes: 0, cut: None, reader: None });
        self.starved += 1;
        Ok(id)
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

    /// Gives a message to the question that it counts for. Hands it back if there is none.
    pub fn offer(&mut self, message: Message, mark: Mark) -> Option<Message> {
        let found = message.reply_to().and_then(|label| self.by_label.get(&label.into()));
        let Some((id, queue)) = found.and_then(|id| Some((*id, self.queues.get_mut(id)?))) else {
            return Some(message);
        };
        let Some(progress) = queue.question.handle_reply(&message, mark) else {
            return Some(message);
        };
        if self.bytes >= MAX_BYTES && queue.bytes >= FAR_BEHIND_BYTES {
            self.cut(id, Cut::Overflow);
            return Some(message);
        }
        self.update(id, |queue| {
            queue.bytes += message.weight();
            queue.unread.push_back((message, progress));
            queue.wake();
        });
        if progress == Progress::Ends {
            self.cut(id, Cut::Ended);
        }
        None
    }

    /// Ends the question that `message` calls off, unless it leaves some responders at work.
    pub fn call_off(&mut self, message: &Message) {
        if let Some(&id) = message.reply_to().and_then(|label| self.by_label.get(&label.into()))
            && self.queues.get(&id).is_some_and(|queue| queue.question.is_ended_by(message))
        {
            self.cut(id, Cut::Ended);
        }
    }

    /// The next reply, or `None` if the question is over.
    pub fn poll(
        &mut self,
        id: QueueId,
        context: &Context<'_>,
    ) -> Poll<Result<Option<(Message, Progress)>, Error>> {
        let polled = self.update(id, |queue| match (queue.unread.pop_front(), queue.cut) {
            (Some((reply, progress)), _) => {
                queue.bytes -= reply.weight();
                Poll::Ready(Ok(Some((reply, progress))))
            }
            (None, Some(Cut::Ended)) => Poll::Ready(Ok(None)),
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

    pub fn is_open(&self, id: QueueId) -> bool {
        self.queues.get(&id).is_some_and(|queue| queue.cut.is_none())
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

    /// Ends a question at the client's own deadline. Returns how each responder has finished, as
    /// far as the client has counted that itself.
    pub fn time_out(&mut self, id: QueueId) -> Vec<(Name, Ending)> {
        self.cut(id, Cut::Ended);
        self.queues.get_mut(&id).map(|queue| queue.question.time_out()).unwrap_or_default()
    }

    /// Removes a queue, and returns the replies in it that were never read.
    pub fn close(&mut self, id: QueueId) -> Vec<Message> {
        self.cut(id, Cut::Ended);
        let Some(queue) = self.queues.remove(&id) else { return Vec::new() };
        self.bytes -= queue.bytes;
        queue.unread.into_iter().map(|(reply, _)| reply).collect()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether some question has nothing to read, so that its caller may be waiting.
    pub fn are_awaited(&self) -> bool {
        self.starved > 0
    }
}
