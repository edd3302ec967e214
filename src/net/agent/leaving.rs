//! Closing an agent.

use std::pin::pin;
use std::time::Duration;

use tokio::time::timeout;

use super::handle::Agent;
use super::routes::withdrawal_of;
use super::shared::{Outgoing, Phase};
use crate::conversation::Failure;
use crate::net::{Error, lock};

/// How long a closing agent waits for the mail that the facilitator has accepted for it.
const CATCH_UP_TIME: Duration = Duration::from_secs(1);
/// How long an agent whose time is up gets to tell the senders of its unhandled mail.
const FAREWELL_TIME: Duration = Duration::from_millis(250);

impl Agent {
    /// Takes no new questions, lets the handlers finish the mail that has come, sends their replies,
    /// and leaves. A handler must not wait for this, since it would be waiting for itself.
    ///
    /// It fails as [`flush`](Self::flush) does. The agent has left even then.
    pub async fn close(&self) -> Result<(), Error> {
        let drain_and_leave = async {
            self.drain().await;
            // What stays unconfirmed is recorded as lost when the connection ends.
            let _ = self.shared.stopping.run_until_cancelled(self.settle()).await;
            // If this fails, the connection's task has ended already.
            let _ = self.outgoing.send(Outgoing::Leave).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = self.closed() => {}
            () = drain_and_leave => {}
        }
        lock(&self.shared.ledger).report()
    }

    /// As [`close`](Self::close), but after `limit` it stops the handlers, leaves, and fails. The
    /// senders of the mail that is left are told.
    pub async fn close_within(&self, limit: Duration) -> Result<(), Error> {
        let mut closing = pin!(self.close());
        if let Ok(outcome) = timeout(limit, &mut closing).await {
            return outcome;
        }
        self.shared.stopping.cancel();
        if let Ok(outcome) = timeout(FAREWELL_TIME, &mut closing).await {
            outcome?;
        } else {
            self.shared.aborted.cancel();
            closing.await?;
        }
        let why = format!("the agent had not finished after {} s", limit.as_secs_f64());
        Err(Error::Failed(Failure::Timeout, why))
    }

    async fn drain(&self) {
        // Unaddressed questions go to other providers from now on. A durable agent's wait for it.
        if !self.shared.is_durable {
            let adverts = lock(&self.shared.session).adverts();
            for withdrawal in adverts.iter().map(withdrawal_of) {
                let _ = self.queue(withdrawal.clone()).await;
                self.note_sent(withdrawal);
            }
        }
        // What the facilitator has already accepted for this agent counts as having come.
        if self.shared.has_name && (self.shared.marks_replies() || !lock(&self.routes).is_empty()) {
            let _ = timeout(CATCH_UP_TIME, self.catch_up()).await;
        }
        let done = lock(&self.shared.inbox).begin_closing();
        self.shared.may_read.notify_one();
        let _ = done.await;
    }

    /// Waits until the agent has left for good.
    pub async fn closed(&self) {
        let mut phases = self.shared.phase.subscribe();
        _ = phases.wait_for(|phase| *phase == Phase::Closed).await;
    }

    /// Waits until the agent has left, and every handle on it, its answers or its mail is dropped.
    pub(in crate::net) fn into_unused(self) -> impl Future<Output = ()> + use<> {
        let mut phases = self.shared.phase.subscribe();
        async move { while phases.changed().await.is_ok() {} }
    }
}
