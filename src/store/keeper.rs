//! The thread that commits. Whatever changes during one commit makes up the next.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use super::Error;
use super::database::{Database, Edits, Fault, guarded};
use super::folder::Folder;
use crate::bus::{Backlog, Change, CommitBatch, CommitResult, Fetch, Page, Stored};
use crate::syntax::{Name, Printable};

/// The wait after a failure, so that a broken disk is not hammered.
const REST: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

/// Whoever has the router.
pub(crate) trait Owner: Send + 'static {
    fn poll_batch(&self) -> Option<CommitBatch>;
    fn handle_commit(&self, done: CommitResult);
}

/// What is stored of a token. It is no defence for a token that can be guessed.
#[cfg(feature = "net")]
pub(crate) fn digest(name: &str, token: &str) -> String {
    let salted = format!("kqml\0{}\0{token}", name.to_ascii_lowercase());
    let digest = ring::digest::digest(&ring::digest::SHA256, salted.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[derive(Default)]
struct Bell {
    thread: OnceLock<Thread>,
    is_stopping: AtomicBool,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}

/// Dropping it commits what is left, and frees the folder.
pub(crate) struct Keeper {
    bell: Arc<Bell>,
    thread: Option<JoinHandle<()>>,
}

impl Keeper {
    /// Opens or makes a store. `restore` takes over its contents, and may refuse them.
    pub fn start(
        path: &Path,
        owner: impl Owner,
        restore: impl FnOnce(Stored, &Waker) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let (folder, bell) = (Folder::lock(path, true)?, Arc::new(Bell::default()));
        let stored = folder.load()?;
        let next_number = stored.next_number;
        restore(stored, &bell.clone().into())?;
        let database =
            Some(Database::open(&folder.database()).map_err(|fault| folder.explain(fault))?);
        let mut disk = Disk {
            database,
            folder,
            edits: Edits::new(),
            forgotten: HashSet::new(),
            next_number,
            is_failing: false,
        };
        let own_bell = bell.clone();
        let thread = thread::Builder::new().name("kqml-store".into()).spawn(move || {
            own_bell.thread.get_or_init(thread::current);
            disk.serve(&owner, &own_bell.is_stopping);
        });
        Ok(Keeper { bell, thread: Some(thread.map_err(|error| Error::Io(path.into(), error))?) })
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.bell.is_stopping.store(true, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

struct Disk {
    /// After a failure it has to be opened again.
    database: Option<Database>,
    folder: Folder,
    /// These have happened in memory, so they are tried until the disk has them too.
    edits: Edits,
    forgotten: HashSet<Name>,
    next_number: u64,
    is_failing: bool,
}

impl Disk {
    fn serve(&mut self, owner: &impl Owner, is_stopping: &AtomicBool) {
        loop {
            let is_last = is_stopping.load(SeqCst);
            match owner.poll_batch() {
                Some(work) => owner.handle_commit(self.carry_out(work)),
                None if self.edits.is_empty() && !is_last => thread::park(),
                None => {
                    if self.commit(&[]).is_err() && !is_last {
                        thread::park_timeout(RETRY);
                    }
                }
            }
            if is_last {
                return;
            }
        }
    }

    fn carry_out(
        &mut self,
        CommitBatch { changes, fetches, next_number }: CommitBatch,
    ) -> CommitResult {
        self.next_number = next_number;
        let outcome = if changes.is_empty() { Ok(HashMap::new()) } else { self.commit(&changes) };
        let pages: Vec<_> = fetches.into_iter().map(|fetch| self.read(fetch)).collect();
        if self.database.is_none() {
            thread::sleep(REST);
        }
        CommitResult {
            changes,
            outcome: outcome.map_err(|fault| fault.to_string()),
            refused: BTreeMap::new(),
            pages,
        }
    }

    fn with_database<T>(
        &mut self,
        act: impl FnOnce(&Database, &Edits) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let database =
            self.database.take().map_or_else(|| Database::open(&self.folder.database()), Ok);
        let outcome =
            database.and_then(|database| guarded(|| Ok((act(&database, &self.edits)?, database))));
        let outcome = outcome.map(|(result, database)| {
            self.database = Some(database);
            result
        });
        if let Err(fault) = &outcome
            && !std::mem::replace(&mut self.is_failing, true)
        {
            tracing::error!("the store is failing: {}", Printable(&fault.to_string()));
        }
        outcome
    }

    fn commit(&mut self, changes: &[Change]) -> Result<HashMap<Name, Backlog>, Fault> {
        let overdue: Vec<_> = self.forgotten.iter().cloned().map(Change::Forget).collect();
        for change in changes {
            match change {
                Change::Put(record) => _ = self.edits.insert(record.key(), Some(record.clone())),
                // Without this, a disk that fails for long would leave removals piling up.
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

    /// A page that cannot be read comes back empty, and is asked for again.
    fn read(&mut self, mut fetch: Fetch) -> Page {
        let (messages, rest) = self
            .with_database(|database, _| database.read(&mut fetch))
            .unwrap_or((Vec::new(), Some(0)));
        Page { fetch, messages, rest }
    }
}
