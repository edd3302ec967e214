//! Export of a whole store as KQML, and import from such an export.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use redb::ReadableDatabase;

use super::codec::{self, Fields, RecordError};
use super::database::{Database, DatabaseError, Edits, Snapshot, StoredMessage};
use super::folder::Folder;
use super::wide_spaces::keep_words_whole;
use super::{Error, FORMAT};
use crate::message::Priority;
use crate::router::{Change, Record};
use crate::syntax::{Limits, Name, Performative, Rewrite, Writer};

/// An import commits each time that it has read this much text.
const BATCH_BYTES: usize = 4 << 20;

/// Writes all that a store holds as KQML, one record a line, and verifies it on the way. The store
/// is not changed. If it is being served, the export is of its latest commit.
pub fn export(path: &Path, out: impl Write) -> Result<(), Error> {
    let (folder, is_served) = match Folder::lock(path, false) {
        Err(Error::InUse(_)) => (Folder::visit(path)?, true),
        locked => (locked?, false),
    };
    let file = folder.database();
    if !file.exists() {
        return Err(Error::Missing(path.into()));
    }
    let failed = |error| folder.to_error(error);
    let written = if is_served {
        let database = Database::open_beside_writer(&file).map_err(failed)?;
        write_all(&database.ok_or_else(|| Error::InUse(path.into()))?, out)
    } else {
        write_all(&Database::inspect(&file, true).map_err(failed)?.0, out)
    };
    written.map_err(failed)?.map_err(Error::Output)
}

/// The outer error is the database's, and the inner one is from `out`.
fn write_all(
    database: &dyn ReadableDatabase,
    mut out: impl Write,
) -> Result<io::Result<()>, DatabaseError> {
    let snapshot = Snapshot::of(database)?;
    let stored = snapshot.load()?;
    let mut count = stored.records.len();
    let begun = writeln!(out, "(store :format {FORMAT} :next-delivery {})", stored.next_number)
        .and_then(|()| {
            stored.records.iter().try_for_each(|record| writeln!(out, "{}", codec::write(record)))
        });
    if begun.is_err() {
        return Ok(begun);
    }
    let written = snapshot.for_each_message(|StoredMessage { agent, number, at, text }| {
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
    Ok(written.and_then(|()| writeln!(out, "(end :records {count})")).and_then(|()| out.flush()))
}

/// Why a record cannot be imported.
#[derive(Debug, thiserror::Error)]
enum ImportError {
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("an export begins with (store :format 1 …)")]
    NoHeader,
    #[error("this export has format {0}; use a newer kqml")]
    Newer(u64),
    #[error("no earlier record is the agent {0}")]
    UnknownAgent(Name),
    #[error("this :delivery has to be above {0}, and below the store's :next-delivery")]
    OutOfOrder(u64),
    #[error("there were {0} records; if you changed them, change this too")]
    WrongCount(u64),
    #[error("this comes after the export's (end …)")]
    AfterEnd,
}

/// Builds a new store from the records of an [`export`]. The folder holds no store until
/// [`finish`](Self::finish) succeeds.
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
    /// The limits for reading an export. They are higher than usual, because a record wraps a
    /// message that may itself be at the limit.
    pub const LIMITS: Limits =
        Limits { rewrite: Some(Rewrite(keep_words_whole)), ..Limits::WRAPPED };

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

    /// Adds the next record of the export.
    pub fn add(&mut self, record: &Performative) -> Result<(), Error> {
        self.read(record).map_err(|error| Error::BadExport(error.to_string()))?;
        self.bytes += record.as_str().len();
        if self.bytes >= BATCH_BYTES { self.commit() } else { Ok(()) }
    }

    /// Checks one record, and adds it to the next commit.
    fn read(&mut self, text: &Performative) -> Result<(), ImportError> {
        let fields = Fields(text);
        let Some(next_number) = self.next_number else {
            if text.verb() != "store" {
                return Err(ImportError::NoHeader);
            }
            match fields.number("format")? {
                0 => return Err(ImportError::NoHeader),
                format if format > FORMAT.into() => return Err(ImportError::Newer(format)),
                _ => self.next_number = Some(fields.number("next-delivery")?),
            }
            return Ok(());
        };
        let require_agent = |name: &Name| {
            if !self.agents.contains_key(name) {
                return Err(ImportError::UnknownAgent(name.clone()));
            }
            Ok(())
        };
        match text.verb() {
            _ if self.has_ended => return Err(ImportError::AfterEnd),
            "end" if fields.number("records")? == self.count => self.has_ended = true,
            "end" => return Err(ImportError::WrongCount(self.count)),
            "mail" => {
                let (agent, number) = (fields.name("agent")?, fields.number("delivery")?);
                require_agent(&agent)?;
                let message = fields.message(fields.time()?)?;
                let last =
                    &mut self.agents.entry(agent.clone()).or_default()[message.priority() as usize];
                if !(*last + 1..next_number).contains(&number) {
                    return Err(ImportError::OutOfOrder(*last));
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
        if !self.has_ended {
            self.count += 1;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), Error> {
        let (mail, edits) = (std::mem::take(&mut self.mail), std::mem::take(&mut self.edits));
        self.bytes = 0;
        if let Some(database) = &self.database {
            let committed = database.commit(&mail, &edits, self.next_number.unwrap_or(1));
            committed.map_err(|error| self.folder.to_error(error))?;
        }
        Ok(())
    }

    /// Puts the store in place, and returns the number of its records.
    pub fn finish(mut self) -> Result<u64, Error> {
        if !self.has_ended {
            return Err(Error::BadExport("the export is cut short: it has no (end …)".into()));
        }
        self.commit()?;
        if let Some(database) = self.database.take() {
            self.folder.adopt(database)?;
        }
        Ok(self.count)
    }
}

impl Drop for Import {
    fn drop(&mut self) {
        self.database = None;
        self.folder.discard_draft();
    }
}
