//! The record that keeps delivery numbers unique, and stored mail in order, through failures.
//!
//! **Generations.** A stream that has lost data gives out its sequence numbers again. So each loss
//! begins a new generation, and a delivery number is made of both.
//!
//! **Fences.** A node that is paused may send mail to NATS long after its lease has lapsed, and
//! after other nodes have stored newer mail. So each message says which node wrote it, and in which
//! term. Before a node acts on another's lapse, it records a fence: that term is over, as of this
//! sequence number. A message from behind a fence never had a receipt, and readers drop it.

use async_nats::jetstream::kv;
use serde::{Deserialize, Serialize};

use super::error::NatsResult;
use super::streams::Record;

/// Its key in the bucket of names. No name's key holds a dot.
const KEY: &str = "space.fences";
/// Older fences are dropped.
const MAX_FENCES: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
struct Fence {
    node: String,
    /// This term of the node's is over, and so are all before it.
    term: u64,
    /// The last sequence number of the mail stream when that was recorded.
    sequence: u64,
    /// Whether the node has come back since, and begun its next term.
    is_acknowledged: bool,
}

/// The record, as it was read. Later releases have to read it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Fences {
    /// How many times NATS has lost data.
    pub generation: u64,
    fences: Vec<Fence>,
    #[serde(skip)]
    revision: u64,
}

impl Fences {
    pub async fn read(names: &kv::Store) -> NatsResult<Self> {
        let Record { value, revision } = Record::<Fences>::read(names, KEY).await?;
        Ok(Fences { revision, ..value.unwrap_or_default() })
    }

    /// Writes the record, unless another node has written it since it was read.
    pub async fn write(&self, names: &kv::Store) -> NatsResult<()> {
        names.update(KEY, serde_json::to_vec(self)?.into(), self.revision).await?;
        Ok(())
    }

    /// Begins a generation after `known`, unless another node has done so.
    pub fn note_loss(&mut self, known: u64) {
        if self.generation <= known {
            self.generation = known + 1;
            // Their sequence numbers mean nothing now.
            self.fences.clear();
        }
    }

    /// Whether `node` has been fenced, and has not come back.
    pub fn is_fenced(&self, node: &str) -> bool {
        self.fences.iter().any(|fence| fence.node == node && !fence.is_acknowledged)
    }

    pub fn end_term(&mut self, node: &str, sequence: u64) {
        let term = self.term_of(node);
        self.fences.push(Fence { node: node.into(), term, sequence, is_acknowledged: false });
        self.fences.drain(..self.fences.len().saturating_sub(MAX_FENCES));
    }

    /// Notes that `node` has a lease again. Returns the term in which it may write.
    pub fn begin_term(&mut self, node: &str) -> u64 {
        for fence in &mut self.fences {
            fence.is_acknowledged |= fence.node == node;
        }
        self.term_of(node)
    }

    fn term_of(&self, node: &str) -> u64 {
        let last = self.fences.iter().rfind(|fence| fence.node == node);
        last.map_or(0, |fence| fence.term + 1)
    }

    /// Whether the message at `sequence` was stored after its writer's term had ended.
    pub fn rejects(&self, node: &str, term: u64, sequence: u64) -> bool {
        let is_behind =
            |fence: &Fence| fence.node == node && term <= fence.term && sequence > fence.sequence;
        self.fences.iter().any(is_behind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mail_that_was_stored_after_its_term_ended_is_rejected() {
        let mut fences = Fences::default();
        let first = fences.begin_term("a");
        fences.end_term("a", 10);
        assert!(fences.is_fenced("a") && !fences.is_fenced("b"));
        let second = fences.begin_term("a");
        assert!(!fences.is_fenced("a"));
        fences.end_term("a", 20);
        let rejected = |term| [10, 11, 20, 21].map(|sequence| fences.rejects("a", term, sequence));
        assert_eq!(rejected(first), [false, true, true, true]);
        assert_eq!(rejected(second), [false, false, false, true]);
        assert!(!fences.rejects("b", first, 21));
    }

    #[test]
    fn nodes_that_notice_one_loss_agree_on_a_generation_that_none_has_used() {
        let mut restored = Fences { generation: 1, ..Fences::default() };
        restored.end_term("a", 10);
        restored.note_loss(3);
        assert!(!restored.rejects("a", 0, 11));
        restored.end_term("b", 5);
        restored.note_loss(3);
        assert_eq!(restored.generation, 4);
        assert!(restored.rejects("b", 0, 6));
    }
}
