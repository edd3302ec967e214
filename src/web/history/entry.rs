//! One row of the history: all that is known of it when it is added.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::logs::diagram::remarks::Stopped;
use crate::logs::recording::{PackedRecord, Record};
use crate::logs::timeline::Role;

/// A message, or word that an agent left, sent bad text, or that messages are missing. What every
/// selection needs has a field of its own, so that the text need not be parsed.
#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Entry {
    pub number: u64,
    pub kind: Kind,
    /// The message, or one that stands for the incident.
    pub record: PackedRecord,
    pub sender: String,
    /// Who got it, unless nothing says so.
    pub receivers: Option<Vec<String>>,
    /// Whether it is housekeeping.
    pub is_routine: bool,
    pub stopped: Option<Stopped>,
    pub tie: Option<Tie>,
    /// The number of the message that led to it, if it has no tie.
    pub cause: Option<u64>,
    /// Whether that is only a question that its sender had yet to answer.
    pub is_cause_a_guess: bool,
    pub conversation: Option<String>,
    /// The runs of declared protocols that it moved.
    pub runs: Vec<u64>,
    /// The JSON of where the first of those then stood.
    pub progress: Option<String>,
    pub routing: Option<Routing>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::web) enum Kind {
    /// `position` is the timeline's.
    Message {
        position: usize,
        is_question: bool,
    },
    Left,
    BadText,
    Gap,
}

/// The tie from a message to the earlier one whose label it quotes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::web) struct Tie {
    pub number: u64,
    pub role: Role,
    pub delay: Option<Duration>,
    /// Whether the asker had left, and so did not get this reply.
    pub is_lost: bool,
}

/// How a live facilitator chose a message's channel and audience, in words.
#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Routing {
    pub channel: String,
    pub via: String,
}

impl Entry {
    pub(super) fn new(number: u64, kind: Kind, record: &Record) -> Self {
        Entry {
            number,
            kind,
            record: PackedRecord::of(record),
            sender: record.message.sender().into(),
            receivers: None,
            is_routine: false,
            stopped: None,
            tie: None,
            cause: None,
            is_cause_a_guess: false,
            conversation: None,
            runs: Vec::new(),
            progress: None,
            routing: None,
        }
    }

    /// The number of the message that it replies to, or that led to it.
    pub fn earlier(&self) -> Option<u64> {
        self.tie.map(|tie| tie.number).or(self.cause)
    }

    pub fn is_message(&self) -> bool {
        matches!(self.kind, Kind::Message { .. })
    }
}
