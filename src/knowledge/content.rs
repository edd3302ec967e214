//! Reads a message's content, in whichever notation it is written.

use super::asker::{Refusal, content_of};
use super::limits::{MAX_DEPTH, MAX_EXPR_BYTES};
use crate::logic::{self, Notation, Scope, Term, Text};
use crate::syntax::{Expr, ExprBuf, Performative, Writer};

/// A message's `:content`, and the parameters that say how to take it and how to answer it.
#[derive(Debug)]
pub(super) struct Content {
    pub text: Text,
    /// The `:aspect`: the template for each answer, which by default is the content.
    pub aspect: Term,
    /// How many variables the content has. Any others are the aspect's alone.
    own_variables: u32,
    /// The `:context` and the `:ontology`, as the term of a [`Scope`].
    pub context: Option<Term>,
    /// The `:language` that answers repeat. Only content in a string has one.
    pub language: Option<ExprBuf>,
}

impl Content {
    pub fn of(message: &Performative) -> Result<Self, Refusal> {
        let content = content_of(message)?;
        let notation = Notation::of(content, message.get("language"));
        check_notation(content, notation)?;
        Self::in_notation(content, notation, message)
    }

    pub fn in_notation(
        content: Expr<'_>,
        notation: Notation,
        message: &Performative,
    ) -> Result<Self, Refusal> {
        let [aspect, context, language] =
            ["aspect", "context", "language"].map(|key| message.get(key));
        let too_large = || {
            Refusal::TooLarge(format!(
                ":content and :aspect can each have at most {MAX_EXPR_BYTES} bytes and {MAX_DEPTH} levels"
            ))
        };
        let parts = [Some(content), aspect, context, language];
        if parts.iter().flatten().any(|part| part.as_str().len() > MAX_EXPR_BYTES) {
            return Err(too_large());
        }
        let mut text = Text::read(content, notation)?;
        let own_variables = text.variables.len();
        let aspect = match aspect {
            Some(aspect) => notation.read(aspect, &mut text.variables)?,
            None => text.term.clone(),
        };
        if text.term.depth().max(aspect.depth()) > MAX_DEPTH {
            return Err(too_large());
        }
        let language = if notation == Notation::Kif { None } else { language.map(Expr::to_buf) };
        Ok(Content { text, aspect, own_variables, context: scope_of(message)?, language })
    }

    /// Refuses an `:aspect` that no answer could fill in.
    pub fn check_aspect(&self) -> Result<(), Refusal> {
        if self.text.variables.len() == self.own_variables {
            return Ok(());
        }
        let name = self.text.variables.name(self.own_variables, "");
        Err(Refusal::Invalid(format!("the :aspect has {name}, which is not in the :content")))
    }

    /// Adds `content`, which is in this notation, to a message.
    pub fn add_to(&self, message: &mut Writer, content: &ExprBuf) {
        if let Some(language) = &self.language {
            message.key("language").expr(language.as_expr());
        }
        message.key("content").expr(content.as_expr());
    }

    pub fn write(&self, answer: &Term) -> ExprBuf {
        self.text.notation.write(answer, &self.text.variables)
    }

    pub fn write_all<'a>(&self, answers: impl IntoIterator<Item = &'a Term>) -> ExprBuf {
        self.text.notation.write_all(answers, &self.text.variables)
    }
}

/// Refuses a string that is in no notation, where a sentence or a goal is needed.
pub(super) fn check_notation(content: Expr<'_>, notation: Notation) -> Result<(), Refusal> {
    if notation == Notation::Kif && content.as_string().is_some() {
        return Err(Refusal::sorry(
            "a string is KIF only if it is one list; for Prolog, add `:language prolog`",
        ));
    }
    Ok(())
}

/// A wrapped message, with its wrapper's `:context`, `:language` and `:ontology` where it lacks them.
pub(super) fn inheriting(mut inner: Performative, wrapper: &Performative) -> Performative {
    for name in ["context", "language", "ontology"] {
        if let (None, Some(value)) = (inner.get(name), wrapper.get(name)) {
            inner = inner.set(name, value);
        }
    }
    inner
}

/// A message's `:context` and `:ontology`, as one term.
pub(super) fn scope_of(message: &Performative) -> Result<Option<Term>, logic::Error> {
    let ontology = message.get("ontology").filter(|name| !name.is("nil"));
    let ontology = ontology.map(context_named).transpose()?;
    let context = message.get("context").map(context_named).transpose()?;
    Scope { ontology: ontology.as_ref(), context: context.as_ref() }.to_term()
}

/// The context or ontology that an expression names. A string names the same one as a word does.
pub(super) fn context_named(name: Expr<'_>) -> Result<Term, logic::Error> {
    if let Some(text) = name.as_string() {
        return Ok(Term::word(&text));
    }
    let name = Text::read(name, Notation::Kif)?.term;
    if !name.is_ground() {
        return Err(logic::Error::Unsupported(
            "a context or ontology cannot have a variable".into(),
        ));
    }
    Ok(name)
}
