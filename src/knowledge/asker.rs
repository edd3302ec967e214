//! The agent that asked a question, and the answers and refusals that are sent to it.

use super::limits::MAX_ADDRESS_BYTES;
use crate::conversation::{Label, ReplyAddress};
use crate::logic;
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Expr, ExprBuf, Name, Performative, Writer};

/// Why a message was not acted on.
#[derive(Debug)]
pub(super) enum Refusal {
    /// The message was understood, but there is no answer.
    Sorry(String),
    Invalid(String),
    TooLarge(String),
    /// The text inside a string cannot be read.
    Syntax(String),
    NotAuthorized(String),
    /// The disk has lost a change, or the way to the asker has lost a notification.
    Lost(String),
}

impl From<logic::Error> for Refusal {
    fn from(error: logic::Error) -> Self {
        match error {
            logic::Error::Invalid(why) => Refusal::Invalid(why),
            logic::Error::TooLarge(why) => Refusal::TooLarge(why),
            logic::Error::Syntax(error) if error.is_limit() => {
                Refusal::TooLarge(error.problem().into())
            }
            logic::Error::Syntax(error) => Refusal::Syntax(format!(
                "in the string, at line {}, column {}: {}",
                error.line(),
                error.column(),
                error.problem()
            )),
            other => Refusal::Sorry(other.to_string()),
        }
    }
}

impl Refusal {
    pub fn sorry(comment: &str) -> Self {
        Refusal::Sorry(comment.into())
    }

    pub fn into_comment(self) -> String {
        let (Refusal::Sorry(comment)
        | Refusal::Invalid(comment)
        | Refusal::TooLarge(comment)
        | Refusal::NotAuthorized(comment)
        | Refusal::Lost(comment)
        | Refusal::Syntax(comment)) = self;
        comment
    }

    pub fn no_room() -> Self {
        Refusal::TooLarge("there is no room to keep this question".into())
    }
}

pub(super) fn content_of(message: &Performative) -> Result<Expr<'_>, Refusal> {
    message.get("content").ok_or_else(|| Refusal::Invalid("a :content is missing".into()))
}

/// An agent, and the label under which it expects answers.
#[derive(Clone, Debug)]
pub(super) struct Asker {
    address: ReplyAddress,
    /// The address's label as an expression, for comparing it.
    label: Option<ExprBuf>,
    /// The length of the conversation that each answer repeats.
    conversation_bytes: usize,
    /// The `:ontology` that each answer repeats.
    ontology: Option<ExprBuf>,
    /// The length of that and of the `:language`.
    vocabulary_bytes: usize,
}

impl Asker {
    pub fn of(message: &Message) -> Self {
        let text = message.indexed();
        let address = ReplyAddress::new(text.text(Slot::Sender).unwrap_or_default().into(), text);
        let conversation_bytes = [Slot::Conversation, Slot::ConversationId]
            .into_iter()
            .filter(|slot| address.carries(*slot))
            .filter_map(|slot| text.get(slot))
            .map(|value| value.as_str().len())
            .sum();
        let wraps = matches!(message.verb(), Verb::Subscribe | Verb::Standby | Verb::Deny);
        let inner = message.content_expr().filter(|_| wraps).and_then(Performative::from_expr);
        let [ontology, language] = ["ontology", "language"].map(|key| {
            inner.as_ref().and_then(|inner| inner.get(key)).or(message.performative().get(key))
        });
        let vocabulary_bytes = ontology.iter().chain(&language).map(|it| it.as_str().len()).sum();
        Asker {
            address,
            label: text.get(Slot::ReplyWith).map(Expr::to_buf),
            conversation_bytes,
            ontology: ontology.filter(|_| vocabulary_bytes <= MAX_ADDRESS_BYTES).map(Expr::to_buf),
            vocabulary_bytes,
        }
    }

    /// The same asker in the same conversation, with another label.
    pub fn with_label(&self, label: Option<Expr<'_>>) -> Self {
        let mut asker = self.clone();
        asker.address.label = label.map(Label::from);
        asker.label = label.map(Expr::to_buf);
        asker
    }

    /// The asker's name, which is empty if the message had no sender.
    pub fn name(&self) -> &Name {
        &self.address.asker
    }

    pub fn label(&self) -> Option<Expr<'_>> {
        self.label.as_ref().map(ExprBuf::as_expr)
    }

    /// Whether the asker's label is `label`. Like the facilitator, this compares text without case.
    pub fn has_label(&self, label: &str) -> bool {
        self.label().is_some_and(|own| own.text().eq_ignore_ascii_case(label))
    }

    pub fn weight(&self) -> usize {
        self.name().as_str().len()
            + self.conversation_bytes
            + self.vocabulary_bytes
            + self.label.as_ref().map_or(0, ExprBuf::weight)
    }

    pub fn check_size(&self) -> Result<(), Refusal> {
        let bytes =
            self.name().as_str().len() + self.label().map_or(0, |label| label.as_str().len());
        if bytes > MAX_ADDRESS_BYTES {
            return Err(Refusal::TooLarge(format!(
                ":sender and :reply-with together can have at most {MAX_ADDRESS_BYTES} bytes"
            )));
        }
        if self.vocabulary_bytes > MAX_ADDRESS_BYTES {
            return Err(Refusal::TooLarge(format!(
                ":ontology and :language together can have at most {MAX_ADDRESS_BYTES} bytes"
            )));
        }
        Ok(())
    }

    pub fn begin(&self, verb: &str) -> Writer {
        let mut writer = self.address.begin(verb, None);
        if let Some(ontology) = &self.ontology {
            writer.key("ontology").expr(ontology.as_expr());
        }
        writer
    }

    pub fn say(&self, verb: &str, content: Expr<'_>) -> Performative {
        self.begin(verb).key("content").expr(content).finish_message()
    }

    pub fn eos(&self) -> Performative {
        self.begin("eos").finish_message()
    }

    pub fn refuse(&self, refusal: &Refusal) -> Performative {
        let (verb, reason, comment) = match refusal {
            Refusal::Sorry(comment) => ("sorry", None, comment),
            Refusal::Invalid(comment) => ("error", Some("invalid"), comment),
            Refusal::TooLarge(comment) => ("error", Some("too-large"), comment),
            Refusal::Syntax(comment) => ("error", Some("syntax"), comment),
            Refusal::NotAuthorized(comment) => ("error", Some("not-authorized"), comment),
            Refusal::Lost(comment) => ("error", Some("send-failed"), comment),
        };
        let mut writer = self.begin(verb);
        if let Some(reason) = reason {
            writer.key("reason").word(reason);
        }
        writer.key("comment").string(comment).finish_message()
    }
}
