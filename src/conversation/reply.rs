//! What each reply means, and when a responder is finished.

use std::borrow::Cow;

use super::failure::Failure;
use super::question::ReplyMode;
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Expr, ExprBuf, shorten};

/// A failure's comment is repeated in the message that closes a round, so it is kept short.
const MAX_COMMENT_CHARACTERS: usize = 1000;

/// What a reply says about its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplyKind {
    /// Any reply with `:acknowledgement t`. The question has arrived.
    Acknowledgement,
    /// FIPA's `agree`. The responder is working on the question.
    Agreement,
    /// An answer, or one row of a stream.
    Answer,
    /// `eos`. No more rows will come.
    EndOfStream,
    /// `sorry`, or FIPA's `refuse`.
    Refusal,
    /// `error`, or FIPA's `failure` or `not-understood`.
    Failure,
}

/// The replies of FIPA that are no answers. KQML does not reserve their verbs.
const FOREIGN_REPLIES: [(&str, ReplyKind); 4] = [
    ("agree", ReplyKind::Agreement),
    ("refuse", ReplyKind::Refusal),
    ("failure", ReplyKind::Failure),
    ("not-understood", ReplyKind::Failure),
];

impl ReplyKind {
    pub fn of(reply: &Message) -> Self {
        let by_verb = match reply.stated_verb() {
            Some(Verb::Eos) => ReplyKind::EndOfStream,
            Some(Verb::Sorry) => ReplyKind::Refusal,
            Some(Verb::Error) => ReplyKind::Failure,
            Some(Verb::Other) => Self::of_foreign(reply.stated_verb_text().unwrap_or_default()),
            _ => ReplyKind::Answer,
        };
        if by_verb != ReplyKind::Agreement && reply.is_acknowledgement() {
            return ReplyKind::Acknowledgement;
        }
        by_verb
    }

    pub(super) fn of_foreign(verb: &str) -> Self {
        let verb = Verb::bare(verb);
        let known = FOREIGN_REPLIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(verb));
        known.map_or(ReplyKind::Answer, |(_, kind)| *kind)
    }

    /// Whether the reply is passed on to the asker, and is neither an answer nor an ending.
    pub fn is_progress(self) -> bool {
        matches!(self, ReplyKind::Acknowledgement | ReplyKind::Agreement)
    }

    /// Whether it is its sender's last reply to a question.
    pub(super) fn finishes(self, has_many_answers: bool) -> bool {
        if self == ReplyKind::Answer { !has_many_answers } else { !self.is_progress() }
    }

    /// Whether the reply says that no answer will come.
    pub fn is_negative(self) -> bool {
        matches!(self, ReplyKind::Refusal | ReplyKind::Failure)
    }
}

/// How one responder's part in a question ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Answered,
    Declined,
    Failed(Failure),
}

/// What one reply does to its question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The responder has not finished, and the deadline stays as it is.
    Continues,
    /// The responder has not finished, and the deadline starts afresh.
    RestartsDeadline,
    /// The responder has finished. Unless the question is a round, that ends it.
    Finishes(Ending),
}

/// What one responder has said so far to one question.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Responder {
    has_answered: bool,
    has_agreed: bool,
}

impl Responder {
    /// Takes the responder's next reply.
    pub fn handle_reply(&mut self, mode: ReplyMode, reply: &Message) -> Step {
        let at_work = if mode.is_round { Step::Continues } else { Step::RestartsDeadline };
        match ReplyKind::of(reply) {
            ReplyKind::Acknowledgement => Step::Continues,
            ReplyKind::Agreement => {
                self.has_agreed = true;
                at_work
            }
            ReplyKind::Answer => {
                self.has_answered = true;
                if mode.has_many_answers() { at_work } else { Step::Finishes(Ending::Answered) }
            }
            ReplyKind::Refusal if !self.has_answered => Step::Finishes(Ending::Declined),
            // Some agents end a stream with `sorry`, to say that they have no more rows.
            ReplyKind::Refusal | ReplyKind::EndOfStream => Step::Finishes(Ending::Answered),
            ReplyKind::Failure => {
                Step::Finishes(Ending::Failed(Failure::Remote(short_comment(reply))))
            }
        }
    }

    /// Whether it has sent an answer or a row.
    pub fn has_answered(self) -> bool {
        self.has_answered
    }

    /// Whether it has shown that it is at work, by an answer, a row or `agree`.
    pub fn is_alive(self) -> bool {
        self.has_answered || self.has_agreed
    }
}

impl Message {
    /// What a refusal or failure says of its cause: its `:comment`, or else its content.
    pub fn comment(&self) -> Option<Cow<'_, str>> {
        self.performative().get("comment").or(self.content_expr()).map(Expr::text)
    }

    /// Whether this failure says that the question itself was bad, so that its sender is not at fault.
    pub(crate) fn blames_question(&self) -> bool {
        let text = self.performative();
        Verb::bare(text.verb()).eq_ignore_ascii_case("not-understood")
            || text.get("reason").is_some_and(|reason| reason.is("invalid") || reason.is("syntax"))
    }

    /// A copy of this reply that tells its asker that it counts, and whether it ends the question.
    pub(crate) fn marked_as_matched(&self, is_last: bool) -> Message {
        let mark = ExprBuf::from(if is_last { "last" } else { "more" });
        self.with_param(Slot::Match.name(), mark.as_expr())
    }
}

fn short_comment(failure: &Message) -> String {
    shorten(&failure.comment().unwrap_or_default(), MAX_COMMENT_CHARACTERS).into()
}
