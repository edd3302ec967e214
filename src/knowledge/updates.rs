//! The verbs that change the facts, and undoing them.

use super::asker::{Asker, Refusal, content_of};
use super::content::Content;
use super::facts::{Fact, Facts, Hold};
use super::query::check_answers;
use super::table::{BoundedTable, Counter};
use crate::conversation::denied;
use crate::logic::{Scope, Term, select};
use crate::message::Verb;
use crate::syntax::{Name, Performative};

/// The facts that one message deleted, which are kept for `undelete`.
#[derive(Debug)]
struct Deletion {
    deleter: Name,
    content: Term,
    scope: Option<Term>,
    facts: Vec<Fact>,
}

impl Deletion {
    fn is_named_by(&self, Content { text, context, .. }: &Content) -> bool {
        let is_named = |term: &Term, scope: &Option<Term>| {
            *term == text.term && Scope::of(context.as_ref()).covers(scope.as_ref())
        };
        is_named(&self.content, &self.scope)
            || matches!(&self.facts[..], [only] if is_named(only.entry.term(), &only.entry.context))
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

/// Adds what a `tell` or an `insert` says. Only an `insert` has an `inserter`.
pub(super) fn assert(
    facts: &mut Facts,
    message: &Performative,
    inserter: Option<&Name>,
) -> Result<(), Refusal> {
    let Content { text, context, .. } = Content::of(message)?;
    let hold = Hold { is_permanent: is_permanent(message)?, inserter: inserter.cloned() };
    Ok(facts.add(facts.sentences(&text)?, context.as_ref(), &hold)?)
}

/// Removes the facts and rules in a message's content, where they are there. Returns how many.
pub(super) fn retract(facts: &mut Facts, message: &Performative) -> Result<usize, Refusal> {
    let Content { text, context, .. } = Content::of(message)?;
    let mut entries = Vec::new();
    for sentence in facts.sentences(&text)? {
        entries.extend(facts.find(&sentence.term, context.as_ref()));
    }
    Ok(facts.remove(entries)?.len())
}

/// Retracts a fact that is denied, or says why the `deny` has no effect.
pub(super) fn deny(facts: &mut Facts, message: &Performative) -> Result<(), Refusal> {
    content_of(message)?;
    let untell = denied(message).filter(|meant| Verb::of(meant.verb()) == Verb::Untell);
    let untell = untell.ok_or_else(|| Refusal::sorry("such a message cannot be taken back"))?;
    if retract(facts, &untell)? == 0 {
        return Err(Refusal::sorry("no such fact is stored, and a denial is not remembered"));
    }
    Ok(())
}

/// Removes what the asker itself inserted.
pub(super) fn uninsert(
    facts: &mut Facts,
    message: &Performative,
    asker: &Asker,
) -> Result<(), Refusal> {
    let Content { text, context, .. } = Content::of(message)?;
    let mut entries = Vec::new();
    for sentence in facts.sentences(&text)? {
        let mut own = facts.find(&sentence.term, context.as_ref());
        own.retain(|entry| facts.hold(entry).inserter.as_ref() == Some(asker.name()));
        if own.is_empty() {
            return Err(Refusal::sorry("no insert of yours added that fact"));
        }
        entries.extend(own);
    }
    facts.remove(entries).map(drop)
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
        let content = Content::of(message)?;
        content.check_aspect()?;
        let Content { text, aspect, context, .. } = &content;
        if verb == Verb::Delete && !text.term.is_ground() {
            return Err(Refusal::sorry("`delete` takes a fact; for a goal, use `delete-one`"));
        }
        if let Some(engine) = &facts.engine {
            engine.check_deletion(&text.term)?;
        }
        let is_final = is_permanent(message)?;
        let limits = facts.limits;
        let wanted = if verb == Verb::DeleteAll { limits.max_answers.saturating_add(1) } else { 1 };
        let (seen, order) = ((facts.base(), context.as_ref()), wants_last(message)?);
        let (matched, answers): (Vec<_>, Vec<_>) =
            select(seen, (text, aspect), wanted, order, limits.budget())?.into_iter().unzip();
        check_answers(answers.len(), answers.iter().map(Term::bytes).sum(), &limits)?;
        let answer = match answers.first() {
            _ if verb == Verb::DeleteAll => content.write_all(&answers),
            Some(only) => content.write(only),
            None => return Err(Refusal::sorry("no stored fact matches")),
        };
        let removed = facts.remove(matched)?;
        if !is_final && !removed.is_empty() {
            let weight = asker.weight()
                + text.term.weight()
                + context.as_ref().map_or(0, Term::weight)
                + removed.iter().map(Fact::weight).sum::<usize>();
            let deletion = Deletion {
                deleter: asker.name().clone(),
                content: text.term.clone(),
                scope: context.clone(),
                facts: removed,
            };
            self.0.insert(numbers.next(), asker.name(), deletion, weight);
        }
        let mut told = asker.begin("tell");
        content.add_to(&mut told, &answer);
        Ok(if asker.label().is_some() { vec![told.finish_message()] } else { Vec::new() })
    }

    /// Restores the facts of the asker's latest deletion that the message's content names.
    pub fn undelete(
        &mut self,
        message: &Performative,
        asker: &Asker,
        facts: &mut Facts,
    ) -> Result<(), Refusal> {
        let content = &Content::of(message)?;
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
