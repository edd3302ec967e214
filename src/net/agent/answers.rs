//! Waiting for the answers to a question.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;

use super::inbox::Work;
use super::question::{Awaited, Progress, discard};
use super::replies::QueueId;
use super::shared::Shared;
use super::timer::{Expiry, LONG_MARGIN, Timer};
use crate::bus::Round;
use crate::conversation::{Ending, FACILITATOR, Failure, ReplyKind, read_summary};
use crate::message::{Message, Verb};
use crate::net::{Error, lock};
use crate::syntax::{Name, Performative};

/// The answers to one question, as they come. As a `Stream`, it gives what [`next`](Self::next) does.
/// Dropping it calls the question off. Replies that are unread by then go to the agent's handlers.
///
/// Only an agent that was asked can answer, decline or fail the question. Any other agent's message
/// goes to the handlers, whatever label it quotes.
pub struct Answers {
    shared: Arc<Shared>,
    labels: Vec<Name>,
    queue: QueueId,
    /// The agent or group that the question names.
    receiver: Option<Name>,
    /// The question, once it has been sent.
    asked: Option<Performative>,
    timer: Timer,
    last: Option<Message>,
    has_answers: bool,
    /// How each responder had finished when the client's own deadline passed.
    endings: Vec<(Name, Ending)>,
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
        labels: Vec<Name>,
        question: Awaited,
    ) -> Result<Self, Error> {
        let receiver = question.receiver();
        let queue = lock(&shared.replies).open(labels.clone(), question)?;
        shared.may_read.notify_one();
        Ok(Answers {
            shared,
            labels,
            queue,
            receiver,
            asked: None,
            timer: Timer::default(),
            last: None,
            has_answers: false,
            endings: Vec::new(),
            is_over: false,
        })
    }

    pub(super) fn start(&mut self, asked: Performative, timer: Timer) {
        self.asked = Some(asked);
        self.timer = timer;
        self.timer.start();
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
            if ReplyKind::of(&reply) == ReplyKind::Answer {
                return Poll::Ready(Ok(Some(reply)));
            }
        }
        Poll::Ready(Ok(None))
    }

    /// As [`next`](Self::next), but it also gives the replies that neither answer the question nor
    /// end it: acknowledgements, `agree`, and one member's `refuse` or `failure` in a round.
    pub async fn next_reply(&mut self) -> Result<Option<Message>, Error> {
        poll_fn(|context| self.poll_reply(context)).await
    }

    fn poll_reply(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Message>, Error>> {
        if self.is_over {
            return Poll::Ready(Ok(None));
        }
        // The replies stay locked, so that none is counted after the last look for one.
        let mut replies = lock(&self.shared.replies);
        let Poll::Ready(received) = replies.poll(self.queue, context) else {
            let expiry = ready!(self.timer.poll_expiry(context, self.shared.marks_replies()));
            self.endings = replies.time_out(self.queue);
            drop(replies);
            // A facilitator that keeps questions must not have this one carried out later.
            if self.shared.marks_replies() {
                self.call_off();
            }
            self.stop();
            return Poll::Ready(self.error_at(expiry).map_or(Ok(None), Err));
        };
        drop(replies);
        self.shared.may_read.notify_one();
        if let Ok(Some((reply, progress))) = received {
            return Poll::Ready(self.handle_reply(reply, progress));
        }
        self.stop();
        Poll::Ready(received.map(|_| None))
    }

    fn handle_reply(
        &mut self,
        reply: Message,
        progress: Progress,
    ) -> Result<Option<Message>, Error> {
        let kind = ReplyKind::of(&reply);
        if kind == ReplyKind::Acknowledgement {
            self.timer.pause();
            return Ok(Some(reply));
        }
        self.last = Some(reply.clone());
        self.has_answers |= kind == ReplyKind::Answer;
        if matches!(kind, ReplyKind::Answer | ReplyKind::Agreement) {
            self.timer.note_sign_of_life();
        }
        match progress {
            Progress::Continues => self.timer.pause(),
            Progress::RestartsDeadline => self.timer.start(),
            Progress::Ends => {
                self.stop();
                match kind {
                    ReplyKind::Answer => self.note_granted(&reply),
                    ReplyKind::EndOfStream => return self.check_none_missed(&reply).map(|()| None),
                    // A refusal after rows only says that there are no more.
                    ReplyKind::Refusal if self.has_answers => return Ok(None),
                    _ => return Error::from_reply(&reply).map_or(Ok(None), Err),
                }
            }
        }
        Ok(Some(reply))
    }

    /// Records what a request to the facilitator has set up, such as a place in a conversation.
    fn note_granted(&self, answer: &Message) {
        if let Some(asked) = &self.asked
            && answer.sender().eq_ignore_ascii_case(FACILITATOR)
            && Verb::of(asked.verb()) == Verb::Request
        {
            lock(&self.shared.session).record(&asked.without("reply-with"));
        }
    }

    /// Fails a group's round that `eos` closes, if its answers could not be told from a bystander's.
    fn check_none_missed(&self, eos: &Message) -> Result<(), Error> {
        if !self.shared.marks_replies()
            && let Some(group) = self.receiver.as_ref().filter(|name| **name != FACILITATOR)
            && let Some(endings) = read_summary(eos)
            && endings.iter().any(|(name, ending)| name != group && *ending == Ending::Answered)
        {
            return Err(Error::Options(format!(
                "{group} is a group, and this facilitator does not say which replies count, so its \
                 answers went to the handlers; upgrade the facilitator, or ask each member"
            )));
        }
        Ok(())
    }

    /// The error with which the client ends a question itself. A deadline after answers is none.
    fn error_at(&self, expiry: Expiry) -> Option<Error> {
        let timeout = |why| Error::Failed(Failure::Timeout, why);
        match expiry {
            Expiry::FacilitatorHung => Some(timeout(format!(
                "the facilitator had not ended this question {} s after its deadline",
                LONG_MARGIN.as_secs()
            ))),
            Expiry::Deadline if self.has_answers => None,
            Expiry::Deadline => {
                let refusal = self.last.as_ref().and_then(Error::from_reply);
                refusal.or_else(|| Some(timeout("no answer came before the deadline".into())))
            }
        }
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
        let summary = self.last.as_ref().and_then(read_summary);
        for (name, ending) in summary.unwrap_or_else(|| self.endings.clone()) {
            match ending {
                Ending::Answered => {}
                Ending::Declined => round.declined.push(name),
                Ending::Failed(failure) => round.failed.push((name, failure)),
            }
        }
        Ok(round)
    }

    /// Who has failed, and how, when a question ends with `error` after these answers.
    fn blame(&self, error: Error, answers: &[Message]) -> (Name, Failure) {
        let notice =
            self.last.as_ref().filter(|last| last.sender().eq_ignore_ascii_case(FACILITATOR));
        let named = notice.and_then(|notice| notice.performative().get("agent"));
        let last_sender = || answers.last().map_or(FACILITATOR, Message::sender).into();
        let responder = named.map(|name| Name::from(&*name.text()));
        let responder = responder.or_else(|| self.receiver.clone()).unwrap_or_else(last_sender);
        match error {
            Error::Failed(failure, _) => (responder, failure),
            Error::Offline => (FACILITATOR.into(), Failure::Disconnected),
            other => (responder, Failure::Remote(other.to_string())),
        }
    }

    fn call_off(&mut self) {
        if let (Some(question), Some(label)) = (self.asked.take(), self.labels.first())
            && let Some(discard) = discard(&question, label)
        {
            self.shared.post(discard);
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
        if !self.is_over && lock(&self.shared.replies).is_open(self.queue) {
            self.call_off();
        }
        self.stop();
    }
}
