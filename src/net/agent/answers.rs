//! Waiting for the answers to a question.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use tokio::sync::mpsc;

use super::inbox::Work;
use super::question::Awaited;
use super::replies::QueueId;
use super::shared::{Outgoing, Shared};
use super::timer::{Expiry, Timer};
use crate::bus::Round;
use crate::conversation::Failure;
use crate::conversation::{Ending, FACILITATOR, ReplyKind, Step, read_summary};
use crate::message::Message;
use crate::net::{Error, lock};
use crate::syntax::Name;

/// The answers to one question, as they come. As a `Stream`, it gives what [`next`](Self::next) does.
/// Replies that are unread when it ends or is dropped go to the agent's handlers, as do later ones.
///
/// A question with a `:timeout` that the facilitator does not end is ended by the client, between
/// 0.2 s and 1 s after its deadline. That margin lets the facilitator's own ending arrive first.
pub struct Answers {
    shared: Arc<Shared>,
    /// The way to the facilitator, for probes. It does not keep the agent from leaving.
    outgoing: mpsc::WeakSender<Outgoing>,
    labels: Vec<Name>,
    queue: QueueId,
    question: Awaited,
    timer: Timer,
    /// The label of the last probe that was sent.
    probe: Option<Name>,
    last: Option<Message>,
    /// The responder whose stream had no `eos` yet when the client's deadline passed.
    unfinished: Option<Name>,
    is_over: bool,
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Answers").field("labels", &self.labels).finish_non_exhaustive()
    }
}

impl Answers {
    /// Begins to wait for the replies under any of `labels`.
    pub(super) fn new(
        shared: Arc<Shared>,
        outgoing: mpsc::WeakSender<Outgoing>,
        labels: Vec<Name>,
        question: Awaited,
    ) -> Result<Self, Error> {
        let queue = lock(&shared.replies).open(labels.clone(), question.is_for_facilitator)?;
        shared.may_read.notify_one();
        Ok(Answers {
            shared,
            outgoing,
            labels,
            queue,
            question,
            timer: Timer::default(),
            probe: None,
            last: None,
            unfinished: None,
            is_over: false,
        })
    }

    /// Starts the deadline, or starts it afresh.
    pub(super) fn start_timer(&mut self) {
        self.timer = Timer::start(self.question.time_allowed);
    }

    /// The next answer, or `None` when there will be no more. A refusal or failure of the whole
    /// question is an error, and ends it too.
    pub async fn next(&mut self) -> Result<Option<Message>, Error> {
        poll_fn(|context| self.poll_answer(context)).await
    }

    /// The first answer. If there is none, that is an error, and [`last_message`](Self::last_message)
    /// has any refusal with its [comment](Message::comment).
    pub async fn first(&mut self) -> Result<Message, Error> {
        self.next().await?.ok_or(Error::NoProvider)
    }

