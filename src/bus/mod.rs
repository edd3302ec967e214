//! The router behind a lock, with waiting and callbacks, for threads in one process.

mod agent;
mod asking;
mod channel;
mod observers;
mod state;
#[cfg(feature = "store")]
mod storage;

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use agent::AgentHandle;
pub use asking::{Deadline, Round};
pub use channel::{ChannelHandle, ChannelInfo};
pub use observers::SubscriptionId;

pub use crate::conversation::Failure;
#[cfg(feature = "store")]
pub use crate::router::Retention;
pub use crate::router::{
    AskError, BreakerSettings, BusError, Channel, Counts, DataRef, Order, Recipient, Settings,
    Stats, Why,
};

use crate::conversation::declared::Declarations;
use crate::filter::Filter;
use crate::message::{Level, Message, MessageType, Timestamp};
use crate::router::{AgentId, ChannelId, OnViolation, Selection};
use state::{Awaited, State};

/// The time of day, counted on a clock that never jumps.
#[derive(Clone, Copy, Debug)]
struct Clock(Timestamp, Instant);

impl Clock {
    pub fn start() -> Self {
        Clock(Timestamp::now(), Instant::now())
    }

    pub fn now(&self) -> Timestamp {
        self.0 + self.1.elapsed()
    }
}

/// A message bus for threads in one process. It needs no async runtime, and a clone is another
/// handle on the same bus.
///
/// ```
/// use std::{thread, time::Duration};
/// use kqml::{Bus, Draft, Level};
///
/// let bus = Bus::new();
/// let (buyer, shop) = (bus.join("buyer", Level::Tactical)?, bus.join("shop", Level::Operational)?);
/// let serving = thread::spawn(move || {
///     let question = shop.receive_within(Duration::from_secs(5)).unwrap();
///     shop.send(question.response().with("price", 120))
/// });
/// let question = Draft::request("price", "What does it cost?", "jet").to("shop");
/// let answer = buyer.ask(question, Duration::from_secs(5))?;
/// assert_eq!(answer.content()["price"], 120);
/// # serving.join().unwrap()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Bus(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    clock: Clock,
}

impl Default for Bus {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Bus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bus").finish_non_exhaustive()
    }
}

impl Bus {
    /// A bus with the five channels and the default limits.
    pub fn new() -> Self {
        Self::with_settings(Settings::default())
    }

    /// A bus with these limits.
    pub fn with_settings(settings: Settings) -> Self {
        Bus(Arc::new(Shared { state: Mutex::new(State::new(settings)), clock: Clock::start() }))
    }

