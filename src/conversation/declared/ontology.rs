//! An ontology: the classes, instances and predicates that content may use.

use super::flaw::Flaw;
use crate::message::Message;
use crate::syntax::{Expr, Name, Performative};

/// What one `define-ontology` declares.
#[derive(Debug)]
pub struct Ontology {
    name: Name,
}

impl Ontology {
    pub(super) fn read(declaration: &Performative) -> Result<Self, Vec<Flaw>> {
        Ok(Ontology { name: declaration.get("name").map_or("", Expr::as_str).into() })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    pub(super) fn weight(&self) -> usize {
        0
    }

    pub(crate) fn check(&self, _message: &Message) -> Result<(), Flaw> {
        Ok(())
    }

    pub(super) fn check_pattern(&self, _: &str, _: Expr<'_>, _: Expr<'_>) -> Result<(), Flaw> {
        Ok(())
    }
}