    fn poll_answer(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Message>, Error>> {
        while let Some(reply) = ready!(self.poll_reply(context))? {
            if ReplyKind::of(&reply) == ReplyKind::Answer
                && !self.question.is_from_bystander(&reply)
            {
                return Poll::Ready(Ok(Some(reply)));
            }
        }
        Poll::Ready(Ok(None))
    }

    /// As [`next`](Self::next), but it also gives the replies that neither answer the question nor
    /// end it: acknowledgements, `agree`, one member's `refuse` or `failure` in a round, and the
    /// replies of agents that were not asked.
    pub async fn next_reply(&mut self) -> Result<Option<Message>, Error> {
        poll_fn(|context| self.poll_reply(context)).await
    }

    fn poll_reply(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Message>, Error>> {
        if self.is_over {
            return Poll::Ready(Ok(None));
        }
        Poll::Ready(match ready!(self.poll_receive(context)) {
            Ok(Some(reply)) => self.handle_reply(reply),
            Ok(None) => self.end_at_deadline().map(|()| None),
            Err(error) => {
                self.stop();
                Err(error)
            }
        })
    }

    fn handle_reply(&mut self, reply: Message) -> Result<Option<Message>, Error> {
        if self.last.is_none() && self.question.is_from_receiver(&reply) {
            lock(&self.shared.known_agents).insert(reply.sender().into(), ());
        }
        if self.question.is_from_bystander(&reply) {
            self.timer.pause();
            return Ok(Some(reply));
        }
        let kind = ReplyKind::of(&reply);
        if kind != ReplyKind::Acknowledgement {
            self.last = Some(reply.clone());
        }
        match self.question.handle_reply(&reply) {
            Step::Continues => self.timer.pause(),
            Step::RestartsDeadline => self.start_timer(),
            Step::Finishes(ending) => {
                self.stop();
                if kind != ReplyKind::Answer {
                    return match Error::from_reply(&reply) {
                        Some(error) if ending != Ending::Answered => Err(error),
                        _ => Ok(None),
                    };
                }
            }
        }
        Ok(Some(reply))
    }

    /// The next reply, or `None` if the deadline has passed and the facilitator has not ended
    /// the question.
    fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Message>, Error>> {
        loop {
            let polled = lock(&self.shared.replies).poll(self.queue, context);
            let Poll::Ready(received) = polled else {
                match ready!(self.timer.poll_expiry(context)) {
                    Expiry::SendProbe => self.send_probe(),
                    Expiry::GiveUp => return Poll::Ready(Ok(None)),
                }
                continue;
            };
            self.shared.may_read.notify_one();
            let message = received?;
            if self.question.is_for_facilitator || !self.shared.answers_probe(&message) {
                return Poll::Ready(Ok(Some(message)));
            }
            // A row may have restarted the deadline since this probe was sent.
            if self.timer.is_probing() && self.probe == message.reply_to().map(Name::from) {
                return Poll::Ready(Ok(None));
            }
        }
    }

    /// Sends the facilitator a request whose reply, whatever it says, comes after all earlier mail.
    /// If it cannot be sent, the probe's timeout ends the wait.
    fn send_probe(&mut self) {
        // A durable agent's answers pass through the store, so the reply could overtake them.
        if !self.shared.is_durable
            && let Some(outgoing) = self.outgoing.upgrade()
        {
            let (label, probe) = self.shared.new_probe(|request| request.word("nodes"));
            lock(&self.shared.replies).set_extra_label(self.queue, label.clone());
            self.probe = Some(label);
            let _ = outgoing.try_send(Outgoing::Message(probe));
        }
    }

    /// Ends the question at the client's own deadline. That is an error only if no answer came.
    fn end_at_deadline(&mut self) -> Result<(), Error> {
        self.stop();
        if !self.question.has_answers() {
            let refusal = self.last.as_ref().and_then(Error::from_reply);
            let silence = "no answer came before the deadline";
            return Err(refusal.unwrap_or_else(|| Error::Failed(Failure::Timeout, silence.into())));
        }
        if self.question.needs_eos() {
            self.unfinished = self.last.as_ref().map(|row| row.sender().into());
        }
        Ok(())
    }

    /// The last reply that was not an acknowledgement. After the end, that is the `eos`, refusal
    /// or failure, if there was one.
    pub fn last_message(&self) -> Option<&Message> {
        self.last.as_ref()
    }

    /// Waits for the end. Returns the answers that `next` has not given, and who was missing.
    ///
    /// If the question fails after some of those answers, they are kept, and the failure is listed.
    pub async fn finish(&mut self) -> Result<Round, Error> {
        let mut round = Round::default();
        loop {
            match self.next().await {
                Ok(Some(answer)) => round.answers.push(answer),
                Ok(None) => break,
                Err(error) if round.answers.is_empty() => return Err(error),
                Err(error) => {
                    round.failed.push(self.blame(error, &round.answers));
                    break;
                }
            }
        }
        for (name, ending) in self.last.as_ref().and_then(read_summary).unwrap_or_default() {
            match ending {
                Ending::Answered => {}
                Ending::Declined => round.declined.push(name),
                Ending::Failed(failure) => round.failed.push((name, failure)),
            }
        }
        if let Some(name) = &self.unfinished {
            round.failed.push((name.clone(), Failure::Timeout));
        }
        Ok(round)
    }

    /// Who has failed, and how, when a question ends with `error` after these answers.
    fn blame(&self, error: Error, answers: &[Message]) -> (Name, Failure) {
        let last_sender = || answers.last().map_or(FACILITATOR, Message::sender).into();
        let responder = self.question.receiver().cloned().unwrap_or_else(last_sender);
        match error {
            Error::Failed(failure, _) => (responder, failure),
            Error::Offline => (FACILITATOR.into(), Failure::Disconnected),
            other => (responder, Failure::Remote(other.to_string())),
        }
    }

    fn stop(&mut self) {
        if std::mem::replace(&mut self.is_over, true) {
            return;
        }
        // The inbox is locked first, so that a later reply cannot get into it before these.
        let mut inbox = lock(&self.shared.inbox);
        for unread in lock(&self.shared.replies).close(self.queue) {
            if !self.shared.answers_probe(&unread) {
                inbox.push(Work::Handle(unread));
            }
        }
        self.shared.may_read.notify_one();
    }
}

impl Stream for Answers {
    type Item = Result<Message, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_answer(context).map(Result::transpose)
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        self.stop();
    }
}
