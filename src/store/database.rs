//! The store's redb tables, and the transactions that read and write them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::ops::Bound;
use std::path::Path;
use std::time::Duration;

use redb::{
    Builder, ConcurrencyMode, ReadOnlyDatabase, ReadTransaction, ReadableDatabase, ReadableTable,
    Table, TableDefinition,
};

use super::codec;
use super::overlay::Overlay;
use crate::message::{Message, Priority, Timestamp};
use crate::router::{Backlog, Change, Fetch, Key, Record, Stored};
use crate::syntax::{ExprBuf, Name, Performative, Printable, Reader};

/// A [`Key`] as redb stores it.
type RecordKey<'a> = (u8, &'a str, &'a str, u64);
/// The key of a stored message: its agent's name in lower case, its priority, and its delivery
/// number.
type MailKey<'a> = (&'a str, u8, u64);

const RECORDS: TableDefinition<RecordKey, &str> = TableDefinition::new("records");
/// Unconfirmed mail. A value is a checksum, the microseconds since 1970, and the message's text.
const MAIL: TableDefinition<MailKey, (u32, u64, &[u8])> = TableDefinition::new("mail");
/// The count and total bytes of each agent's mail, so that opening the store need not read the
/// mail.
const BACKLOGS: TableDefinition<&str, (u64, u64)> = TableDefinition::new("backlogs");
const NEXT_NUMBER: TableDefinition<(), u64> = TableDefinition::new("next-number");

const CACHE_BYTES: usize = 16 << 20;
/// The largest file that is verified whole on opening. In a larger one, each message is verified
/// when it is read.
const VERIFIED_BYTES: u64 = 32 << 20;

/// Why an operation on the database failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum DatabaseError {
    #[error(transparent)]
    Io(io::Error),
    #[error("the store is damaged: {0}")]
    Damage(String),
}

impl<E: Into<redb::Error>> From<E> for DatabaseError {
    fn from(error: E) -> Self {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
                DatabaseError::Io(error)
            }
            other => DatabaseError::Damage(other.to_string()),
        }
    }
}

/// Runs `act`, and turns a panic into an error. redb trusts the pages that it has not verified, and
/// may panic on a damaged one.
pub(super) fn catch_panic<T>(
    act: impl FnOnce() -> Result<T, DatabaseError>,
) -> Result<T, DatabaseError> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act));
    outcome.unwrap_or_else(|_| {
        Err(DatabaseError::Damage("a page of the database makes no sense".into()))
    })
}

/// The newest state of each record that has changed. `None` means that the record is removed.
pub(super) type Edits = BTreeMap<Key, Option<Box<Record>>>;

/// One stored message, with the agent that it is for and its delivery number.
pub(super) struct StoredMessage<'a> {
    pub agent: &'a str,
    pub number: u64,
    pub at: Timestamp,
    pub text: Performative,
}

fn borrowed(Key { kind, owner, item, number }: &Key) -> RecordKey<'_> {
    (*kind as u8, owner, item, *number)
}

fn decode_message<'a>(
    reader: &mut Reader,
    (agent, _, number): MailKey<'a>,
    (sum, micros, text): (u32, u64, &[u8]),
) -> Result<StoredMessage<'a>, DatabaseError> {
    let damaged = || DatabaseError::Damage(format!("delivery {number} for {agent} cannot be read"));
    if crc32fast::hash(text) != sum {
        return Err(damaged());
    }
    let text = codec::parse(reader, text).map_err(|_| damaged())?;
    Ok(StoredMessage {
        agent,
        number,
        at: Timestamp::UNIX_EPOCH + Duration::from_micros(micros),
        text,
    })
}

pub(super) struct Database(pub redb::Database);

impl Database {
    fn builder() -> Builder {
        let mut builder = Builder::new();
        builder.set_cache_size(CACHE_BYTES);
        builder
    }

    /// As `builder`, for a file that other processes may read while one writes it. redb has the
    /// locks for that only on these systems.
    fn sharing_builder() -> Builder {
        let mut builder = Self::builder();
        if cfg!(any(target_os = "linux", target_vendor = "apple", windows)) {
            builder.set_concurrency_mode(ConcurrencyMode::SingleWriter);
        }
        builder
    }

