//! A whole store as KQML, and back.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use super::codec::{self, Fields};
use super::database::{Database, Edits, Letter};
use super::folder::Folder;
use super::{Error, FORMAT};
use crate::bus::{Change, Record};
use crate::message::Priority;
use crate::syntax::{Limits, Name, Performative, Writer};

const BATCH_BYTES: usize = 4 << 20;

/// Writes all that a store holds as KQML, one record a line, and verifies it on the way. The store
/// is not changed.
pub fn export(folder: &Path, mut out: impl Write) -> Result<(), Error> {
    let locked = Folder::lock(folder, false)?;
    if !locked.database().exists() {
        return Err(Error::Missing(folder.into()));
    }
    let exported = Database::inspect(&locked.database(), true).and_then(|database| {
        let stored = database.load()?;
        let mut count = stored.records.len();
        let begun = writeln!(out, "(store :format {FORMAT} :next-delivery {})", stored.next_number)
            .and_then(|()| {
                stored
                    .records
                    .iter()
                    .try_for_each(|record| writeln!(out, "{}", codec::write(record)))
            });
        if begun.is_err() {
            return Ok(begun);
        }
        let written = database.each_letter(|Letter { agent, number, at, text }| {
            let mut mail = Writer::message("mail");
            mail.key("agent")
                .atom(agent)
                .key("delivery")
                .number(number)
                .key("at")
                .string(&at.to_string());
            count += 1;
            writeln!(out, "{}", mail.key("message").expr(text.as_expr()).finish_message())
        })?;
        Ok(written
            .and_then(|()| writeln!(out, "(end :records {count})"))
            .and_then(|()| out.flush()))
    });
    exported.map_err(|fault| locked.explain(fault))?.map_err(Error::Output)
}

/// Makes a new store from the records of an [`export`]. Until it is finished, there is no store.
pub struct Import {
    database: Option<Database>,
    folder: Folder,
    next_number: Option<u64>,
    /// For each agent, the last delivery number of each priority.
    agents: HashMap<Name, [u64; Priority::ALL.len()]>,
    mail: Vec<Change>,
    edits: Edits,
    bytes: usize,
    count: u64,
    has_ended: bool,
}

impl Import {
    /// The limits to read an export with. Its records wrap messages that may be at theirs.
    pub const LIMITS: Limits = Limits::WRAPPED;

    /// Begins a store in a folder that has none.
    pub fn begin(folder: &Path) -> Result<Self, Error> {
        let locked = Folder::lock(folder, true)?;
        if locked.database().exists() {
            return Err(Error::Exists(folder.into()));
        }
        Ok(Import {
            database: Some(locked.draft()?),
            folder: locked,
            next_number: None,
            agents: HashMap::new(),
            mail: Vec::new(),
            edits: Edits::new(),
            bytes: 0,
            count: 0,
            has_ended: false,
        })
    }

    /// Takes the next record.
    pub fn add(&mut self, record: &Performative) -> Result<(), Error> {
        self.read(record).map_err(Error::BadExport)?;
        self.bytes += record.as_str().len();
        if self.bytes >= BATCH_BYTES { self.commit() } else { Ok(()) }
    }

    fn read(&mut self, text: &Performative) -> Result<(), String> {
        let fields = Fields(text);
        let Some(next_number) = self.next_number else {
            return match (text.verb() == "store").then(|| fields.number("format")).transpose()? {
                None | Some(0) => Err("an export begins with (store :format 1 …)".into()),
                Some(format) if format > FORMAT.into() => {
                    Err(format!("this export has format {format}; use a newer kqml"))
                }
                Some(_) => fields.number("next-delivery").map(|next| self.next_number = Some(next)),
            };
        };
        let require_agent = |name: &Name| {
            self.agents
                .contains_key(name)
                .then_some(())
                .ok_or_else(|| format!("no earlier record is the agent {name}"))
        };
        match text.verb() {
            _ if self.has_ended => return Err("this comes after the export's (end …)".into()),
            "end" if fields.number("records")? == self.count => self.has_ended = true,
            "end" => {
                return Err(format!(
                    "there were {} records; if you changed them, change this too",
                    self.count
                ));
            }
            "mail" => {
                let (agent, number) = (fields.name("agent")?, fields.number("delivery")?);
                require_agent(&agent)?;
                let message = fields.message(fields.time()?)?;
                let last =
                    &mut self.agents.entry(agent.clone()).or_default()[message.priority() as usize];
                if !(*last + 1..next_number).contains(&number) {
                    return Err(format!(
                        "this :delivery has to be above {last}, and below the store's :next-delivery"
                    ));
                }
                *last = number;
                self.mail.push(Change::Mail { agent, number, message });
            }
            _ => {
                let record = codec::read(text)?;
                match &record {
                    Record::Interest { agent, .. } => require_agent(agent)?,
                    Record::Agent { name, .. } => _ = self.agents.entry(name.clone()).or_default(),
                    _ => {}
                }
                self.edits.insert(record.key(), Some(Box::new(record)));
            }
        }
        self.count += u64::from(!self.has_ended);
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        let (mail, edits) = (std::mem::take(&mut self.mail), std::mem::take(&mut self.edits));
        self.bytes = 0;
        let committed = self.database.iter().try_for_each(|database| {
            database.commit(&mail, &edits, self.next_number.unwrap_or(1)).map(drop)
        });
        committed.map_err(|fault| self.folder.explain(fault))
    }

    /// Puts the store in place, and returns the number of its records.
    pub fn finish(mut self) -> Result<u64, Error> {
        if !self.has_ended {
            return Err(Error::BadExport("the export is cut short: it has no (end …)".into()));
        }
        self.commit()?;
        self.database.take().into_iter().try_for_each(|database| self.folder.adopt(database))?;
        Ok(self.count)
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        self.database = None;
        self.folder.discard_draft();
    }
}
