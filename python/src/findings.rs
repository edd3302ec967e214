//! Findings and diagnostics as the fields of `kqmlkit.Finding`.

use kqml::{Diagnostic, lint};

/// The line, the code, whether it is a warning, the problem, what would help, and the moves that
/// lead to the state at fault.
pub type Finding = (u64, &'static str, bool, String, Option<String>, Vec<String>);

pub fn of_lint(found: lint::Finding) -> Finding {
    let lint::Finding { line, code, problem, help, path, .. } = found;
    (line, code.as_str(), code.is_warning(), problem, help, path)
}

pub fn of_diagnostic(found: &Diagnostic) -> Finding {
    let (code, cure) = (found.code().unwrap_or("syntax"), found.cure().map(String::from));
    (found.line(), code, found.is_warning(), found.problem().into(), cure, found.path().to_vec())
}
