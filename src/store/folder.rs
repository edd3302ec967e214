//! A store's folder. It holds the database, and a file that states the format and serves as the
//! lock.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::database::{Database, DatabaseError};
use super::{Error, FORMAT};
use crate::router::Stored;

/// The file that states the format's version. It is outside the database, because this release may
/// be unable to open a later release's database at all.
const FORMAT_FILE: &str = "format";
const DATABASE_FILE: &str = "store.redb";
const DRAFT_FILE: &str = "store.redb.new";

/// Whose data a folder holds.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    /// What comes before the version in the format file.
    prefix: &'static str,
    owner: &'static str,
}

const FACILITATOR: Kind = Kind { prefix: "kqml store ", owner: "a facilitator" };
pub(super) const KNOWLEDGE_BASE: Kind = Kind { prefix: "kqml base ", owner: "a knowledge base" };

/// A store's folder. Nobody else can lock it for as long as this value holds its lock.
pub(super) struct Folder {
    path: PathBuf,
    _lock: Option<FileLock>,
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
    /// Locks the folder of a facilitator's store.
    pub fn lock(path: &Path, may_create: bool) -> Result<Self, Error> {
        Self::lock_as(FACILITATOR, path, may_create)
    }

    pub fn lock_as(kind: Kind, path: &Path, may_create: bool) -> Result<Self, Error> {
        let failed = |error| Error::Io(path.into(), error);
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
                return Err(bad_format_file(path, "is missing"));
            }
            opened => opened.map_err(failed)?,
        };
        let lock = FileLock::acquire(file).map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.into()),
            TryLockError::Error(error) => failed(error),
        })?;
        let mut file = &lock.0;
        if !has_database && file.metadata().map_err(failed)?.len() == 0 {
            writeln!(file, "{}{FORMAT}", kind.prefix)
                .and_then(|()| file.sync_all())
                .map_err(failed)?;
        } else {
            check_format(kind, path, file)?;
        }
        // The path is made absolute, because the working directory may change while the store is
        // open.
        Ok(Folder { path: path.canonicalize().map_err(failed)?, _lock: Some(lock) })
    }

    /// The folder of a facilitator's store that another process has locked. It is only to be read.
    pub fn visit(path: &Path) -> Result<Self, Error> {
        let failed = |error| Error::Io(path.into(), error);
        check_format(FACILITATOR, path, &File::open(path.join(FORMAT_FILE)).map_err(failed)?)?;
        Ok(Folder { path: path.canonicalize().map_err(failed)?, _lock: None })
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE_FILE)
    }

    /// Turns a database error into a public one that names this folder.
    pub fn to_error(&self, error: DatabaseError) -> Error {
        match error {
            DatabaseError::Io(error) => Error::Io(self.path.clone(), error),
            DatabaseError::Damage(what) => Error::Damaged(self.path.clone(), what),
        }
    }

    /// Creates a database under a temporary name. It is not the store's until
    /// [`adopt`](Self::adopt) renames it.
    pub fn draft(&self) -> Result<Database, Error> {
        self.discard_draft();
        Database::create(&self.path.join(DRAFT_FILE)).map_err(|error| self.to_error(error))
    }

    pub fn discard_draft(&self) {
        // The error is ignored, because there is usually no draft to remove.
        let _ = fs::remove_file(self.path.join(DRAFT_FILE));
    }

    /// Makes `draft` the store's database by an atomic rename, and syncs the folder and its parent.
    pub fn adopt(&self, draft: Database) -> Result<(), Error> {
        draft.close().map_err(|error| self.to_error(error))?;
        let failed = |error| self.to_error(DatabaseError::Io(error));
        fs::rename(self.path.join(DRAFT_FILE), self.database()).map_err(failed)?;
        if cfg!(unix) {
            for folder in self.path.ancestors().take(2) {
                // A parent that this user may not open cannot be synced.
                if let Ok(folder) = File::open(folder) {
                    folder.sync_all().map_err(failed)?;
                }
            }
        }
        Ok(())
    }

    /// Loads the stored records without changing the database. If the folder has no database, an
    /// empty one is created first.
    pub fn load(&self) -> Result<Stored, Error> {
        if !self.database().exists() {
            self.adopt(self.draft()?)?;
        }
        let loaded =
            Database::inspect(&self.database(), false).and_then(|database| database.load());
        loaded.map_err(|error| self.to_error(error))
    }
}

fn bad_format_file(folder: &Path, what: &str) -> Error {
    Error::Damaged(folder.into(), format!("the file `{FORMAT_FILE}` {what}"))
}

/// Checks that a folder's format file is of this `kind`, and has a version that this release reads.
fn check_format(kind: Kind, folder: &Path, file: &File) -> Result<(), Error> {
    let mut line = Vec::new();
    file.take(100).read_to_end(&mut line).map_err(|error| Error::Io(folder.into(), error))?;
    let line = String::from_utf8_lossy(&line);
    for other in [FACILITATOR, KNOWLEDGE_BASE] {
        if other.prefix != kind.prefix && line.starts_with(other.prefix) {
            return Err(Error::OtherKind(folder.into(), other.owner));
        }
    }
    match line.strip_prefix(kind.prefix).and_then(|version| version.trim().parse().ok()) {
        Some(FORMAT) => Ok(()),
        Some(version) if version > FORMAT => Err(Error::Newer(folder.into(), version)),
        _ => Err(bad_format_file(folder, "gives no version")),
    }
}

/// Creates a folder that only its owner can read, since it will hold private mail.
fn create_private(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
