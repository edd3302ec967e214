//! The tables, in redb.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Bound;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use redb::{Builder, ReadableDatabase, ReadableTable, Table, TableDefinition};

use super::codec;
use super::overlay::Overlay;
use crate::bus::{Backlog, Change, Fetch, Key, Record, Stored};
use crate::message::{Message, Priority, Timestamp};
use crate::syntax::{ExprBuf, Name, Performative, Printable, Reader};

type RecordKey<'a> = (u8, &'a str, &'a str, u64);
/// An agent's name in lower case, a priority, and a delivery number.
type MailKey<'a> = (&'a str, u8, u64);

const RECORDS: TableDefinition<RecordKey, &str> = TableDefinition::new("records");
/// A checksum, microseconds since 1970, and the message.
const MAIL: TableDefinition<MailKey, (u32, u64, &[u8])> = TableDefinition::new("mail");
/// The count and length of each agent's mail, so that a start need not read it.
const BACKLOGS: TableDefinition<&str, (u64, u64)> = TableDefinition::new("backlogs");
const NEXT_NUMBER: TableDefinition<(), u64> = TableDefinition::new("next-number");

const CACHE_BYTES: usize = 16 << 20;
/// A larger file is not verified whole at each start. Its mail is verified as it is read.
const VERIFIED_BYTES: u64 = 32 << 20;

#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    Damage(String),
}

impl<E: Into<redb::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        use io::ErrorKind::{InvalidData, UnexpectedEof};
        match error.into() {
            redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
                Fault::Io(error)
            }
            other => Fault::Damage(other.to_string()),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Io(error) => error.fmt(f),
            Fault::Damage(what) => write!(f, "the store is damaged: {what}"),
        }
    }
}

/// redb trusts the pages that it has not verified, and may panic on a damaged one.
pub(super) fn guarded<T>(act: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act));
    outcome.unwrap_or_else(|_| Err(Fault::Damage("a page of the database makes no sense".into())))
}

/// The newest state of each record that has changed.
pub(super) type Edits = BTreeMap<Key, Option<Box<Record>>>;

/// One stored message, for an agent and under its number.
pub(super) struct Letter<'a> {
    pub agent: &'a str,
    pub number: u64,
    pub at: Timestamp,
    pub text: Performative,
}

fn borrowed(Key(kind, owner, item, number): &Key) -> RecordKey<'_> {
    (*kind, owner, item, *number)
}

fn open_letter<'a>(
    reader: &mut Reader,
    (agent, _, number): MailKey<'a>,
    (sum, micros, text): (u32, u64, &[u8]),
) -> Result<Letter<'a>, Fault> {
    let text = (crc32fast::hash(text) == sum).then(|| codec::parse(reader, text).ok()).flatten();
    let text =
        text.ok_or_else(|| Fault::Damage(format!("delivery {number} for {agent} cannot be read")))?;
    Ok(Letter { agent, number, at: Timestamp::UNIX_EPOCH + Duration::from_micros(micros), text })
}

pub(super) struct Database(redb::Database);

impl Database {
    fn builder() -> Builder {
        let mut builder = Builder::new();
        builder.set_cache_size(CACHE_BYTES);
        builder
    }

    pub fn create(path: &Path) -> Result<Self, Fault> {
        let database = Database(Self::builder().create(path)?);
        database.commit(&[], &Edits::new(), 1)?;
        Ok(database)
    }

    pub fn open(path: &Path) -> Result<Self, Fault> {
        guarded(|| Ok(Database(Self::builder().open(path)?)))
    }

    /// Opens it without changing the file, and verifies it if it is small or `is_thorough`.
    pub fn inspect(path: &Path, is_thorough: bool) -> Result<Self, Fault> {
        let file = File::open(path).map_err(Fault::Io)?;
        let len = file.metadata().map_err(Fault::Io)?.len();
        if len == 0 {
            return Err(Fault::Damage("the database is empty".into()));
        }
        let overlay = Overlay::new(file).map_err(Fault::Io)?;
        let mut builder = Self::builder();
        builder.set_check_integrity_on_open(is_thorough || len <= VERIFIED_BYTES);
        guarded(|| Ok(Database(builder.create_with_backend(overlay)?)))
    }

    pub fn close(self) -> Result<(), Fault> {
        guarded(|| Ok(self.0.close()?))
    }

