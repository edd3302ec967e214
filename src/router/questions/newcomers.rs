//! Questions that agents may answer although they were unknown when the question was asked.
//!
//! In a transcript an agent exists from its first mention, which is often its answer to a question
//! that was put to nobody in particular. Only a facilitator that plays transcripts uses this.

use std::collections::VecDeque;

use hashlink::LruCache;

use crate::conversation::QuestionId;
use crate::router::members::AgentId;
use crate::syntax::Name;

const MAX_LABELS: usize = 100_000;
const MAX_ASKERS_OF_LABEL: usize = 16;

/// One question that admits newcomers.
#[derive(Clone, Copy)]
pub(super) struct Invitation {
    pub asker: AgentId,
    /// Agents with greater ids were unknown when it was asked.
    pub watermark: AgentId,
    /// The question, which may have ended since. It is `None` if it had nobody to go to.
    pub question: Option<QuestionId>,
}

/// For each label, the latest invitation from each of its last few askers.
pub(super) struct Newcomers(LruCache<Name, VecDeque<Invitation>>);

impl Default for Newcomers {
    fn default() -> Self {
        Newcomers(LruCache::new(MAX_LABELS))
    }
}

impl Newcomers {
    pub fn invite(&mut self, label: &str, invitation: Invitation) {
        let label = Name::from(label);
        let mut invitations = self.0.remove(&label).unwrap_or_default();
        invitations.retain(|earlier| earlier.asker != invitation.asker);
        invitations.push_front(invitation);
        invitations.truncate(MAX_ASKERS_OF_LABEL);
        self.0.insert(label, invitations);
    }

    /// The invitation that a reply takes up, if exactly one fits.
    pub fn find(
        &self,
        responder: AgentId,
        asker: Option<AgentId>,
        label: &str,
    ) -> Option<Invitation> {
        let mut fitting = self.0.peek(&Name::from(label))?.iter().filter(|invitation| {
            responder > invitation.watermark && asker.is_none_or(|asker| asker == invitation.asker)
        });
        let first = *fitting.next()?;
        fitting.next().is_none().then_some(first)
    }
}
