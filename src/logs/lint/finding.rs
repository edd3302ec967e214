//! What a linter says.

use std::fmt;
use std::ops::Range;

use crate::conversation::declared::Flaw;
use crate::logs::timeline::Origin;
use crate::syntax::{Diagnostic, Printable, shorten};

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
    /// No move of its run allows the message.
    OffProtocol,
    /// Its content does not fit its ontology.
    OffOntology,
    /// At the end, the run that the message began is not over.
    Unfinished,
    /// A declaration cannot be read, or names what is not declared.
    BadDeclaration,
    /// No end can be reached from a protocol's state.
    DeadEnd,
    /// One message can fit two moves that lead to different states.
    AmbiguousMove,
    /// Nothing leads to a protocol's state.
    UnreachableState,
    /// Two roles may speak in one state, so their messages can cross.
    Race,
    /// A role is to speak, and cannot know that its turn has come.
    BlindRole,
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
        Code::OffProtocol,
        Code::OffOntology,
        Code::Unfinished,
        Code::BadDeclaration,
        Code::DeadEnd,
        Code::AmbiguousMove,
        Code::UnreachableState,
        Code::Race,
        Code::BlindRole,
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
            Code::OffProtocol => "off-protocol",
            Code::OffOntology => "off-ontology",
            Code::Unfinished => "unfinished",
            Code::BadDeclaration => "bad-declaration",
            Code::DeadEnd => "dead-end",
            Code::AmbiguousMove => "ambiguous-move",
            Code::UnreachableState => "unreachable-state",
            Code::Race => "race",
            Code::BlindRole => "blind-role",
        }
    }

    /// Whether it is a warning, as opposed to an error.
    pub fn is_warning(self) -> bool {
        use Code::*;
        matches!(self, LabelInUse | Misspelled | UnreachableState | Race | BlindRole)
    }

    pub(super) fn named(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.as_str() == name)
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
    /// The message's first line. In a declaration, it is the line of the fault.
    pub line: u64,
    /// The column of a fault in a declaration.
    pub column: Option<u64>,
    /// How many messages came before the message.
    pub(crate) position: usize,
    /// What is wrong, in a sentence.
    pub problem: String,
    /// The start of the message, or the line of a fault in a declaration.
    pub excerpt: String,
    /// The part of the message that is at fault, as it is spelled there.
    pub marked: Option<String>,
    /// Where that part starts in the excerpt, if it may be spelled there more than once.
    pub(super) marked_at: usize,
    /// The moves of a shortest way to the state of a protocol that it is about.
    pub path: Vec<String>,
    /// The earlier message that explains it.
    pub earlier: Option<Place>,
    /// What could have come.
    pub help: Option<String>,
}

impl Finding {
    /// The finding for a fault that [`Declarations::read`](crate::protocol::Declarations::read) has
    /// given. A mistake of syntax is none.
    pub fn of_declaration(fault: &Diagnostic) -> Option<Finding> {
        let [before, marked, after] = fault.excerpt();
        let draft = Draft::new(Code::named(fault.code()?)?, fault.problem().into());
        Some(Finding {
            line: fault.line(),
            column: Some(fault.column()),
            excerpt: [before, marked, after].concat(),
            marked: Some(marked.into()),
            marked_at: before.len(),
            path: fault.path().to_vec(),
            help: fault.cure().map(safe),
            ..*draft.0
        })
    }

    /// Where the part at fault is in the excerpt, if the excerpt reaches that far.
    pub fn marked_span(&self) -> Option<Range<usize>> {
        let marked = self.marked.as_ref()?.to_ascii_lowercase();
        let rest = self.excerpt.get(self.marked_at..)?.to_ascii_lowercase();
        let start = self.marked_at + rest.find(&marked)?;
        Some(start..start + marked.len())
    }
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
            column: None,
            position: 0,
            problem: safe(&problem),
            excerpt: String::new(),
            marked: None,
            marked_at: 0,
            path: Vec::new(),
            earlier: None,
            help: None,
        }))
    }

    pub fn marking(mut self, part: &str) -> Self {
        self.0.marked = Some(safe(part));
        self
    }

    /// Marks a part of a message's wire form.
    pub fn marking_at(mut self, text: &str, span: Range<usize>) -> Self {
        self.0.marked_at = span.start;
        self.marking(text.get(span).unwrap_or_default())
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

    /// The draft of a flaw in a declaration whose place in a file is not known.
    pub fn of_flaw(flaw: &Flaw, declaration: &str) -> Self {
        let code = Code::named(flaw.code()).unwrap_or(Code::BadDeclaration);
        let mut draft = Draft::new(code, flaw.problem().into());
        draft.0.path = flaw.path().to_vec();
        draft.0.help = flaw.cure().map(safe);
        draft.marking_at(declaration, flaw.span.clone())
    }

    pub fn code(&self) -> Code {
        self.0.code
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