    pub fn load(&self) -> Result<Stored, Fault> {
        guarded(|| {
            let (view, mut reader, mut stored) =
                (self.0.begin_read()?, codec::reader(), Stored::default());
            for entry in view.open_table(RECORDS)?.iter()? {
                let text = codec::parse(&mut reader, entry?.1.value().as_bytes());
                stored
                    .records
                    .push(text.and_then(|text| codec::read(&text)).map_err(Fault::Damage)?);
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

    /// Makes the changes to mail, then the edits, and syncs. Returns the backlogs that changed.
    /// An agent's mail of one priority must come with rising numbers.
    pub fn commit<'a>(
        &self,
        changes: impl IntoIterator<Item = &'a Change>,
        edits: &Edits,
        next_number: u64,
    ) -> Result<HashMap<Name, Backlog>, Fault> {
        guarded(|| {
            let mut writing = self.0.begin_write()?;
            // Otherwise a start after a crash would have to walk the whole file.
            writing.set_quick_repair(true);
            let backlogs = {
                let mut tables = Tables {
                    records: writing.open_table(RECORDS)?,
                    mail: writing.open_table(MAIL)?,
                    backlogs: writing.open_table(BACKLOGS)?,
                    changed: HashMap::new(),
                };
                let changes: Vec<_> = changes.into_iter().collect();
                changes
                    .chunk_by(|left, right| are_neighbours(left, right))
                    .try_for_each(|run| tables.apply(run))?;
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

    /// Reads a page, and moves `fetch.after` past it. A damaged message is logged and passed over.
    pub fn read(&self, fetch: &mut Fetch) -> Result<(Vec<Message>, Option<u64>), Fault> {
        guarded(|| {
            let (mail, name) =
                (self.0.begin_read()?.open_table(MAIL)?, fetch.name.as_str().to_ascii_lowercase());
            let (mut messages, mut rest, mut bytes, mut reader) =
                (Vec::new(), None, 0, codec::reader());
            let mut after = fetch.after;
            for (lane, last) in after.iter_mut().enumerate().rev() {
                for entry in mail.range(
                    (name.as_str(), lane as u8, *last + 1)..=(name.as_str(), lane as u8, u64::MAX),
                )? {
                    let (key, value) = entry?;
                    let number = key.value().2;
                    if bytes >= fetch.bytes {
                        rest = Some(rest.map_or(number, |rest| number.min(rest)));
                        break;
                    }
                    (*last, bytes) = (number, bytes + value.value().2.len());
                    match open_letter(&mut reader, key.value(), value.value()) {
                        Ok(Letter { at, text, .. }) => messages.push(codec::revive(
                            text.set("delivery", ExprBuf::from(number).as_expr()),
                            at,
                        )),
                        Err(fault) => tracing::error!("{}", Printable(&fault.to_string())),
                    }
                }
            }
            fetch.after = after;
            Ok((messages, rest))
        })
    }

    pub fn each_letter(
        &self,
        mut take: impl FnMut(Letter<'_>) -> io::Result<()>,
    ) -> Result<io::Result<()>, Fault> {
        guarded(|| {
            let mut reader = codec::reader();
            for entry in self.0.begin_read()?.open_table(MAIL)?.iter()? {
                let (key, value) = entry?;
                if let Err(error) = take(open_letter(&mut reader, key.value(), value.value())?) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })
    }
}

fn are_neighbours(left: &Change, right: &Change) -> bool {
    let queue = |change: &'_ Change| match change {
        Change::Mail { agent, message, .. } => Some((agent.clone(), message.priority())),
        _ => None,
    };
    queue(left).is_some_and(|own| Some(own) == queue(right))
}

struct Tables<'t> {
    records: Table<'t, RecordKey<'static>, &'static str>,
    mail: Table<'t, MailKey<'static>, (u32, u64, &'static [u8])>,
    backlogs: Table<'t, &'static str, (u64, u64)>,
    changed: HashMap<Name, Backlog>,
}

impl Tables<'_> {
    /// Takes one change, or a run of mail that will lie side by side.
    fn apply(&mut self, run: &[&Change]) -> Result<(), Fault> {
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
                let lane = message.priority() as u8;
                // A cursor appends without searching the tree for each message.
                let mut end = self.mail.upper_bound_mut(Bound::Included((name, lane, u64::MAX)))?;
                for change in run {
                    let Change::Mail { number, message, .. } = change else { continue };
                    let text = message.performative().as_str().as_bytes();
                    let micros =
                        message.timestamp().since(Timestamp::UNIX_EPOCH).as_micros() as u64;
                    end.insert_before(
                        (name, lane, *number),
                        (crc32fast::hash(text), micros, text),
                    )?;
                    (backlog.count, backlog.bytes) =
                        (backlog.count + 1, backlog.bytes + text.len() as u64);
                }
                end.close()?;
            }
            Change::Confirm { number, .. } => {
                for lane in [Priority::Normal, Priority::High, Priority::Critical, Priority::Low] {
                    let Some(old) = self.mail.remove((name, lane as u8, *number))? else {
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

    fn finish(mut self) -> Result<HashMap<Name, Backlog>, Fault> {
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
