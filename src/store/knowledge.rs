//! A knowledge base's changes on disk.

use std::path::Path;

use redb::{ReadableDatabase, ReadableTable, TableDefinition};

use super::database::{Database, DatabaseError, catch_panic};
use super::folder::{Folder, KNOWLEDGE_BASE};
use super::{Error, codec};
use crate::knowledge::KnowledgeBase;
use crate::syntax::{Performative, Printable};

/// The base's records by their numbers. Each is a `tell` or an `untell` of one sentence.
const SENTENCES: TableDefinition<u64, &str> = TableDefinition::new("sentences");

impl KnowledgeBase {
    /// Applies the changes that earlier runs have kept in `folder`, and keeps each further change
    /// there before it is acknowledged. The folder is created if need be.
    ///
    /// Load the base first. What is kept is how the base differs from what was loaded.
    pub fn keep_in(&mut self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let path = folder.as_ref();
        let folder = Folder::lock_as(KNOWLEDGE_BASE, path, true)?;
        let failed = |error| folder.to_error(error);
        if !folder.database().exists() {
            let draft = folder.draft()?;
            write(&draft, &[]).map_err(failed)?;
            folder.adopt(draft)?;
        }
        let inspected = Database::inspect(&folder.database(), true);
        let records = inspected.and_then(|database| read(&database)).map_err(failed)?;
        let database = Database::open(&folder.database()).map_err(failed)?;
        let data = Data { database, folder };
        let restored = self.restore(records, Box::new(move |edits| data.keep(edits)));
        restored.map_err(|why| Error::NotRestored(path.into(), why))
    }
}

/// The database comes first, so that it is closed before the folder is unlocked.
struct Data {
    database: Database,
    folder: Folder,
}

impl Data {
    fn keep(&self, edits: &[(u64, Option<Performative>)]) -> Result<(), String> {
        write(&self.database, edits).map_err(|error| {
            // Askers are given the cause, and only the log has the path.
            let cause = error.to_string();
            tracing::error!("{}", Printable(&self.folder.to_error(error).to_string()));
            cause
        })
    }
}

fn read(database: &Database) -> Result<Vec<(u64, Performative)>, DatabaseError> {
    catch_panic(|| {
        let (mut reader, mut records) = (codec::reader(), Vec::new());
        for entry in database.0.begin_read()?.open_table(SENTENCES)?.iter()? {
            let (number, text) = entry?;
            let record = codec::parse(&mut reader, text.value().as_bytes());
            let record = record.map_err(|error| DatabaseError::Damage(error.to_string()))?;
            records.push((number.value(), record));
        }
        Ok(records)
    })
}

/// Makes the edits in one transaction that is synced to disk.
fn write(database: &Database, edits: &[(u64, Option<Performative>)]) -> Result<(), DatabaseError> {
    catch_panic(|| {
        let mut writing = database.0.begin_write()?;
        // This commits in two steps, so later damage is never taken for a write that was cut short.
        writing.set_quick_repair(true);
        {
            let mut table = writing.open_table(SENTENCES)?;
            for (number, record) in edits {
                match record {
                    Some(record) => table.insert(number, record.as_str())?,
                    None => table.remove(number)?,
                };
            }
        }
        Ok(writing.commit()?)
    })
}
