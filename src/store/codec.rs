//! Records as KQML. The database and an export have the same text.

use crate::bus::{Record, Shelf, is_shallow};
use crate::message::{Ids, Indexed, Level, Message, Timestamp};
use crate::syntax::{Event, Expr, Limits, Name, Performative, Reader, Writer, shorten};

const SHELVES: [(Shelf, &str); 3] =
    [(Shelf::Data, "data"), (Shelf::Topic, "topic"), (Shelf::Conversation, "conversation")];

pub(crate) fn parse(reader: &mut Reader, text: &[u8]) -> Result<Performative, String> {
    reader.feed(text);
    let found = reader
        .by_ref()
        .filter_map(|event| if let Event::Message(text) = event { Some(text) } else { None })
        .last();
    found.ok_or_else(|| {
        *reader = self::reader();
        "something stored is not KQML".into()
    })
}

pub(crate) fn reader() -> Reader {
    Reader::socket().limits(Limits::WRAPPED)
}

pub(crate) fn revive(text: Performative, at: Timestamp) -> Message {
    Message::lenient(Indexed::new(text), Ids::process().next_serial(), at)
}

fn names<'a>(writer: &'a mut Writer, key: &str, names: &[Name]) -> &'a mut Writer {
    writer.key(key).list(names, |list, name| list.atom(name.as_str()))
}

/// A message that was born on the bus is kept as its JSON, from which it comes back the same.
fn message<'a>(writer: &'a mut Writer, message: &Message) -> &'a mut Writer {
    let values = || message.content().values().chain(message.metadata().values());
    let is_json = message.born_as_kqml().is_none() && values().all(is_shallow);
    match is_json.then(|| serde_json::to_string(message).ok()).flatten() {
        Some(json) => writer.key("json").string(&json),
        None => writer.key("message").expr(message.performative().as_expr()),
    }
}

pub(super) fn write(record: &Record) -> Performative {
    let mut writer = Writer::new();
    let out = writer.open();
    match record {
        Record::Agent { name, token, level, groups } => {
            names(out.word("agent").key("name").atom(name.as_str()), "groups", groups);
            level.iter().for_each(|level| _ = out.key("level").word(level.as_str()));
            token.iter().fold(out, |out, token| out.key("token-digest").string(token))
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
        Record::Past { shelf, name, number, at, readers, message: past } => {
            out.word("history")
                .key("of")
                .word(SHELVES[*shelf as usize].1)
                .key("name")
                .atom(name.as_str());
            out.key("number").number(number).key("at").string(&at.to_string());
            message(names(out, "readers", readers), past)
        }
    }
    .finish_message()
}

/// The parameters of one record, each of which is an error to lack.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a Performative);

impl<'a> Fields<'a> {
    fn get(self, key: &str) -> Result<Expr<'a>, String> {
        self.0.get(key).ok_or_else(|| format!("({} …) needs :{key}", self.0.verb()))
    }

    pub fn name(self, key: &str) -> Result<Name, String> {
        Ok(Name::from(&*self.get(key)?.text()))
    }

    fn names(self, key: &str) -> Result<Vec<Name>, String> {
        Ok(self.get(key)?.items().map(|name| Name::from(&*name.text())).collect())
    }

    pub fn time(self) -> Result<Timestamp, String> {
        self.get("at")?.text().parse().map_err(|error| format!(":at: {error}"))
    }

    /// There is room above any number for those that follow it.
    pub fn number(self, key: &str) -> Result<u64, String> {
        let number = self.get(key)?.text().parse().ok().filter(|number| *number < 1 << 62);
        number.ok_or_else(|| format!(":{key} is a whole number"))
    }

    fn json<T: serde::de::DeserializeOwned>(self) -> Result<T, String> {
        serde_json::from_str(&self.get("json")?.text()).map_err(|error| format!(":json: {error}"))
    }

    pub fn message(self, at: Timestamp) -> Result<Message, String> {
        if self.0.get("json").is_some() {
            return self.json();
        }
        let text =
            Performative::from_expr(self.get("message")?).ok_or(":message is not a message")?;
        Ok(revive(text, at))
    }
}

pub(super) fn read(text: &Performative) -> Result<Record, String> {
    let fields = Fields(text);
    Ok(match text.verb() {
        "agent" => Record::Agent {
            name: fields.name("name")?,
            token: text.get("token-digest").map(|digest| digest.text().into()),
            level: text
                .get("level")
                .map(Level::from_expr)
                .transpose()
                .map_err(|error| error.to_string())?,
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
            let shelf = SHELVES
                .iter()
                .find(|(_, word)| of == *word)
                .ok_or(":of is data, topic or conversation")?;
            Record::Past {
                shelf: shelf.0,
                name: fields.name("name")?,
                number: fields.number("number")?,
                at: fields.time()?,
                readers: fields.names("readers")?,
                message: fields.message(fields.time()?)?,
            }
        }
        other => return Err(format!("a store holds nothing called {}", shorten(other, 40))),
    })
}
