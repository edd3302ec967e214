//! Converts records to and from KQML. The database and an export hold the same text.

use super::wide_spaces::keep_words_whole;
use crate::message::{Ids, Indexed, InvalidTimestamp, Level, Message, Timestamp, UnknownWord};
use crate::router::{HistoryKind, Record, is_shallow};
use crate::syntax::{Event, Expr, Limits, Name, Performative, Reader, Writer, shorten};

const HISTORY_KINDS: [(HistoryKind, &str); 3] = [
    (HistoryKind::Data, "data"),
    (HistoryKind::Topic, "topic"),
    (HistoryKind::Conversation, "conversation"),
];

/// Why stored or exported text is not a record.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RecordError {
    #[error("something stored is not KQML")]
    NotKqml,
    #[error("a store holds nothing called {}", shorten(.0, 40))]
    UnknownKind(String),
    #[error("({verb} …) needs :{key}")]
    Missing { verb: String, key: &'static str },
    #[error(":{0} is a whole number")]
    Number(&'static str),
    #[error(":at: {0}")]
    Time(#[from] InvalidTimestamp),
    #[error(":json: {0}")]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Level(#[from] UnknownWord),
    #[error(":message is not a message")]
    NotAMessage,
    #[error(":of is data, topic or conversation")]
    UnknownHistory,
}

/// Parses one stored message or record. `reader` is left ready for the next one.
pub(crate) fn parse(reader: &mut Reader, text: &[u8]) -> Result<Performative, RecordError> {
    reader.feed(&keep_words_whole(text));
    // If the text ends in `|)`, only the next byte shows that this is not the start of `|)|`.
    reader.feed(b"\n");
    let found = reader
        .by_ref()
        .filter_map(|event| if let Event::Message(text) = event { Some(text) } else { None })
        .last();
    // Anything but exactly one message may leave the reader in the middle of something.
    if found.as_ref().is_none_or(|found| found.as_str().as_bytes() != text) {
        *reader = self::reader();
    }
    found.ok_or(RecordError::NotKqml)
}

pub(crate) fn reader() -> Reader {
    Reader::socket().limits(Limits::WRAPPED)
}

/// Rebuilds a message from its stored text and time.
pub(crate) fn revive(text: Performative, at: Timestamp) -> Message {
    Message::lenient(Indexed::new(text), Ids::process().next_serial(), at)
}

fn names<'a>(writer: &'a mut Writer, key: &str, names: &[Name]) -> &'a mut Writer {
    writer.key(key).list(names, |list, name| list.atom(name.as_str()))
}

/// Writes a message as a parameter of a record. A message that was created as JSON is stored as
/// JSON, so that it is read back unchanged.
fn message<'a>(writer: &'a mut Writer, message: &Message) -> &'a mut Writer {
    let values = || message.content().values().chain(message.metadata().values());
    let is_json = message.born_as_kqml().is_none() && values().all(is_shallow);
    if is_json && let Ok(json) = serde_json::to_string(message) {
        return writer.key("json").string(&json);
    }
    writer.key("message").expr(message.performative().as_expr())
}

pub(super) fn write(record: &Record) -> Performative {
    let mut writer = Writer::new();
    let out = writer.open();
    match record {
        Record::Agent { name, token, level, groups } => {
            names(out.word("agent").key("name").atom(name.as_str()), "groups", groups);
            if let Some(level) = level {
                out.key("level").word(level.as_str());
            }
            if let Some(token) = token {
                out.key("token-digest").string(token);
            }
            out
        }
        Record::Interest { agent, number, message: source } => message(
            out.word("interest").key("agent").atom(agent.as_str()).key("number").number(number),
            source,
        ),
        Record::Conversation { name } => out.word("conversation").key("name").atom(name.as_str()),
        Record::Participant { conversation, agent } => {
            out.word("participant").key("conversation").atom(conversation.as_str());
            out.key("agent").atom(agent.as_str())
        }
        Record::State { conversation, key, value } => {
            out.word("state").key("conversation").atom(conversation.as_str());
            out.key("key").atom(key.as_str()).key("json").string(&value.to_string())
        }
        Record::Value { id, version, value } => {
            out.word("value").key("id").string(id).key("version").number(version);
            out.key("json").string(&value.to_string())
        }
        Record::History { kind, name, number, at, readers, message: past } => {
            out.word("history")
                .key("of")
                .word(HISTORY_KINDS[*kind as usize].1)
                .key("name")
                .atom(name.as_str());
            out.key("number").number(number).key("at").string(&at.to_string());
            message(names(out, "readers", readers), past)
        }
    }
    .finish_message()
}

