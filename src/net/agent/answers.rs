//! Waiting for the answers to a question.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use super::{Agent, Shared};
use crate::bus::{Failure, Round};
use crate::conversation::{self, read_summary};
use crate::message::{Message, Verb};
use crate::net::{Error, lock};
use crate::syntax::{Name, Performative};

const MAX_UNREAD_ANSWERS: usize = 1024;
/// The facilitator keeps deadlines. This much later, the client stops waiting for it to.
const GRACE: Duration = Duration::from_secs(10);

/// Where the answers under each label go.
pub(super) type Awaited = HashMap<Name, mpsc::Sender<Message>>;

/// How to tell that a question is over.
#[derive(Debug)]
enum Ending {
    FirstAnswer,
    Eos,
    /// If the receiver answers, that is all. If another does, the receiver was a group.
    EosUnlessFrom(Name),
}

/// The answers to one question, as they come. While 1,024 are unread, the agent gets no other mail.
pub struct Answers {
    shared: Arc<Shared>,
    labels: Vec<Name>,
    incoming: mpsc::Receiver<Message>,
    ending: Ending,
    patience: Option<Duration>,
    last: Option<Message>,
    is_over: bool,
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Answers").field("labels", &self.labels).finish_non_exhaustive()
    }
}

fn ending(question: &Performative) -> Ending {
    use Verb::*;
    let head = question.get("content").and_then(|content| content.item(0));
    let is_stream = |verb| matches!(verb, StreamAll | StreamAbout);
    let receiver = question.get("receiver").map(|name| Name::from(&*name.text()));
    match (Verb::of(question.verb()), receiver) {
        (BrokerAll | RecruitAll | Subscribe | Monitor | Rest, _) | (AskAll, None) => Ending::Eos,
        (verb, _) if is_stream(verb) => Ending::Eos,
        (BrokerOne | RecruitOne, _)
            if head.is_some_and(|inner| is_stream(Verb::of(inner.as_str()))) =>
        {
            Ending::Eos
        }
        (Request, Some(name))
            if name == "facilitator" && head.is_some_and(|head| head.is("tap")) =>
        {
            Ending::Eos
        }
        (verb, Some(name)) if verb == AskAll || question.get("timeout").is_some() => {
            Ending::EosUnlessFrom(name)
        }
        _ => Ending::FirstAnswer,
    }
}

fn patience(question: &Performative) -> Option<Duration> {
    let number = |name| question.get(name)?.text().parse::<f64>().ok();
    let attempt = Duration::try_from_secs_f64(number("timeout")?).ok()?.saturating_add(GRACE);
    Some(attempt.saturating_mul((number("retries").unwrap_or(0.0) as u32).saturating_add(1)))
}

impl Answers {
    pub(super) fn single(agent: &Agent, labels: Vec<Name>) -> Result<Self, Error> {
        let (sender, incoming) = mpsc::channel(MAX_UNREAD_ANSWERS);
        let mut awaited = lock(&agent.shared.awaited);
        if let Some(label) = labels.iter().find(|label| awaited.contains_key(label)) {
            return Err(Error::Options(format!(
                "a question labelled {label} is still open; use another label"
            )));
        }
        awaited.extend(labels.iter().map(|label| (label.clone(), sender.clone())));
        let (shared, ending) = (agent.shared.clone(), Ending::FirstAnswer);
        Ok(Answers { shared, labels, incoming, ending, patience: None, last: None, is_over: false })
    }

    pub(super) fn to(agent: &Agent, question: &Performative, label: Name) -> Result<Self, Error> {
        let mut answers = Self::single(agent, vec![label])?;
        (answers.ending, answers.patience) = (ending(question), patience(question));
        Ok(answers)
    }

    /// The next answer, or `None` when there will be no more. A refusal or failure of the whole
    /// question is an error, and ends it too.
    pub async fn next(&mut self) -> Result<Option<Message>, Error> {
        if self.is_over {
            return Ok(None);
        }
        let received = self.receive().await;
        let goes_on = received.as_ref().is_ok_and(|message| match &self.ending {
            _ if message.verb().ends_answers() => false,
            Ending::FirstAnswer => false,
            Ending::Eos => true,
            Ending::EosUnlessFrom(receiver) => *receiver != message.sender(),
        });
        if !goes_on {
            self.stop();
        }
        let message = received?;
        self.last = Some(message.clone());
        Error::from_reply(&message)
            .map_or(Ok(Some(message).filter(|message| message.verb() != Verb::Eos)), Err)
    }

    async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            // Once the agent has left, its runtime may have no timers any more.
            let received = match self.patience.filter(|_| !self.incoming.is_closed()) {
                Some(patience) => tokio::time::timeout(patience, self.incoming.recv()).await,
                None => Ok(self.incoming.recv().await),
            };
            let silence =
                |_| Error::Failed(Failure::Timeout, "nothing more came before the deadline".into());
            let message = received.map_err(silence)?.ok_or(Error::Offline)?;
            if !message.is_acknowledgement() {
                return Ok(message);
            }
        }
    }

    /// The message that came last, which after the end is the `eos`, `sorry` or `error` if there was one.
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
                conversation::Ending::Answered => {}
                conversation::Ending::Declined => round.declined.push(name),
                conversation::Ending::Failed(failure) => round.failed.push((name, failure)),
            }
        }
        Ok(round)
    }

    fn stop(&mut self) {
        self.is_over = true;
        self.incoming.close();
        // After a reconnection the same label may belong to a newer question.
        let mut awaited = lock(&self.shared.awaited);
        for label in self.labels.drain(..) {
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
