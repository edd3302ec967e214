//! A message that breaks a declared protocol or ontology.

use std::fmt;
use std::ops::Range;

use super::flaw::Flaw;
use super::ontology::OFF_ONTOLOGY;
use super::protocol::Protocol;
use crate::syntax::{Name, Printable, Writer};

/// Why a message is off a protocol or an ontology.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    code: &'static str,
    /// The protocol and the state of its run.
    run: Option<Box<(Name, Name)>>,
    expected: Vec<Name>,
    comment: Box<str>,
    /// The receiver whose run refuses it. With none, it is refused for all.
    pub(crate) receiver: Option<Name>,
    /// The place, as bytes of the message's wire text, if it is about one part.
    pub(crate) span: Option<Range<usize>>,
    /// Whether the message is in no run, and was judged as a protocol's first.
    pub(crate) is_opening: bool,
}

impl Violation {
    pub(crate) const OFF_PROTOCOL: &str = "off-protocol";
    pub(crate) const OFF_ONTOLOGY: &str = OFF_ONTOLOGY;

    pub(super) fn of_move(expected: Vec<Name>, comment: &str) -> Self {
        let comment = Printable(comment).to_string().into();
        let code = Self::OFF_PROTOCOL;
        Violation {
            code,
            run: None,
            expected,
            comment,
            receiver: None,
            span: None,
            is_opening: false,
        }
    }

    pub(crate) fn of_content(flaw: Flaw) -> Self {
        Violation {
            code: Self::OFF_ONTOLOGY,
            run: None,
            expected: Vec::new(),
            comment: flaw.to_string().into(),
            receiver: None,
            is_opening: false,
            span: Some(flaw.span),
        }
    }

    pub(super) fn in_run(self, protocol: &Protocol, state: usize, receiver: &str) -> Self {
        let run = Some(Box::new((protocol.name.clone(), protocol.states[state].name.clone())));
        Violation { run, receiver: Some(receiver.into()), ..self }
    }

    /// `off-protocol` or `off-ontology`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The protocol of the message's run.
    pub fn protocol(&self) -> Option<&str> {
        self.run.as_deref().map(|(protocol, _)| protocol.as_str())
    }

    /// The state in which that run stays.
    pub fn state(&self) -> Option<&str> {
        self.run.as_deref().map(|(_, state)| state.as_str())
    }

    /// The verbs that the sender may use now, in the order of the declaration.
    pub fn expected(&self) -> impl Iterator<Item = &str> {
        self.expected.iter().map(Name::as_str)
    }

    /// The cause, in a sentence that is safe for a terminal.
    pub fn comment(&self) -> &str {
        &self.comment
    }

    /// The violation that a `:reason` and its comment stand for, if any.
    pub(crate) fn from_reason(reason: &str, comment: &str) -> Option<Self> {
        let code = [Self::OFF_PROTOCOL, Self::OFF_ONTOLOGY].into_iter().find(|it| *it == reason)?;
        Some(Violation { code, ..Self::of_move(Vec::new(), comment) })
    }

    /// The same violation, with the details that another node gave.
    #[cfg(feature = "cluster")]
    pub(crate) fn with_details(self, run: Option<(Name, Name)>, expected: Vec<Name>) -> Self {
        Violation { run: run.map(Box::new), expected, ..self }
    }

    /// Adds the parameters from `:reason` to `:comment` to an `error`.
    pub(crate) fn write(&self, error: &mut Writer) {
        error.key("reason").word(self.code);
        if let Some((protocol, state)) = self.run.as_deref() {
            error.key("protocol").word(protocol.as_str()).key("state").word(state.as_str());
        }
        if self.code == Self::OFF_PROTOCOL {
            error.key("expected").list(self.expected(), |list, verb| list.word(verb));
        }
        error.key("comment").string(&self.comment);
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.comment)
    }
}

impl std::error::Error for Violation {}
