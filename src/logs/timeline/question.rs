//! The state of one recorded question: who was asked, and how each one's part ended.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::record::Origin;
use crate::conversation::{Ending, Failure, ReplyKind, ReplyMode, Responder, Step};
use crate::message::{Message, Timestamp};
use crate::syntax::{Caseless, Name};

/// Who may reply to a question, beside the agents that are known to have got it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Audience {
    /// Nobody: the question names its one responder.
    Named,
    /// A newcomer whose reply the facilitator accepts.
    Unaddressed,
    /// As `Unaddressed`, but nobody is known to have got it, so in a log any reply will do.
    Unknown,
    /// Any agent: it is a subscription that the facilitator holds.
    Publishers,
    /// The providers whose replies the facilitator passes back.
    Providers,
}

/// One responder's part in a question.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    replies: Responder,
    pub ending: Option<Ending>,
    /// Whether a reply of its own finished it, as opposed to a notice or a departure.
    pub has_said_all: bool,
    /// Whether it left before it had finished, and the asker has not been told.
    pub has_left: bool,
    /// The time to its first answer, refusal or failure.
    pub delay: Option<Duration>,
}

impl Part {
    /// Whether the asker has had an answer, a row, a refusal or word of a failure.
    pub fn has_replied(&self) -> bool {
        self.ending.is_some() && !self.has_left || self.replies.has_answered()
    }

    /// Whether it has sent rows, and nothing has ended them.
    pub fn lacks_end(&self) -> bool {
        self.replies.has_answered() && (self.ending.is_none() || self.has_left)
    }
}

/// A question in recorded traffic.
#[derive(Clone, Debug)]
pub(crate) struct RecordedQuestion {
    pub asker: Name,
    /// It is empty for a question that has no label.
    pub label: Name,
    pub origin: Option<Arc<Origin>>,
    /// Whether a log says that nobody got it.
    pub reached_nobody: bool,
    /// Whether a facilitator that logged it sent it, and so keeps its deadline.
    pub is_facilitators: bool,
    /// Whether the facilitator may deliver it again, because of `:retries`.
    pub may_repeat: bool,
    /// Whether its asker has said that it wants no more answers.
    pub is_withdrawn: bool,
    /// Whether it is a `recruit-` wrapper. Those whom that finds answer for themselves.
    pub is_recruitment: bool,
    /// Whether the facilitator has refused a reply to it.
    pub has_refused_reply: bool,
    pub(super) time: Option<Timestamp>,
    pub(super) mode: ReplyMode,
    pub(super) audience: Audience,
    /// For a standing question, the hash by which an `unsubscribe` finds it.
    pub(super) subscription: Option<u64>,
    parts: IndexMap<Name, Part, foldhash::fast::RandomState>,
    unfinished: usize,
    /// Whether it takes no more replies. A round is closed only by the facilitator.
    is_closed: bool,
}

impl RecordedQuestion {
    pub(super) fn new(asker: Name, label: Name, mode: ReplyMode, audience: Audience) -> Self {
        RecordedQuestion {
            asker,
            label,
            origin: None,
            reached_nobody: false,
            is_facilitators: false,
            may_repeat: false,
            is_withdrawn: false,
            is_recruitment: false,
            has_refused_reply: false,
            time: None,
            mode,
            audience,
            subscription: None,
            parts: IndexMap::with_capacity_and_hasher(1, Default::default()),
            unfinished: 0,
            is_closed: false,
        }
    }

    /// Each agent that was asked, with its ending if it has finished.
    pub fn responders(&self) -> impl Iterator<Item = (&Name, Option<&Ending>)> {
        self.parts.iter().map(|(name, part)| (name, part.ending.as_ref()))
    }

    pub fn parts(&self) -> impl Iterator<Item = (&Name, &Part)> {
        self.parts.iter()
    }

    pub fn part(&self, name: &str) -> Option<&Part> {
        self.parts.get(&Caseless(name))
    }

    /// Whether only the agents that are known to have got it may reply.
    pub fn has_known_audience(&self) -> bool {
        matches!(self.audience, Audience::Named | Audience::Unaddressed)
    }

    /// Whether its asker expected something and has had nothing. A standing question expects nothing.
    pub fn is_unanswered(&self) -> bool {
        let is_owed = !self.is_standing()
            && !self.is_withdrawn
            && !self.is_facilitators
            && !self.is_recruitment;
        is_owed && !self.is_closed && !self.parts.values().any(Part::has_replied)
    }

    /// The agents that have sent rows of a stream that nothing has ended.
    pub fn unended_streams(&self) -> impl Iterator<Item = &Name> {
        let needs_end = !self.is_closed && !self.is_standing() && !self.is_facilitators;
        self.parts().filter(move |(_, part)| needs_end && part.lacks_end()).map(|(name, _)| name)
    }

    /// The agents that were asked and have not finished.
    pub fn silent(&self) -> impl Iterator<Item = &Name> {
        self.responders().filter(|(_, ending)| ending.is_none()).map(|(name, _)| name)
    }

    /// Whether nothing more is owed to the asker.
    pub fn is_over(&self) -> bool {
        self.is_closed || self.unfinished == 0 && !self.parts.is_empty()
    }

    /// Whether anything but progress has come: an answer, a row, a refusal or a failure.
    pub fn has_replies(&self) -> bool {
        self.parts.values().any(|part| part.ending.is_some() || part.replies.has_answered())
    }

    pub fn is_stream(&self) -> bool {
        self.mode.has_many_answers()
    }

    pub fn is_standing(&self) -> bool {
        self.subscription.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(super) fn was_asked(&self, name: &Name) -> bool {
        self.parts.contains_key(name)
    }

    /// Adds a responder. Returns false if it was one already.
    pub(super) fn add_responder(&mut self, name: &Name) -> bool {
        if self.was_asked(name) {
            return false;
        }
        self.parts.insert(name.clone(), Part::default());
        self.unfinished += 1;
        true
    }

    /// Counts a reply. Returns whether its sender has finished with it.
    pub(super) fn handle_reply(
        &mut self,
        name: &Name,
        reply: &Message,
        time: Option<Timestamp>,
    ) -> bool {
        let Some(part) = self.parts.get_mut(name) else { return false };
        if part.delay.is_none() && !ReplyKind::of(reply).is_progress() {
            part.delay = time.zip(self.time).map(|(now, asked_at)| now.since(asked_at));
        }
        let Step::Finishes(ending) = part.replies.handle_reply(self.mode, reply) else {
            return false;
        };
        part.has_said_all = true;
        self.finish(name, ending);
        true
    }

    /// Gives a responder its ending, in place of any that it had.
    pub(super) fn finish(&mut self, name: &Name, ending: Ending) {
        let Some(part) = self.parts.get_mut(name) else { return };
        part.has_left = false;
        if part.ending.replace(ending).is_none() {
            self.unfinished -= 1;
        }
    }

    pub(super) fn handle_departure(&mut self, name: &Name) {
        self.finish(name, Ending::Failed(Failure::Disconnected));
        if let Some(part) = self.parts.get_mut(name) {
            part.has_left = true;
        }
    }

    /// Drops the responders that have not finished, because it turns out that they were not asked.
    pub(super) fn drop_silent(&mut self) {
        self.parts.retain(|_, part| part.ending.is_some());
        self.unfinished = 0;
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }
}
