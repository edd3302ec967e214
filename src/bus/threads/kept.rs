//! What a store needs of a bus.

use std::task::Waker;
use std::time::Duration;

use super::state::Awaited;
use super::{AgentHandle, Bus};
use crate::bus::{BusError, CommitBatch, CommitResult, Record, Retention, Stored};
use crate::message::Level;

impl Bus {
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
                state.router.member_mut(id).into_iter().for_each(|member| member.level = *level);
            }
        }
        state.router.keep_in_store(stored, retention, store);
        Ok(())
    }

    pub(crate) fn poll_batch(&self) -> Option<CommitBatch> {
        let mut state = self.lock();
        state.wake(|awaited| awaited == Awaited::Store);
        state.router.poll_batch()
    }

    pub(crate) fn handle_commit(&self, done: CommitResult) {
        let mut state = self.lock();
        state.router.count_commit(&done);
        done.pages.into_iter().for_each(|page| _ = state.router.hand_out(page, self.0.clock.now()));
        state.pass_on_events();
        state.wake(|awaited| awaited == Awaited::Store);
    }

    /// Lets go of the store. Changes are no longer kept, and durable mail is refused.
    pub(crate) fn leave_store(&self) {
        let mut state = self.lock();
        state.router.leave_store();
        state.wake(|awaited| awaited == Awaited::Store);
    }

    /// Runs `act`, and waits until the store has dealt with all that had changed by its end.
    pub(crate) fn synced<T>(&self, act: impl FnOnce() -> T) -> Result<T, String> {
        let failures = self.lock().router.durables.failures.0;
        let result = act();
        let mut state = self.lock();
        let last = state.router.durables.begun + u64::from(state.router.has_work());
        while state.router.durables.finished < last
            && (state.router.has_work()
                || state.router.durables.finished < state.router.durables.begun)
        {
            state = self.sleep(state, Awaited::Store, Duration::MAX);
        }
        let (count, why) = &state.router.durables.failures;
        if *count == failures { Ok(result) } else { Err(why.clone()) }
    }

    pub(crate) fn join_durably(&self, name: &str, level: Level) -> Result<AgentHandle, BusError> {
        let mut state = self.lock();
        let id = state.mention(name)?;
        if state.router.durables.of(id).is_none() {
            state.router.durables.check_room().map_err(BusError::Limit)?;
        }
        state.occupy(id, level)?;
        state.router.open_durable(id, None, None);
        Ok(AgentHandle::new(self.clone(), id, name.into(), level))
    }
}

impl AgentHandle {
    pub(crate) fn confirm(&self, number: u64) {
        self.bus.change(|state| state.router.confirm(self.id, number));
    }

    pub(crate) fn stop_being_durable(&self) {
        self.bus.lock().router.forget_durable(self.id);
    }
}
