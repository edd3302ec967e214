//! An in-process bus that keeps its mail and data in a store.

use std::ops::Deref;
use std::path::Path;

use super::{BatchSource, Error, Retention, StoreWorker};
use crate::bus::{AgentHandle, Bus};
use crate::message::{Level, Message, Slot};
use crate::router::{CommitBatch, CommitResult, Settings};

/// A [`Bus`] whose data channel, stored values, topic history, conversations and durable mailboxes
/// are kept in a folder, which `kqml serve --data` can open too, though not at the same time.
///
/// Dropping it writes the remaining changes and unlocks the folder. Handles that outlive it still
/// work, but their changes are no longer stored.
///
/// ```
/// use kqml::store::DurableBus;
/// use kqml::{Draft, Level};
///
/// # let folder = tempfile::tempdir()?;
/// let bus = DurableBus::open(&folder)?;
/// drop(bus.join_durably("clerk", Level::Operational)?);
/// bus.synced(|| bus.send(Draft::information("order", 7).to("clerk")))??;
/// drop(bus);
///
/// let bus = DurableBus::open(&folder)?;
/// let clerk = bus.join_durably("clerk", Level::Operational)?;
/// let order = clerk.receive().unwrap();
/// assert_eq!(order.content()["data"], 7);
/// bus.confirm(&clerk, &order);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DurableBus {
    bus: Bus,
    worker: Option<StoreWorker>,
}

impl BatchSource for Bus {
    fn poll_batch(&self) -> Option<CommitBatch> {
        Bus::poll_batch(self)
    }

    fn handle_commit(&self, result: CommitResult) {
        Bus::handle_commit(self, result);
    }
}

impl DurableBus {
    /// Opens the store in `folder`, or makes one, with the default limits.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(folder, Settings::default(), Retention::default())
    }

    /// Opens the store in `folder`, or makes one, with these limits.
    pub fn open_with(
        folder: impl AsRef<Path>,
        settings: Settings,
        retention: Retention,
    ) -> Result<Self, Error> {
        let bus = Bus::with_settings(settings);
        let worker = StoreWorker::start(folder.as_ref(), bus.clone(), |stored, store| {
            Ok(bus.keep_in_store(stored, retention, store)?)
        })?;
        Ok(DurableBus { bus, worker: Some(worker) })
    }

    /// Joins under a name whose mail is stored until it is confirmed. Unconfirmed mail is delivered
    /// again. It is loaded a page at a time, so a filter sees only the front of a long backlog.
    pub fn join_durably(&self, name: &str, level: Level) -> Result<AgentHandle, Error> {
        Ok(self.synced(|| self.bus.join_durably(name, level))??)
    }

    /// Confirms that a durable agent has finished with a message. Does nothing if the agent is not
    /// durable.
    pub fn confirm(&self, agent: &AgentHandle, message: &Message) {
        let number = message.indexed().text(Slot::Delivery).and_then(|number| number.parse().ok());
        if let Some(number) = number {
            agent.confirm(number);
        }
    }

    /// Gives up a durable name, and deletes its mail.
    pub fn unregister(&self, agent: AgentHandle) -> Result<(), Error> {
        self.synced(|| agent.stop_being_durable())
    }

    /// Runs `act`, and waits until all that it changed is synced to disk. After an error, some of
    /// that may be stored and some not.
    pub fn synced<T>(&self, act: impl FnOnce() -> T) -> Result<T, Error> {
        self.bus.synced(act).map_err(Error::NotStored)
    }
}

impl Deref for DurableBus {
    type Target = Bus;

    fn deref(&self) -> &Bus {
        &self.bus
    }
}

impl std::fmt::Debug for DurableBus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DurableBus").finish_non_exhaustive()
    }
}

impl Drop for DurableBus {
    fn drop(&mut self) {
        self.worker = None;
        self.bus.leave_store();
    }
}
