//! The one facilitator that all connections share.
//!
//! A connection parses outside the lock and hands over a whole batch at a time, so the lock is
//! taken once for each read from a socket, and never held across a wait.

mod input;
mod link;
mod pauses;
mod turn;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::available_parallelism;

use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use input::Input;
pub(crate) use link::Link;
use pauses::Pauses;
#[cfg(feature = "cluster")]
pub(crate) use turn::Turn;

use super::log::Log;
use super::options::Options;
use super::task_group::TaskGroup;
use crate::facilitator::{ConnectionId, Effect, Facilitator, Peer};
use crate::message::{Message, Timestamp};
use crate::net::lock;
use crate::router::{MailboxId, Table};
use crate::syntax::{Printable, shorten};

/// The result of a control request. The error's text goes to whoever sent the request.
pub(super) type ControlResult = Result<(), Box<dyn std::error::Error>>;

/// The work that the hub hands back to the rest of the server.
pub(super) struct Callbacks {
    /// Starts delivering a connection's mail to an agent that listens on a port of its own.
    pub dial: fn(Link),
    /// Executes an `exit`, `chdir` or `start-module` request. It runs without the hub's lock.
    pub control: fn(&Arc<Hub>, ConnectionId, &Message) -> ControlResult,
}

/// How the hub wakes one connection's tasks.
#[derive(Default)]
struct Signals {
    mail: Notify,
    resume: Notify,
    /// Set when the connection should close: it is no longer read, and its output ends after the
    /// mail that is waiting.
    is_closing: AtomicBool,
    closing: Notify,
}

impl Signals {
    fn close(&self) {
        self.is_closing.store(true, SeqCst);
        self.mail.notify_one();
        self.resume.notify_one();
        self.closing.notify_one();
    }
}

/// The state behind the hub's lock.
struct Core {
    facilitator: Facilitator,
    signals: Table<MailboxId, Arc<Signals>>,
    paused: Pauses,
    /// Control requests that were admitted late, once their sender's name had been claimed. Each
    /// waits here for its connection's task, which obeys it with the lock released.
    controls: Vec<(ConnectionId, Message)>,
    /// When `run_timers` will next wake.
    alarm: Option<Timestamp>,
    log: Option<Log>,
    is_stopping: bool,
}

impl Core {
    fn resume(&self, paused: impl Iterator<Item = ConnectionId>) {
        for signals in paused.filter_map(|id| self.signals.get(id.0)) {
            signals.resume.notify_one();
        }
    }
}

pub(crate) struct Hub {
    core: Mutex<Core>,
    /// When it started, by the calendar and by tokio's clock.
    started: (Timestamp, Instant),
    me: Weak<Hub>,
    pub address: SocketAddr,
    pub options: Options,
    callbacks: Callbacks,
    /// The tasks that supervise the programs which `start-module` has launched.
    pub(super) modules: TaskGroup,
    /// Other tasks that shutdown waits for, such as the one that gives up a node's lease.
    pub services: TaskGroup,
    /// The tasks that serve sockets. Each outlives its link until the peer has closed its own end.
    pub(super) sockets: TaskTracker,
    /// The exit status, once the operator has asked for `exit`.
    pub(super) exit: watch::Sender<Option<u8>>,
    /// Limits the threads that parse ahead: one for each core, or none if there is only one.
    pub(super) spare_threads: Semaphore,
    /// Lets one large message be parsed at a time, since that takes several times its size in memory.
    pub(super) large_parse: Semaphore,
    /// Cancelled when the server is dropped, which aborts the tasks of `spawn`.
    stopped: CancellationToken,
    earlier_deadline: Notify,
    last_link_gone: Notify,
    #[cfg(feature = "web")]
    sighted: Notify,
}

impl Hub {
    pub(super) fn new(
        address: SocketAddr,
        options: Options,
        log: Option<Log>,
        callbacks: Callbacks,
    ) -> Arc<Self> {
        let core = Core {
            facilitator: Facilitator::new(options.facilitator.clone()),
            signals: Table::default(),
            paused: Pauses::default(),
            controls: Vec::new(),
            alarm: None,
            log,
            is_stopping: false,
        };
        let cores = available_parallelism().map_or(1, usize::from);
        Arc::new_cyclic(|me| Hub {
            me: me.clone(),
            address,
            callbacks,
            modules: TaskGroup::default(),
            services: TaskGroup::default(),
            sockets: TaskTracker::new(),
            core: Mutex::new(core),
            started: (Timestamp::now(), Instant::now()),
            options,
            exit: watch::Sender::new(None),
            spare_threads: Semaphore::new(if cores > 1 { cores } else { 0 }),
            large_parse: Semaphore::new(1),
            stopped: CancellationToken::new(),
            earlier_deadline: Notify::new(),
            last_link_gone: Notify::new(),
            #[cfg(feature = "web")]
            sighted: Notify::new(),
        })
    }

    fn now(&self) -> Timestamp {
        self.started.0 + self.started.1.elapsed()
    }

