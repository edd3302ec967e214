//! Where a sentence belongs, or a question looks: a context, an ontology, or both.
//!
//! The two are carried as one term, so a sentence that is told under two ontologies is held twice,
//! just as one that is told in two contexts.

use super::error::Result;
use super::term::Term;

/// Heads the term of a scope that has an ontology. No word in KIF is spelled like this.
const IN_ONTOLOGY: &str = "in ontology";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scope<'a> {
    pub ontology: Option<&'a Term>,
    pub context: Option<&'a Term>,
}

impl<'a> Scope<'a> {
    /// Takes apart what [`to_term`](Self::to_term) has made.
    pub fn of(term: Option<&'a Term>) -> Self {
        match term {
            Some(both) if both.has_head(IN_ONTOLOGY) => {
                Scope { ontology: both.arguments().first(), context: both.arguments().get(1) }
            }
            context => Scope { ontology: None, context },
        }
    }

    pub fn to_term(self) -> Result<Option<Term>> {
        let Some(ontology) = self.ontology else { return Ok(self.context.cloned()) };
        let mut items = vec![Term::word(IN_ONTOLOGY), ontology.clone()];
        items.extend(self.context.cloned());
        Term::list(items).map(Some)
    }

    /// Whether a removal in this scope takes a sentence that is in `own`.
    pub fn covers(self, own: Option<&Term>) -> bool {
        let own = Scope::of(own);
        (self.ontology.is_none() || self.ontology == own.ontology)
            && (self.context.is_none() || self.context == own.context)
    }
}