    /// Creates a file that only its owner can read, whatever the folder allows.
    pub fn create(path: &Path) -> Result<Self, DatabaseError> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(path).map_err(DatabaseError::Io)?;
        let database = Database(Self::builder().create(path)?);
        database.commit(&[], &Edits::new(), 1)?;
        Ok(database)
    }

    #[cfg(feature = "net")]
    pub fn in_memory() -> Result<Self, DatabaseError> {
        let backend = redb::backends::InMemoryBackend::new();
        let database = Database(Self::builder().create_with_backend(backend)?);
        database.commit(&[], &Edits::new(), 1)?;
        Ok(database)
    }

    pub fn open(path: &Path) -> Result<Self, DatabaseError> {
        catch_panic(|| Ok(Database(Self::sharing_builder().open(path)?)))
    }

    /// Opens a database that another process has open, and verifies its latest commit. Gives `None`
    /// if that process does not share it, or has yet to repair it after a crash.
    pub fn open_beside_writer(path: &Path) -> Result<Option<ReadOnlyDatabase>, DatabaseError> {
        use redb::DatabaseError::{DatabaseAlreadyOpen, LockProtocolMismatch, RepairAborted};
        let mut builder = Self::sharing_builder();
        catch_panic(|| match builder.set_check_integrity_on_open(true).open_read_only(path) {
            Err(DatabaseAlreadyOpen | LockProtocolMismatch | RepairAborted) => Ok(None),
            opened => Ok(Some(opened?)),
        })
    }

    /// Opens the database without changing its file. The whole file is verified if it is small, or
    /// if `is_thorough` is set.
    pub fn inspect(path: &Path, is_thorough: bool) -> Result<Self, DatabaseError> {
        let file = File::open(path).map_err(DatabaseError::Io)?;
        let len = file.metadata().map_err(DatabaseError::Io)?.len();
        if len == 0 {
            return Err(DatabaseError::Damage("the database is empty".into()));
        }
        let overlay = Overlay::new(file).map_err(DatabaseError::Io)?;
        let mut builder = Self::builder();
        builder.set_check_integrity_on_open(is_thorough || len <= VERIFIED_BYTES);
        catch_panic(|| Ok(Database(builder.create_with_backend(overlay)?)))
    }

    pub fn close(self) -> Result<(), DatabaseError> {
        catch_panic(|| Ok(self.0.close()?))
    }

    pub fn load(&self) -> Result<Stored, DatabaseError> {
        Snapshot::of(&self.0)?.load()
    }

    /// Applies `changes` to the mail and `edits` to the records, in one transaction that is synced
    /// to disk. Returns the backlogs that changed. Within one agent and priority, delivery numbers
    /// must rise.
    pub fn commit<'a>(
        &self,
        changes: impl IntoIterator<Item = &'a Change>,
        edits: &Edits,
        next_number: u64,
    ) -> Result<HashMap<Name, Backlog>, DatabaseError> {
        catch_panic(|| {
            let mut writing = self.0.begin_write()?;
            // Without quick repair, opening the store after a crash would have to walk the whole
            // file.
            writing.set_quick_repair(true);
            let backlogs = {
                let mut tables = Tables {
                    records: writing.open_table(RECORDS)?,
                    mail: writing.open_table(MAIL)?,
                    backlogs: writing.open_table(BACKLOGS)?,
                    changed: HashMap::new(),
                };
                let changes: Vec<_> = changes.into_iter().collect();
                for run in changes.chunk_by(|left, right| is_same_queue(left, right)) {
                    tables.apply(run)?;
                }
                for (key, record) in edits {
                    match record {
                        Some(record) => {
                            tables.records.insert(borrowed(key), codec::write(record).as_str())?
                        }
                        None => tables.records.remove(borrowed(key))?,
                    };
                }
                writing.open_table(NEXT_NUMBER)?.insert((), next_number)?;
                tables.finish()?
            };
            writing.commit()?;
            Ok(backlogs)
        })
    }

    /// Reads one page of an agent's mail, and moves `fetch.after` past it. Also returns the lowest
    /// delivery number still unread, if there is one. A damaged message is logged and skipped.
    pub fn read(&self, fetch: &mut Fetch) -> Result<(Vec<Message>, Option<u64>), DatabaseError> {
        catch_panic(|| {
            let mail = self.0.begin_read()?.open_table(MAIL)?;
            let name = fetch.name.as_str().to_ascii_lowercase();
            let mut reader = codec::reader();
            let mut messages = Vec::new();
            let mut rest = None;
            let mut bytes = 0;
            let mut after = fetch.after;
            for (priority, last) in after.iter_mut().enumerate().rev() {
                for entry in mail.range(
                    (name.as_str(), priority as u8, *last + 1)
                        ..=(name.as_str(), priority as u8, u64::MAX),
                )? {
                    let (key, value) = entry?;
                    let number = key.value().2;
                    if bytes >= fetch.bytes {
                        rest = Some(rest.map_or(number, |rest| number.min(rest)));
                        break;
                    }
                    *last = number;
                    bytes += value.value().2.len();
                    match decode_message(&mut reader, key.value(), value.value()) {
                        Ok(StoredMessage { at, text, .. }) => messages.push(codec::revive(
                            text.set("delivery", ExprBuf::from(number).as_expr()),
                            at,
                        )),
                        Err(error) => tracing::error!("{}", Printable(&error.to_string())),
                    }
                }
            }
            fetch.after = after;
            Ok((messages, rest))
        })
    }
}

/// The store as of one commit, whatever is committed while it is read.
pub(super) struct Snapshot(ReadTransaction);

