//! What is wrong at one place in a declaration, or in a message's content.

use std::fmt;
use std::ops::Range;

use crate::syntax::{Expr, Printable};

pub(super) const BAD_DECLARATION: &str = "bad-declaration";
/// Longer words are not compared for spelling, which takes quadratic time.
const MAX_WORD_BYTES: usize = 64;

/// A mistake in a declaration, or a doubt about it. Its texts are safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    code: &'static str,
    is_error: bool,
    problem: String,
    cure: Option<String>,
    path: Vec<String>,
    /// The place, as bytes of the message's wire text.
    pub(crate) span: Range<usize>,
}

impl Flaw {
    /// An error about `at`, which is a part of the message `within`.
    pub(crate) fn error(
        code: &'static str,
        at: Expr<'_>,
        within: Expr<'_>,
        problem: impl AsRef<str>,
    ) -> Self {
        Self::error_at(code, at.span_in(within), problem)
    }

    pub(crate) fn error_at(
        code: &'static str,
        span: Range<usize>,
        problem: impl AsRef<str>,
    ) -> Self {
        let problem = Printable(problem.as_ref()).to_string();
        Flaw { code, is_error: true, problem, cure: None, path: Vec::new(), span }
    }

    pub(crate) fn warning(self) -> Self {
        Flaw { is_error: false, ..self }
    }

    pub(crate) fn with_cure(self, cure: impl AsRef<str>) -> Self {
        Flaw { cure: Some(Printable(cure.as_ref()).to_string()), ..self }
    }

    pub(crate) fn with_path(self, path: Vec<String>) -> Self {
        Flaw { path: path.iter().map(|step| Printable(step).to_string()).collect(), ..self }
    }

    /// Its kind, such as `dead-end`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// Whether it is an error. A declaration that has only warnings can be used.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// What to do about it.
    pub fn cure(&self) -> Option<&str> {
        self.cure.as_deref()
    }

    /// The moves of a shortest way to the state that it is about.
    pub fn path(&self) -> &[String] {
        &self.path
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        if let Some(cure) = &self.cure {
            write!(f, "; {cure}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Flaw {}

/// The known word that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_WORD_BYTES {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let (mut best, mut most) = (None, word.len().div_ceil(3));
    for known in known {
        if known.len().abs_diff(word.len()) <= most {
            let slips = strsim::osa_distance(&word, &known.to_ascii_lowercase());
            if slips < most || slips == most && best.is_none() {
                (best, most) = (Some(known), slips);
            }
        }
    }
    best
}

/// Words in a sentence, as in "a, b or c". A long list is cut.
pub(crate) fn either<T: AsRef<str>>(words: &[T]) -> String {
    const MOST: usize = 12;
    let mut shown: Vec<String> = words.iter().take(MOST).map(|word| word.as_ref().into()).collect();
    if words.len() > MOST {
        shown.push(format!("one of {} more", words.len() - MOST));
    }
    match shown.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        None => "nothing".into(),
    }
}
