//! One thing that happened, and its line in a log.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::conversation::fipa;
use crate::message::{Indexed, Message, Timestamp};
use crate::syntax::{
    Diagnostic, Expr, ExprBuf, Name, Performative, Printable, Source, Writer, as_fipa_spells,
};

const STORED: &str = "stored-for";
const CLAIMED: &str = "claimed";

/// One thing that a recording holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A message passed.
    Message(Record),
    /// An agent left.
    #[non_exhaustive]
    Exit {
        /// Who left.
        agent: Name,
        /// When.
        time: Option<Timestamp>,
        /// The line that says so.
        line: u64,
    },
    /// The facilitator could not use what an agent sent.
    #[non_exhaustive]
    BadText {
        /// Who sent it.
        agent: Name,
        /// The start of what the log says about it.
        text: String,
        /// When.
        time: Option<Timestamp>,
        /// The line that says so.
        line: u64,
    },
    /// The log lacks messages here, or may. It follows the diagnostic that says so.
    #[non_exhaustive]
    Gap {
        /// The line of its mark.
        line: u64,
    },
    /// A mistake in the file itself, or a warning.
    Diagnostic(Diagnostic),
}

/// A message, and what is known of its delivery. It prints as a line of a log, if its time and
/// receivers are known, and otherwise as the message alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The message. It has its logged sender, and plain names in place of FIPA's identifiers.
    pub message: Message,
    /// Who got it. A plain transcript does not say.
    pub receivers: Option<Vec<Name>>,
    /// Those of them who were away, so that it was only stored for them.
    pub stored_for: Vec<Name>,
    /// The `:sender` that it gave, if that was refused. The message then names its real sender.
    pub claimed: Option<Name>,
    /// When it passed. A plain transcript does not say.
    pub time: Option<Timestamp>,
    /// The line on which it starts.
    pub line: u64,
    /// The message with FIPA's identifiers, if it had any.
    pub(super) written: Option<Box<Performative>>,
    /// Whether its file spells strings as FIPA does. It then prints so too.
    pub(super) has_fipa_strings: bool,
    /// A declaration as it stood in its file.
    pub(crate) source: Option<Arc<Source>>,
}

impl Record {
    /// A record of a message from any source.
    pub fn new(
        message: Message,
        receivers: Option<Vec<Name>>,
        time: Option<Timestamp>,
        line: u64,
    ) -> Self {
        Record {
            message,
            receivers,
            stored_for: Vec::new(),
            claimed: None,
            time,
            line,
            written: None,
            has_fipa_strings: false,
            source: None,
        }
    }

    pub(super) fn of_text(
        message: Performative,
        mut receivers: Option<Vec<Name>>,
        time: Option<Timestamp>,
        line: u64,
    ) -> Self {
        let (mut text, mut written) = (Indexed::new(message), None);
        if let Some((plain, named)) = fipa::with_plain_names(&text) {
            // A FIPA platform has no facilitator: a message goes to the agents that it names.
            receivers = receivers.or(Some(named));
            written = Some(Box::new(text.performative().clone()));
            text = Indexed::new(plain);
        }
        let message = Message::lenient(text, 0, time.unwrap_or(Timestamp::UNIX_EPOCH));
        Record { written, ..Record::new(message, receivers, time, line) }
    }

    /// The message with any FIPA identifiers as they were written.
    pub fn written(&self) -> &Performative {
        self.written.as_deref().unwrap_or(self.message.performative())
    }

    /// That message with the `:sender` that it gave, even if that was refused.
    #[cfg(feature = "web")]
    pub(crate) fn as_sent(&self) -> Cow<'_, Performative> {
        match &self.claimed {
            Some(name) => {
                Cow::Owned(self.written().set("sender", ExprBuf::from(name.as_str()).as_expr()))
            }
            None => Cow::Borrowed(self.written()),
        }
    }

    /// The written message on one line, with its strings spelled as its file spells them.
    pub fn text(&self) -> Cow<'_, str> {
        self.spell(self.written().as_str())
    }

    /// A part of that message, spelled likewise.
    pub(crate) fn spell<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.has_fipa_strings { as_fipa_spells(text) } else { text.into() }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())?;
        let (Some(time), Some(receivers)) = (self.time, &self.receivers) else { return Ok(()) };
        write!(f, " ; {time} to {}", name_list(receivers))?;
        for (word, names) in [(STORED, &self.stored_for[..]), (CLAIMED, self.claimed.as_slice())] {
            if !names.is_empty() {
                write!(f, " {word} {}", name_list(names))?;
            }
        }
        Ok(())
    }
}

pub(super) fn name_list(names: &[Name]) -> String {
    let mut text = Writer::new();
    text.list(names, |list, name| list.atom(name.as_str()));
    Printable(text.finish().as_expr().as_str()).to_string()
}

/// What a log's comment says.
pub(super) struct Note {
    pub time: Timestamp,
    pub names: Vec<Name>,
    pub stored_for: Vec<Name>,
    pub claimed: Option<Name>,
}

/// Reads a log's comment, which has `word` between its time and its names.
pub(super) fn read_note(comment: &str, word: &str) -> Option<Note> {
    let (time, rest) = comment.strip_prefix("; ")?.split_once(word)?;
    let time = time.parse().ok()?;
    let rest: ExprBuf = format!("({}\n)", unescaped(rest)?).parse().ok()?;
    let names_in = |list: Expr<'_>| -> Option<Vec<Name>> {
        list.is_list().then(|| list.items().map(|name| Name::from(&*name.text())).collect())
    };
    let mut items = rest.as_expr().items();
    let names = names_in(items.next()?)?;
    let mut note = Note { time, names, stored_for: Vec::new(), claimed: None };
    while let Some(word) = items.next() {
        let mut names = names_in(items.next()?)?;
        match word.as_str() {
            STORED => note.stored_for = names,
            CLAIMED => note.claimed = names.pop(),
            _ => return None,
        }
    }
    Some(note)
}

/// Undoes what `Printable` has done to a list of names. Only its strings can hold a backslash.
fn unescaped(text: &str) -> Option<String> {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match chars.next()? {
            't' => plain.push('\t'),
            'n' => plain.push('\n'),
            'r' => plain.push('\r'),
            'u' => {
                let (code, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                plain.push(char::from_u32(u32::from_str_radix(code, 16).ok()?)?);
                chars = rest.chars();
            }
            other => plain.extend([c, other]),
        }
    }
    Some(plain)
}
