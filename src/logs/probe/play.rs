//! What has been said in one run.

use std::time::Duration;

use crate::conversation::declared::RunId;
use crate::conversation::{ReplyMode, Responder, Step};
use crate::logs::recording::Record;
use crate::message::{Message, Slot, Timestamp};
use crate::syntax::Name;

/// A message of a run.
#[derive(Debug)]
pub(super) struct Line {
    pub message: Message,
    pub receiver: Name,
    time: Duration,
    /// What its receiver has replied, while it is a question that is open.
    responder: Option<Responder>,
}

impl Line {
    pub fn label(&self) -> Option<&str> {
        self.message.indexed().text(Slot::ReplyWith)
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.label().is_some_and(|own| own.eq_ignore_ascii_case(label))
    }
}

#[derive(Debug, Default)]
pub(super) struct Play {
    /// There is none before its first move.
    pub id: Option<RunId>,
    pub state: usize,
    pub is_over: bool,
    /// Whether an `after` has made one of its moves.
    pub has_expired: bool,
    pub lines: Vec<Line>,
    pub bytes: usize,
}

impl Play {
    pub fn new(state: usize) -> Self {
        Play { state, ..Play::default() }
    }

    pub fn add(&mut self, message: Message, receiver: Name, time: Duration) {
        if let Some(label) = message.reply_to()
            && let Some(asked) = self
                .lines
                .iter_mut()
                .rfind(|it| it.receiver == message.sender() && it.has_label(label))
            && let Some(responder) = &mut asked.responder
            && let Step::Finishes(_) =
                responder.handle_reply(ReplyMode::of(asked.message.verb(), false), &message)
        {
            asked.responder = None;
        }
        self.bytes += message.weight();
        let responder = message.is_question().then(Responder::default);
        self.lines.push(Line { message, receiver, time, responder });
    }

    fn between(&self, from: &Name, to: &Name) -> impl DoubleEndedIterator<Item = &Line> {
        self.lines.iter().filter(move |it| *from == it.message.sender() && it.receiver == *to)
    }

    /// The latest question from one agent to another that is still open.
    pub fn open_question(&self, from: &Name, to: &Name) -> Option<&Line> {
        self.between(from, to).rfind(|it| it.responder.is_some())
    }

    /// The latest message from one agent to another that has a label.
    pub fn last_labelled(&self, from: &Name, to: &Name) -> Option<&Line> {
        self.between(from, to).rfind(|it| it.label().is_some())
    }

    /// Whether a message quotes one of its labels, or else has its conversation.
    pub fn has(&self, message: &Message) -> bool {
        let conversation = |it: &Message| {
            let text = it.indexed();
            text.text(Slot::Conversation).or(text.text(Slot::ConversationId)).map(Name::from)
        };
        let quotes = |label| self.lines.iter().rev().any(|it| it.has_label(label));
        let own = self.lines.first().and_then(|it| conversation(&it.message));
        message.reply_to().is_some_and(quotes) || own.is_some() && own == conversation(message)
    }

    /// Its messages. They are lines of a log if time has made a move, since it passes only in a log.
    pub fn transcript(&self) -> Vec<Record> {
        let record = |line: &Line| {
            let mut record = Record::new(line.message.clone(), None, None, 0);
            if self.has_expired {
                record.receivers = Some(vec![line.receiver.clone()]);
                record.time = Some(Timestamp::UNIX_EPOCH + line.time);
            }
            record
        };
        self.lines.iter().map(record).collect()
    }
}
