//! Callbacks that see messages pass. They run with the lock released.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Bus;
use crate::filter::Filter;
use crate::message::Message;
use crate::router::{BusError, ChannelId};

const MAX_OBSERVERS: usize = 10_000;
/// How deep callbacks may send from within each other. Without a limit, a callback that answers its
/// own messages would overflow the stack.
const MAX_NESTING: u32 = 64;

thread_local! {
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

type Callback = Box<dyn Fn(&Message) + Send + Sync>;

/// Names a subscription or a handler, for [`Bus::unsubscribe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubscriptionId(u64);

pub(super) struct Observer {
    id: SubscriptionId,
    channel: Option<ChannelId>,
    filter: Filter,
    callback: Callback,
    /// Cleared on unsubscribing, which an earlier callback of the same send may have done.
    is_active: AtomicBool,
}

#[derive(Default)]
pub(super) struct Observers {
    all: Arc<Vec<Arc<Observer>>>,
    serial: u64,
}

/// The observers at the time of a send, and the channels that it passed.
pub(super) struct Watching(Arc<Vec<Arc<Observer>>>, [ChannelId; 2]);

impl Observers {
    pub fn remove(&mut self, id: SubscriptionId) -> Option<Arc<Observer>> {
        let at = self.all.iter().position(|observer| observer.id == id)?;
        let observer = Arc::make_mut(&mut self.all).remove(at);
        observer.is_active.store(false, Ordering::SeqCst);
        Some(observer)
    }

    pub fn count_on(&self, channel: ChannelId) -> usize {
        self.all.iter().filter(|observer| observer.channel == Some(channel)).count()
    }

    pub fn watching(&self, channel: ChannelId, message: &Message) -> Option<Watching> {
        (!self.all.is_empty())
            .then(|| Watching(self.all.clone(), [channel, channel.carrier(message)]))
    }
}

pub(super) fn check_nesting() -> Result<(), BusError> {
    if NESTING.get() < MAX_NESTING {
        return Ok(());
    }
    Err(BusError::Limit(format!(
        "callbacks have sent from within each other {MAX_NESTING} times over"
    )))
}

impl Bus {
    pub(super) fn observe(
        &self,
        channel: Option<ChannelId>,
        filter: Filter,
        callback: Callback,
    ) -> Result<SubscriptionId, BusError> {
        let observers = &mut self.lock().observers;
        if observers.all.len() >= MAX_OBSERVERS {
            return Err(BusError::Limit(format!(
                "a bus can have at most {MAX_OBSERVERS} callbacks"
            )));
        }
        observers.serial += 1;
        let id = SubscriptionId(observers.serial);
        let observer = Observer { id, channel, filter, callback, is_active: AtomicBool::new(true) };
        Arc::make_mut(&mut observers.all).push(Arc::new(observer));
        Ok(id)
    }

    pub(super) fn notify(&self, watching: Option<Watching>, message: &Message) {
        let Some(Watching(observers, channels)) = watching else { return };
        NESTING.set(NESTING.get() + 1);
        for observer in observers.iter() {
            let is_due = observer.channel.is_none_or(|channel| channels.contains(&channel))
                && observer.is_active.load(Ordering::SeqCst)
                && observer.filter.matches(message);
            if is_due && catch_unwind(AssertUnwindSafe(|| (observer.callback)(message))).is_err() {
                self.lock().router.count_failed_callback();
            }
        }
        NESTING.set(NESTING.get() - 1);
    }
}
