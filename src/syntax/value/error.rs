//! Why a value cannot be written or read.

use std::fmt::{self, Display};

use serde::de::{Expected, Unexpected};

use super::MAX_DEPTH;
use super::names::{hyphenated, spells};
use crate::syntax::diagnostic::{Diagnostic, Printable, shorten};
use crate::syntax::expr::Expr;

/// Why a Rust value cannot be written as KQML, or read from it.
///
/// It gives the path to the place, what was wanted and what was found:
/// ``:legs[2] :unit-price: wanted a number, found `dear` ``.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    path: String,
    problem: String,
    syntax: Option<Diagnostic>,
}

impl ValueError {
    pub(crate) fn new(problem: impl Display) -> Self {
        let problem = Printable(&problem.to_string()).to_string();
        ValueError(Box::new(Details { path: String::new(), problem, syntax: None }))
    }

    #[cold]
    pub(super) fn mismatch(wanted: impl Display, found: Expr<'_>) -> Self {
        Self::new(format_args!("wanted {wanted}, found `{}`", shorten(found.as_str(), 60)))
    }

    pub(super) fn too_deep() -> Self {
        Self::new(format_args!("a value can be nested at most {MAX_DEPTH} levels deep"))
    }

    /// Notes that the error is inside the value of this keyword.
    #[cold]
    pub(crate) fn under_key(self, name: &str) -> Self {
        self.under(format_args!(":{}", Printable(&shorten(name, 60))))
    }

    #[cold]
    pub(super) fn under_index(self, index: usize) -> Self {
        self.under(format_args!("[{index}]"))
    }

    fn under(mut self, step: fmt::Arguments<'_>) -> Self {
        let space = if self.0.path.starts_with(':') { " " } else { "" };
        self.0.path = format!("{step}{space}{}", self.0.path);
        self
    }

    /// Where the problem is, as in `:legs[2] :unit-price`. Indices count from 0. It is empty if the
    /// problem is with the whole value.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}

impl Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Details { path, problem, .. } if path.is_empty() => f.write_str(problem),
            Details { path, problem, .. } => write!(f, "{path}: {problem}"),
        }
    }
}

impl std::error::Error for ValueError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.syntax.as_ref()?)
    }
}

impl From<Diagnostic> for ValueError {
    fn from(diagnostic: Diagnostic) -> Self {
        let mut error = Self::new(&diagnostic);
        error.0.syntax = Some(diagnostic);
        error
    }
}

impl serde::ser::Error for ValueError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}

fn listed(names: &[&str], prefix: &str) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("{prefix}{}", hyphenated(name))).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

impl serde::de::Error for ValueError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }

    fn invalid_type(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        Self::new(format_args!("wanted {wanted}, found {}", shorten(&found.to_string(), 80)))
    }

    fn invalid_value(found: Unexpected<'_>, wanted: &dyn Expected) -> Self {
        Self::invalid_type(found, wanted)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!(":{} is missing", hyphenated(field)))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::new(format_args!(":{} is given twice", hyphenated(field)))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::new(format_args!(
            "wanted one of {}, found `:{}`",
            listed(known, ":"),
            shorten(field, 60)
        ))
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        // Serde has compared the names itself, and exactly.
        if let Some(meant) = known.iter().find(|name| spells(variant, name)) {
            return Self::new(format_args!("wanted exactly `{meant}`, found `{variant}`"));
        }
        Self::new(format_args!(
            "wanted one of {}, found `{}`",
            listed(known, ""),
            shorten(variant, 60)
        ))
    }
}
