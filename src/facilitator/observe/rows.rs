//! Where messages and runs are on the live page, so that its lists can lead there.

use std::collections::{BTreeMap, HashMap, VecDeque};

use crate::facilitator::trace::Trace;
use crate::message::Message;

/// How many of the latest messages, and how many runs, can be found.
const MAX_KNOWN: usize = 100_000;

#[derive(Default)]
pub(in crate::facilitator) struct Rows {
    /// Each message's number, by its serial.
    messages: HashMap<u32, u64>,
    /// Those serials, oldest first.
    serials: VecDeque<u32>,
    /// The number of the latest move that the page was shown, by its run.
    runs: BTreeMap<u64, u64>,
}

impl Rows {
    pub(super) fn note(&mut self, trace: &Trace) {
        let serial = trace.message.serial();
        self.messages.insert(serial, trace.number);
        self.serials.push_back(serial);
        if self.serials.len() > MAX_KNOWN
            && let Some(oldest) = self.serials.pop_front()
        {
            self.messages.remove(&oldest);
        }
        for progress in &trace.moves {
            if progress.is_over {
                self.runs.remove(&progress.run);
            } else {
                self.runs.insert(progress.run, trace.number);
            }
        }
        while self.runs.len() > MAX_KNOWN {
            self.runs.pop_first();
        }
    }

    pub fn of_message(&self, message: &Message) -> Option<u64> {
        self.messages.get(&message.serial()).copied()
    }

    pub fn of_run(&self, run: u64) -> Option<u64> {
        self.runs.get(&run).copied()
    }
}
