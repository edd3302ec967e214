//! Saying things and answering, and learning whether the facilitator took them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::answers::Answers;
use super::fitting::Goal;
use super::handle::Agent;
use super::question::{Awaited, addressed, content_of, parsed};
use super::session::begins_conversation;
use super::shared::{Outgoing, Phase, RECEIPT_WAIT};
use crate::conversation::{DEFAULT_TIMEOUT, Failure, QuestionKind, calls_off, denied};
use crate::message::{Message, Verb};
use crate::net::{Error, lock};
use crate::syntax::{ExprBuf, Name, Performative, Writer, to_expr};

impl Agent {
    /// Sends any message. It succeeds once the message is written to the connection, and does not
    /// wait for the facilitator. Calls that are made at once share a write.
    ///
    /// If the message is then refused, or the connection breaks before it is confirmed, the next
    /// [`flush`](Self::flush) or [`close`](Self::close) fails. A refusal also goes to the handlers.
    pub async fn send(&self, message: Performative) -> Result<(), Error> {
        self.send_all([message]).await
    }

    /// As [`send`](Self::send), for many messages, which share writes.
    pub async fn send_all(
        &self,
        messages: impl IntoIterator<Item = Performative>,
    ) -> Result<(), Error> {
        for message in messages {
            let refusals = lock(&self.shared.ledger).refusal_count();
            self.check_connected()?;
            let place = self.outgoing.reserve().await.map_err(|_| Error::Offline)?;
            {
                // A probe must not get between a message's entry and the message.
                let mut ledger = lock(&self.shared.ledger);
                ledger.record(&message);
                place.send(Outgoing::Message(message.clone()));
            }
            self.shared.confirm_soon();
            if self.is_conversation_taken(&message, refusals).await? {
                continue;
            }
            match self.check_size(&message, refusals).await {
                // The ledger has that refusal, for the next `flush`.
                Ok(()) | Err(Error::AnswerTooLarge(_)) => self.note_sent(message),
                Err(error) => return Err(error),
            }
        }
        let (report, written) = oneshot::channel();
        self.outgoing.send(Outgoing::Report(report)).await.map_err(|_| Error::Offline)?;
        written.await.map_err(|_| Error::Offline)
    }

    /// Finds out whether a message that has just been queued has failed to begin a conversation.
    /// If so, the agent must not join that conversation when it reconnects.
    async fn is_conversation_taken(
        &self,
        message: &Performative,
        refusals: u64,
    ) -> Result<bool, Error> {
        if !begins_conversation(message) {
            return Ok(false);
        }
        self.settle().await?;
        let refusal = lock(&self.shared.ledger).refusal_since(refusals);
        Ok(matches!(refusal, Some(Error::Refused { reason, .. }) if reason == "name-taken"))
    }

    /// Waits until the facilitator has read all that `send` has written. Fails with
    /// [`Error::Undelivered`] if any such message has been refused or lost since the last call.
    pub async fn flush(&self) -> Result<(), Error> {
        let settled = self.settle().await;
        lock(&self.shared.ledger).report().and(settled)
    }

    pub(super) async fn settle(&self) -> Result<(), Error> {
        let is_settled = lock(&self.shared.ledger).is_settled();
        if is_settled {
            return Ok(());
        }
        // Which probe to use depends on the facilitator's first word.
        self.shared.gives_receipts(RECEIPT_WAIT).await;
        self.catch_up().await
    }

    /// Records what a message has set up, withdrawn or called off.
    pub(super) fn note_sent(&self, message: Performative) {
        let is_denial =
            Verb::of(message.verb()) == Verb::Deny && message.get("in-reply-to").is_none();
        let meant = if is_denial { denied(&message) } else { None };
        let message = meant.unwrap_or(message);
        lock(&self.shared.session).record(&message);
        if message.get("in-reply-to").is_some()
            && let Some(call) = Some(parsed(message)).filter(calls_off)
        {
            lock(&self.shared.session).call_off(&call);
            lock(&self.shared.replies).call_off(&call);
        }
    }

    fn check_connected(&self) -> Result<(), Error> {
        if *self.shared.phase.borrow() == Phase::Connected { Ok(()) } else { Err(Error::Offline) }
    }

    pub(super) async fn queue(&self, message: Performative) -> Result<(), Error> {
        self.check_connected()?;
        self.outgoing.send(Outgoing::Message(message)).await.map_err(|_| Error::Offline)
    }

    /// Sends a message, and waits for the facilitator's reply under any of `labels`.
    async fn exchange(&self, message: Performative, labels: Vec<Name>) -> Result<(), Error> {
        let mut answers = Answers::new(self.shared.clone(), labels, Awaited::for_facilitator())?;
        self.queue(message).await?;
        let Ok(reply) = timeout(DEFAULT_TIMEOUT, answers.next()).await else {
            let seconds = DEFAULT_TIMEOUT.as_secs();
            let why = format!("the facilitator has not confirmed it within {seconds} s");
            return Err(Error::Failed(Failure::Timeout, why));
        };
        reply.map(drop)
    }

    /// Waits until the facilitator has read all that was sent, and the mail has come that now waits there.
    pub(super) async fn catch_up(&self) -> Result<(), Error> {
        let ((label, probe), sent) =
            (self.shared.new_probe(), lock(&self.shared.ledger).last_sent());
        match self.exchange(probe, vec![label]).await {
            Err(error @ (Error::Offline | Error::Failed(Failure::Timeout, _))) => {
                return Err(error);
            }
            // Even a refusal shows that the probe has been read.
            _ => lock(&self.shared.ledger).confirm(sent),
        }
        Ok(())
    }

