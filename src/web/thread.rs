//! One message's conversation.

use roaring::RoaringTreemap;

use super::history::{Entry, History};

/// The messages that led to one, their replies, what those caused, and all that shares the
/// `:conversation` or run of that message or the earlier ones.
#[derive(Default)]
pub(super) struct Thread {
    members: RoaringTreemap,
    conversations: Vec<String>,
    runs: RoaringTreemap,
}

impl Thread {
    /// The thread of the entry with this number, if that is kept.
    pub fn of(history: &History, number: u64) -> Option<Self> {
        const MAX_CONVERSATIONS: usize = 16;
        let mut thread = Thread::default();
        let mut next = Some(history.entry(number)?);
        while let Some(entry) = next {
            thread.members.insert(entry.number);
            thread.runs.extend(entry.runs.iter().copied());
            if !thread.has_conversation(&entry) && thread.conversations.len() < MAX_CONVERSATIONS {
                thread.conversations.extend(entry.conversation.clone());
            }
            let earlier = entry.earlier().filter(|_| !entry.is_cause_a_guess);
            thread.members.extend(earlier);
            next = earlier.and_then(|earlier| history.entry(earlier));
        }
        Some(thread)
    }

    /// Whether an entry belongs. It must be given each entry, oldest first.
    pub fn admits(&mut self, entry: &Entry) -> bool {
        let belongs = self.members.contains(entry.number)
            || entry.earlier().is_some_and(|earlier| self.members.contains(earlier))
            || entry.runs.iter().any(|run| self.runs.contains(*run))
            || self.has_conversation(entry);
        if belongs {
            self.members.insert(entry.number);
        }
        belongs
    }

    fn has_conversation(&self, entry: &Entry) -> bool {
        let Some(own) = &entry.conversation else { return false };
        self.conversations.iter().any(|known| known.eq_ignore_ascii_case(own))
    }
}
