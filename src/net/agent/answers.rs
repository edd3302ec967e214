//! Waiting for the answers to a question.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::timeout_at;

use super::question::Question;
use super::timer::{Expiry, Timer};
use super::{Agent, Shared};
use crate::bus::{Failure, Round};
use crate::conversation::{Ending, FACILITATOR, ReplyKind, Step, read_summary};
use crate::message::Message;
use crate::net::{Error, lock};
use crate::syntax::{Name, Performative, Writer};

const MAX_UNREAD_ANSWERS: usize = 1024;

/// For each label that is in use, the channel to whoever waits for its replies.
pub(super) type Awaited = HashMap<Name, mpsc::Sender<Message>>;

/// The answers to one question, as they come. While 1,024 are unread, the agent gets no other mail.
///
/// A question with a `:timeout` that the facilitator does not end is ended by the client, between
/// 0.2 s and 1 s after its deadline. That margin lets the facilitator's own ending arrive first.
pub struct Answers {
    shared: Arc<Shared>,
    /// The way to the facilitator, for probes. It does not keep the agent from leaving.
    outgoing: mpsc::WeakSender<Option<Performative>>,
    labels: Vec<Name>,
    incoming: mpsc::Receiver<Message>,
    question: Question,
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
    pub(super) fn new(agent: &Agent, labels: Vec<Name>, question: Question) -> Result<Self, Error> {
        let (sender, incoming) = mpsc::channel(MAX_UNREAD_ANSWERS);
        let mut awaited = lock(&agent.shared.awaited);
        if let Some(label) = labels.iter().find(|label| awaited.contains_key(label)) {
            return Err(Error::Options(format!(
                "a question labelled {label} is still open; use another label"
            )));
        }
        awaited.extend(labels.iter().map(|label| (label.clone(), sender.clone())));
        Ok(Answers {
            shared: agent.shared.clone(),
            outgoing: agent.outgoing.downgrade(),
            labels,
            incoming,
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
        while let Some(reply) = self.next_reply().await? {
            if ReplyKind::of(&reply) == ReplyKind::Answer
                && !self.question.is_from_bystander(&reply)
            {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    /// As [`next`](Self::next), but it also gives the replies that neither answer the question nor
    /// end it: acknowledgements, `agree`, one member's `refuse` or `failure` in a round, and the
    /// replies of agents that were not asked.
    pub async fn next_reply(&mut self) -> Result<Option<Message>, Error> {
        if self.is_over {
            return Ok(None);
        }
        let reply = match self.receive().await {
            Ok(Some(reply)) => reply,
            Ok(None) => return self.end_at_deadline().map(|()| None),
            Err(error) => {
                self.stop();
                return Err(error);
            }
        };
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
    async fn receive(&mut self) -> Result<Option<Message>, Error> {
        loop {
            let received = match self.timer.resume() {
                // Once the agent has left, its runtime may have no timers any more.
                Some(due) if !self.incoming.is_closed() => {
                    timeout_at(due, self.incoming.recv()).await
                }
                _ => Ok(self.incoming.recv().await),
            };
            let Ok(received) = received else {
                match self.timer.expire() {
                    Expiry::SendProbe => self.send_probe(),
                    Expiry::GiveUp => return Ok(None),
                }
                continue;
            };
            let message = received.ok_or(Error::Offline)?;
            if !self.shared.answers_probe(&message) {
                return Ok(Some(message));
            }
            // A row may have restarted the deadline since this probe was sent.
            if self.timer.is_probing() && self.probe == message.reply_to().map(Name::from) {
                return Ok(None);
            }
        }
    }

    /// Sends the facilitator a request whose reply, whatever it says, comes after all earlier mail.
    /// If it cannot be sent, the probe's timeout ends the wait.
    fn send_probe(&mut self) {
        let mut awaited = lock(&self.shared.awaited);
        if let Some(earlier) = self.probe.take() {
            awaited.remove(&earlier);
        }
        // A durable agent's answers pass through the store, so the reply could overtake them.
        if self.shared.is_durable {
            return;
        }
        let channel = self.labels.first().and_then(|label| awaited.get(label)).cloned();
        let (Some(channel), Some(outgoing)) = (channel, self.outgoing.upgrade()) else { return };
        let label = self.shared.new_probe_label();
        let mut probe = Writer::message("request");
        probe.key("receiver").word(FACILITATOR).key("reply-with").word(label.as_str());
        probe.key("content").open().word("nodes").close();
        awaited.insert(label.clone(), channel);
        self.probe = Some(label);
        let _ = outgoing.try_send(Some(probe.finish_message()));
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
    pub async fn finish(&mut self) -> Result<Round, Error> {
        let mut round = Round::default();
        while let Some(answer) = self.next().await? {
            round.answers.push(answer);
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

    fn stop(&mut self) {
        self.is_over = true;
        self.incoming.close();
        let mut awaited = lock(&self.shared.awaited);
        for label in self.labels.drain(..).chain(self.probe.take()) {
            // After a reconnection the same label may belong to a newer question.
            if awaited.get(&label).is_some_and(mpsc::Sender::is_closed) {
                awaited.remove(&label);
            }
        }
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        self.stop();
    }
}
