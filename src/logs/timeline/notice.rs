//! Reads the facilitator's own `eos`, `error` or `sorry`, with which it ends a question.

use crate::conversation::{Ending, Failure, ReplyKind, is_from_facilitator, read_summary};
use crate::message::{Message, Slot};
use crate::syntax::{Name, shorten};

/// Each responder that a notice fails gets a copy of its comment, so that is kept short.
const MAX_COMMENT_CHARACTERS: usize = 200;
const NO_PROVIDER: &str = "no-provider";

/// Why the facilitator says that a message has come to nothing.
#[derive(Clone, Debug)]
pub(crate) struct Complaint {
    pub reason: String,
    pub comment: String,
}

pub(crate) struct Notice {
    /// How each responder ended, if it closes a round.
    pub(super) summary: Option<Vec<(Name, Ending)>>,
    /// The responder that it says has failed.
    pub(super) agent: Option<Name>,
    /// The ending of those who have not finished, if it has no summary.
    pub(super) ending: Ending,
    /// It is set if the question has failed as a whole.
    pub complaint: Option<Complaint>,
}

impl Notice {
    pub fn read(message: &Message) -> Option<Self> {
        // With `:from`, the facilitator only passes on what a provider has said.
        if !is_from_facilitator(message)
            || !message.verb().ends_answers()
            || message.indexed().has(Slot::From)
        {
            return None;
        }
        let text = |name| {
            let value = message.performative().get(name)?;
            Some(shorten(&value.text(), MAX_COMMENT_CHARACTERS).into_owned())
        };
        let (stated, comment) = (text("reason"), text("comment").unwrap_or_default());
        let summary = read_summary(message);
        let (ending, reason) = match ReplyKind::of(message) {
            ReplyKind::Refusal => (Ending::Declined, stated),
            ReplyKind::Failure => {
                let known = stated.as_ref().and_then(|it| Failure::from_reason(it, &comment));
                let failure = known.unwrap_or_else(|| Failure::Remote(comment.clone()));
                let reason = stated.unwrap_or_else(|| failure.reason().into());
                (Ending::Failed(failure), Some(reason))
            }
            _ => {
                let asked_nobody = summary.as_ref().is_some_and(Vec::is_empty);
                (Ending::Answered, asked_nobody.then(|| NO_PROVIDER.into()))
            }
        };
        let complaint =
            reason.map(|reason| Complaint { reason: reason.to_ascii_lowercase(), comment });
        let agent = message.performative().get("agent").map(|name| Name::from(&*name.text()));
        Some(Notice { summary, agent, ending, complaint })
    }

    /// The agents that it says have failed, each with the cause.
    pub fn failures(&self) -> impl Iterator<Item = (&Name, &Failure)> {
        let listed = self.summary.iter().flatten().map(|(name, ending)| (name, ending));
        let endings = listed.chain(self.agent.iter().map(|name| (name, &self.ending)));
        endings.filter_map(|(name, ending)| match ending {
            Ending::Failed(failure) => Some((name, failure)),
            _ => None,
        })
    }

    /// The responders that it says have failed.
    pub(super) fn failed(&self) -> impl Iterator<Item = &Name> {
        let listed = self.summary.iter().flatten();
        let failed = listed.filter(|(_, ending)| matches!(ending, Ending::Failed(_)));
        failed.map(|(name, _)| name).chain(&self.agent)
    }
}
