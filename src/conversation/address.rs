//! How a reply is addressed: its receiver, the label that it quotes, and its conversation.

use smol_str::SmolStr;

use crate::message::{Indexed, Message, Slot, Verb};
use crate::syntax::{Builder, Expr, ExprBuf, Name, Writer, is_strict_word};

/// The longest label of a question. A label is kept for as long as its question is open.
pub(crate) const MAX_LABEL_BYTES: usize = 1024;

/// The agent or group that a message names.
pub(crate) fn named_receiver(message: &Message) -> Option<&str> {
    let named = message.recipient().filter(|name| !name.eq_ignore_ascii_case(super::FACILITATOR));
    let text = message.as_sent().indexed();
    named.or_else(|| if text.verb() == Verb::Forward { text.text(Slot::To) } else { None })
}

/// The stem of a substitute for a label that is no short word.
pub(crate) const SPARE_STEM: &str = "q";

/// The label that a responder is given in place of `label`, when that is in use. No two have the
/// same `number`.
pub(crate) fn substitute_label(label: &str, number: u64) -> String {
    let is_fit = is_strict_word(label) && label.len() < MAX_LABEL_BYTES / 2;
    format!("{}~{number}", if is_fit { label } else { SPARE_STEM })
}

/// What `label` is a substitute for, if it has the form of one.
pub(crate) fn label_stem(label: &str) -> Option<&str> {
    let (stem, number) = label.rsplit_once('~')?;
    (!stem.is_empty() && number.parse::<u64>().is_ok()).then_some(stem)
}

/// A label as it was spelled, so that a reply can quote it exactly.
#[derive(Clone, Debug)]
pub(crate) struct Label(SmolStr);

impl From<Expr<'_>> for Label {
    fn from(label: Expr<'_>) -> Self {
        Label(label.as_str().into())
    }
}

impl Label {
    /// The label that `message` has in `slot`.
    pub fn of(message: &Indexed, slot: Slot) -> Option<Self> {
        message.get(slot).map(Label::from)
    }

    /// The label that a failure of `message` quotes: its `:reply-with`, or else its `:receipt`.
    pub fn for_failure(message: &Message) -> Option<Self> {
        let text = message.indexed();
        Self::of(text, Slot::ReplyWith).or_else(|| Self::of(text, Slot::Receipt))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The label as a reply's `reply_to` gives it.
    pub fn text(&self) -> String {
        self.to_expr().as_expr().text().into()
    }

    pub fn to_expr(&self) -> ExprBuf {
        self.write(&mut Writer::new()).finish()
    }

    fn write<'a>(&self, writer: &'a mut Writer) -> &'a mut Writer {
        if !self.0.starts_with(['(', '\'', '`', ',']) {
            return writer.word(&self.0);
        }
        let parsed = self.0.parse().unwrap_or_else(|_| ExprBuf::string(&self.0));
        writer.expr(parsed.as_expr())
    }
}

impl Message {
    /// Begins a reply with any verb. It is addressed to this message's sender, and has its label
    /// and conversation.
    ///
    /// ```
    /// let call: kqml::Message = "(cfp :sender owner :reply-with c1 :content (paint wall))".parse()?;
    /// let bid = call.reply("propose").param("content", 450).build()?;
    /// assert_eq!(bid.as_str(), "(propose :receiver owner :in-reply-to c1 :content 450)");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reply(&self, verb: &str) -> Builder {
        Builder::checked(verb, |verb| ReplyAddress::of(self).begin(verb, None))
    }
}

/// All that a reply takes from the message that it answers.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReplyAddress {
    /// The reply's `:receiver`. With an empty name, the reply has none.
    pub asker: Name,
    /// The reply's `:in-reply-to`.
    pub label: Option<Label>,
    /// The question's `:conversation` and `:conversation-id`, where it has them.
    conversations: Vec<(Slot, Label)>,
}

impl ReplyAddress {
    /// The address of a reply to `question`.
    pub fn of(question: &Message) -> Self {
        Self::new(question.sender().into(), question.indexed())
    }

    /// The address of a reply to `question`, which goes to `asker` whatever sender the text names.
    /// The address may be kept for long, so it leaves out a conversation that is longer than a label.
    pub fn new(asker: Name, question: &Indexed) -> Self {
        let mut conversations = Vec::new();
        for slot in [Slot::Conversation, Slot::ConversationId] {
            if let Some(value) = question.get(slot)
                && value.as_str().len() <= MAX_LABEL_BYTES
            {
                conversations.push((slot, Label::from(value)));
            }
        }
        ReplyAddress { asker, label: Label::of(question, Slot::ReplyWith), conversations }
    }

    /// The address of a notice that answers no message.
    pub fn unprompted(receiver: Name) -> Self {
        ReplyAddress { asker: receiver, ..Self::default() }
    }

    /// Whether [`begin`](Self::begin) writes the question's value of this parameter.
    pub fn carries(&self, slot: Slot) -> bool {
        self.conversations.iter().any(|(carried, _)| *carried == slot)
    }

    pub fn has_conversation(&self) -> bool {
        !self.conversations.is_empty()
    }

    /// The names of its conversations.
    pub fn conversations(&self) -> impl Iterator<Item = String> {
        self.conversations.iter().map(|(_, name)| name.text())
    }

    /// About the memory that its conversations take.
    pub fn bytes(&self) -> usize {
        let names = self.conversations.iter().map(|(_, name)| name.bytes());
        self.conversations.capacity() * size_of::<(Slot, Label)>() + names.sum::<usize>()
    }

    /// Begins a reply. The caller adds any content, and finishes it.
    pub fn begin(&self, verb: &str, sender: Option<&str>) -> Writer {
        let mut writer = Writer::message(verb);
        if let Some(sender) = sender {
            writer.key("sender").atom(sender);
        }
        if !self.asker.as_str().is_empty() {
            writer.key("receiver").atom(self.asker.as_str());
        }
        if let Some(label) = &self.label {
            label.write(writer.key("in-reply-to"));
        }
        for (slot, conversation) in &self.conversations {
            conversation.write(writer.key(slot.name()));
        }
        writer
    }
}
