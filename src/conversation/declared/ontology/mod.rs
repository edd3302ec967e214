//! A declared vocabulary: classes, their instances, and predicates with the types of their arguments.

mod checking;
mod goals;
mod hierarchy;
mod reading;
mod spelling;
#[cfg(test)]
mod tests;
mod vocabulary;

use super::flaw::{BAD_DECLARATION, Flaw};
use crate::message::Message;
use crate::syntax::{Expr, Name, Performative};
use checking::Checker;
pub(super) use checking::wrapped_ontology;
pub(crate) use vocabulary::{Predicate, Type, Vocabulary, name_at};

pub(super) const OFF_ONTOLOGY: &str = "off-ontology";

/// What a `define-ontology` declares.
#[derive(Debug)]
pub struct Ontology {
    name: Name,
    pub(crate) vocabulary: Vocabulary,
    weight: usize,
}

impl Ontology {
    /// Reads a `define-ontology`. Its entries may come in any order.
    pub(crate) fn read(declaration: &Performative) -> Result<Self, Vec<Flaw>> {
        let (name, vocabulary) = reading::read(declaration)?;
        let weight = vocabulary.weight() + declaration.as_str().len();
        Ok(Ontology { name, vocabulary, weight })
    }

    /// Its `:name`.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// About the bytes of memory that it holds.
    pub(crate) fn weight(&self) -> usize {
        self.weight
    }

    /// Checks the content of `message`, whichever ontology that names, and gives its first fault.
    pub fn check(&self, message: &Message) -> Result<(), Flaw> {
        let (text, checker) = (message.performative(), Checker::new(&self.name, &self.vocabulary));
        let Some(content) = message.content_expr() else { return Ok(()) };
        let checked = checker.message(text.verb(), content, text.as_expr());
        checked.map_err(|fault| fault.into_flaw(OFF_ONTOLOGY, text.as_expr()))
    }

    /// Checks that some content allowed here could fit `pattern`, a part of the declaration `within`.
    pub(crate) fn check_pattern(
        &self,
        verb: &str,
        pattern: Expr<'_>,
        within: Expr<'_>,
    ) -> Result<(), Flaw> {
        let checker = Checker::new(&self.name, &self.vocabulary).for_patterns();
        let checked = checker.message(verb, pattern, within);
        checked.map_err(|fault| fault.into_flaw(BAD_DECLARATION, within))
    }
}
