//! An in-process bus on a store.

use std::ops::Deref;
use std::path::Path;

use super::{Error, Keeper, Owner, Retention};
use crate::bus::{AgentHandle, Bus, CommitBatch, CommitResult, Settings};
use crate::message::{Level, Message, Slot};

/// A [`Bus`] whose data channel, stored values, topic history, conversations and durable mailboxes
/// are kept in a folder, which `kqml serve --data` can open too, though not at the same time.
///
/// Dropping it writes what is left and frees the folder. Handles that outlive it keep nothing.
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
    keeper: Option<Keeper>,
}

impl Owner for Bus {
    fn poll_batch(&self) -> Option<CommitBatch> {
        Bus::poll_batch(self)
    }

    fn handle_commit(&self, done: CommitResult) {
        Bus::handle_commit(self, done);
    }
}

impl DurableBus {
    /// Opens the store in `folder`, or makes one, with the default limits.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(folder, Settings::default(), Retention::default())
    }

    /// The same, with these limits.
    pub fn open_with(
        folder: impl AsRef<Path>,
        settings: Settings,
        retention: Retention,
    ) -> Result<Self, Error> {
        let bus = Bus::with_settings(settings);
        let keeper = Keeper::start(folder.as_ref(), bus.clone(), |stored, store| {
            Ok(bus.keep_in_store(stored, retention, store)?)
        })?;
        Ok(DurableBus { bus, keeper: Some(keeper) })
    }

    /// Takes a name whose mail is stored until it is confirmed. What is unconfirmed comes again,
    /// a page at a time, so a filter sees only the front of a long backlog.
    pub fn join_durably(&self, name: &str, level: Level) -> Result<AgentHandle, Error> {
        Ok(self.synced(|| self.bus.join_durably(name, level))??)
    }

    /// Says that a durable agent has finished with a message. For any other it does nothing.
    pub fn confirm(&self, agent: &AgentHandle, message: &Message) {
        let number = message.indexed().text(Slot::Delivery).and_then(|number| number.parse().ok());
        number.into_iter().for_each(|number| agent.confirm(number));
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
        self.keeper = None;
        self.bus.leave_store();
    }
}
