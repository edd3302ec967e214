//! A question to one agent that nothing has happened to yet. The table knows nearly all about it, so
//! it needs no history of its own, and very many can be open at once.

use std::sync::Arc;

use super::{InTable, position_of};
use crate::logs::timeline::question::{Audience, Moment, RecordedQuestion};
use crate::logs::timeline::record::Origin;
use crate::message::{Timestamp, Verb};
use crate::syntax::Name;

/// What the table does not know about such a question.
#[derive(Clone, Debug)]
pub(super) struct Untouched {
    asker: Name,
    time: Option<Timestamp>,
    origin: Option<Arc<Origin>>,
    /// These two stand for an origin whose text is not kept.
    line: u64,
    verb: Option<Verb>,
    audience: Audience,
    is_round: bool,
    reached_nobody: bool,
    is_facilitators: bool,
    may_repeat: bool,
}

impl Untouched {
    /// It is `None` for a question that has more to it than this holds.
    pub fn of(question: &RecordedQuestion, keeps_text: bool) -> Option<Self> {
        if question.conversation.is_some() || question.is_recruitment {
            return None;
        }
        let mut origin = question.origin.clone();
        let dropped = origin.take_if(|it| !keeps_text && it.verb_text() == it.verb.as_str());
        Some(Untouched {
            asker: question.asker.clone(),
            time: question.asked_at.time,
            origin,
            line: dropped.as_ref().map_or(0, |origin| origin.line),
            verb: dropped.map(|origin| origin.verb),
            audience: question.audience,
            is_round: question.is_round(),
            reached_nobody: question.reached_nobody,
            is_facilitators: question.is_facilitators,
            may_repeat: question.may_repeat,
        })
    }

    /// The whole history of `open`, whose data this is.
    pub fn unpack(&self, open: &InTable) -> RecordedQuestion {
        let mut question =
            RecordedQuestion::new(self.asker.clone(), open.label.clone(), open.mode, self.audience);
        let verb_alone = |verb: Verb| {
            Arc::new(Origin {
                line: self.line,
                verb,
                text: format!("({} …)", verb.as_str()).into(),
            })
        };
        question.origin = self.origin.clone().or_else(|| self.verb.map(verb_alone));
        question.id = Some(open.id);
        question.asked_at = Moment { position: position_of(open.id), time: self.time };
        question.mode.is_round = self.is_round;
        question.reached_nobody = self.reached_nobody;
        question.is_facilitators = self.is_facilitators;
        question.may_repeat = self.may_repeat;
        question.add_responder(&open.part(0).name);
        question
    }
}

/// About what an untouched question costs, with its responder and its index entries.
pub(super) fn bytes(open: &InTable) -> usize {
    let Some(Untouched { asker, origin, .. }) = &open.data else { return 0 };
    let names = [asker, &open.label, &open.part(0).name].map(|name| name.as_str().len());
    450 + names.iter().sum::<usize>() + origin.as_ref().map_or(0, |origin| 48 + origin.text.len())
}
