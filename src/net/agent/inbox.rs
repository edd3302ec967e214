//! The mail that is no answer to an open question: what waits for the handlers, and what no handler
//! has taken.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::sync::oneshot;

use super::turns::Turns;
use crate::conversation::FACILITATOR;
use crate::message::{Message, Slot};
use crate::syntax::{Performative, Writer};

/// Mail is refused while this much waits.
const MAX_BYTES: usize = 64 << 20;

/// What the task that runs the handlers has to do.
pub(super) enum Work {
    Handle(Message),
    /// Send the `ack` for a stored message that has been dealt with in another way.
    Confirm(Performative),
    /// Report when all earlier work has been done.
    Report(oneshot::Sender<()>),
    /// Reconnect, so that the facilitator hands out stored mail again.
    FetchSkipped,
}

impl Work {
    fn message(&self) -> Option<&Message> {
        if let Work::Handle(message) = self { Some(message) } else { None }
    }
}

/// Why a message was not taken.
pub(super) enum Refused {
    Full(Message),
    /// It is a question, and the agent is closing.
    Closing(Message),
}

#[derive(Default)]
pub(super) struct Inbox {
    is_durable: bool,
    reconnects: bool,
    work: VecDeque<Work>,
    /// If senders take turns, this chooses among the work. Otherwise it is done in order.
    turns: Option<Turns>,
    /// Mail that no handler took. It waits to be pulled, or for a handler to be added.
    unclaimed: VecDeque<Message>,
    /// The weight of the messages in both queues.
    bytes: usize,
    /// Whether the agent's owner takes unclaimed mail.
    pub is_pulled: bool,
    /// The `ack` for the message that was pulled last.
    last_pulled: Option<Performative>,
    /// Whether stored mail has been left unread for lack of room. All later stored mail is then
    /// left too, which keeps it in order.
    has_skipped: bool,
    is_closing: bool,
    /// Whether the connection has ended for good.
    is_finished: bool,
    runner: Option<Waker>,
    pullers: Vec<Waker>,
}

impl Inbox {
    pub fn new(is_durable: bool, reconnects: bool, is_pulled: bool) -> Self {
        Inbox { is_durable, reconnects, is_pulled, ..Inbox::default() }
    }

    /// Has senders take turns, by the time that is [charged](Self::charge) to them.
    pub fn take_turns(&mut self) {
        self.turns = Some(Turns::default());
    }

    pub fn charge(&mut self, message: &Message, time: Duration) {
        if let Some(turns) = &mut self.turns {
            turns.charge(message, time);
        }
    }

    /// Notes that work has come or gone elsewhere than at the queue's end.
    fn rewind_turns(&mut self) {
        if let Some(turns) = &mut self.turns {
            turns.rewind();
        }
    }

    /// The `ack` of a message, if the facilitator has stored it.
    pub fn confirmation(&self, message: &Message) -> Option<Performative> {
        let number = message.indexed().get(Slot::Delivery)?;
        self.is_durable
            .then(|| Writer::message("ack").key("delivery").expr(number).finish_message())
    }

    fn is_stored(&self, message: &Message) -> bool {
        self.is_durable && message.indexed().has(Slot::Delivery)
    }

    /// Takes a message that has just arrived. Stored mail is never refused: if it cannot be taken,
    /// it stays unconfirmed and comes again.
    pub fn receive(&mut self, message: Message) -> Result<(), Refused> {
        let is_full = self.bytes >= MAX_BYTES;
        if self.is_stored(&message) && (is_full || self.has_skipped || self.is_closing) {
            self.has_skipped = true;
            return Ok(());
        }
        if self.is_closing && message.is_question() {
            return Err(Refused::Closing(message));
        }
        if is_full {
            return Err(Refused::Full(message));
        }
        self.push(Work::Handle(message));
        Ok(())
    }

    pub fn push(&mut self, work: Work) {
        if self.is_finished {
            return;
        }
        if let Work::Handle(message) = &work {
            self.bytes += message.weight();
        }
        self.work.push_back(work);
        self.wake_runner();
    }

    fn wake_runner(&mut self) {
        if let Some(runner) = self.runner.take() {
            runner.wake();
        }
    }

    fn wake_pullers(&mut self) {
        for puller in self.pullers.drain(..) {
            puller.wake();
        }
    }

