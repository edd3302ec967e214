//! Circuit breakers, one for each asker and receiver.

use std::collections::{BTreeMap, BTreeSet};

use crate::bus::{AgentId, BreakerSettings};
use crate::message::Timestamp;

const MAX_BREAKERS: usize = 1_000_000;

#[derive(Debug, Default)]
struct Breaker {
    failures: u32,
    open_until: Option<Timestamp>,
    /// The request that has been let through to decide.
    probe: Option<u64>,
}

/// Only pairs whose last request failed have an entry.
#[derive(Debug)]
pub(crate) struct Breakers {
    settings: BreakerSettings,
    by_asker: BTreeMap<(AgentId, AgentId), Breaker>,
    by_receiver: BTreeSet<(AgentId, AgentId)>,
    /// Receivers with one breaker for all askers, which is kept as if they asked themselves.
    pub(super) shared: BTreeSet<AgentId>,
}

impl Breakers {
    #[inline]
    fn keeper(&self, asker: AgentId, receiver: AgentId) -> AgentId {
        if self.shared.contains(&receiver) { receiver } else { asker }
    }

    pub(super) fn new(settings: BreakerSettings) -> Self {
        Breakers {
            settings,
            by_asker: BTreeMap::new(),
            by_receiver: BTreeSet::new(),
            shared: BTreeSet::new(),
        }
    }

    pub(super) fn allow(
        &mut self,
        asker: AgentId,
        receiver: AgentId,
        request: u64,
        now: Timestamp,
    ) -> bool {
        let asker = self.keeper(asker, receiver);
        let Some(breaker) = self.by_asker.get_mut(&(asker, receiver)) else { return true };
        breaker
            .open_until
            .is_none_or(|until| now >= until && *breaker.probe.get_or_insert(request) == request)
    }

    /// `has_failed` is `None` for a request that was dropped before it could show anything.
    pub(super) fn record(
        &mut self,
        asker: AgentId,
        receiver: AgentId,
        request: u64,
        has_failed: Option<bool>,
        now: Timestamp,
    ) {
        let asker = self.keeper(asker, receiver);
        let was_probe = self
            .by_asker
            .get_mut(&(asker, receiver))
            .is_some_and(|breaker| breaker.probe.take_if(|probe| *probe == request).is_some());
        match has_failed {
            Some(false) => self.remove(asker, receiver),
            Some(true) if self.settings.failures > 0 => {
                if self.by_asker.len() >= MAX_BREAKERS
                    && let Some(&(asker, receiver)) = self.by_asker.keys().next()
                {
                    self.remove(asker, receiver);
                }
                self.by_receiver.insert((receiver, asker));
                let breaker = self.by_asker.entry((asker, receiver)).or_default();
                breaker.failures = breaker.failures.saturating_add(1);
                if was_probe || breaker.failures == self.settings.failures {
                    breaker.open_until = Some(now + self.settings.cooldown);
                }
            }
            _ => {}
        }
    }

    fn remove(&mut self, asker: AgentId, receiver: AgentId) {
        if self.by_asker.remove(&(asker, receiver)).is_some() {
            self.by_receiver.remove(&(receiver, asker));
        }
    }

    pub fn forget(&mut self, agent: AgentId) {
        let all = (agent, AgentId(0))..=(agent, AgentId(u64::MAX));
        let own = self.by_asker.range(all.clone()).map(|(pair, _)| *pair);
        let against = self.by_receiver.range(all).map(|&(receiver, asker)| (asker, receiver));
        for (asker, receiver) in own.chain(against).collect::<Vec<_>>() {
            self.remove(asker, receiver);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_asker.is_empty() && self.by_receiver.is_empty()
    }

    pub(super) fn open(&self) -> impl Iterator<Item = (AgentId, AgentId, Timestamp)> {
        self.by_asker.iter().filter_map(|(&(asker, receiver), breaker)| {
            Some((asker, receiver, breaker.open_until?))
        })
    }
}
