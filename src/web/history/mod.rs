//! The traffic that the page shows, from a live facilitator or from a file.
//!
//! Entries are added in order and never change. They are kept compressed, and parsed again when
//! they are shown. What is learnt later, such as how a question ended, is a note on an entry.

mod adding;
mod entry;
mod eviction;
mod file;
mod live;
mod notes;
mod outcome;
mod problem;
mod shelf;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roaring::RoaringTreemap;

pub(super) use entry::{Entry, Kind, Tie};
pub(super) use file::File;
pub(super) use outcome::Outcome;
pub(super) use problem::Problem;

use crate::logs::recording::Record;
use crate::logs::survey::Survey;
use crate::logs::timeline::Causes;
use crate::syntax::Name;
use live::Live;
use notes::Notes;
use outcome::PartOutcome;
use shelf::Shelf;

/// The number of the row that stands for all that is no longer kept.
pub(super) const GONE: u64 = 0;

pub(super) struct History {
    pub survey: Survey,
    entries: Shelf<Entry>,
    /// The number of the newest entry.
    pub last: u64,
    /// The position on the timeline and the number of some messages. Up to the next of these, the
    /// two go up together.
    numbers: BTreeMap<usize, u64>,
    causes: Causes,
    /// The numbers of a message and of a reply to it, for each reply.
    replies: BTreeSet<(u64, u64)>,
    /// How many messages each gap lacks, or 0 if that is not known.
    pub gaps: BTreeMap<u64, u64>,
    /// Those of the questions that the survey has finished with.
    outcomes: Notes<Outcome>,
    /// The parts in those that have changed since.
    afterwords: Notes<PartOutcome>,
    /// How each question that has failed did so.
    pub failed: Notes<String>,
    pub problems: Notes<Problem>,
    source: Source,
}

enum Source {
    Live(Live),
    File(File),
}

/// Who still follows a question. Its row says something new when either of them stops.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Standing {
    is_open: bool,
    is_surveyed: bool,
}

impl Standing {
    pub fn is_final(self) -> bool {
        !self.is_open && !self.is_surveyed
    }
}

impl History {
    fn new(survey: Survey, source: Source) -> Self {
        History {
            survey,
            entries: Shelf::default(),
            last: 0,
            numbers: BTreeMap::new(),
            causes: Causes::default(),
            replies: BTreeSet::new(),
            gaps: BTreeMap::new(),
            outcomes: Notes::default(),
            afterwords: Notes::default(),
            failed: Notes::default(),
            problems: Notes::default(),
            source,
        }
    }

    /// What only a file has.
    pub fn file(&self) -> Option<&File> {
        match &self.source {
            Source::File(file) => Some(file),
            Source::Live(_) => None,
        }
    }

    /// The numbers of all entries that are kept.
    pub fn kept(&self) -> &RoaringTreemap {
        self.entries.keys()
    }

    pub fn entry(&self, number: u64) -> Option<Arc<Entry>> {
        self.entries.get(number)
    }

    /// The first entry after this number.
    pub fn entry_after(&self, number: u64) -> Option<Arc<Entry>> {
        let next = || self.entry(self.kept().select(self.kept().rank(number))?);
        self.entry(number.checked_add(1)?).or_else(next)
    }

    /// The number of the message at a position of the timeline. If that message has gone, it is
    /// a number that no entry has.
    pub fn number_at(&self, position: usize) -> u64 {
        let known = self.numbers.range(..=position).next_back();
        known.map_or(0, |(earlier, number)| number + (position - earlier) as u64)
    }

    /// The numbers of the later messages that are tied to this one.
    pub fn replies(&self, number: u64) -> impl Iterator<Item = u64> {
        self.replies.range((number, 0)..=(number, u64::MAX)).map(|(_, reply)| *reply)
    }

    /// Whether an entry is housekeeping, and nothing is wrong with it.
    pub fn is_routine(&self, entry: &Entry) -> bool {
        entry.is_routine && !self.problems.has(entry.number)
    }

    /// How the question that an entry asks stands now.
    pub fn outcome(&self, entry: &Entry, record: &Record) -> Option<Arc<Outcome>> {
        let Kind::Message { position, is_question: true } = entry.kind else { return None };
        let Some(mut ended) = self.outcomes.of(entry.number).next() else {
            return Some(Arc::new(Outcome::of(&*self.survey.question(position)?, record)));
        };
        if self.afterwords.has(entry.number) {
            Arc::make_mut(&mut ended).amend(self.afterwords.of(entry.number));
        }
        Some(ended)
    }

    /// Whether the sender of a message has left since.
    fn has_sender_left(&self, entry: &Entry) -> bool {
        let Kind::Message { position, .. } = entry.kind else { return false };
        self.survey.timeline().has_left_since(&Name::from(&*entry.sender), position)
    }

    /// Whether the facilitator and the survey still follow the question with this number.
    pub fn standing(&self, number: u64) -> Standing {
        match &self.source {
            Source::Live(live) => Standing {
                is_open: live.eviction.is_open(number),
                is_surveyed: !self.outcomes.has(number),
            },
            Source::File(_) => Standing { is_open: false, is_surveyed: false },
        }
    }

    /// What the question that an entry asks still lacks, in words.
    pub fn missing(&self, entry: &Entry, outcome: Option<&Outcome>) -> Option<String> {
        match &self.source {
            Source::Live(live) => live.missing(entry, outcome, self.has_sender_left(entry)),
            Source::File(_) => outcome?.missing.clone(),
        }
    }
}

/// Who got a message, or `None` if nothing says so. A question's replies may show that best.
pub(super) fn receivers(entry: &Entry, outcome: Option<&Outcome>) -> Option<Vec<Name>> {
    if let Some(outcome) = outcome.filter(|it| it.has_arrived && !it.parts.is_empty()) {
        return Some(outcome.parts.iter().map(|part| Name::from(&*part.name)).collect());
    }
    Some(entry.receivers.as_ref()?.iter().map(|name| Name::from(&**name)).collect())
}
