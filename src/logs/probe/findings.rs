//! What a probe has found wrong with an agent.

use crate::logs::recording::Record;
use crate::syntax::Name;

const MAX_FINDINGS: usize = 50;
/// How many different faults are kept for one verb in one state.
const MAX_ALIKE: usize = 3;

/// A way in which an agent can go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It sent what the protocol or its ontology does not allow.
    IllegalMove,
    /// It did not make its move in time.
    Silence,
    /// It left.
    Exit,
}

/// One thing that an agent did wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub fault: Fault,
    /// What went wrong, in a sentence that is safe for a terminal.
    pub problem: String,
    /// The shortest transcript that was found for it. Each record prints as a line.
    pub transcript: Vec<Record>,
    pub(super) state: usize,
    /// The verb of an illegal move.
    pub(super) verb: Name,
    /// How many more runs are to look for a shorter transcript.
    pub(super) retries: u8,
}

/// Adds a finding, or shortens the transcript of the same one.
pub(super) fn note(findings: &mut Vec<Finding>, new: Finding) {
    // Several notices can tell of one exit.
    if new.transcript.is_empty() && findings.iter().any(|it| it.fault == new.fault) {
        return;
    }
    let is_alike =
        |it: &Finding| (it.fault, it.state, &it.verb) == (new.fault, new.state, &new.verb);
    let is_same = |it: &Finding| {
        is_alike(it) && (it.fault != Fault::IllegalMove || it.problem == new.problem)
    };
    if let Some(old) = findings.iter_mut().find(|it| is_same(it)) {
        if new.transcript.len() < old.transcript.len() {
            (old.problem, old.transcript) = (new.problem, new.transcript);
        }
        return;
    }
    let has_room = findings.len() < MAX_FINDINGS
        && findings.iter().filter(|it| is_alike(it)).count() < MAX_ALIKE;
    if has_room {
        findings.push(new);
    }
}
