//! The one facilitator that all connections share.
//!
//! A connection parses outside the lock and hands over a whole batch at a time, so the lock is
//! taken once for each read from a socket, and never held across a wait.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::available_parallelism;

use tokio::sync::{Notify, Semaphore, watch};

use super::log::Log;
use super::{Options, control};
use crate::bus::{Clock, MailboxId, Table};
use crate::facilitator::{ConnectionId, Effect, Facilitator, Pause, Peer};
use crate::message::{Message, Timestamp};
use crate::net::{lock, wire};
use crate::syntax::Event;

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
    pub(super) options: Options,
    pub(super) exit: watch::Sender<Option<u8>>,
    /// One permit for each core beside the one that routes.
    pub(super) spare_threads: Semaphore,
    earlier_deadline: Notify,
    last_link_gone: Notify,
}

impl Hub {
    pub(super) fn new(facilitator: Facilitator, options: Options, log: Option<Log>) -> Arc<Self> {
        let core = Core {
            facilitator,
            signals: Table::default(),
            paused: Vec::new(),
            alarm: None,
            log,
            is_stopping: false,
        };
        Arc::new(Hub {
            core: Mutex::new(core),
            clock: Clock::start(),
            options,
            exit: watch::Sender::new(None),
            spare_threads: Semaphore::new(available_parallelism().map_or(0, |n| n.get() - 1)),
            earlier_deadline: Notify::new(),
            last_link_gone: Notify::new(),
        })
    }

    /// Acts on the facilitator, and then on the effects of that.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Facilitator, Timestamp) -> T) -> T {
        self.with_core(|core| act(&mut core.facilitator, self.clock.now()))
    }

    fn with_core<T>(&self, act: impl FnOnce(&mut Core) -> T) -> T {
        let core = &mut *lock(&self.core);
        let result = act(core);
        while let Some(effect) = core.facilitator.poll_effect() {
            self.carry_out(effect, core);
        }
        let due = core.facilitator.next_deadline();
        if due.is_some_and(|due| core.alarm.is_none_or(|alarm| due < alarm)) {
            core.alarm = due;
            self.earlier_deadline.notify_one();
        }
        result
    }

    fn carry_out(&self, effect: Effect, core: &mut Core) {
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
                core.log.iter_mut().for_each(|log| log.add(&trace, self.clock.now()))
            }
            Effect::Control(from, request) => {
                let outcome = control::obey(self, &request);
                core.facilitator.answer_control(from, &request, outcome);
            }
        }
    }

    pub(super) fn link(self: &Arc<Self>, peer: Peer) -> Link {
        let signals = Arc::new(Signals::default());
        let id = self.with_core(|core| {
            let id = core.facilitator.connect(peer);
            core.signals.insert(id.0, signals.clone());
            if core.is_stopping {
                signals.close();
            }
            id
        });
        Link { hub: self.clone(), id, signals }
    }

    /// Tells the facilitator the time whenever a deadline is due.
    pub(super) async fn keep_time(self: Arc<Self>) {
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

    pub(super) fn close_all(&self) {
        self.with_core(|core| {
            core.is_stopping = true;
            core.facilitator.fail_open_questions(self.clock.now());
            core.signals.by_age().into_iter().for_each(|(_, signals)| signals.close());
        });
    }

    pub(super) async fn emptied(&self) {
        while lock(&self.core).signals.len() > 0 {
            self.last_link_gone.notified().await;
        }
    }

    pub(super) fn close_log(&self) {
        lock(&self.core).log = None;
    }
}

/// One connection's hold on the hub. Dropping it disconnects.
pub(super) struct Link {
    pub hub: Arc<Hub>,
    id: ConnectionId,
    signals: Arc<Signals>,
}

impl Link {
    pub fn is_closing(&self) -> bool {
        self.signals.is_closing.load(SeqCst)
    }

    /// Only one task may wait for this at a time.
    pub async fn closing(&self) {
        while !self.is_closing() {
            self.signals.closing.notified().await;
        }
    }

    /// Hands over what was read, and waits whenever it outruns a receiver. `unfinished` is the
    /// length of the message that comes next and is not yet whole.
    pub async fn submit(&self, events: Vec<Event>, unfinished: usize) {
        let mut events = events.into_iter();
        while let Some(pause) =
            self.hub.with_core(|core| self.hand_over(core, &mut events, unfinished))
        {
            let is_due = || pause.until.is_some_and(|until| self.hub.clock.now() >= until);
            let is_congested = || lock(&self.hub.core).facilitator.is_congested(pause.behind);
            while is_congested() && !is_due() && !self.is_closing() {
                self.hub.wait(&self.signals.resume, pause.until).await;
            }
            lock(&self.hub.core).paused.retain(|(paused, _)| *paused != self.id);
        }
    }

    fn hand_over(
        &self,
        core: &mut Core,
        events: &mut impl Iterator<Item = Event>,
        unfinished: usize,
    ) -> Option<Pause> {
        let (facilitator, now) = (&mut core.facilitator, self.hub.clock.now());
        if core.is_stopping {
            return None;
        }
        let pause = events.find_map(|event| match event {
            Event::Message(message) => facilitator.handle(self.id, message, now),
            Event::Diagnostic(error) if !error.is_warning() => {
                facilitator.reject(self.id, &error, now)
            }
            _ => None,
        });
        match pause {
            Some(pause) => core.paused.push((self.id, pause.behind)),
            None => facilitator.hold_unfinished(self.id, unfinished),
        }
        pause
    }

    pub fn expel(&self, reason: &str, comment: &str) {
        self.hub.with(|facilitator, _| facilitator.expel(self.id, reason, comment));
    }

    pub fn end_input(&self) {
        self.hub.with(|facilitator, now| facilitator.end_input(self.id, now));
        self.signals.close();
    }

    /// The next batch of mail, or `None` once it is closing and has no more.
    pub async fn mail(&self) -> Option<Vec<Message>> {
        loop {
            let was_closing = self.is_closing();
            let batch = self.hub.with_core(|core| self.take_batch(&mut core.facilitator));
            if !batch.is_empty() || was_closing {
                return Some(batch).filter(|batch| !batch.is_empty());
            }
            self.signals.mail.notified().await;
        }
    }

    fn take_batch(&self, facilitator: &mut Facilitator) -> Vec<Message> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < wire::CHUNK_BYTES
            && let Some(message) = facilitator.take_mail(self.id)
        {
            bytes += message.performative().as_str().len();
            batch.push(message);
        }
        batch
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hub.with_core(|core| {
            core.facilitator.disconnect(self.id, self.hub.clock.now());
            core.signals.remove(self.id.0);
            core.paused.retain(|(paused, _)| *paused != self.id);
            if core.signals.len() == 0 {
                self.hub.last_link_gone.notify_one();
            }
        });
    }
}
