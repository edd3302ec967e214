//! Finding the facts that goals unify with, within a budget.

use std::hash::{Hash, Hasher};

use indexmap::IndexSet;

use super::asker::Refusal;
use super::facts::{Canonical, EVERY_FACT, Facts, operator_of};
use super::limits::{MAX_ANSWER_BYTES, MAX_ANSWERS, MAX_GOALS};
use crate::filter::{Substitution, Term};
use crate::syntax::{Expr, ExprBuf};

const BYTES_PER_STEP: usize = 64;

/// Makes a term in scope 0. Facts have no variables, so one scope is enough. For the same reason a
/// unification takes only a few steps for each part of the fact, and never reaches the step limit
/// of `Substitution`.
pub(super) fn term(expr: Expr<'_>) -> Term<'_> {
    Term(expr, 0)
}

/// The goals of `content`, with nested `and`s flattened.
pub(super) fn goals(content: Expr<'_>) -> Result<Vec<Expr<'_>>, Refusal> {
    let mut goals = Vec::new();
    let mut unread = vec![content];
    while let Some(goal) = unread.pop() {
        let head = goal.item(0).filter(|head| goal.is_list() && head.as_keyword().is_none());
        match operator_of(goal) {
            Some("and") if goal.item(1).is_some() => {
                unread.extend(goal.items().skip(1).collect::<Vec<_>>().into_iter().rev());
            }
            Some("and") => return Err(Refusal::sorry("`and` needs a goal")),
            Some(other) => return Err(Refusal::Sorry(format!("`{other}` is not supported"))),
            None if goal.is_variable() || head.and_then(Expr::as_word).is_some() => {
                goals.push(goal)
            }
            None => {
                return Err(Refusal::sorry(
                    "a goal is a list that starts with a word, such as (PRIX JET ?prix)",
                ));
            }
        }
    }
    if goals.len() > MAX_GOALS {
        return Err(Refusal::TooLarge(format!("a question can have at most {MAX_GOALS} goals")));
    }
    Ok(goals)
}

/// One answer. Answers that are equal expressions hash alike, however they are spelled.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Answer(pub ExprBuf);

impl Hash for Answer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Canonical(self.0.as_expr()).hash(state);
    }
}

/// Distinct answers, in the order in which they were found.
pub(super) type Answers = IndexSet<Answer>;

fn too_many() -> Refusal {
    Refusal::TooLarge(format!(
        "there are more than {MAX_ANSWERS} answers, or more than {} MiB of them",
        MAX_ANSWER_BYTES >> 20
    ))
}

/// One search of the facts, with its budget of steps and the answers found so far.
pub(super) struct Search<'a> {
    facts: &'a Facts,
    bindings: Substitution<'a>,
    steps_left: usize,
    answers: Answers,
    answer_bytes: usize,
}

impl<'a> Search<'a> {
    pub fn new(facts: &'a Facts, steps: usize) -> Self {
        Search {
            facts,
            bindings: Substitution::default(),
            steps_left: steps,
            answers: Answers::new(),
            answer_bytes: 0,
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Refusal> {
        let left = self.steps_left.checked_sub(1 + bytes / BYTES_PER_STEP);
        self.steps_left =
            left.ok_or_else(|| Refusal::TooLarge("the search takes too many steps".into()))?;
        Ok(())
    }

    fn fill(&mut self, aspect: Expr<'a>) -> Result<Answer, Refusal> {
        let answer = self.bindings.substitute(term(aspect), MAX_ANSWER_BYTES);
        let answer = answer.ok_or_else(too_many)?;
        self.spend(answer.as_expr().as_str().len() + aspect.as_str().len())?;
        Ok(Answer(answer))
    }

    /// Checks that there is room for `answer` after `count` others.
    fn admit(&mut self, answer: &Answer, count: usize) -> Result<(), Refusal> {
        self.answer_bytes += answer.0.as_expr().as_str().len();
        if count >= MAX_ANSWERS || self.answer_bytes > MAX_ANSWER_BYTES {
            return Err(too_many());
        }
        Ok(())
    }

    fn note(&mut self, answer: Answer) -> Result<(), Refusal> {
        if !self.answers.contains(&answer) {
            self.admit(&answer, self.answers.len())?;
            self.answers.insert(answer);
        }
        Ok(())
    }

    /// Finds up to `wanted` answers. Each is `aspect`, filled in from one way of meeting all the
    /// goals.
    pub fn solve(
        mut self,
        goals: &[Expr<'a>],
        aspect: Expr<'a>,
        wanted: usize,
    ) -> Result<Answers, Refusal> {
        self.descend(goals, aspect, wanted, 0).map(|()| self.answers)
    }

    /// Meets the remaining goals by backtracking. `longest` is the length of the longest fact
    /// matched so far, which bounds the cost of reading a variable's value.
    fn descend(
        &mut self,
        goals: &[Expr<'a>],
        aspect: Expr<'a>,
        wanted: usize,
        longest: usize,
    ) -> Result<(), Refusal> {
        let Some((&goal, later)) = goals.split_first() else {
            let answer = self.fill(aspect)?;
            return self.note(answer);
        };
        let facts = self.facts;
        let mark = self.bindings.mark();
        self.spend(goal.as_str().len() + longest)?;
        for fact in facts.with_key(facts.key_of(term(goal), &self.bindings)) {
            let fact = fact.expr.as_expr();
            let longest = longest.max(fact.as_str().len());
            self.spend(goal.as_str().len() + longest)?;
            if self.bindings.unify(term(goal), term(fact)) {
                self.descend(later, aspect, wanted, longest)?;
            }
            self.bindings.undo(mark);
            if self.answers.len() >= wanted {
                break;
            }
        }
        Ok(())
    }

    /// The facts that are `subject`, or have it anywhere inside.
    pub fn mentioning(mut self, subject: Expr<'_>) -> Result<Answers, Refusal> {
        for fact in self.facts.with_key(EVERY_FACT) {
            let expr = fact.expr.as_expr();
            self.spend(expr.as_str().len() + expr.size() * subject.as_str().len() / 8)?;
            if expr.descendants().any(|part| part == subject) {
                self.note(Answer(fact.expr.clone()))?;
            }
        }
        Ok(self.answers)
    }

    /// The numbers of up to `wanted` facts that match one goal, each with its answer.
    pub fn select(
        mut self,
        goal: Expr<'a>,
        aspect: Expr<'a>,
        wanted: usize,
        newest_first: bool,
    ) -> Result<Vec<(u64, Answer)>, Refusal> {
        let facts = self.facts;
        let mut candidates = facts.with_key(facts.key_of(term(goal), &self.bindings));
        let mut selected = Vec::new();
        while selected.len() < wanted
            && let Some(fact) =
                if newest_first { candidates.next_back() } else { candidates.next() }
        {
            self.spend(goal.as_str().len() + fact.expr.as_expr().as_str().len())?;
            if self.bindings.unify(term(goal), term(fact.expr.as_expr())) {
                let answer = self.fill(aspect)?;
                self.admit(&answer, selected.len())?;
                selected.push((fact.number, answer));
            }
            self.bindings.undo(0);
        }
        Ok(selected)
    }
}
