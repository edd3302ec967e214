//! Why an answer holds.

use std::sync::Arc;

use foldhash::HashSet;

use super::base::Entry;
use super::derivations::{Cause, Derivations};
use super::table::{AnswerId, Table};
use super::term::Term;

/// One line of a proof. A line that has a conclusion is followed by its premises, one level deeper.
pub(crate) struct Line {
    pub depth: usize,
    /// The fact, or the rule that was applied.
    pub entry: Arc<Entry>,
    /// What the rule concluded.
    pub conclusion: Option<Term>,
    /// Whether the conclusion has been proved above, so that its premises are left out.
    pub is_repeat: bool,
}

impl Line {
    /// What it shows to be so.
    pub fn statement(&self) -> &Term {
        self.conclusion.as_ref().unwrap_or(self.entry.term())
    }
}

#[derive(Default)]
pub(crate) struct Proof {
    pub lines: Vec<Line>,
}

impl Proof {
    pub(super) fn new(derivations: &Derivations, tables: &[Table], answer: AnswerId) -> Self {
        let (mut lines, mut proved) = (Vec::new(), HashSet::default());
        let root = Cause::Answer(answer);
        let mut unvisited = vec![(0, &root)];
        while let Some((mut depth, cause)) = unvisited.pop() {
            match cause {
                Cause::Fact(fact) => {
                    lines.push(Line {
                        depth,
                        entry: fact.clone(),
                        conclusion: None,
                        is_repeat: false,
                    });
                }
                Cause::Answer(answer @ (table, place)) => {
                    let causes = derivations.causes_of(*answer);
                    if let Some(Cause::Start(Some(rule))) = causes.first() {
                        let (conclusion, is_repeat) =
                            (tables[*table].conclusion(*place), !proved.insert(*answer));
                        lines.push(Line { depth, entry: rule.clone(), conclusion, is_repeat });
                        if is_repeat {
                            continue;
                        }
                        depth += 1;
                    } else if causes.iter().any(|cause| matches!(cause, Cause::Answer(_)))
                        && !proved.insert(*answer)
                    {
                        // A value that was worked out above has no line of its own to repeat.
                        continue;
                    }
                    unvisited.extend(causes.into_iter().rev().map(|cause| (depth, cause)));
                }
                Cause::Start(_) | Cause::Absence(_) => {}
            }
        }
        Proof { lines }
    }

    /// The facts and rules that it rests on, each once, and each after those that it needs.
    pub fn premises(&self) -> Vec<&Entry> {
        let (mut ordered, mut open): (Vec<&Entry>, Vec<&Line>) = (Vec::new(), Vec::new());
        for line in &self.lines {
            while let Some(done) = open.pop_if(|last| last.depth >= line.depth) {
                ordered.push(&done.entry);
            }
            open.push(line);
        }
        ordered.extend(open.iter().rev().map(|line| &*line.entry));
        let mut seen = HashSet::default();
        ordered.retain(|entry| seen.insert(entry.number));
        ordered
    }
}