    async fn gets_receipts(&self) -> Result<bool, Error> {
        if let Some(is_so) = self.shared.gives_receipts(RECEIPT_WAIT).await {
            return Ok(is_so);
        }
        self.catch_up().await?;
        Ok(self.shared.gives_receipts(Duration::ZERO).await == Some(true))
    }

    /// As [`tell`](Self::tell), for any message.
    pub async fn send_confirmed(&self, message: Performative) -> Result<(), Error> {
        // An `error` or `sorry` that is refused gets neither a receipt nor an error.
        if self.gets_receipts().await? && !Verb::of(message.verb()).is_complaint() {
            let receipt = ExprBuf::from(self.shared.new_label());
            // A refusal quotes the message's own label, if it has one.
            let labels = [Some(receipt.as_expr()), message.get("reply-with")];
            let labels = labels.into_iter().flatten().map(|label| Name::from(&*label.text()));
            let labels = labels.collect();
            self.exchange(message.set("receipt", receipt.as_expr()), labels).await?;
        } else {
            let refusals = lock(&self.shared.ledger).refusal_count();
            self.queue(message.clone()).await?;
            self.catch_up().await?;
            lock(&self.shared.ledger).refusal_since(refusals).map_or(Ok(()), Err)?;
        }
        self.note_sent(message);
        Ok(())
    }

    /// Tells one agent or group, or with no receiver, whoever has subscribed.
    ///
    /// It succeeds once the facilitator has accepted the message. If that is to be stored, accepted
    /// means on disk. Several calls at once share a commit.
    pub async fn tell(&self, receiver: Option<&str>, content: impl Serialize) -> Result<(), Error> {
        let message = addressed("tell", receiver).param("content", content_of(content)?).build()?;
        self.send_confirmed(message).await
    }

    // Answering.

    /// Answers a question: a `request` or a command with `reply`, and any other with `tell`. For
    /// another verb or more parameters, [`send`](Self::send) what [`Message::reply`] builds.
    pub async fn reply(&self, question: &Message, content: impl Serialize) -> Result<(), Error> {
        let content = content_of(content)?;
        self.reply_with(question, content).await
    }

    async fn reply_with(&self, question: &Message, content: ExprBuf) -> Result<(), Error> {
        let is_query = question.verb().is_query() && question.verb() != Verb::Evaluate;
        let answer = question.reply(if is_query { "tell" } else { "reply" });
        self.queue_answer(answer.param("content", content).build()?).await
    }

    pub(super) async fn queue_answer(&self, answer: Performative) -> Result<(), Error> {
        let refusals = lock(&self.shared.ledger).refusal_count();
        self.queue(answer.clone()).await?;
        self.check_size(&answer, refusals).await
    }

    /// Finds out whether an answer that has just been queued was too large, and if so tells its asker.
    /// Only an answer that is longer or deeper than all before it has to wait for that.
    async fn check_size(&self, answer: &Performative, refusals: u64) -> Result<(), Error> {
        if answer.get("in-reply-to").is_none() || !self.shared.marks_replies() {
            return Ok(());
        }
        let (len, depth) = (answer.as_str().len(), answer.as_expr().depth());
        let (longest, deepest) = (&self.shared.longest_answer, &self.shared.deepest_answer);
        if len <= longest.load(Relaxed) && depth <= deepest.load(Relaxed) {
            return Ok(());
        }
        self.catch_up().await?;
        let refusal = lock(&self.shared.ledger).refusal_since(refusals);
        let Some(Error::Failed(failure @ Failure::TooLarge(_), why)) = refusal else {
            longest.fetch_max(len, Relaxed);
            deepest.fetch_max(depth, Relaxed);
            return Ok(());
        };
        let mut error = Writer::message("error");
        for name in ["sender", "receiver", "in-reply-to", "conversation", "conversation-id"] {
            if let Some(value) = answer.get(name) {
                error.key(name).expr(value);
            }
        }
        let outcome = Error::AnswerTooLarge(why);
        error.key("reason").word(failure.reason()).key("comment").string(&outcome.to_string());
        self.queue(error.finish_message()).await?;
        Err(outcome)
    }

    /// Answers a question with the items that fit it, in the form that its verb asks for.
    ///
    /// For a query, an item that is a list must unify with the content, and is then put in the shape
    /// of any `:aspect`. A bare word or number is given as it is.
    ///
    /// A `stream-all` gets each as a row, and then `eos`. An `ask-all` gets them as one list. An
    /// `ask-if` gets `tell` or `untell`. Any other question gets the first, or `sorry` if there is none.
    pub async fn reply_all<T: Serialize>(
        &self,
        question: &Message,
        items: impl IntoIterator<Item = T>,
    ) -> Result<(), Error> {
        let (goal, items) = (Goal::of(question)?, items.into_iter());
        let (mut all, verb) = (Vec::new(), question.verb());
        let is_stream = QuestionKind::of(verb) == QuestionKind::Stream;
        let wants_list = matches!(verb, Verb::AskAll | Verb::AskAbout);
        for item in items.map(|item| to_expr(&item)) {
            match goal.answer(item?)? {
                None => {}
                Some(row) if is_stream => self.reply_with(question, row).await?,
                Some(found) if wants_list => all.push(found),
                Some(first) => return self.reply_with(question, first).await,
            }
        }
        match question.content_expr() {
            _ if is_stream => self.queue(question.reply("eos").build()?).await,
            _ if wants_list => self.reply_with(question, ExprBuf::list(all)).await,
            Some(content) if verb == Verb::AskIf => {
                self.queue_answer(question.reply("untell").param("content", content).build()?).await
            }
            _ => self.decline(question).await,
        }
    }

    /// Answers a question with `sorry`.
    pub async fn decline(&self, question: &Message) -> Result<(), Error> {
        self.queue(question.reply("sorry").build()?).await
    }
}