impl Snapshot {
    /// The database has to stay open while the snapshot is read.
    pub fn of(database: &dyn ReadableDatabase) -> Result<Self, DatabaseError> {
        catch_panic(|| Ok(Snapshot(database.begin_read()?)))
    }

    pub fn load(&self) -> Result<Stored, DatabaseError> {
        catch_panic(|| {
            let view = &self.0;
            let mut reader = codec::reader();
            let mut stored = Stored::default();
            for entry in view.open_table(RECORDS)?.iter()? {
                let text = codec::parse(&mut reader, entry?.1.value().as_bytes());
                let record = text.and_then(|text| codec::read(&text));
                stored
                    .records
                    .push(record.map_err(|error| DatabaseError::Damage(error.to_string()))?);
            }
            for entry in view.open_table(BACKLOGS)?.iter()? {
                let (name, backlog) = entry?;
                let (count, bytes) = backlog.value();
                stored.backlogs.insert(name.value().into(), Backlog { count, bytes });
            }
            stored.next_number =
                view.open_table(NEXT_NUMBER)?.get(())?.map_or(1, |number| number.value());
            Ok(stored)
        })
    }

    /// Calls `take` with each stored message. The outer error is the database's, and the inner one
    /// is from `take`.
    pub fn for_each_message(
        &self,
        mut take: impl FnMut(StoredMessage<'_>) -> io::Result<()>,
    ) -> Result<io::Result<()>, DatabaseError> {
        catch_panic(|| {
            let mut reader = codec::reader();
            for entry in self.0.open_table(MAIL)?.iter()? {
                let (key, value) = entry?;
                if let Err(error) = take(decode_message(&mut reader, key.value(), value.value())?) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })
    }
}

/// Whether both changes add mail for the same agent and priority, so that their keys are adjacent.
fn is_same_queue(left: &Change, right: &Change) -> bool {
    let queue = |change: &'_ Change| match change {
        Change::Mail { agent, message, .. } => Some((agent.clone(), message.priority())),
        _ => None,
    };
    queue(left).is_some_and(|own| Some(own) == queue(right))
}

/// The open tables of one write transaction.
struct Tables<'t> {
    records: Table<'t, RecordKey<'static>, &'static str>,
    mail: Table<'t, MailKey<'static>, (u32, u64, &'static [u8])>,
    backlogs: Table<'t, &'static str, (u64, u64)>,
    changed: HashMap<Name, Backlog>,
}

impl Tables<'_> {
    /// Applies one change, or a run of new mail for the same agent and priority.
    fn apply(&mut self, run: &[&Change]) -> Result<(), DatabaseError> {
        let (Change::Mail { agent, .. } | Change::Confirm { agent, .. } | Change::Forget(agent)) =
            run[0]
        else {
            return Ok(());
        };
        let name = &*agent.as_str().to_ascii_lowercase();
        let backlog = match self.changed.get_mut(agent) {
            Some(backlog) => backlog,
            None => {
                let (count, bytes) =
                    self.backlogs.get(name)?.map_or((0, 0), |stored| stored.value());
                self.changed.entry(agent.clone()).or_insert(Backlog { count, bytes })
            }
        };
        match run[0] {
            Change::Mail { message, .. } => {
                let priority = message.priority() as u8;
                // A cursor appends without searching the tree for each message.
                let mut end =
                    self.mail.upper_bound_mut(Bound::Included((name, priority, u64::MAX)))?;
                for change in run {
                    let Change::Mail { number, message, .. } = change else { continue };
                    let text = message.performative().as_str().as_bytes();
                    let micros =
                        message.timestamp().since(Timestamp::UNIX_EPOCH).as_micros() as u64;
                    end.insert_before(
                        (name, priority, *number),
                        (crc32fast::hash(text), micros, text),
                    )?;
                    backlog.count += 1;
                    backlog.bytes += text.len() as u64;
                }
                end.close()?;
            }
            Change::Confirm { number, .. } => {
                for priority in
                    [Priority::Normal, Priority::High, Priority::Critical, Priority::Low]
                {
                    let Some(old) = self.mail.remove((name, priority as u8, *number))? else {
                        continue;
                    };
                    backlog.count = backlog.count.saturating_sub(1);
                    backlog.bytes = backlog.bytes.saturating_sub(old.value().2.len() as u64);
                    break;
                }
            }
            _ => {
                let (first, last) = (Key::interest(name, 0), Key::interest(name, u64::MAX));
                self.records.retain_in(borrowed(&first)..=borrowed(&last), |_, _| false)?;
                self.mail.retain_in((name, 0, 0)..=(name, u8::MAX, u64::MAX), |_, _| false)?;
                *backlog = Backlog::default();
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<HashMap<Name, Backlog>, DatabaseError> {
        for (name, Backlog { count, bytes }) in &self.changed {
            let name = name.as_str().to_ascii_lowercase();
            match count {
                0 => self.backlogs.remove(name.as_str())?,
                _ => self.backlogs.insert(name.as_str(), (*count, *bytes))?,
            };
        }
        Ok(self.changed)
    }
}
