//! A record as plain data, which takes little room and is parsed again when it is needed.

use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::message::{Head, Indexed, Message, Timestamp};
use crate::syntax::{Name, Performative, reread};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PackedRecord {
    text: String,
    head: Head,
    /// The JSON of a message that was made as JSON.
    json: Option<String>,
    written: Option<String>,
    has_fipa_strings: bool,
    receivers: Option<Vec<String>>,
    stored_for: Vec<String>,
    claimed: Option<String>,
    time: Option<Timestamp>,
    pub line: u64,
}

impl PackedRecord {
    pub fn of(record: &Record) -> Self {
        let message = &record.message;
        let texts = |names: &[Name]| names.iter().map(Name::to_string).collect::<Vec<_>>();
        let json = match message.born_as_kqml() {
            Some(_) => None,
            None => serde_json::to_string(message).ok(),
        };
        PackedRecord {
            text: message.performative().as_str().into(),
            head: message.head(),
            json,
            written: record.written.as_ref().map(|written| written.as_str().into()),
            has_fipa_strings: record.has_fipa_strings,
            receivers: record.receivers.as_deref().map(texts),
            stored_for: texts(&record.stored_for),
            claimed: record.claimed.as_ref().map(Name::to_string),
            time: record.time,
            line: record.line,
        }
    }

    pub fn unpack(&self) -> Record {
        let names = |texts: &[String]| texts.iter().map(|it| Name::from(&**it)).collect::<Vec<_>>();
        let from_json = self.json.as_ref().and_then(|json| serde_json::from_str(json).ok());
        let message = from_json
            .unwrap_or_else(|| Message::with_head(Indexed::new(parse(&self.text)), self.head));
        let receivers = self.receivers.as_deref().map(names);
        let mut record = Record::new(message, receivers, self.time, self.line);
        record.written = self.written.as_deref().map(|text| Box::new(parse(text)));
        record.has_fipa_strings = self.has_fipa_strings;
        record.stored_for = names(&self.stored_for);
        record.claimed = self.claimed.as_deref().map(Name::from);
        record
    }
}

fn parse(text: &str) -> Performative {
    let message = reread(text).ok().and_then(|expr| Performative::from_expr(expr.as_expr()));
    message.expect("the wire form of a message reads back")
}
