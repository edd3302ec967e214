//! All that has been declared, by name.

use std::sync::Arc;

use indexmap::IndexMap;

use super::flaw::{BAD_DECLARATION, Flaw};
use super::ontology::{Ontology, wrapped_ontology};
use super::protocol::Protocol;
use super::reading::{Ontologies, read_protocol};
use super::soundness;
use crate::message::{Message, Slot, Verb};
use crate::syntax::{Caseless, Name, Performative};

const DEFINE_ONTOLOGY: &str = "define-ontology";
const DEFINE_PROTOCOL: &str = "define-protocol";
const MAX_DECLARATIONS: usize = 1000;
const MAX_BYTES: usize = 256 << 20;

/// Ontologies and protocols. Declaring a name again replaces it for what starts afterwards.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    ontologies: Ontologies,
    protocols: IndexMap<Name, Arc<Protocol>, foldhash::fast::RandomState>,
    takes_unsound: bool,
}

fn has_verb(message: &Performative, verb: &str) -> bool {
    Verb::bare(message.verb()).eq_ignore_ascii_case(verb)
}

impl Declarations {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// From now on, takes any protocol that can be read, even with a dead end or the like. That is
    /// for drawing one that has yet to be mended.
    #[must_use]
    pub fn with_unsound(self) -> Self {
        Declarations { takes_unsound: true, ..self }
    }

    /// Whether nothing is declared.
    pub fn is_empty(&self) -> bool {
        self.ontologies.is_empty() && self.protocols.is_empty()
    }

    /// Whether a message is a `define-ontology` or a `define-protocol`.
    pub fn is_declaration(message: &Message) -> bool {
        message.stated_verb() == Some(Verb::Other)
            && Self::has_declaring_verb(message.performative())
    }

    pub(crate) fn has_declaring_verb(message: &Performative) -> bool {
        has_verb(message, DEFINE_ONTOLOGY) || has_verb(message, DEFINE_PROTOCOL)
    }

    pub(crate) fn is_protocol(declaration: &Message) -> bool {
        has_verb(declaration.performative(), DEFINE_PROTOCOL)
    }

    /// Checks a declaration, and takes it unless one of the flaws that are returned is an error.
    pub fn declare(&mut self, declaration: &Message) -> Vec<Flaw> {
        let source = declaration.performative();
        let whole = source.as_expr();
        let refusal = |problem: String| {
            vec![Flaw::error(BAD_DECLARATION, whole.item(0).unwrap_or(whole), whole, problem)]
        };
        let mut next = self.clone();
        let mut flaws = Vec::new();
        if has_verb(source, DEFINE_ONTOLOGY) {
            match Ontology::read(source) {
                Ok(ontology) => next.add_ontology(Arc::new(ontology)),
                Err(flaws) => return flaws,
            }
        } else if has_verb(source, DEFINE_PROTOCOL) {
            match read_protocol(source, &self.ontologies) {
                Ok(protocol) => {
                    flaws = soundness::flaws(&protocol);
                    next.add_protocol(Arc::new(protocol));
                }
                Err(flaws) => return flaws,
            }
        } else {
            return refusal(format!("a declaration is a {DEFINE_ONTOLOGY} or a {DEFINE_PROTOCOL}"));
        }
        if next.ontologies.len() + next.protocols.len() > MAX_DECLARATIONS
            || next.bytes() > MAX_BYTES
        {
            return refusal(format!(
                "there can be at most {MAX_DECLARATIONS} declarations, in {} MiB",
                MAX_BYTES >> 20
            ));
        }
        if self.takes_unsound || !flaws.iter().any(Flaw::is_error) {
            *self = next;
        }
        flaws
    }

    /// Adds an ontology. The protocols that had one of this name go over to it.
    pub(crate) fn add_ontology(&mut self, ontology: Arc<Ontology>) {
        let name = Name::from(ontology.name());
        for protocol in self.protocols.values_mut() {
            if protocol.ontology.as_ref().is_some_and(|old| name == old.name()) {
                Arc::make_mut(protocol).ontology = Some(ontology.clone());
            }
        }
        self.ontologies.insert(name, ontology);
    }

    pub(crate) fn add_protocol(&mut self, protocol: Arc<Protocol>) {
        self.protocols.insert(protocol.name.clone(), protocol);
    }

    /// The protocol with this name.
    pub fn protocol(&self, name: &str) -> Option<&Arc<Protocol>> {
        self.protocols.get(&Caseless(name))
    }

    /// The ontology with this name.
    pub fn ontology(&self, name: &str) -> Option<&Arc<Ontology>> {
        self.ontologies.get(&Caseless(name))
    }

    /// Checks the content of one message against the ontology that it names, if that is declared.
    ///
    /// ```
    /// let declarations: kqml::protocol::Declarations =
    ///     "(define-ontology :name shop :content ((predicate price word number)))".parse()?;
    /// let checked = declarations.check(&"(tell :ontology shop :content (prise jet 1))".parse()?);
    /// assert_eq!(checked.unwrap_err().cure(), Some("did you mean `price`?"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn check(&self, message: &Message) -> Result<(), Flaw> {
        self.ontology_of(message, None).map_or(Ok(()), |ontology| ontology.check(message))
    }

    /// The ontology of a message's content. `assumed` is for a message that names none.
    pub(super) fn ontology_of(
        &self,
        message: &Message,
        assumed: Option<&str>,
    ) -> Option<&Arc<Ontology>> {
        match wrapped_ontology(message) {
            Some(inner) => self.ontology(&inner.text()),
            None => self.ontology(message.indexed().text(Slot::Ontology).or(assumed)?),
        }
    }

    /// The protocols, in the order of their first declaration.
    pub fn protocols(&self) -> impl ExactSizeIterator<Item = &Arc<Protocol>> {
        self.protocols.values()
    }

    /// The ontologies, in the order of their first declaration.
    pub fn ontologies(&self) -> impl ExactSizeIterator<Item = &Arc<Ontology>> {
        self.ontologies.values()
    }

    /// About the memory that they take.
    pub(crate) fn bytes(&self) -> usize {
        self.ontologies().map(|ontology| ontology.weight()).sum::<usize>()
            + self.protocols().map(|protocol| protocol.weight()).sum::<usize>()
    }
}
