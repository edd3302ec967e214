//! What a store needs of a bus.

use std::task::Waker;
use std::time::Duration;

use super::state::Awaited;
use super::{AgentHandle, Bus};
use crate::message::Level;
use crate::router::{BusError, CommitBatch, CommitResult, Record, Retention, Stored};

impl Bus {
    /// Takes over what a store holds, and journals every change from now on.
    pub(crate) fn keep_in_store(
        &self,
        stored: Stored,
        retention: Retention,
        store: &Waker,
    ) -> Result<(), BusError> {
        let mut state = self.lock();
        for record in &stored.records {
            if let Record::Agent { name, level, .. } = record {
                let id = state.mention(name.as_str())?;
                state.router.members_mut().set_level(id, *level);
            }
        }
        state.router.attach_store(stored, retention, store);
        Ok(())
    }

    pub(crate) fn poll_batch(&self) -> Option<CommitBatch> {
        let mut state = self.lock();
        state.wake(|awaited| awaited == Awaited::Store);
        state.router.poll_batch()
    }

    pub(crate) fn handle_commit(&self, result: CommitResult) {
        let mut state = self.lock();
        let now = self.0.clock.now();
        state.router.handle_commit(&result);
        for page in result.pages {
            state.router.hand_out(page, now);
        }
        state.pass_on_events(now);
        state.wake(|awaited| awaited == Awaited::Store);
    }

    /// Lets go of the store. Changes are no longer kept, and durable mail is refused.
    pub(crate) fn leave_store(&self) {
        let mut state = self.lock();
        state.router.persistence_mut().detach();
        state.wake(|awaited| awaited == Awaited::Store);
    }

    /// Runs `act`, and waits until the store has dealt with all that had changed by its end.
    /// The error is the store's own account of a commit that failed meanwhile.
    pub(crate) fn synced<T>(&self, act: impl FnOnce() -> T) -> Result<T, String> {
        let failed_before = self.lock().router.persistence().commits().failed;
        let result = act();
        let mut state = self.lock();
        let persistence = state.router.persistence();
        let awaited = persistence.commits().begun + u64::from(persistence.has_work());
        loop {
            let persistence = state.router.persistence();
            let commits = persistence.commits();
            let is_idle = !persistence.has_work() && commits.finished == commits.begun;
            if commits.finished >= awaited || is_idle {
                let has_failed = commits.failed > failed_before;
                return if has_failed { Err(commits.last_error.clone()) } else { Ok(result) };
            }
            state = self.sleep(state, Awaited::Store, Duration::MAX);
        }
    }

    pub(crate) fn join_durably(&self, name: &str, level: Level) -> Result<AgentHandle, BusError> {
        let mut state = self.lock();
        let id = state.mention(name)?;
        if !state.router.persistence().is_durable(id) {
            state.router.persistence().check_room()?;
        }
        state.occupy(id, level)?;
        state.router.open_durable(id, None, None);
        Ok(AgentHandle::new(self.clone(), id, name.into(), level))
    }
}

impl AgentHandle {
    pub(crate) fn confirm(&self, number: u64) {
        self.bus.change(|state| state.router.persistence_mut().confirm(self.name().into(), number));
    }

    pub(crate) fn stop_being_durable(&self) {
        self.bus.lock().router.persistence_mut().delete(self.id, &self.name().into());
    }
}
