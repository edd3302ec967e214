//! Reads declarations from the text of a file.

use std::str::FromStr;

use super::declarations::Declarations;
use super::flaw::Flaw;
use crate::message::{Indexed, Message, Timestamp};
use crate::syntax::{Diagnostic, Event, Reader, Source};

impl Declarations {
    /// Takes the declarations in `text`, and returns its errors and warnings, each at its line and
    /// column. A declaration that has an error is not taken.
    ///
    /// ```
    /// let mut declarations = kqml::protocol::Declarations::new();
    /// let found = declarations.read("(define-ontology :name shop\n :content ((predicate price numbr)))");
    /// assert_eq!((found[0].line(), found[0].code()), (2, Some("bad-declaration")));
    /// ```
    pub fn read(&mut self, text: &str) -> Vec<Diagnostic> {
        let mut reader = Reader::file();
        reader.feed(text.as_bytes());
        reader.finish();
        let (mut found, mut has_declaration, mut has_other) = (Vec::new(), false, false);
        while let Some(event) = reader.next() {
            match event {
                Event::Message(message) => {
                    let message = Message::lenient(Indexed::new(message), 0, Timestamp::UNIX_EPOCH);
                    if Declarations::is_declaration(&message) {
                        has_declaration = true;
                        let source = reader.source();
                        found.extend(self.declare(&message).iter().map(|it| it.diagnose(&source)));
                    } else if !std::mem::replace(&mut has_other, true) {
                        let problem = "this message is no declaration, and all such are left out";
                        found.push(reader.diagnose(problem).with_cure(HOW).into_warning());
                    }
                }
                Event::Diagnostic(diagnostic) => found.push(diagnostic),
                Event::Expr(_) | Event::Text(_) => {}
            }
        }
        if !has_declaration && found.iter().all(Diagnostic::is_warning) {
            found = vec![Reader::file().diagnose("nothing is declared here").with_cure(HOW)];
        }
        found
    }
}

const HOW: Option<&str> =
    Some("a declaration starts with `(define-ontology` or `(define-protocol`");

/// Reads the declarations in a text, or gives its first error.
impl FromStr for Declarations {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut declarations = Declarations::new();
        match declarations.read(text).into_iter().find(|found| !found.is_warning()) {
            Some(error) => Err(error),
            None => Ok(declarations),
        }
    }
}

impl Flaw {
    /// The flaw at its place in the file that its message came from.
    pub(crate) fn diagnose(&self, source: &Source) -> Diagnostic {
        let found = source.diagnose(self.span.clone(), self.problem());
        let found = found.with_code(self.code()).with_cure(self.cure()).with_path(self.path());
        if self.is_error() { found } else { found.into_warning() }
    }
}
