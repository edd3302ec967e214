//! Asking questions.

use serde::Serialize;

use super::answers::Answers;
use super::handle::Agent;
use super::question::{
    Awaited, addressed, content_of, with_deadline, with_default_deadline, with_label,
};
use crate::bus::Deadline;
use crate::conversation::DEFAULT_TIMEOUT;
use crate::message::Message;
use crate::net::Error;
use crate::syntax::Performative;

impl Agent {
    /// Sends any question, with a label of its own if it has none, and returns its answers. Dropping
    /// those calls the question off.
    ///
    /// The deadline is its `:timeout`, or else 30 s. A question for a group waits for every member.
    pub async fn ask(&self, question: Performative) -> Result<Answers, Error> {
        self.open(question, true).await
    }

    /// As [`ask`](Self::ask), with this deadline in place of any `:timeout` and `:retries`.
    /// [`Deadline::NONE`] waits for ever.
    pub async fn ask_within(
        &self,
        question: Performative,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        self.open(with_deadline(&question, deadline.into()), false).await
    }

    async fn open(&self, question: Performative, has_default: bool) -> Result<Answers, Error> {
        let (mut question, label) = with_label(question, || self.shared.new_label());
        if has_default {
            question = with_default_deadline(question);
        }
        let (awaited, timer) = Awaited::new(&question, has_default.then_some(DEFAULT_TIMEOUT));
        let mut answers = Answers::new(self.shared.clone(), vec![label], awaited)?;
        self.queue(question.clone()).await?;
        answers.start(question, timer);
        Ok(answers)
    }

    /// Asks for one match, of one agent or with no receiver, of any that offers it. For other
    /// parameters, use [`ask_within`](Self::ask_within) and [`Answers::first`].
    pub async fn ask_one(
        &self,
        receiver: Option<&str>,
        content: impl Serialize,
        deadline: impl Into<Deadline>,
    ) -> Result<Message, Error> {
        let question =
            addressed("ask-one", receiver).param("content", content_of(content)?).build()?;
        self.ask_within(question, deadline).await?.first().await
    }

    /// Asks a group, or with no receiver, everyone who may know.
    pub async fn ask_all(
        &self,
        receiver: Option<&str>,
        content: impl Serialize,
        deadline: impl Into<Deadline>,
    ) -> Result<Answers, Error> {
        let question =
            addressed("ask-all", receiver).param("content", content_of(content)?).build()?;
        self.ask_within(question, deadline).await
    }
}