    /// Takes the lock. Only a user's own channel or policy can panic while it is held, which leaves
    /// the bus usable, so poisoning is ignored.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change, and waits if that has to be stored and the store is far behind.
    fn change<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let before = state.router.persistence().journal().bytes();
        let result = act(&mut state);
        if state.router.persistence().journal().bytes() > before {
            while state.router.persistence().journal().is_full() {
                state = self.sleep(state, Awaited::Store, Duration::MAX);
            }
        }
        result
    }

    /// Takes a name until the handle is dropped. Any mail that was waiting for it is kept.
    pub fn join(&self, name: &str, level: Level) -> Result<AgentHandle, BusError> {
        let id = self.lock().join(name, level)?;
        Ok(AgentHandle::new(self.clone(), id, name.into(), level))
    }

    /// Routes a message and delivers it.
    ///
    /// An `ask-all` or `stream-all` with `:reply-with` and no `:receiver` opens a round, as it does
    /// on a facilitator. The answers come to its sender as mail, and then one `eos` that lists who
    /// answered, declined and failed. The deadline is its `:timeout`, or else 30 s.
    pub fn send(&self, message: impl Into<Message>) -> Result<(), BusError> {
        self.send_on(None, &message.into())
    }

    fn send_on(&self, channel: Option<ChannelId>, message: &Message) -> Result<(), BusError> {
        observers::check_nesting()?;
        let (sent, watching) = self.change(|state| state.send(message, channel, &self.0.clock));
        self.notify(watching, message);
        sent
    }

    /// One channel, by name: `local`, `hierarchical`, `collaboration`, `data`, `pubsub` or your own.
    pub fn channel(&self, name: &str) -> Option<ChannelHandle> {
        let id = self.lock().router.channels().find(name)?;
        Some(ChannelHandle::new(self.clone(), id))
    }

    /// Adds a channel of your own. Messages and rules can then name it.
    pub fn add_channel(&self, name: &str, channel: impl Channel + 'static) -> Result<(), BusError> {
        self.lock().router.add_channel(name, Box::new(channel))
    }

    /// Routes the messages that pass `filter` to `channel`. Earlier rules come first.
    pub fn add_rule(&self, filter: Filter, channel: &str) -> Result<(), BusError> {
        self.lock().router.add_rule(filter, channel)
    }

    /// Holds what starts from now on to these ontologies and protocols, in place of any others. A
    /// send that breaks one fails with [`BusError::Violation`].
    pub fn set_declarations(&self, declarations: Declarations) {
        self.lock().router.set_declarations(declarations, OnViolation::Refuse);
    }

    /// Replaces the rule that commands do not go up, on every channel. `may_send` gets a
    /// message and its recipient's level. It runs while the bus is locked, and must not call it.
    pub fn set_authority(&self, may_send: impl Fn(&Message, Level) -> bool + Send + 'static) {
        self.lock().router.channels_mut().0.hierarchical.policy = Some(Box::new(may_send));
    }

    /// Calls `handler` during each send of a message of this type, on any channel.
    pub fn on(
        &self,
        kind: MessageType,
        handler: impl Fn(&Message) + Send + Sync + 'static,
    ) -> Result<SubscriptionId, BusError> {
        let of_kind = move |message: &Message| {
            if message.kind() == kind {
                handler(message);
            }
        };
        self.observe(None, Filter::any(), Box::new(of_kind))
    }

    /// Ends a subscription or removes a handler. Returns whether it existed.
    pub fn unsubscribe(&self, id: SubscriptionId) -> bool {
        // The callback may own a handle on this bus, so it is dropped after the lock.
        let removed = self.lock().observers.remove(id);
        removed.is_some()
    }

    /// The counts so far.
    pub fn stats(&self) -> Stats {
        self.lock().router.stats().clone()
    }

    /// The last 100 publications on a topic that are still alive, oldest first.
    pub fn topic_history(&self, topic: &str) -> Vec<Message> {
        self.lock().router.channels().pubsub.history(topic, self.0.clock.now())
    }

    /// Sets how long a topic's publications stay in its history.
    pub fn set_time_to_live(&self, topic: &str, lifetime: Duration) -> Result<(), BusError> {
        self.lock().router.channels_mut().0.pubsub.set_time_to_live(topic, lifetime)
    }

    /// Stores a new version of the value `id` on the data channel. The last 100 are kept.
    pub fn store(&self, id: &str, value: impl Into<Value>) -> Result<DataRef, BusError> {
        let value = value.into();
        self.change(|state| {
            let (channels, journal) = state.router.channels_mut();
            channels.data.store(id, value, journal)
        })
    }

    /// The newest version of the value `id`.
    pub fn latest(&self, id: &str) -> Option<DataRef> {
        self.lock().router.channels().data.latest(id)
    }

    /// One version of a stored value.
    pub fn fetch(&self, version: &DataRef) -> Option<Value> {
        self.lock().router.channels().data.fetch(version).cloned()
    }

    /// Sleeps until `awaited` may have happened, or for `longest`.
    fn sleep<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        awaited: Awaited,
        longest: Duration,
    ) -> MutexGuard<'a, State> {
        let signal = Arc::new(Condvar::new());
        state.sleepers.push((awaited, signal.clone()));
        let (mut state, _) =
            signal.wait_timeout(state, longest).unwrap_or_else(PoisonError::into_inner);
        state.sleepers.retain(|(_, other)| !Arc::ptr_eq(other, &signal));
        state
    }

    fn receive(
        &self,
        reader: impl Fn(&mut State) -> Option<AgentId>,
        selection: Selection<'_>,
        wait: Duration,
    ) -> Option<Message> {
        let mut state = self.lock();
        let mut started = None;
        loop {
            let agent = reader(&mut state)?;
            let until_deadline = state.keep_time(&self.0.clock);
            let message = state.router.receive(agent, selection);
            if message.is_some() || wait.is_zero() {
                return message;
            }
            let left = wait.checked_sub(started.get_or_insert_with(Instant::now).elapsed())?;
            let mailbox = state.router.members().mailbox(agent)?;
            state.router.mail_mut().watch(mailbox);
            state = self.sleep(state, Awaited::Mail(agent), left.min(until_deadline));
        }
    }
}
