//! The history of one recorded question: who was asked, and how each one's part ended.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

use super::notice::Complaint;
use super::record::Origin;
use crate::conversation::{DEFAULT_TIMEOUT, Ending, QuestionId, ReplyMode};
use crate::message::Timestamp;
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

/// A point in recorded traffic.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub position: usize,
    pub time: Option<Timestamp>,
}

impl Moment {
    pub fn timestamp(self) -> Timestamp {
        self.time.unwrap_or(Timestamp::UNIX_EPOCH)
    }

    /// The time since `earlier`, if both times are known.
    pub fn since(self, earlier: Moment) -> Option<Duration> {
        Some(self.time?.since(earlier.time?))
    }

    /// Whether an asker would by default have stopped waiting since `earlier`.
    pub fn is_long_after(self, earlier: Moment) -> bool {
        self.since(earlier).is_some_and(|silence| silence > DEFAULT_TIMEOUT)
    }
}

/// One responder's part in a question.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    pub ending: Option<Ending>,
    /// Whether a reply of its own finished it, as opposed to a notice or a departure.
    pub has_said_all: bool,
    /// Whether it left before it had finished, and the asker has not been told.
    pub has_left: bool,
    /// Whether its leaving does not explain its silence: it had gone on to answer later questions,
    /// or had been silent for long.
    pub fell_silent_first: bool,
    /// Whether the asker has said that it wants no more from it.
    pub is_called_off: bool,
    /// The time to its first answer, refusal or failure.
    pub delay: Option<Duration>,
    pub(super) has_answered: bool,
    /// When it was asked, or last replied.
    pub(super) last_heard: Moment,
}

impl Part {
    /// Whether the asker has had an answer, a row, a refusal or word of a failure.
    pub fn has_replied(&self) -> bool {
        self.ending.is_some() && !self.has_left || self.has_answered
    }

    /// Whether it has neither finished nor been called off.
    pub fn is_awaited(&self) -> bool {
        self.ending.is_none() && !self.is_called_off
    }

    /// Whether the asker has heard of no end to it, and still wants one.
    pub fn lacks_end(&self) -> bool {
        self.is_awaited() || self.has_left
    }

    /// Whether its only reply came when that no longer counted.
    #[cfg(feature = "web")]
    pub fn is_late(&self) -> bool {
        self.delay.is_some() && !self.has_said_all && !self.has_answered
    }

    /// Whether it is silent because it left.
    pub fn is_cut_off(&self) -> bool {
        self.has_left && !self.fell_silent_first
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
    /// Whether a reply to it in a plain transcript was off a protocol or an ontology.
    pub has_illegal_reply: bool,
    /// Whether `lint` is to say nothing about what becomes of it.
    pub is_excused: bool,
    /// Whether it was dropped for lack of room while its asker still waited.
    pub is_forgotten: bool,
    /// Why the facilitator ended it, if it failed as a whole.
    pub complaint: Option<Complaint>,
    /// The hash of its `:conversation-id` and asker, if a reply may be tied to it by those alone.
    pub(super) conversation: Option<u64>,
    pub(super) asked_at: Moment,
    pub(super) mode: ReplyMode,
    pub(super) audience: Audience,
    /// Its id in the table, for as long as it takes replies. Only the facilitator closes a round.
    pub(super) id: Option<QuestionId>,
    pub(super) is_over: bool,
    /// Whether it is in the queue of those that go first.
    pub(super) is_queued: bool,
    /// The memory that it is charged.
    pub(super) bytes: usize,
    parts: IndexMap<Name, Part, foldhash::fast::RandomState>,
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
            has_illegal_reply: false,
            is_excused: false,
            is_forgotten: false,
            complaint: None,
            conversation: None,
            asked_at: Moment::default(),
            mode,
            audience,
            id: None,
            is_over: false,
            is_queued: false,
            bytes: 0,
            parts: IndexMap::default(),
        }
    }

    /// The position of the message that asked it.
    pub fn position(&self) -> usize {
        self.asked_at.position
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

    /// Whether its `:receiver` is the one agent that is to answer.
    pub fn names_its_responder(&self) -> bool {
        self.audience == Audience::Named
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
        is_owed && !self.is_closed() && !self.parts.values().any(Part::has_replied)
    }

    /// The agents that have sent rows of a stream that nothing has ended.
    pub fn unended_streams(&self) -> impl Iterator<Item = &Name> {
        let needs_end = !self.is_closed() && !self.is_standing() && !self.is_facilitators;
        let unended = self
            .parts()
            .filter(move |(_, part)| needs_end && part.has_answered && part.lacks_end());
        unended.map(|(name, _)| name)
    }

    /// The agents that were asked and have not finished.
    pub fn silent(&self) -> impl Iterator<Item = &Name> {
        self.parts().filter(|(_, part)| part.is_awaited()).map(|(name, _)| name)
    }

    /// Whether nothing more is owed to the asker.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether anything but progress has come: an answer, a row, a refusal or a failure.
    pub fn has_replies(&self) -> bool {
        self.parts.values().any(|part| part.ending.is_some() || part.has_answered)
    }

    pub fn is_stream(&self) -> bool {
        self.mode.has_many_answers()
    }

    pub fn is_standing(&self) -> bool {
        self.mode.is_standing()
    }

    pub fn is_round(&self) -> bool {
        self.mode.is_round
    }

    /// Whether one responder's reply has ended it for all.
    pub fn is_settled(&self) -> bool {
        !self.is_round() && self.parts.values().any(|part| part.has_said_all)
    }

    /// Whether it takes no more replies.
    pub fn is_closed(&self) -> bool {
        self.id.is_none()
    }

    /// Whether it is kept only to explain what may still quote its label.
    pub(super) fn is_spent(&self) -> bool {
        self.is_closed() || self.is_over && !self.parts.values().any(|part| part.has_left)
    }

    pub(super) fn waits_for(&self, name: &str) -> bool {
        !self.is_closed() && self.part(name).is_some_and(Part::is_awaited)
    }

    pub(super) fn part_mut(&mut self, name: &Name) -> Option<&mut Part> {
        self.parts.get_mut(name)
    }

    /// Adds a responder. Returns false if it was one already.
    pub(super) fn add_responder(&mut self, name: &Name) -> bool {
        let is_new = !self.parts.contains_key(name);
        if is_new {
            if self.parts.is_empty() {
                self.parts.reserve_exact(1);
            }
            self.parts.insert(name.clone(), Part { last_heard: self.asked_at, ..Part::default() });
        }
        is_new
    }

    /// Drops the responders that are still awaited, and returns their names.
    pub(super) fn drop_unasked(&mut self) -> Vec<Name> {
        let unasked = self.silent().cloned().collect();
        self.parts.retain(|_, part| !part.is_awaited());
        unasked
    }
}
