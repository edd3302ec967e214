//! What a node knows of a stream's past, by which it tells that the stream has lost data.
//!
//! There are three signs: the last sequence number has fallen, which no deletion causes; the stream
//! is another of the same name; or a place where this node stored a message holds another.

use std::collections::VecDeque;

/// How many of its latest writes a node can look for.
const MAX_WRITES: usize = 32;

/// What tells a stream from another of the same name.
#[derive(Clone)]
pub(super) struct Identity {
    /// The subject that it was given as an id. An edit may remove it, and older streams have none.
    pub id: Option<String>,
    /// When it was made, in nanoseconds. NATS 2.9 may change this after an edit and a restart.
    pub created: i128,
}

/// A message that NATS has acknowledged.
#[derive(Clone)]
pub(super) struct Write {
    pub sequence: u64,
    pub id: String,
}

#[derive(Default)]
pub(super) struct Continuity {
    /// The highest sequence number that the stream is known to have reached.
    pub reached: u64,
    pub has_lost_data: bool,
    /// Whether the latest writes have to be looked for.
    pub is_in_doubt: bool,
    /// The latest is first.
    pub writes: VecDeque<Write>,
    identity: Option<Identity>,
}

impl Continuity {
    pub fn note_reached(&mut self, sequence: u64) {
        self.reached = self.reached.max(sequence);
    }

    pub fn note_write(&mut self, write: Write) {
        self.note_reached(write.sequence);
        self.writes.push_front(write);
        self.writes.truncate(MAX_WRITES);
    }

    pub fn note_identity(&mut self, now: Identity) {
        if let Some(before) = self.identity.replace(now.clone())
            && before.created != now.created
        {
            self.has_lost_data |= before.id != now.id;
            // A stream that was made from a copy of the settings has the same id.
            self.is_in_doubt = true;
        }
    }

    /// Starts afresh, once a loss has been dealt with.
    pub fn accept_loss(&mut self) {
        *self = Continuity { identity: self.identity.take(), ..Continuity::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_another_only_if_both_its_id_and_its_age_differ() {
        let judge = |id: Option<&str>, created| {
            let mut known = Continuity::default();
            known.note_identity(Identity { id: Some("a".into()), created: 1 });
            known.note_identity(Identity { id: id.map(String::from), created });
            (known.has_lost_data, known.is_in_doubt)
        };
        assert_eq!(judge(Some("a"), 1), (false, false));
        assert_eq!(judge(None, 1), (false, false));
        assert_eq!(judge(Some("a"), 2), (false, true));
        assert_eq!(judge(Some("b"), 2), (true, true));
        assert_eq!(judge(None, 2), (true, true));
    }
}