    /// The next work, or `None` when there will be no more.
    pub fn poll_work(&mut self, context: &Context<'_>) -> Poll<Option<Work>> {
        let place = match &mut self.turns {
            Some(turns) => turns.choose(self.work.len(), |place| self.work[place].message()),
            None => Some(0),
        };
        match place.and_then(|place| self.work.remove(place)) {
            Some(work) => {
                if let Work::Handle(message) = &work {
                    self.bytes -= message.weight();
                }
                Poll::Ready(Some(work))
            }
            None if self.is_finished => Poll::Ready(None),
            None => {
                self.runner = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }

    /// Asks for the stored mail that was skipped, once all that came before it has been dealt with.
    pub fn fetch_skipped_if_idle(&mut self) {
        let is_idle = self.work.is_empty() && self.backlog_bytes() == 0 && self.bytes < MAX_BYTES;
        if self.has_skipped && is_idle && self.reconnects && !self.is_closing {
            self.push(Work::FetchSkipped);
        }
    }

    /// The weight of the mail that somebody is going to take.
    pub fn backlog_bytes(&self) -> usize {
        if self.is_pulled || !self.work.is_empty() { self.bytes } else { 0 }
    }

    /// Whether the agent is on its way out, and so has to read its connection to the end.
    pub fn is_closing(&self) -> bool {
        self.is_closing || self.is_finished
    }

    // Mail that no handler took.

    pub fn keep_unclaimed(&mut self, message: Message) {
        self.bytes += message.weight();
        self.unclaimed.push_back(message);
        self.wake_pullers();
    }

    /// Offers the unclaimed mail to the handlers again, because they have changed.
    pub fn retry_unclaimed(&mut self) {
        while let Some(message) = self.unclaimed.pop_back() {
            self.work.push_front(Work::Handle(message));
        }
        self.rewind_turns();
        self.wake_runner();
    }

    /// Offers the handlers the questions that were kept while the agent was set up, for the last time.
    pub fn end_set_up(&mut self) {
        if !self.is_pulled {
            let (questions, others): (VecDeque<_>, _) =
                self.unclaimed.drain(..).partition(Message::is_question);
            self.unclaimed = questions;
            self.retry_unclaimed();
            self.unclaimed = others;
        }
    }

    /// Confirms the message that was pulled last, and takes the next.
    pub fn poll_unclaimed(&mut self, context: &Context<'_>) -> Poll<Option<Message>> {
        self.confirm_pulled();
        match self.unclaimed.pop_front() {
            Some(message) => {
                self.bytes -= message.weight();
                self.last_pulled = self.confirmation(&message);
                Poll::Ready(Some(message))
            }
            None if self.is_finished && self.work.is_empty() => Poll::Ready(None),
            None => {
                if !self.pullers.iter().any(|puller| puller.will_wake(context.waker())) {
                    self.pullers.push(context.waker().clone());
                }
                Poll::Pending
            }
        }
    }

    fn confirm_pulled(&mut self) {
        if let Some(confirmation) = self.last_pulled.take() {
            self.push(Work::Confirm(confirmation));
        }
    }

    // Endings.

    /// Takes no more questions. The receiver is told when the handlers have done all that they have.
    pub fn begin_closing(&mut self) -> oneshot::Receiver<()> {
        self.is_closing = true;
        self.confirm_pulled();
        let (done, receiver) = oneshot::channel();
        self.push(Work::Report(done));
        receiver
    }

    /// Drops the stored mail that is waiting, since the next connection brings it again.
    pub fn note_disconnection(&mut self) {
        self.has_skipped = false;
        let (work, unclaimed) =
            (std::mem::take(&mut self.work), std::mem::take(&mut self.unclaimed));
        self.bytes = 0;
        self.rewind_turns();
        for work in work {
            match &work {
                Work::Handle(message) if self.is_stored(message) => {}
                Work::FetchSkipped => {}
                _ => self.push(work),
            }
        }
        for message in unclaimed {
            if !self.is_stored(&message) {
                self.keep_unclaimed(message);
            }
        }
    }

    /// Takes out the waiting mail whose senders have to be told that the agent is leaving. Stored mail
    /// comes again, and the facilitator ends each question itself.
    pub fn take_unhandled(&mut self) -> Vec<Message> {
        let (mut taken, is_durable) = (Vec::new(), self.is_durable);
        let mut stays = |message: &Message| {
            let stays = is_durable && message.indexed().has(Slot::Delivery)
                || message.recipient().is_none()
                || message.is_question()
                || message.reply_to().is_some()
                || message.verb().is_complaint()
                || message.sender().eq_ignore_ascii_case(FACILITATOR);
            if !stays {
                taken.push(message.clone());
            }
            stays
        };
        self.unclaimed.retain(&mut stays);
        self.work
            .retain(|work| if let Work::Handle(message) = work { stays(message) } else { true });
        self.rewind_turns();
        self.bytes -= taken.iter().map(Message::weight).sum::<usize>();
        taken
    }

    pub fn finish(&mut self) {
        self.is_finished = true;
        self.wake_runner();
    }

    /// Notes that no handler will run again. What is left stays, so that its senders can be told.
    pub fn finish_handling(&mut self) {
        self.is_finished = true;
        self.wake_pullers();
    }

    /// Drops all work that is left.
    pub fn abandon(&mut self) {
        self.is_finished = true;
        self.work.clear();
        self.wake_pullers();
    }
}
