//! Circuit breakers, one for each pair of asker and receiver.
//!
//! A breaker opens after several failed questions in a row, and questions then fail at once. After
//! a cool-down it lets one question through as a probe, whose outcome closes it or opens it again.

use std::collections::{BTreeMap, BTreeSet};

use crate::message::Timestamp;
use crate::router::members::AgentId;
use crate::router::settings::BreakerSettings;
use crate::router::table::Id;

const MAX_BREAKERS: usize = 1_000_000;

#[derive(Debug, Default)]
struct Breaker {
    failures: u32,
    open_until: Option<Timestamp>,
    /// The number of the call that has been let through as the probe.
    probe: Option<u64>,
}

/// Only pairs whose last question failed have an entry.
#[derive(Debug)]
pub(crate) struct Breakers {
    settings: BreakerSettings,
    by_asker: BTreeMap<(AgentId, AgentId), Breaker>,
    /// The same pairs with the receiver first, so that a receiver's breakers can be found.
    by_receiver: BTreeSet<(AgentId, AgentId)>,
    /// Receivers that have one breaker for all askers. It is filed as if they asked themselves.
    shared: BTreeSet<AgentId>,
}

impl Breakers {
    pub(super) fn new(settings: BreakerSettings) -> Self {
        Breakers {
            settings,
            by_asker: BTreeMap::new(),
            by_receiver: BTreeSet::new(),
            shared: BTreeSet::new(),
        }
    }

    fn key(&self, asker: AgentId, receiver: AgentId) -> (AgentId, AgentId) {
        (if self.shared.contains(&receiver) { receiver } else { asker }, receiver)
    }

    /// From now on, everyone's failures with `receiver` count towards one breaker.
    #[cfg(any(feature = "a2a", feature = "cluster"))]
    pub fn share(&mut self, receiver: AgentId) {
        self.shared.insert(receiver);
    }

    /// Whether the call with this number may go ahead.
    pub fn allow(&mut self, asker: AgentId, receiver: AgentId, call: u64, now: Timestamp) -> bool {
        let key = self.key(asker, receiver);
        let Some(breaker) = self.by_asker.get_mut(&key) else { return true };
        match breaker.open_until {
            None => true,
            Some(until) => now >= until && *breaker.probe.get_or_insert(call) == call,
        }
    }

    /// Records how a call went. `has_failed` is `None` if it was dropped before it showed anything.
    pub fn record(
        &mut self,
        asker: AgentId,
        receiver: AgentId,
        call: u64,
        has_failed: Option<bool>,
        now: Timestamp,
    ) {
        let key = self.key(asker, receiver);
        let was_probe = self
            .by_asker
            .get_mut(&key)
            .is_some_and(|breaker| breaker.probe.take_if(|probe| *probe == call).is_some());
        match has_failed {
            Some(false) => self.remove(key),
            Some(true) if self.settings.failures > 0 => {
                if self.by_asker.len() >= MAX_BREAKERS
                    && let Some(&first) = self.by_asker.keys().next()
                {
                    self.remove(first);
                }
                self.by_receiver.insert((key.1, key.0));
                let breaker = self.by_asker.entry(key).or_default();
                breaker.failures = breaker.failures.saturating_add(1);
                if was_probe || breaker.failures == self.settings.failures {
                    breaker.open_until = Some(now + self.settings.cooldown);
                }
            }
            _ => {}
        }
    }

    fn remove(&mut self, (asker, receiver): (AgentId, AgentId)) {
        if self.by_asker.remove(&(asker, receiver)).is_some() {
            self.by_receiver.remove(&(receiver, asker));
        }
    }

    /// Closes every breaker in which `agent` is the asker or the receiver.
    pub fn reset(&mut self, agent: AgentId) {
        let all = (agent, AgentId::lowest())..=(agent, AgentId::highest());
        let own = self.by_asker.range(all.clone()).map(|(pair, _)| *pair);
        let against = self.by_receiver.range(all).map(|&(receiver, asker)| (asker, receiver));
        for pair in own.chain(against).collect::<Vec<_>>() {
            self.remove(pair);
        }
    }

    pub(super) fn forget(&mut self, agent: AgentId) {
        self.reset(agent);
        self.shared.remove(&agent);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_asker.is_empty() && self.by_receiver.is_empty()
    }

    /// The open breakers, each as its asker, its receiver and the end of its cool-down.
    pub fn open(&self) -> impl Iterator<Item = (AgentId, AgentId, Timestamp)> {
        self.by_asker.iter().filter_map(|(&(asker, receiver), breaker)| {
            Some((asker, receiver, breaker.open_until?))
        })
    }
}
