//! A store's folder: a line that gives its format and serves as its lock, and the database.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::database::{Database, Fault};
use super::{Error, FORMAT};
use crate::bus::Stored;

/// The version is outside the database, since a later one may be in a form that this cannot open.
const FORMAT_FILE: &str = "format";
const FORMAT_PREFIX: &str = "kqml store ";
const DATABASE_FILE: &str = "store.redb";
const DRAFT_FILE: &str = "store.redb.new";

/// A folder that nobody else is using.
pub(super) struct Folder {
    path: PathBuf,
    _lock: FileLock,
}

/// An exclusive lock on a file, which is released on drop.
///
/// Closing the file would not be enough. The lock belongs to the open file, and a child process
/// that another thread is starting shares that from `fork` until `exec`. redb releases its lock on
/// the database in the same explicit way.
struct FileLock(File);

impl FileLock {
    fn acquire(file: File) -> Result<Self, TryLockError> {
        file.try_lock()?;
        Ok(FileLock(file))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // If this fails, the lock is still released when the last copy of the file is closed.
        let _ = self.0.unlock();
    }
}

impl Folder {
    pub fn lock(path: &Path, may_create: bool) -> Result<Self, Error> {
        let failed = |error| Error::Io(path.into(), error);
        let damaged =
            |what: &str| Error::Damaged(path.into(), format!("the file `{FORMAT_FILE}` {what}"));
        let has_database = path.join(DATABASE_FILE).try_exists().map_err(failed)?;
        match (has_database, may_create) {
            (false, true) => create_private(path).map_err(failed)?,
            (false, false) if !path.join(FORMAT_FILE).exists() => {
                return Err(Error::Missing(path.into()));
            }
            _ => {}
        }
        let file = match OpenOptions::new()
            .read(true)
            .append(!has_database)
            .create(!has_database)
            .open(path.join(FORMAT_FILE))
        {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(damaged("is missing"));
            }
            opened => opened.map_err(failed)?,
        };
        let lock = FileLock::acquire(file).map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.into()),
            TryLockError::Error(error) => failed(error),
        })?;
        let mut file = &lock.0;
        let mut line = Vec::new();
        file.take(100).read_to_end(&mut line).map_err(failed)?;
        if line.is_empty() && !has_database {
            writeln!(file, "{FORMAT_PREFIX}{FORMAT}")
                .and_then(|()| file.sync_all())
                .map_err(failed)?;
        } else {
            let line = String::from_utf8_lossy(&line);
            match line.strip_prefix(FORMAT_PREFIX).and_then(|version| version.trim().parse().ok()) {
                Some(FORMAT) => {}
                Some(version) if version > FORMAT => {
                    return Err(Error::Newer(path.into(), version));
                }
                _ => return Err(damaged("gives no version")),
            }
        }
        // The working folder may change while the store is open.
        Ok(Folder { path: path.canonicalize().map_err(failed)?, _lock: lock })
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE_FILE)
    }

    pub fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Io(error) => Error::Io(self.path.clone(), error),
            Fault::Damage(what) => Error::Damaged(self.path.clone(), what),
        }
    }

    /// Begins a database that counts for nothing until it is adopted.
    pub fn draft(&self) -> Result<Database, Error> {
        self.discard_draft();
        Database::create(&self.path.join(DRAFT_FILE)).map_err(|fault| self.explain(fault))
    }

    pub fn discard_draft(&self) {
        // There is usually none.
        let _ = fs::remove_file(self.path.join(DRAFT_FILE));
    }

    pub fn adopt(&self, draft: Database) -> Result<(), Error> {
        draft.close().map_err(|fault| self.explain(fault))?;
        let renamed = fs::rename(self.path.join(DRAFT_FILE), self.database());
        let folders = self.path.ancestors().take(if cfg!(unix) { 2 } else { 0 });
        let synced = |folder: &Path| File::open(folder).map_or(Ok(()), |folder| folder.sync_all());
        renamed
            .and_then(|()| folders.into_iter().try_for_each(synced))
            .map_err(|error| self.explain(Fault::Io(error)))
    }

    /// Reads what is stored without writing anything. A folder with no database gets an empty one.
    pub fn load(&self) -> Result<Stored, Error> {
        if !self.database().exists() {
            self.adopt(self.draft()?)?;
        }
        let loaded =
            Database::inspect(&self.database(), false).and_then(|database| database.load());
        loaded.map_err(|fault| self.explain(fault))
    }
}

/// Mail is nobody else's to read.
fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
