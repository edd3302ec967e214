//! What has become of a question, in the page's words.

use std::sync::Arc;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::conversation::Ending;
use crate::logs::diagram::{Tone, remarks};
use crate::logs::recording::Record;
use crate::logs::report::failures;
use crate::logs::timeline::{Part, RecordedQuestion};
use crate::syntax::Name;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::web) struct Outcome {
    /// What it lacks, if anything.
    pub missing: Option<String>,
    /// The causes of its failure, if its asker was told of any.
    pub failure: Option<String>,
    /// Whether it is a subscription or the like.
    pub is_standing: bool,
    /// Whether it got to those who were asked, so that its arrow points at them.
    pub has_arrived: bool,
    pub parts: Vec<PartOutcome>,
}

/// How one agent that was asked has ended its part.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::web) struct PartOutcome {
    pub name: String,
    pub tone: Tone,
    pub words: String,
    pub delay: Option<Duration>,
}

impl Outcome {
    /// `record` is the message that asked the question.
    pub(super) fn of(question: &RecordedQuestion, record: &Record) -> Self {
        let receivers = record.receivers.as_deref().unwrap_or_default();
        let is_settled = question.is_settled();
        let causes: IndexSet<_> = failures(question).into_iter().map(|it| it.cause).collect();
        Outcome {
            missing: remarks::missing(question, &record.message),
            failure: (!causes.is_empty()).then(|| Vec::from_iter(causes).join(", ")),
            is_standing: question.is_standing(),
            has_arrived: remarks::asked(question, receivers).is_some(),
            parts: question
                .parts()
                .map(|(name, part)| PartOutcome::of(name, part, is_settled))
                .collect(),
        }
    }

    /// Takes what responders have said since it ended, oldest first.
    pub(super) fn amend(&mut self, later: impl Iterator<Item = Arc<PartOutcome>>) {
        let named = |part: PartOutcome| (Name::from(&*part.name), part);
        let mut parts: IndexMap<_, _> = self.parts.drain(..).map(named).collect();
        parts.extend(later.map(Arc::unwrap_or_clone).map(named));
        self.parts = parts.into_values().collect();
    }
}

impl PartOutcome {
    /// The question `is_settled` if one agent's reply has ended it for all.
    pub(super) fn of(name: &Name, part: &Part, is_settled: bool) -> Self {
        let (tone, mut words): (_, String) = match &part.ending {
            _ if part.fell_silent_first => (Tone::Failure, "fell silent, and left later".into()),
            Some(Ending::Answered) => (Tone::Answer, "answered".into()),
            Some(Ending::Declined) => (Tone::Declined, "declined".into()),
            Some(Ending::Failed(failure)) => {
                (Tone::Failure, format!("{}: {failure}", failure.reason()))
            }
            None if part.is_called_off => (Tone::Plain, "called off".into()),
            None if part.has_replied() => (Tone::Plain, "began to answer".into()),
            None if is_settled => (Tone::Plain, "no longer awaited: another replied first".into()),
            None => (Tone::Plain, "no reply".into()),
        };
        if part.is_late() {
            words += "; its late reply came";
        }
        PartOutcome { name: name.to_string(), tone, words, delay: part.delay }
    }
}
