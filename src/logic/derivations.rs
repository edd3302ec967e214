//! The record of how a search reached each answer. It explains answers, and it says which of them
//! fall when a fact goes.
//!
//! Each answer rests on the first step that concluded it, so no answer ever rests on itself. When
//! that step falls, the answer falls, with all that was built on it. An answer that has another step
//! still standing is then concluded afresh. This is the method known as delete and rederive.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::base::Entry;
use super::table::{AnswerId, StepId, TableId};

/// About the memory that one step takes, with the references to it.
pub(super) const STEP_BYTES: usize = 160;

/// What a step has used.
#[derive(Clone, Debug)]
pub(super) enum Cause {
    /// It began a clause: of this rule, or else of a question, a `not` or a goal's stored facts.
    Start(Option<Arc<Entry>>),
    Fact(Arc<Entry>),
    Answer(AnswerId),
    /// This table had no answer.
    Absence(TableId),
}

/// What a step depends on, beside the step before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Premise {
    Fact(u64),
    Answer(AnswerId),
    Absence(TableId),
}

type Steps = SmallVec<[StepId; 2]>;

#[derive(Debug)]
struct Step {
    parent: Option<StepId>,
    cause: Cause,
    stands: bool,
    children: Steps,
    /// The answer that rests on it.
    concludes: Option<AnswerId>,
}

#[derive(Debug, Default)]
pub(super) struct Derivations {
    steps: Vec<Step>,
    users: HashMap<Premise, Steps>,
    /// The steps that conclude each answer. It rests on the first.
    supports: HashMap<AnswerId, Steps>,
    /// The steps whose premises have gone, and that have yet to fall.
    doomed: Vec<StepId>,
}

impl Derivations {
    pub fn add_step(&mut self, parent: Option<StepId>, cause: Cause) -> StepId {
        let id = self.steps.len();
        let premise = match &cause {
            Cause::Start(_) => None,
            Cause::Fact(fact) => Some(Premise::Fact(fact.number)),
            Cause::Answer(answer) => Some(Premise::Answer(*answer)),
            Cause::Absence(table) => Some(Premise::Absence(*table)),
        };
        if let Some(premise) = premise {
            self.users.entry(premise).or_default().push(id);
        }
        if let Some(parent) = parent {
            self.steps[parent].children.push(id);
        }
        let children = Steps::new();
        self.steps.push(Step { parent, cause, stands: true, children, concludes: None });
        id
    }

    pub fn add_support(&mut self, answer: AnswerId, step: StepId) {
        let supports = self.supports.entry(answer).or_default();
        if supports.is_empty() {
            self.steps[step].concludes = Some(answer);
        }
        supports.push(step);
    }

    pub fn stands(&self, step: StepId) -> bool {
        self.steps[step].stands
    }

    /// Notes that a premise no longer holds.
    pub fn withdraw(&mut self, premise: Premise) {
        self.doomed.extend(self.users.remove(&premise).unwrap_or_default());
    }

    pub fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    /// Lets all that depended on the withdrawn premises fall. Returns each answer that has fallen,
    /// with the steps that still conclude it.
    pub fn collapse(&mut self) -> Vec<(AnswerId, Steps)> {
        let mut fallen = Vec::new();
        while let Some(id) = self.doomed.pop() {
            let step = &mut self.steps[id];
            step.stands = false;
            self.doomed.extend(std::mem::take(&mut step.children));
            if let Some(answer) = step.concludes.take() {
                self.withdraw(Premise::Answer(answer));
                fallen.push(answer);
            }
        }
        fallen.sort_unstable();
        let remaining = |answer| {
            let mut supports = self.supports.remove(&answer).unwrap_or_default();
            supports.retain(|step| self.steps[*step].stands);
            (answer, supports)
        };
        fallen.into_iter().map(remaining).collect()
    }

    /// What the clause that concluded an answer has used, from its start on.
    pub fn causes_of(&self, answer: AnswerId) -> Vec<&Cause> {
        let last = self.supports.get(&answer).and_then(|supports| supports.first().copied());
        let steps = std::iter::successors(last, |step| self.steps[*step].parent);
        let mut causes: Vec<_> = steps.map(|step| &self.steps[step].cause).collect();
        causes.reverse();
        causes
    }
}