    /// Runs `act` on the facilitator under the lock, and then handles the effects that it caused.
    pub fn with<T>(&self, act: impl FnOnce(&mut Facilitator, Timestamp) -> T) -> T {
        self.with_core(|core| act(&mut core.facilitator, self.now()))
    }

    fn with_core<T>(&self, act: impl FnOnce(&mut Core) -> T) -> T {
        let core = &mut *lock(&self.core);
        let result = act(core);
        while let Some(effect) = core.facilitator.poll_effect() {
            self.handle_effect(effect, core);
        }
        #[cfg(feature = "web")]
        if core.facilitator.has_sightings() {
            self.sighted.notify_one();
        }
        let due = core.facilitator.next_deadline();
        if due.is_some_and(|due| core.alarm.is_none_or(|alarm| due < alarm)) {
            core.alarm = due;
            self.earlier_deadline.notify_one();
        }
        result
    }

    fn handle_effect(&self, effect: Effect, core: &mut Core) {
        match effect {
            Effect::Mail(id) => {
                if let Some(signals) = core.signals.get(id.0) {
                    signals.mail.notify_one();
                }
            }
            Effect::Close(id) => {
                if let Some(signals) = core.signals.get(id.0) {
                    signals.close();
                }
            }
            Effect::Drained(id) => core.resume(core.paused.behind(id)),
            Effect::Passed(trace) => {
                tracing::debug!(
                    verb = %Printable(&shorten(trace.message.performative().verb(), 40)),
                    sender = %Printable(&shorten(trace.message.sender(), 255)),
                    id = %Printable(&shorten(trace.message.id(), 255)),
                    channel = trace.channel,
                    via = ?trace.via,
                    receivers = trace.delivered_to.len(),
                    "a message passed"
                );
                if let Some(log) = &mut core.log {
                    log.add(&trace, self.now());
                }
            }
            Effect::Control(from, request) => core.controls.push((from, request)),
            Effect::Dial(id) => {
                if let Some(hub) = self.me.upgrade() {
                    (self.callbacks.dial)(hub.link_to(id, core));
                }
            }
            Effect::Left(_) if core.is_stopping => {}
            Effect::Left(agent) => {
                if self.options.facilitator.dialect.reports_departures {
                    tracing::warn!("{} has left", Printable(agent.as_str()));
                }
                if let Some(log) = &mut core.log {
                    log.add_departure(agent, self.now());
                }
            }
            Effect::Warn(warning) => tracing::warn!("{}", Printable(&warning)),
            Effect::Resume => core.resume(core.paused.on_themselves()),
        }
    }

    pub fn link(self: &Arc<Self>, peer: Peer) -> Link {
        self.with_core(|core| {
            let id = core.facilitator.connect(peer);
            self.clone().link_to(id, core)
        })
    }

    fn link_to(self: Arc<Self>, id: ConnectionId, core: &mut Core) -> Link {
        let signals = Arc::new(Signals::default());
        core.signals.insert(id.0, signals.clone());
        if core.is_stopping {
            signals.close();
        }
        Link { hub: self, id, signals }
    }

    /// Tells the facilitator the time whenever a deadline is due.
    pub(super) async fn run_timers(self: Arc<Self>) {
        loop {
            let alarm = self.with_core(|core| {
                core.facilitator.advance(self.now());
                core.alarm = core.facilitator.next_deadline();
                core.alarm
            });
            self.wait(&self.earlier_deadline, alarm).await;
        }
    }

    async fn wait(&self, signal: &Notify, until: Option<Timestamp>) {
        match until {
            // The timer is boxed because it is large and seldom needed. Inline, it would make
            // every connection's task larger.
            Some(until) => {
                _ = Box::pin(tokio::time::timeout(until.since(self.now()), signal.notified())).await
            }
            None => signal.notified().await,
        }
    }

    /// Spawns a task that is aborted when the server is dropped.
    #[cfg(any(feature = "http", feature = "cluster"))]
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(task));
    }

    pub(super) fn stop_tasks(&self) {
        self.stopped.cancel();
    }

    pub(super) fn close_all(&self) {
        self.with_core(|core| {
            core.is_stopping = true;
            core.facilitator.fail_open_questions(self.now());
            for (_, signals) in core.signals.by_age() {
                signals.close();
            }
        });
    }

    pub(super) async fn wait_until_empty(&self) {
        while lock(&self.core).signals.len() > 0 {
            self.last_link_gone.notified().await;
        }
    }

    pub(super) fn move_log(&self, file: std::path::PathBuf) {
        if let Some(log) = &lock(&self.core).log {
            log.move_to(file);
        }
    }

    /// Returns when the facilitator may have something new for the page.
    #[cfg(feature = "web")]
    pub async fn wait_for_sightings(&self) {
        self.sighted.notified().await;
    }

    /// How many messages are missing from the traffic log.
    #[cfg(feature = "web")]
    pub fn unlogged(&self) -> u64 {
        lock(&self.core).log.as_ref().map_or(0, Log::lost)
    }

    pub(super) fn close_log(&self) {
        lock(&self.core).log = None;
    }
}
