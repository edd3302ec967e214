//! The verbs that change the facts, and undoing them.

use super::asker::{Asker, Refusal, content_of};
use super::facts::{Fact, Facts, Predicate, operator_of};
use super::limits::MAX_STEPS;
use super::query::content_and_aspect;
use super::search::{Search, goals};
use super::table::{BoundedTable, Counter};
use crate::message::Verb;
use crate::syntax::{Expr, ExprBuf, Name, Performative};

/// The facts that one message deleted, which are kept for `undelete`.
#[derive(Debug)]
struct Deletion {
    deleter: Name,
    content: ExprBuf,
    facts: Vec<Fact>,
}

impl Deletion {
    fn is_named_by(&self, content: Expr<'_>) -> bool {
        self.content.as_expr() == content
            || matches!(&self.facts[..], [only] if only.expr.as_expr() == content)
    }
}

fn is_permanent(message: &Performative) -> Result<bool, Refusal> {
    match message.get("force") {
        Some(force) if force.is("permanent") => Ok(true),
        Some(force) if !force.is("tentative") => {
            Err(Refusal::Invalid(":force is permanent or tentative".into()))
        }
        _ => Ok(false),
    }
}

fn wants_last(message: &Performative) -> Result<bool, Refusal> {
    match message.get("order") {
        Some(order) if order.is("last") => Ok(true),
        Some(order) if !order.is("first") && !order.is("undefined") => {
            Err(Refusal::Invalid(":order is first, last or undefined".into()))
        }
        _ => Ok(false),
    }
}

/// Adds the fact of a `tell` or an `insert`. Only an `insert` has an `inserter`.
pub(super) fn assert(
    facts: &mut Facts,
    message: &Performative,
    inserter: Option<&Name>,
) -> Result<(), Refusal> {
    let fact = content_of(message)?.to_buf();
    Ok(facts.add(fact, is_permanent(message)?, inserter.cloned())?)
}

/// Removes a fact, if it is there.
pub(super) fn retract(facts: &mut Facts, fact: Expr<'_>) -> Result<(), Refusal> {
    Predicate::of(fact)?;
    let number = facts.find(fact).map(|fact| fact.number);
    facts.remove(number.as_slice()).map(drop)
}

/// Retracts a fact. The content is the fact itself, or a `tell` of it.
pub(super) fn deny(facts: &mut Facts, content: Expr<'_>) -> Result<(), Refusal> {
    let told = Performative::from_expr(content).filter(|it| Verb::of(it.verb()) == Verb::Tell);
    retract(facts, told.as_ref().and_then(|told| told.get("content")).unwrap_or(content))
}

/// Removes a fact that the asker itself inserted.
pub(super) fn uninsert(facts: &mut Facts, fact: Expr<'_>, asker: &Asker) -> Result<(), Refusal> {
    let own = facts.find(fact).filter(|fact| fact.inserter.as_ref() == Some(asker.name()));
    let own = own.ok_or_else(|| Refusal::sorry("no insert of yours added that fact"))?;
    facts.remove(&[own.number]).map(drop)
}

/// The deletions that can still be undone.
#[derive(Debug, Default)]
pub(super) struct Deletions(BoundedTable<Deletion>);

impl Deletions {
    /// Handles `delete`, `delete-one` or `delete-all`. Returns the answer, if the asker gave a
    /// label.
    pub fn delete(
        &mut self,
        verb: Verb,
        message: &Performative,
        asker: &Asker,
        facts: &mut Facts,
        numbers: &mut Counter,
    ) -> Result<Vec<Performative>, Refusal> {
        let [content, aspect] = content_and_aspect(message)?;
        if verb == Verb::Delete {
            Predicate::of(content)?;
        }
        goals(content)?;
        if operator_of(content).is_some() {
            return Err(Refusal::sorry("a deletion takes one goal, without `and`"));
        }
        let is_final = is_permanent(message)?;
        let wanted = if verb == Verb::DeleteAll { usize::MAX } else { 1 };
        let search = Search::new(facts, MAX_STEPS);
        let (matched, answers): (Vec<_>, Vec<_>) =
            search.select(content, aspect, wanted, wants_last(message)?)?.into_iter().unzip();
        let answer = match answers.first() {
            _ if verb == Verb::DeleteAll => {
                asker.tell_list(answers.iter().map(|it| it.0.as_expr()))
            }
            Some(only) => asker.say("tell", only.0.as_expr()),
            None => return Err(Refusal::sorry("no fact matches")),
        };
        let removed = facts.remove(&matched)?;
        if !is_final && !removed.is_empty() {
            let number = numbers.next();
            let content = content.to_buf();
            let weight =
                asker.weight() + content.weight() + removed.iter().map(Fact::weight).sum::<usize>();
            let deletion = Deletion { deleter: asker.name().clone(), content, facts: removed };
            self.0.insert(number, deletion, weight);
        }
        Ok(if asker.label().is_some() { vec![answer] } else { Vec::new() })
    }

    /// Restores the facts of the asker's latest deletion that `content` names.
    pub fn undelete(
        &mut self,
        content: Expr<'_>,
        asker: &Asker,
        facts: &mut Facts,
    ) -> Result<(), Refusal> {
        let mut own = self.0.find(|it| it.deleter == *asker.name() && it.is_named_by(content));
        let (number, deletion) =
            own.pop()
                .and_then(|number| Some((number, self.0.get(number)?)))
                .ok_or_else(|| Refusal::sorry("no such deletion of yours can be undone"))?;
        facts.put(&deletion.facts)?;
        self.0.take(number);
        Ok(())
    }
}
