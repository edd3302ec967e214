//! The thread that writes to the store. It uses group commit: all changes that are made during one
//! commit form the next batch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use super::Error;
use super::database::{Database, DatabaseError, Edits, catch_panic};
use super::folder::Folder;
use crate::router::{Backlog, Change, CommitBatch, CommitResult, Fetch, LastReading, Page, Stored};
use crate::syntax::{Name, Printable};

/// The pause after a failed batch, so that a broken disk is not tried in a tight loop.
const FAILURE_PAUSE: Duration = Duration::from_millis(100);
/// How often unwritten record changes are retried while no new batch comes.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// The owner of a router. It gives the worker batches to commit, and is given their results.
pub(crate) trait BatchSource: Send + 'static {
    fn poll_batch(&self) -> Option<CommitBatch>;
    fn handle_commit(&self, result: CommitResult);
}

/// The salted SHA-256 digest that is stored in place of a token. It does not protect a token that
/// can be guessed.
#[cfg(feature = "net")]
pub(crate) fn digest(name: &str, token: &str) -> String {
    let salted = format!("kqml\0{}\0{token}", name.to_ascii_lowercase());
    let digest = ring::digest::digest(&ring::digest::SHA256, salted.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Wakes the worker thread when there is a batch, or when it has to stop.
#[derive(Default)]
struct Wakeup {
    thread: OnceLock<Thread>,
    is_stopping: AtomicBool,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        if let Some(thread) = self.thread.get() {
            thread.unpark();
        }
    }
}

/// A handle to the thread that commits. Dropping it commits the remaining changes and unlocks the
/// folder.
pub(crate) struct StoreWorker {
    wakeup: Arc<Wakeup>,
    thread: Option<JoinHandle<()>>,
}

impl StoreWorker {
    /// Opens or creates a store, and starts the thread. `restore` is given the stored contents, and
    /// may refuse them. It is also given a waker to call whenever there is a batch to commit.
    pub fn start(
        path: &Path,
        source: impl BatchSource,
        restore: impl FnOnce(Stored, &Waker) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let folder = Folder::lock(path, true)?;
        let wakeup = Arc::new(Wakeup::default());
        let stored = folder.load()?;
        let next_number = stored.next_number;
        restore(stored, &wakeup.clone().into())?;
        let database =
            Some(Database::open(&folder.database()).map_err(|error| folder.to_error(error))?);
        let mut disk = Disk::new(database, Some(folder), next_number);
        let thread_wakeup = wakeup.clone();
        let thread = thread::Builder::new().name("kqml-store".into()).spawn(move || {
            thread_wakeup.thread.get_or_init(thread::current);
            disk.serve(&source, &thread_wakeup.is_stopping);
        });
        Ok(StoreWorker {
            wakeup,
            thread: Some(thread.map_err(|error| Error::Io(path.into(), error))?),
        })
    }
}

impl Drop for StoreWorker {
    fn drop(&mut self) {
        self.wakeup.is_stopping.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

/// A store that lasts only as long as the returned future, which does its commits. It needs no thread,
/// so a paused clock does not run on while it works. `restore` is as for [`StoreWorker::start`].
#[cfg(feature = "net")]
pub(crate) fn in_memory<S: BatchSource, R: FnOnce(Stored, &Waker) -> Result<(), Error>>(
    source: S,
    restore: R,
) -> Result<impl Future<Output = ()> + use<S, R>, Error> {
    struct Bell(tokio::sync::Notify);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            self.0.notify_one();
        }
    }
    let failed = |error: DatabaseError| Error::NotStored(error.to_string());
    let (database, bell) =
        (Database::in_memory().map_err(failed)?, Arc::new(Bell(Default::default())));
    let stored = database.load().map_err(failed)?;
    let mut disk = Disk::new(Some(database), None, stored.next_number);
    restore(stored, &bell.clone().into())?;
    Ok(async move {
        loop {
            while let Some(batch) = source.poll_batch() {
                source.handle_commit(disk.run_batch(batch));
            }
            bell.0.notified().await;
        }
    })
}

/// The state that the worker thread owns.
struct Disk {
    /// The open database. It is `None` after a failure, and is reopened at its next use.
    database: Option<Database>,
    /// A store in memory has none.
    folder: Option<Folder>,
    /// The record changes that are not yet on disk. They have taken effect in memory, so they are
    /// retried until they are written. So are the removals of the `forgotten` agents.
    edits: Edits,
    forgotten: HashSet<Name>,
    next_number: u64,
    is_failing: bool,
}

impl Disk {
    fn new(database: Option<Database>, folder: Option<Folder>, next_number: u64) -> Self {
        let (edits, forgotten) = (Edits::new(), HashSet::new());
        Disk { database, folder, edits, forgotten, next_number, is_failing: false }
    }

    fn serve(&mut self, source: &impl BatchSource, is_stopping: &AtomicBool) {
        loop {
            let is_last = is_stopping.load(SeqCst);
            match source.poll_batch() {
                Some(batch) => source.handle_commit(self.run_batch(batch)),
                None if self.edits.is_empty() && !is_last => thread::park(),
                None => {
                    if self.commit(&[]).is_err() && !is_last {
                        thread::park_timeout(RETRY_INTERVAL);
                    }
                }
            }
            if is_last {
                return;
            }
        }
    }

    fn run_batch(
        &mut self,
        CommitBatch { changes, fetches, next_number }: CommitBatch,
    ) -> CommitResult {
        self.next_number = next_number;
        let mut reading = LastReading::of(&changes);
        while let Some(fetch) = reading.poll_fetch() {
            reading.handle_page(self.read(fetch));
        }
        let unconfirmed = reading.finish();
        let was_failing = self.is_failing;
        let outcome = if changes.is_empty() { Ok(HashMap::new()) } else { self.commit(&changes) };
        let confirmed = if outcome.is_err() { self.commit_confirmations(&changes) } else { None };
        let must_pause = self.database.is_none();
        if was_failing || outcome.is_err() {
            self.release_room();
        }
        let pages: Vec<_> = fetches.into_iter().map(|fetch| self.read(fetch)).collect();
        if must_pause || self.database.is_none() {
            thread::sleep(FAILURE_PAUSE);
        }
        CommitResult {
            changes,
            outcome: outcome.map_err(|error| error.to_string()),
            refused: BTreeMap::new(),
            deliveries: BTreeMap::new(),
            confirmed,
            pages,
            unconfirmed,
        }
    }

    /// Runs `act` on the database, which is reopened first if need be. A failure closes the
    /// database.
    fn with_database<T>(
        &mut self,
        act: impl FnOnce(&Database, &Edits) -> Result<T, DatabaseError>,
    ) -> Result<T, DatabaseError> {
        let database = match (self.database.take(), &self.folder) {
            (Some(database), _) => Ok(database),
            (None, Some(folder)) => Database::open(&folder.database()),
            (None, None) => Err(DatabaseError::Damage("what it held in memory is lost".into())),
        };
        let outcome = database
            .and_then(|database| catch_panic(|| Ok((act(&database, &self.edits)?, database))));
        let outcome = outcome.map(|(result, database)| {
            self.database = Some(database);
            result
        });
        if let Err(error) = &outcome
            && !std::mem::replace(&mut self.is_failing, true)
        {
            tracing::error!("the store is failing: {}", Printable(&error.to_string()));
        }
        outcome
    }

    fn commit(&mut self, changes: &[Change]) -> Result<HashMap<Name, Backlog>, DatabaseError> {
        let overdue: Vec<_> = self.forgotten.iter().cloned().map(Change::Forget).collect();
        for change in changes {
            match change {
                // Records are read only when a store is opened, which one in memory never is again.
                Change::Put(_) | Change::Remove(_) if self.folder.is_none() => {}
                Change::Put(record) => _ = self.edits.insert(record.key(), Some(record.clone())),
                // A record that was added and removed before any commit needs no write. Otherwise
                // removals would pile up for as long as the disk is failing.
                Change::Remove(key) if key.is_used_once() && self.edits.contains_key(key) => {
                    _ = self.edits.remove(key)
                }
                Change::Remove(key) => _ = self.edits.insert(key.clone(), None),
                Change::Forget(agent) => _ = self.forgotten.insert(agent.clone()),
                Change::Mail { .. } | Change::Confirm { .. } => {}
            }
        }
        let next_number = self.next_number;
        let backlogs = self.with_database(|database, edits| {
            database.commit(overdue.iter().chain(changes), edits, next_number)
        })?;

        self.edits.clear();
        self.forgotten.clear();
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("the store works again");
        }
        Ok(backlogs)
    }

    /// Commits only the confirmations of a batch that has failed. They need next to no room, and they
    /// are what frees it on a full disk.
    fn commit_confirmations(&mut self, changes: &[Change]) -> Option<HashMap<Name, Backlog>> {
        let confirmations =
            || changes.iter().filter(|change| matches!(change, Change::Confirm { .. }));
        confirmations().next()?;
        let next_number = self.next_number;
        self.with_database(|database, _| {
            database.commit(confirmations(), &Edits::new(), next_number)
        })
        .ok()
    }

    /// redb reuses the room that a commit frees only after one more commit, since another process may
    /// be reading it. On a full disk, only an empty commit can be that one.
    fn release_room(&mut self) {
        let next_number = self.next_number;
        let _ = self.with_database(|database, _| database.commit(&[], &Edits::new(), next_number));
    }

    fn read(&mut self, mut fetch: Fetch) -> Page {
        match self.with_database(|database, _| database.read(&mut fetch)) {
            Ok((messages, rest)) => Page { fetch, messages, rest },
            Err(_) => Page::failed(fetch),
        }
    }
}
