//! A connection's handle on the hub, through which it submits messages and takes its mail.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::sleep;

use super::turn::Turn;
use super::{Core, Hub, Input, Signals};
use crate::facilitator::{ConnectionId, Pause};
use crate::message::Message;
use crate::net::{lock, wire};
use crate::router::LARGE_BYTES;

/// How often a connection that waits for memory tries again.
const ROOM_INTERVAL: Duration = Duration::from_millis(100);

/// Why the hub stopped partway through a batch of messages.
enum Interruption {
    /// The connection has had its turn.
    TurnOver,
    /// Memory is too short for the message that has begun to arrive.
    NoRoom,
    Pause(Pause),
    Control(ConnectionId, Message),
}

/// One connection's handle on the hub. Dropping it disconnects.
pub(crate) struct Link {
    pub hub: Arc<Hub>,
    pub id: ConnectionId,
    pub(super) signals: Arc<Signals>,
}

impl Link {
    pub fn is_closing(&self) -> bool {
        self.signals.is_closing.load(SeqCst)
    }

    /// Waits until the connection is closing. Only one task may wait for this at a time.
    pub async fn closing(&self) {
        while !self.is_closing() {
            self.signals.closing.notified().await;
        }
    }

    /// Gives parsed input to the facilitator, in turns, and waits whenever a receiver's mailbox is full.
    /// `unfinished` is the number of bytes that have been read of the next, incomplete message.
    pub async fn submit(&self, inputs: Vec<Input>, unfinished: usize) {
        let mut inputs = inputs.into_iter();
        // A large message's buffer grows by doubling.
        let unfinished = if unfinished < LARGE_BYTES { unfinished } else { 2 * unfinished };
        let settings = &self.hub.options.facilitator;
        let can_ever_fit = unfinished <= settings.max_total_bytes;
        let mut time_left = if can_ever_fit { settings.wait_for_room() } else { Duration::ZERO };
        while let Some(stop) =
            self.hub.with_core(|core| self.handle_inputs(core, &mut inputs, unfinished))
        {
            match stop {
                Interruption::NoRoom if !time_left.is_zero() && !self.is_closing() => {
                    time_left = time_left.saturating_sub(ROOM_INTERVAL);
                    Box::pin(sleep(ROOM_INTERVAL)).await;
                }
                Interruption::NoRoom => {
                    return self
                        .hub
                        .with(|facilitator, _| facilitator.hold_unfinished(self.id, unfinished));
                }
                Interruption::TurnOver => yield_now().await,
                Interruption::Pause(pause) => self.wait_out(pause).await,
                Interruption::Control(from, request) => {
                    let outcome = (self.hub.callbacks.control)(&self.hub, from, &request)
                        .map_err(|error| error.to_string());
                    self.hub
                        .with(|facilitator, _| facilitator.answer_control(from, &request, outcome));
                }
            }
        }
    }

    async fn wait_out(&self, pause: Pause) {
        let is_due = || pause.until.is_some_and(|until| self.hub.now() >= until);
        let is_paused =
            || lock(&self.hub.core).facilitator.transport(self.id).is_still_paused(pause);
        while is_paused() && !is_due() && !self.is_closing() {
            self.hub.wait(&self.signals.resume, pause.until).await;
        }
        lock(&self.hub.core).paused.remove(self.id);
    }

    fn handle_inputs(
        &self,
        core: &mut Core,
        inputs: &mut std::vec::IntoIter<Input>,
        unfinished: usize,
    ) -> Option<Interruption> {
        let (facilitator, now) = (&mut core.facilitator, self.hub.now());
        if core.is_stopping {
            return None;
        }
        if let Some(at) = core.controls.iter().position(|(from, _)| *from == self.id) {
            let (from, request) = core.controls.remove(at);
            return Some(Interruption::Control(from, request));
        }
        // What was counted as unfinished is now among the inputs, and is counted wherever it goes.
        facilitator.transport(self.id).hold_input(0);
        let mut turn = Turn::begin();
        while let Some(input) = inputs.next() {
            let pause = match input {
                Input::Message(text) => facilitator.handle_indexed(self.id, text, now),
                Input::Error(error) => facilitator.reject(self.id, &error, now),
            };
            if let Some((from, request)) = facilitator.poll_control() {
                return Some(Interruption::Control(from, request));
            }
            if let Some(pause) = pause {
                core.paused.insert(self.id, pause.behind);
                let waiting: usize = inputs.as_slice().iter().map(Input::weight).sum();
                facilitator.transport(self.id).hold_input(waiting + unfinished);
                return Some(Interruption::Pause(pause));
            }
            if turn.is_over() {
                return Some(Interruption::TurnOver);
            }
        }
        let fits = facilitator.transport(self.id).hold_unfinished(unfinished, now);
        (!fits).then_some(Interruption::NoRoom)
    }

    /// Waits until the hub next wakes this connection, as it does when mail arrives.
    pub async fn woken(&self) {
        self.signals.mail.notified().await;
    }

    pub fn must_sign_in(&self) -> bool {
        self.hub.with(|facilitator, _| facilitator.transport(self.id).must_sign_in())
    }

    /// Whether it has been closed to free memory.
    pub fn is_evicted(&self) -> bool {
        self.hub.with(|facilitator, _| facilitator.transport(self.id).is_evicted())
    }

    pub fn expel(&self, reason: &str, comment: &str) {
        self.hub.with(|facilitator, _| facilitator.expel(self.id, reason, comment));
    }

    /// Releases the connection's names, waits for its last receipts, and then marks it as closing.
    pub async fn end_input(&self) {
        let mut turn = Turn::begin();
        while !self.hub.with(|facilitator, now| facilitator.transport(self.id).wind_down(now)) {
            if turn.is_over() {
                yield_now().await;
                turn = Turn::begin();
            }
        }
        self.hub.with_core(|core| {
            core.facilitator.end_input(self.id, self.hub.now());
            if core.facilitator.transport(self.id).awaits_receipts() {
                core.paused.insert(self.id, self.id);
            }
        });
        while self.awaits_receipts() {
            self.signals.resume.notified().await;
        }
        self.signals.close();
    }

    fn awaits_receipts(&self) -> bool {
        lock(&self.hub.core).facilitator.transport(self.id).awaits_receipts()
    }

    /// The next batch of mail, or `None` once it is closing and has no more.
    pub async fn mail(&self) -> Option<Vec<Message>> {
        self.mail_up_to(wire::CHUNK_BYTES).await
    }

    /// As `mail`, for a transport that carries one message at a time.
    pub async fn next_message(&self) -> Option<Message> {
        self.mail_up_to(1).await?.pop()
    }

    async fn mail_up_to(&self, bytes: usize) -> Option<Vec<Message>> {
        loop {
            let was_closing = self.is_closing() && !self.awaits_receipts();
            let batch = self
                .hub
                .with(|facilitator, now| facilitator.transport(self.id).take_batch(bytes, now));
            if !batch.is_empty() || was_closing {
                return if batch.is_empty() { None } else { Some(batch) };
            }
            self.signals.mail.notified().await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hub.with_core(|core| {
            core.facilitator.disconnect(self.id, self.hub.now());
            core.signals.remove(self.id.0);
            core.paused.remove(self.id);
            core.controls.retain(|(from, _)| *from != self.id);
            if core.signals.len() == 0 {
                self.hub.last_link_gone.notify_one();
            }
        });
    }
}
