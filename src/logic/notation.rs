//! The three ways in which people write content, and reading and writing in each.

use super::error::Error;
use super::kif;
use super::prolog;
use super::term::{Term, Variables};
use crate::syntax::{Diagnostic, Expr, ExprBuf, Writer};

/// The values of `:language` that mean Prolog.
const PROLOG_NAMES: [&str; 4] = ["prolog", "standard_prolog", "lprolog", "agentspeak"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notation {
    Kif,
    KifInString,
    /// Prolog, which is always in a string.
    Prolog,
}

/// A term that has been read, with the names of its variables.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub term: Term,
    pub variables: Variables,
    pub notation: Notation,
}

impl Notation {
    /// The notation of `content`, in a message with this `:language`.
    pub fn of(content: Expr<'_>, language: Option<Expr<'_>>) -> Self {
        let Some(text) = content.as_string() else { return Notation::Kif };
        match language.is_some_and(Self::is_prolog) {
            true => Notation::Prolog,
            false if text.trim_start().starts_with('(') => Notation::KifInString,
            false => Notation::Kif,
        }
    }

    /// Whether a `:language` is one of Prolog's names.
    pub fn is_prolog(language: Expr<'_>) -> bool {
        // Even with an escape before each character, a name is only this long.
        let fits = |name: &str| language.as_str().len() <= 2 * name.len() + 2;
        PROLOG_NAMES.iter().any(|name| fits(name) && name.eq_ignore_ascii_case(&language.text()))
    }

    /// Reads `content`. Its variables are added to `variables`, where an earlier term's may be.
    pub fn read(self, content: Expr<'_>, variables: &mut Variables) -> Result<Term, Error> {
        match (self, content.as_string()) {
            (Notation::Prolog, _) => prolog::read(&content.text(), variables),
            (Notation::KifInString, Some(text)) => {
                kif::read(text.parse::<ExprBuf>()?.as_expr(), variables)
            }
            _ => kif::read(content, variables),
        }
    }

    pub fn write(self, term: &Term, variables: &Variables) -> ExprBuf {
        match self {
            Notation::Prolog => ExprBuf::string(&prolog::print(term, variables)),
            _ => self.enclose(kif::write(&mut Writer::new(), term, variables).finish()),
        }
    }

    /// Writes terms as one list.
    pub fn write_all<'a>(
        self,
        terms: impl IntoIterator<Item = &'a Term>,
        variables: &Variables,
    ) -> ExprBuf {
        match self {
            Notation::Prolog => ExprBuf::string(&prolog::print_all(terms, variables)),
            _ => {
                let mut out = Writer::new();
                self.enclose(out.list(terms, |out, term| kif::write(out, term, variables)).finish())
            }
        }
    }

    fn enclose(self, kif: ExprBuf) -> ExprBuf {
        if self == Notation::Kif { kif } else { ExprBuf::string(kif.as_expr().as_str()) }
    }
}

impl Text {
    /// Reads the clauses of a Prolog program, each with its offset.
    pub fn read_program(program: &str) -> impl Iterator<Item = Result<(usize, Self), Diagnostic>> {
        prolog::read_clauses(program).map(|clause| {
            let (offset, term, variables) = clause?;
            Ok((offset, Text { term, variables, notation: Notation::Prolog }))
        })
    }

    pub fn read(content: Expr<'_>, notation: Notation) -> Result<Self, Error> {
        let mut variables = Variables::default();
        Ok(Text { term: notation.read(content, &mut variables)?, variables, notation })
    }
}