/// Reads the parameters of one record. A missing parameter is an error.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a Performative);

impl<'a> Fields<'a> {
    fn get(self, key: &'static str) -> Result<Expr<'a>, RecordError> {
        self.0.get(key).ok_or_else(|| RecordError::Missing { verb: self.0.verb().into(), key })
    }

    pub fn name(self, key: &'static str) -> Result<Name, RecordError> {
        Ok(Name::from(&*self.get(key)?.text()))
    }

    fn names(self, key: &'static str) -> Result<Vec<Name>, RecordError> {
        Ok(self.get(key)?.items().map(|name| Name::from(&*name.text())).collect())
    }

    pub fn time(self) -> Result<Timestamp, RecordError> {
        Ok(self.get("at")?.text().parse()?)
    }

    /// Reads a counter. It must be below 2^62, so that counting on from it cannot overflow.
    pub fn number(self, key: &'static str) -> Result<u64, RecordError> {
        let number = self.get(key)?.text().parse().ok().filter(|number| *number < 1 << 62);
        number.ok_or(RecordError::Number(key))
    }

    fn json<T: serde::de::DeserializeOwned>(self) -> Result<T, RecordError> {
        Ok(serde_json::from_str(&self.get("json")?.text())?)
    }

    pub fn message(self, at: Timestamp) -> Result<Message, RecordError> {
        if self.0.get("json").is_some() {
            return self.json();
        }
        let text = Performative::from_expr(self.get("message")?).ok_or(RecordError::NotAMessage)?;
        Ok(revive(text, at))
    }
}

pub(super) fn read(text: &Performative) -> Result<Record, RecordError> {
    let fields = Fields(text);
    Ok(match text.verb() {
        "agent" => Record::Agent {
            name: fields.name("name")?,
            token: text.get("token-digest").map(|digest| digest.text().into()),
            level: text.get("level").map(Level::from_expr).transpose()?,
            groups: fields.names("groups")?,
        },
        "interest" => Record::Interest {
            agent: fields.name("agent")?,
            number: fields.number("number")?,
            message: fields.message(Timestamp::UNIX_EPOCH)?,
        },
        "conversation" => Record::Conversation { name: fields.name("name")? },
        "participant" => Record::Participant {
            conversation: fields.name("conversation")?,
            agent: fields.name("agent")?,
        },
        "state" => Record::State {
            conversation: fields.name("conversation")?,
            key: fields.name("key")?,
            value: fields.json()?,
        },
        "value" => Record::Value {
            id: fields.name("id")?.to_string(),
            version: fields.number("version")?,
            value: fields.json()?,
        },
        "history" => {
            let of = fields.name("of")?;
            let &(kind, _) = HISTORY_KINDS
                .iter()
                .find(|(_, word)| of == *word)
                .ok_or(RecordError::UnknownHistory)?;
            Record::History {
                kind,
                name: fields.name("name")?,
                number: fields.number("number")?,
                at: fields.time()?,
                readers: fields.names("readers")?,
                message: fields.message(fields.time()?)?,
            }
        }
        other => return Err(RecordError::UnknownKind(other.into())),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn mail_that_was_stored_with_wide_spaces_in_its_words_is_read_whole() {
        let stored = "(tell :sender a\u{3000}b :content (p \u{3000};c d\u{2003}'))";
        let read = super::parse(&mut super::reader(), stored.as_bytes()).unwrap();
        assert_eq!(read.get("sender").unwrap().text(), "a\u{3000}b");
        assert_eq!(read.get("content").unwrap().as_str(), "(p \"\u{3000};c\" \"d\u{2003}'\")");
    }

    #[test]
    fn a_counted_string_that_ends_in_a_wide_space_is_read() {
        let stored = "(tell :content #2\"a\u{2003})";
        let read = super::parse(&mut super::reader(), stored.as_bytes()).unwrap();
        assert_eq!(read.get("content").unwrap().text(), "a\u{2003}");
    }

    #[test]
    fn mail_with_a_lone_bar_is_read() {
        let mut reader = super::reader();
        for stored in ["(tell :content |)", "(tell :content (a | b))", "(tell :content |a b|)"] {
            assert_eq!(super::parse(&mut reader, stored.as_bytes()).unwrap().as_str(), stored);
        }
    }

    #[test]
    fn damage_after_a_message_does_not_spoil_the_next() {
        let mut reader = super::reader();
        for damaged in ["(tell) (tell :content", "(tell) \"a", "(tell) ;", "(tell) word"] {
            super::parse(&mut reader, damaged.as_bytes()).unwrap();
            assert_eq!(super::parse(&mut reader, b"(next)").unwrap().as_str(), "(next)");
        }
    }
}
