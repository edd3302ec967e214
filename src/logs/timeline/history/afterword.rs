//! Replies to a question that has already ended.

use std::time::Duration;

use super::History;
use crate::conversation::{Ending, ReplyKind, Responder, Step};
use crate::logs::timeline::Role;
use crate::logs::timeline::question::Moment;
use crate::message::Message;
use crate::syntax::Name;

/// What a reply has added to a responder's part in a question that had ended.
#[derive(Clone, Debug)]
pub(crate) struct Afterword {
    /// The question's position.
    pub position: usize,
    pub responder: Name,
    /// Whether the asker had heard nothing of this responder until now.
    pub is_first_answer: bool,
    /// The time that it took, if this was its first reply.
    pub delay: Option<Duration>,
}

impl History {
    /// Takes a reply that the question at `position` does not wait for, and says what it is. The
    /// first responder's answer ends a question to several, but the asker gets the others' too.
    pub fn handle_unawaited(
        &mut self,
        position: usize,
        responder: &Name,
        reply: &Message,
        is_delivered: bool,
        now: Moment,
    ) -> Role {
        let Some(question) = self.questions.get_mut(&position).filter(|it| it.is_closed()) else {
            return Role::Late;
        };
        let (mode, asked_at) = (question.mode, question.asked_at);
        let was_settled = question.is_settled();
        let Some(part) = question.part_mut(responder) else { return Role::Late };
        let counts = is_delivered && was_settled && part.is_awaited();
        if ReplyKind::of(reply).is_progress() {
            return if counts { Role::Progress } else { Role::Late };
        }
        let is_first_answer = counts && !part.has_replied();
        let delay = now.since(asked_at).filter(|_| part.delay.is_none());
        part.delay = part.delay.or(delay);
        if counts {
            match Responder::default().handle_reply(mode, reply) {
                Step::Finishes(Ending::Declined) if part.has_answered => {
                    part.ending = Some(Ending::Answered);
                }
                Step::Finishes(ending) => part.ending = Some(ending),
                Step::Continues | Step::RestartsDeadline => part.has_answered = true,
            }
            part.has_said_all = part.ending.is_some();
        }
        if is_first_answer || delay.is_some() || counts && part.has_said_all {
            let responder = responder.clone();
            self.afterword = Some(Afterword { position, responder, is_first_answer, delay });
        }
        if counts { Role::Reply } else { Role::Late }
    }
}
