//! The messages that the page shows, paired on the timeline.

use crate::conversation::FACILITATOR;
use crate::facilitator::Via;
use crate::filter::Filter;
use crate::logs::diagram::{Tone, remarks};
use crate::logs::lint::Finding;
use crate::logs::recording::{Record, Threads};
use crate::logs::timeline::{Link, RecordedQuestion, Role};
use crate::message::Timestamp;
use crate::syntax::Name;

/// Why a message went no further than the facilitator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stopped {
    Refused,
    Late,
}

/// A message, or a log's word that an agent left or sent bad text.
pub(super) struct Entry {
    /// Its place among all that passed, from 1.
    pub number: u64,
    pub record: Record,
    /// It is set if the entry is no message.
    pub incident: Option<Tone>,
    pub stopped: Option<Stopped>,
    /// Its tie to an earlier entry, whose index is `to`.
    pub link: Option<Link>,
    pub findings: Vec<Finding>,
    /// The index of its stretch, and its position on that stretch's timeline.
    stretch: usize,
    position: usize,
}

impl Entry {
    /// Whether it is housekeeping, and nothing is wrong with it.
    pub fn is_routine(&self) -> bool {
        match self.incident {
            Some(tone) => tone == Tone::Routine,
            None => {
                self.stopped.is_none()
                    && self.findings.is_empty()
                    && remarks::is_routine(&self.record.message)
            }
        }
    }
}

/// Entries with no gap between them. Nothing is paired across a gap, since the true question of a
/// reply may be in it.
struct Stretch {
    threads: Threads,
    /// The index of the entry at each position of the timeline.
    indexes: Vec<usize>,
}

#[derive(Default)]
pub(super) struct History {
    pub entries: Vec<Entry>,
    stretches: Vec<Stretch>,
}

impl History {
    /// Adds a message. A live facilitator knows `via`, and a log does not.
    pub fn add_message(&mut self, number: u64, record: Record, via: Option<Via>) {
        let (stretch, index) = (self.stretch_for(number), self.entries.len());
        let Stretch { threads, indexes } = &mut self.stretches[stretch];
        let position = indexes.len();
        indexes.push(index);
        let link = threads.add_checked(&record, |_, _, _| true);
        let link = link.map(|link| Link { to: indexes[link.to], ..link });
        let stopped = match via {
            Some(Via::Refused) => Some(Stopped::Refused),
            Some(Via::Late) => Some(Stopped::Late),
            Some(_) => None,
            None => stopped_in_log(&record, link),
        };
        let (incident, findings) = (None, Vec::new());
        let entry = Entry { number, record, incident, stopped, link, findings, stretch, position };
        self.entries.push(entry);
    }

    /// Adds a log's word that `agent` sent this bad text, or else that it left.
    pub fn add_incident(
        &mut self,
        number: u64,
        incident: remarks::Incident<'_>,
        time: Option<Timestamp>,
        line: u64,
    ) {
        let stretch = self.stretch_for(number);
        let Stretch { threads, indexes } = &mut self.stretches[stretch];
        let (message, tone) = incident.apply(&mut threads.timeline, time);
        self.entries.push(Entry {
            number,
            record: Record::new(message, None, time, line),
            incident: Some(tone),
            stopped: None,
            link: None,
            findings: Vec::new(),
            stretch,
            position: indexes.len(),
        });
    }

    fn stretch_for(&mut self, number: u64) -> usize {
        if self.entries.last().is_none_or(|last| last.number + 1 != number) {
            self.stretches.push(Stretch { threads: Threads::whole(), indexes: Vec::new() });
        }
        self.stretches.len() - 1
    }

    /// The index of the entry with this number.
    pub fn find(&self, number: u64) -> Option<usize> {
        self.entries.binary_search_by_key(&number, |entry| entry.number).ok()
    }

    /// The entry of the message that had `position` messages before it, in a history with no gap.
    pub fn message_at(&mut self, position: usize) -> Option<&mut Entry> {
        self.entries.get_mut(*self.stretches.first()?.indexes.get(position)?)
    }

    /// The question that an entry asks.
    pub fn question(&self, entry: &Entry) -> Option<std::borrow::Cow<'_, RecordedQuestion>> {
        let timeline = &self.stretches[entry.stretch].threads.timeline;
        timeline.question(entry.position).filter(|_| entry.incident.is_none())
    }

    /// Who got a message, or `None` if nothing says so.
    pub fn receivers(&self, entry: &Entry) -> Option<Vec<Name>> {
        let Record { message, receivers, .. } = &entry.record;
        let question = self.question(entry);
        let asked = question
            .as_deref()
            .and_then(|question| remarks::asked(question, receivers.as_deref().unwrap_or_default()))
            .map(|asked| asked.cloned().collect::<Vec<_>>());
        if let Some(known) = asked.filter(|asked| !asked.is_empty()).or_else(|| receivers.clone()) {
            return Some(known);
        }
        let asker = entry.link.map(|link| self.entries[link.to].record.message.sender());
        let name =
            message.recipient().or(asker).or(message.verb().sets_up().then_some(FACILITATOR));
        name.map(|name| vec![name.into()])
    }

    /// Whether an entry passes a filter, which sees the receivers that the page shows.
    pub fn passes(&self, entry: &Entry, filter: &Filter) -> bool {
        let message = &entry.record.message;
        match filter.asks_about_receivers().then(|| self.receivers(entry)).flatten() {
            Some(receivers) => filter.matches_delivered(message, &receivers),
            None => filter.matches(message),
        }
    }
}

/// A log gives the facilitator as the one receiver of a message that it stopped.
fn stopped_in_log(record: &Record, link: Option<Link>) -> Option<Stopped> {
    let recipient = record.message.recipient();
    if record.receivers.as_deref()? != [FACILITATOR]
        || recipient.is_some_and(|name| name.eq_ignore_ascii_case(FACILITATOR))
    {
        return None;
    }
    match link.map(|link| link.role) {
        Some(Role::Late) => Some(Stopped::Late),
        Some(Role::Undelivered) => Some(Stopped::Refused),
        _ => (recipient.is_some() && !record.message.verb().sets_up()).then_some(Stopped::Refused),
    }
}
