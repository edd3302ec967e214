//! The state of one recorded question: who was asked, and how each one's part ended.

use indexmap::IndexMap;

use crate::conversation::{Ending, ReplyMode, Responder, Step};
use crate::message::{Message, Timestamp};
use crate::syntax::Name;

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

#[derive(Clone, Debug, Default)]
struct Part {
    replies: Responder,
    ending: Option<Ending>,
}

/// A question in recorded traffic.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub asker: Name,
    pub label: Name,
    pub(super) time: Option<Timestamp>,
    pub(super) mode: ReplyMode,
    pub(super) audience: Audience,
    /// For a standing question, the hash by which an `unsubscribe` finds it.
    pub(super) subscription: Option<u64>,
    parts: IndexMap<Name, Part>,
    unfinished: usize,
    /// Whether it takes no more replies. A round is closed only by the facilitator.
    is_closed: bool,
}

impl Question {
    pub(super) fn new(asker: Name, label: Name, mode: ReplyMode, audience: Audience) -> Self {
        Question {
            asker,
            label,
            time: None,
            mode,
            audience,
            subscription: None,
            parts: IndexMap::new(),
            unfinished: 0,
            is_closed: false,
        }
    }

    /// Each agent that was asked, with its ending if it has finished.
    pub fn responders(&self) -> impl Iterator<Item = (&Name, Option<&Ending>)> {
        self.parts.iter().map(|(name, part)| (name, part.ending.as_ref()))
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
        self.mode.is_stream
    }

    pub fn is_standing(&self) -> bool {
        self.subscription.is_some()
    }

    pub(super) fn is_closed(&self) -> bool {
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
    pub(super) fn handle_reply(&mut self, name: &Name, reply: &Message) -> bool {
        let Some(part) = self.parts.get_mut(name) else { return false };
        let Step::Finishes(ending) = part.replies.handle_reply(self.mode, reply) else {
            return false;
        };
        self.finish(name, ending);
        true
    }

    /// Gives a responder its ending, in place of any that it had.
    pub(super) fn finish(&mut self, name: &Name, ending: Ending) {
        if let Some(part) = self.parts.get_mut(name)
            && part.ending.replace(ending).is_none()
        {
            self.unfinished -= 1;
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
