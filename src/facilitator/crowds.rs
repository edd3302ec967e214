//! Keeps a played transcript's questions to everyone from costing the square of its length.
//!
//! In a transcript no agent is seen to leave, so "everyone" is each name so far. Where that guess
//! has proved wrong too often, such a question goes to the first few. The rest may still answer it,
//! as newcomers do.

/// More agents than this are a crowd.
const CROWD: usize = 16;
const FEW: usize = 4;
/// How many more copies of questions than replies a transcript may have, in crowds.
const MAX_UNANSWERED: usize = 100_000;

#[derive(Default)]
pub(super) struct Crowds {
    unanswered: usize,
}

impl Crowds {
    /// The most agents that a question to everyone is put to.
    pub fn most(&self) -> usize {
        if self.is_spent() { FEW } else { usize::MAX }
    }

    pub fn note_question(&mut self, agents: usize) {
        if agents > CROWD {
            self.unanswered += agents;
        }
    }

    pub fn note_reply(&mut self) {
        if !self.is_spent() {
            self.unanswered = self.unanswered.saturating_sub(1);
        }
    }

    fn is_spent(&self) -> bool {
        self.unanswered > MAX_UNANSWERED
    }
}
