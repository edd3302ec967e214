//! The questions whose askers were told of a failure.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::{label_of, short, who_was_asked};
use crate::conversation::{Ending, FACILITATOR, Failure};
use crate::logs::timeline::{Complaint, Part, RecordedQuestion};
use crate::syntax::Printable;

/// The most failures that are listed. Each responder counts as one.
const MAX_FAILURES: usize = 10_000;

/// A question that failed. A round has one of these for each way in which its responders failed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Failed {
    /// Its line.
    pub line: u64,
    /// Its label.
    pub label: Option<String>,
    /// Who asked.
    pub asker: String,
    /// Who was asked, and failed in this way.
    pub responders: Vec<String>,
    /// The `:reason` that the asker was given, such as `timeout`. It is `remote-error` for a
    /// responder's own error, and `silent` where a departure does not explain the silence.
    pub cause: String,
    /// The start of what was said about the cause. It may be empty.
    pub comment: String,
    /// Its start.
    pub question: String,
}

/// Who asked whom, and why that failed.
impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut said =
            format!("{} asked {}: {}", self.asker, who_was_asked(&self.responders), self.cause);
        if !self.comment.is_empty() {
            said += &format!(" ({})", self.comment);
        }
        write!(f, "{}", Printable(&said))
    }
}

#[derive(Debug, Default)]
pub(super) struct Failures {
    listed: Vec<Failed>,
    /// How much of `MAX_FAILURES` they take.
    weight: usize,
    left_out: u64,
}

impl Failures {
    pub fn add(&mut self, failed: Failed) {
        if self.weight < MAX_FAILURES {
            self.weight += failed.responders.len().max(1);
            self.listed.push(failed);
        } else {
            self.left_out += 1;
        }
    }

    /// The failures that are listed, oldest first, and how many more there were.
    pub fn finish(mut self) -> (Vec<Failed>, u64) {
        self.listed.sort_by_key(|failed| failed.line);
        (self.listed, self.left_out)
    }
}

/// The failures in a question.
pub(crate) fn failures(question: &RecordedQuestion) -> Vec<Failed> {
    // The facilitator's questions to providers are listed under the asker's `broker-`.
    let (Some(origin), false) = (&question.origin, question.is_facilitators) else {
        return Vec::new();
    };
    let complaint = question.complaint.as_ref();
    let mut by_cause: IndexMap<_, Vec<String>> = IndexMap::new();
    for (name, part) in question.parts() {
        // The facilitator also stands in for responders that it did not find.
        if (*name != FACILITATOR || question.names_its_responder())
            && let Some(cause) = cause(part, complaint)
        {
            by_cause.entry(cause).or_default().push(short(name.as_str()));
        }
    }
    if let (true, Some(Complaint { reason, comment })) = (by_cause.is_empty(), complaint) {
        by_cause.insert((reason, comment), Vec::new());
    }
    let failed = by_cause.into_iter().map(|((cause, comment), responders)| Failed {
        line: origin.line,
        label: label_of(question),
        asker: short(question.asker.as_str()),
        responders,
        cause: cause.into(),
        comment: short(comment),
        question: origin.text.to_string(),
    });
    failed.collect()
}

/// The cause of a responder's failure and a comment on it, if its asker was told of one.
fn cause<'a>(part: &'a Part, complaint: Option<&'a Complaint>) -> Option<(&'a str, &'a str)> {
    match (part.ending.as_ref()?, complaint) {
        _ if part.has_left => None,
        (Ending::Failed(Failure::Disconnected), _) if part.fell_silent_first => {
            Some(("silent", "it left only later"))
        }
        (_, Some(Complaint { reason, comment })) if !part.has_said_all => Some((reason, comment)),
        (Ending::Failed(failure), _) => Some((failure.reason(), failure.comment())),
        _ => None,
    }
}
