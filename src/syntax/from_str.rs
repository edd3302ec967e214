//! `str::parse` for one message or expression.

use std::str::FromStr;

use super::diagnostic::Diagnostic;
use super::expr::ExprBuf;
use super::fault::Cause;
use super::performative::Performative;
use super::reader::{Event, Reader};

/// Reads `text`, which must be one message or expression and nothing else but comments.
fn read_one(text: &str, is_expression: bool) -> Result<ExprBuf, Diagnostic> {
    let mut reader = Reader::typed().expressions(is_expression);
    reader.feed(text.as_bytes());
    reader.finish();
    let mut found = None;
    while let Some(event) = reader.next() {
        let expr = match event {
            Event::Message(message) => message.0,
            Event::Expr(expr) => expr,
            Event::Diagnostic(error) if !error.is_warning() => return Err(error),
            Event::Diagnostic(_) | Event::Text(_) => continue,
        };
        if found.replace(expr).is_some() {
            return Err(reader.explain(&Cause::SecondMessage.at(0..1)));
        }
    }
    found.ok_or_else(|| reader.explain(&Cause::NoMessage.at(0..0)))
}

impl FromStr for ExprBuf {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        read_one(text, true)
    }
}

impl FromStr for Performative {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        read_one(text, false).map(Performative)
    }
}
