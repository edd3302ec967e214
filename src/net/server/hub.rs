//! The one facilitator that all connections share.
//!
//! A connection parses outside the lock and hands over a whole batch at a time, so the lock is
//! taken once for each read from a socket, and never held across a wait.

mod link;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::available_parallelism;

use tokio::sync::{Notify, Semaphore, watch};

pub(crate) use link::Link;

use super::log::Log;
use super::modules::Modules;
use super::{Options, dial_back};
use crate::bus::{Clock, MailboxId, Table};
use crate::facilitator::{Chore, ConnectionId, Effect, Facilitator, Peer};
use crate::message::Timestamp;
use crate::net::lock;
use crate::syntax::{Printable, shorten};

/// How the hub wakes one connection's tasks.
#[derive(Default)]
struct Signals {
    mail: Notify,
    resume: Notify,
    /// Its input is no longer wanted, and its output ends with the mail that is waiting.
    is_closing: AtomicBool,
    closing: Notify,
}

impl Signals {
    fn close(&self) {
        self.is_closing.store(true, SeqCst);
        [&self.mail, &self.resume, &self.closing].into_iter().for_each(Notify::notify_one);
    }
}

struct Core {
    facilitator: Facilitator,
    signals: Table<MailboxId, Arc<Signals>>,
    /// Connections that are not being read, and whose mailbox each is waiting on.
    paused: Vec<(ConnectionId, ConnectionId)>,
    /// When the timekeeper will next wake.
    alarm: Option<Timestamp>,
    log: Option<Log>,
    is_stopping: bool,
}

pub(crate) struct Hub {
    core: Mutex<Core>,
    clock: Clock,
    me: Weak<Hub>,
    pub address: SocketAddr,
    pub options: Options,
    pub modules: Modules,
    pub(super) exit: watch::Sender<Option<u8>>,
    /// One permit for each core beside the one that routes.
    pub(super) spare_threads: Semaphore,
    stopped: watch::Sender<bool>,
    earlier_deadline: Notify,
    last_link_gone: Notify,
}

impl Hub {
    pub(super) fn new(address: SocketAddr, options: Options, log: Option<Log>) -> Arc<Self> {
        let core = Core {
            facilitator: Facilitator::new(options.facilitator.clone()),
            signals: Table::default(),
            paused: Vec::new(),
            alarm: None,
            log,
            is_stopping: false,
        };
        Arc::new_cyclic(|me| Hub {
            me: me.clone(),
            address,
            modules: Modules::default(),
            core: Mutex::new(core),
            clock: Clock::start(),
            options,
            exit: watch::Sender::new(None),
            spare_threads: Semaphore::new(available_parallelism().map_or(0, |n| n.get() - 1)),
            stopped: watch::Sender::new(false),
            earlier_deadline: Notify::new(),
            last_link_gone: Notify::new(),
        })
    }

    /// Acts on the facilitator, and then on the effects of that.
    pub fn with<T>(&self, act: impl FnOnce(&mut Facilitator, Timestamp) -> T) -> T {
        self.with_core(|core| act(&mut core.facilitator, self.clock.now()))
    }

    fn with_core<T>(&self, act: impl FnOnce(&mut Core) -> T) -> T {
        let core = &mut *lock(&self.core);
        let result = act(core);
        while let Some(chore) = core.facilitator.chores.pop_front() {
            self.do_chore(chore, core);
        }
        while let Some(effect) = core.facilitator.poll_effect() {
            self.handle_effect(effect, core);
        }
        let due = core.facilitator.next_deadline();
        if due.is_some_and(|due| core.alarm.is_none_or(|alarm| due < alarm)) {
            core.alarm = due;
            self.earlier_deadline.notify_one();
        }
        result
    }

    fn handle_effect(&self, effect: Effect, core: &mut Core) {
        let signals = |id: ConnectionId| core.signals.get(id.0).into_iter();
        match effect {
            Effect::Mail(id) => signals(id).for_each(|signals| signals.mail.notify_one()),
            Effect::Close(id) => signals(id).for_each(|signals| signals.close()),
            Effect::Drained(id) => {
                let released = core.paused.iter().filter(|(_, behind)| *behind == id);
                released
                    .flat_map(|(paused, _)| signals(*paused))
                    .for_each(|signals| signals.resume.notify_one());
            }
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
                core.log.iter_mut().for_each(|log| log.add(&trace, self.clock.now()));
            }
            // `Link::submit` takes these first, and obeys them with the lock released.
            Effect::Control(..) => {}
        }
    }

    fn do_chore(&self, chore: Chore, core: &mut Core) {
        match chore {
            Chore::Dial(id) => {
                let link = self.me.upgrade().map(|hub| hub.link_to(id, core));
                link.into_iter().for_each(|link| _ = tokio::spawn(dial_back::serve(link)));
            }
            Chore::Warn(warning) => tracing::warn!("{}", Printable(&warning)),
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
                core.facilitator.advance(self.clock.now());
                core.alarm = core.facilitator.next_deadline();
                core.alarm
            });
            self.wait(&self.earlier_deadline, alarm).await;
        }
    }

    async fn wait(&self, signal: &Notify, until: Option<Timestamp>) {
        match until {
            // The timer is large and seldom needed, so it does not live in each connection's task.
            Some(until) => {
                _ = Box::pin(tokio::time::timeout(until.since(self.clock.now()), signal.notified()))
                    .await
            }
            None => signal.notified().await,
        }
    }

    /// Runs a task until it ends, or the server does.
    #[cfg(any(feature = "http", feature = "cluster"))]
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut stopped = self.stopped.subscribe();
        tokio::spawn(async move {
            tokio::select! {
                () = task => {}
                _ = stopped.wait_for(|has_stopped| *has_stopped) => {}
            }
        });
    }

    pub(super) fn stop_tasks(&self) {
        self.stopped.send_replace(true);
    }

    pub(super) fn close_all(&self) {
        self.with_core(|core| {
            core.is_stopping = true;
            core.facilitator.fail_open_questions(self.clock.now());
            core.signals.by_age().into_iter().for_each(|(_, signals)| signals.close());
        });
    }

    pub(super) async fn wait_until_empty(&self) {
        while lock(&self.core).signals.len() > 0 {
            self.last_link_gone.notified().await;
        }
    }

    pub(super) fn reopen_log(&self) {
        lock(&self.core).log.iter().for_each(Log::reopen);
    }

    pub(super) fn close_log(&self) {
        lock(&self.core).log = None;
    }
}
