//! Keeps a live history within its memory. The oldest entries go first. Open questions and what
//! was typed on the page go only when nothing else is left.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;

use super::notes::PAIR_BYTES;
use super::{History, Source};

/// Each sweep takes this share of the entries, so that sweeps are rare.
const SHARE: u64 = 16;
const OPEN: u64 = u64::MAX;

pub(super) struct Eviction {
    max_bytes: usize,
    /// Up to this number, only questions and pinned entries are left.
    swept: u64,
    /// For each question, the number of the entry that ended it, or `OPEN`. It goes with that entry.
    ends: BTreeMap<u64, u64>,
    /// What was typed on the page, and the replies to it.
    pinned: RoaringTreemap,
    /// How many messages have gone, counting those that were missing among them.
    gone: u64,
}

impl Eviction {
    pub fn new(max_bytes: usize) -> Self {
        Eviction {
            max_bytes,
            swept: 0,
            ends: BTreeMap::new(),
            pinned: RoaringTreemap::new(),
            gone: 0,
        }
    }

    pub fn note_message(&mut self, number: u64, opens_question: bool, is_pinned: bool) {
        if opens_question {
            self.ends.insert(number, OPEN);
        }
        if is_pinned {
            self.pinned.insert(number);
        }
    }

    /// Notes that the question with this number has ended, at the entry `last`.
    pub fn note_end(&mut self, number: u64, last: u64) {
        if let Some(end) = self.ends.get_mut(&number) {
            *end = last;
        }
    }

    pub fn is_open(&self, number: u64) -> bool {
        self.ends.get(&number) == Some(&OPEN)
    }

    /// Chooses entries to remove. It never chooses the newest, and may have to be asked again.
    fn choose(&mut self, kept: &RoaringTreemap) -> RoaringTreemap {
        let (passed, older) = (kept.rank(self.swept), kept.len() - 1);
        let share = older.div_ceil(SHARE);
        if passed < older {
            self.swept = kept.select((passed + share).min(older) - 1).unwrap_or(self.swept);
            let is_held = |number: &u64| {
                self.pinned.contains(*number)
                    || self.ends.get(number).is_some_and(|end| *end > self.swept)
            };
            let swept = kept.iter().take_while(|number| *number <= self.swept);
            return swept.filter(|number| !is_held(number)).collect();
        }
        let older = || kept.iter().take(older as usize);
        let closed = older().filter(|number| !self.is_open(*number));
        let closed: RoaringTreemap = closed.take(share as usize).collect();
        if closed.is_empty() { older().take(share as usize).collect() } else { closed }
    }
}

impl History {
    /// How many messages are no longer kept.
    pub fn gone(&self) -> u64 {
        match &self.source {
            Source::Live(live) => live.eviction.gone,
            Source::File(_) => 0,
        }
    }

    pub(super) fn make_room(&mut self) {
        loop {
            let bytes = self.bytes();
            let Source::Live(live) = &mut self.source else { return };
            let eviction = &mut live.eviction;
            if bytes + eviction.ends.len() * PAIR_BYTES <= eviction.max_bytes
                || self.entries.keys().len() <= 1
            {
                return;
            }
            let (gone, swept) = (eviction.choose(self.entries.keys()), eviction.swept);
            for number in &gone {
                eviction.ends.remove(&number);
                eviction.gone += self.gaps.remove(&number).unwrap_or(1);
            }
            eviction.pinned -= &gone;
            self.remove(&gone, swept);
        }
    }

    fn bytes(&self) -> usize {
        let pairs = self.numbers.len() + self.replies.len() + self.gaps.len();
        let notes = self.outcomes.bytes()
            + self.afterwords.bytes()
            + self.failed.bytes()
            + self.problems.bytes();
        self.entries.bytes() + notes + pairs * PAIR_BYTES
    }

    fn remove(&mut self, gone: &RoaringTreemap, swept: u64) {
        self.entries.remove(gone);
        self.outcomes.remove(gone);
        self.afterwords.remove(gone);
        self.failed.remove(gone);
        self.problems.remove(gone);
        let oldest = ..=(gone.max().unwrap_or(0), u64::MAX);
        self.replies.extract_if(oldest, |(number, _)| gone.contains(*number)).count();
        // A pair of position and number is of use while an entry is kept before the next pair.
        let (kept, mut unused) = (self.entries.keys(), Vec::new());
        for ((position, number), (_, next)) in self.numbers.iter().zip(self.numbers.iter().skip(1))
        {
            if *number > swept {
                break;
            }
            if kept.rank(next - 1) == kept.rank(number - 1) {
                unused.push(*position);
            }
        }
        for position in unused {
            self.numbers.remove(&position);
        }
    }
}
