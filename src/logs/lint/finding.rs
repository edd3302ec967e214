//! What a linter says.

use std::fmt;

use crate::logs::timeline::Origin;
use crate::syntax::{Printable, shorten};

/// The longest sentence. Names and labels are the users', and may be of any length.
const MAX_SENTENCE_CHARACTERS: usize = 400;

/// The kind of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Code {
    /// At the end, a question has had no answer, refusal or failure.
    Unanswered,
    /// Rows came, and no end.
    UnfinishedStream,
    /// `:in-reply-to` quotes a label that the receiver never gave.
    UnknownLabel,
    /// A reply's sender was not asked.
    WrongResponder,
    /// A second answer to a question that takes one, or a row after `eos`.
    AfterEnd,
    /// A verb that cannot follow the message that it quotes.
    OutOfOrder,
    /// An agent takes back what it told with `:force permanent`.
    BrokenPromise,
    /// An asker gives a responder a label that is still open between them.
    LabelInUse,
    /// A verb or parameter is a slip away from a known one.
    Misspelled,
}

impl Code {
    /// Every code.
    pub const ALL: &[Code] = &[
        Code::Unanswered,
        Code::UnfinishedStream,
        Code::UnknownLabel,
        Code::WrongResponder,
        Code::AfterEnd,
        Code::OutOfOrder,
        Code::BrokenPromise,
        Code::LabelInUse,
        Code::Misspelled,
    ];

    /// Its name, such as `unknown-label`.
    pub fn as_str(self) -> &'static str {
        match self {
            Code::Unanswered => "unanswered",
            Code::UnfinishedStream => "unfinished-stream",
            Code::UnknownLabel => "unknown-label",
            Code::WrongResponder => "wrong-responder",
            Code::AfterEnd => "after-end",
            Code::OutOfOrder => "out-of-order",
            Code::BrokenPromise => "broken-promise",
            Code::LabelInUse => "label-in-use",
            Code::Misspelled => "misspelled",
        }
    }

    /// Whether it is a warning, as opposed to an error.
    pub fn is_warning(self) -> bool {
        matches!(self, Code::LabelInUse | Code::Misspelled)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One thing that is wrong with a message. Its texts are short, and have no control characters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub code: Code,
    /// The message's first line.
    pub line: u64,
    /// How many messages came before the message.
    pub(crate) position: usize,
    /// What is wrong, in a sentence.
    pub problem: String,
    /// The start of the message.
    pub excerpt: String,
    /// The part of the message that is at fault, as it is spelled there.
    pub marked: Option<String>,
    /// The earlier message that explains it.
    pub earlier: Option<Place>,
    /// What could have come.
    pub help: Option<String>,
}

/// An earlier message that a finding refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// Its first line.
    pub line: u64,
    /// Its start.
    pub excerpt: String,
    /// What it has to do with the finding.
    pub note: String,
}

fn safe(text: &str) -> String {
    Printable(&shorten(text, MAX_SENTENCE_CHARACTERS)).to_string()
}

/// A finding that does not have its place yet.
#[derive(Debug)]
pub(super) struct Draft(Box<Finding>);

impl Draft {
    pub fn new(code: Code, problem: String) -> Self {
        Draft(Box::new(Finding {
            code,
            line: 0,
            position: 0,
            problem: safe(&problem),
            excerpt: String::new(),
            marked: None,
            earlier: None,
            help: None,
        }))
    }

    pub fn marking(mut self, part: &str) -> Self {
        self.0.marked = Some(safe(part));
        self
    }

    pub fn earlier(mut self, origin: Option<&Origin>, note: &str) -> Self {
        self.0.earlier = origin.map(|origin| Place {
            line: origin.line,
            excerpt: safe(&origin.text),
            note: safe(note),
        });
        self
    }

    pub fn help(mut self, help: &str) -> Self {
        self.0.help = Some(safe(help));
        self
    }

    pub fn problem(self) -> String {
        self.0.problem
    }

    pub fn at(self, origin: &Origin, position: usize) -> Finding {
        Finding { line: origin.line, position, excerpt: safe(&origin.text), ..*self.0 }
    }
}

/// The first few names, as a phrase.
pub(super) fn list<'a>(names: impl Iterator<Item = &'a crate::Name>) -> String {
    let names: Vec<_> = names.take(6).map(|name| shorten(name.as_str(), 40)).collect();
    match &names[..] {
        [] => String::new(),
        [only] => only.to_string(),
        [first @ .., last] if names.len() < 6 => format!("{} and {last}", first.join(", ")),
        [first @ .., _] => format!("{} and others", first.join(", ")),
    }
}
