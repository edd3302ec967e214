//! Errors and warnings that show their place.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// An error or a warning about a place in the input.
///
/// It prints on one line, as `3:14: the problem; the cure`. Its texts are safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(pub(super) Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Details {
    pub is_warning: bool,
    pub is_limit: bool,
    pub is_guess: bool,
    pub code: Option<&'static str>,
    pub problem: String,
    pub path: Vec<String>,
    pub cure: Option<String>,
    pub line: u64,
    pub column: u64,
    pub excerpt: [String; 3],
    pub salvaged: Salvaged,
}

/// The verb, addresses and labels of the message that was refused.
#[derive(Clone, Debug, Default, Eq)]
pub(super) struct Salvaged(pub Option<String>);

/// It depends on how much had arrived, and a diagnostic is the same however the input is split.
impl PartialEq for Salvaged {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Diagnostic {
    /// Whether this is only a warning, so that the input was still read.
    pub fn is_warning(&self) -> bool {
        self.0.is_warning
    }

    /// Whether the input went past a limit on size or nesting.
    pub fn is_limit(&self) -> bool {
        self.0.is_limit
    }

    /// Whether this is a warning that the input may have been misread, as after a stray quote.
    /// What was read should then not be written over the original.
    pub fn is_guess(&self) -> bool {
        self.0.is_guess
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// The kind of a declaration's fault, such as `dead-end`. A mistake of syntax has none.
    pub fn code(&self) -> Option<&'static str> {
        self.0.code
    }

    /// The moves of a shortest way to the state of a protocol that it is about.
    pub fn path(&self) -> &[String] {
        &self.0.path
    }

    /// What to do about it.
    pub fn cure(&self) -> Option<&str> {
        self.0.cure.as_deref()
    }

    /// The line, from 1.
    pub fn line(&self) -> u64 {
        self.0.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> u64 {
        self.0.column
    }

    /// Part of the line: the text before the place, the place itself, and the text after it.
    pub fn excerpt(&self) -> [&str; 3] {
        self.0.excerpt.each_ref().map(String::as_str)
    }

    /// Turns this diagnostic into a warning.
    #[must_use]
    pub fn into_warning(mut self) -> Self {
        self.0.is_warning = true;
        self
    }

    /// The text of a message with the verb, addresses and labels of the one that was refused, as far
    /// as they could be read. Only errors from a socket or a keyboard have it.
    pub(crate) fn salvaged(&self) -> Option<&str> {
        self.0.salvaged.0.as_deref()
    }

    pub(crate) fn with_problem(mut self, problem: &str) -> Self {
        self.0.problem = Printable(problem).to_string();
        self
    }

    pub(crate) fn with_cure(mut self, cure: Option<&str>) -> Self {
        self.0.cure = cure.map(|cure| Printable(cure).to_string());
        self
    }

    pub(crate) fn with_code(mut self, code: &'static str) -> Self {
        self.0.code = Some(code);
        self
    }

    pub(crate) fn with_path(mut self, path: &[String]) -> Self {
        self.0.path = path.to_vec();
        self
    }

    pub(crate) fn into_limit(mut self) -> Self {
        self.0.is_limit = true;
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line(), self.column(), self.problem())?;
        if let Some(cure) = self.cure() {
            write!(f, "; {cure}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// Prints text on one line, with escapes for the characters that a terminal would act on.
///
/// ```
/// assert_eq!(kqml::syntax::Printable("a\x1b[2J\n").to_string(), r"a\u{1b}[2J\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// At most `most` characters of `text`, with dots where it was cut.
pub(crate) fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return Cow::Borrowed(text);
    }
    match text.char_indices().nth(most) {
        Some((end, _)) => Cow::Owned(format!("{}...", &text[..end])),
        None => Cow::Borrowed(text),
    }
}
