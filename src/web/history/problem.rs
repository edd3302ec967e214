//! What is wrong with an entry.

use serde::{Deserialize, Serialize};

use crate::logs::lint::{Code, Finding};
use crate::syntax::{Diagnostic, Printable};

/// A finding, or a mistake in the file's text. A mistake is a note on the entry after it.
#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Problem {
    pub line: u64,
    pub code: String,
    pub is_warning: bool,
    /// Whether the row shows its code.
    pub marks_row: bool,
    pub problem: String,
    pub help: Option<String>,
    pub mistake: Option<Mistake>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::web) struct Mistake {
    /// Its file's place in `names`.
    pub file: usize,
    pub column: u64,
    /// Its line: what comes before it, itself, and what comes after.
    pub excerpt: [String; 3],
}

impl Problem {
    pub(super) fn of_finding(Finding { line, code, problem, help, .. }: Finding) -> Self {
        // A row says in its own words what its question lacks.
        let marks_row = !matches!(code, Code::Unanswered | Code::UnfinishedStream);
        let (code, is_warning) = (code.as_str().into(), code.is_warning());
        Problem { line, code, is_warning, marks_row, problem, help, mistake: None }
    }

    /// `file` is the place in `names` of the file that has the mistake.
    pub(super) fn of_mistake(file: usize, diagnostic: &Diagnostic) -> Self {
        let printable = |text: &str| Printable(text).to_string();
        let (column, excerpt) = (diagnostic.column(), diagnostic.excerpt().map(printable));
        Problem {
            line: diagnostic.line(),
            code: "syntax".into(),
            is_warning: diagnostic.is_warning(),
            marks_row: false,
            problem: printable(diagnostic.problem()),
            help: diagnostic.cure().map(printable),
            mistake: Some(Mistake { file, column, excerpt }),
        }
    }
}
