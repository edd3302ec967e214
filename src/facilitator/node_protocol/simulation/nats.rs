//! A model of what the nodes keep in JetStream: leases, names, durable agents and their mail.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::message::Timestamp;
use crate::syntax::Performative;

/// How long a lease lasts if it is not renewed.
pub const LEASE: Duration = Duration::from_secs(6);

/// A node's claim to a name. A claim of a higher rank displaces one of a lower rank.
#[derive(Clone, Copy)]
pub struct Claim {
    pub node: usize,
    pub rank: u8,
}

/// What a node read of a name before it tries to write it.
#[derive(Clone, Copy, Default)]
pub struct Lookup {
    /// The key's revision, or 0 if there is no such key.
    pub revision: u64,
    /// The rank of the claim, if it belongs to another node that still has its lease.
    pub rival: Option<u8>,
}

pub struct StoredMail {
    pub agent: String,
    pub priority: usize,
    pub text: Performative,
}

#[derive(Default)]
pub struct Nats {
    /// When each node last renewed its lease.
    pub leases: BTreeMap<usize, Timestamp>,
    names: BTreeMap<String, (u64, Claim)>,
    /// Each durable agent's revision and JSON entry. A name that was given up has no entry.
    pub durables: BTreeMap<String, (u64, Option<String>)>,
    /// Unconfirmed mail, by delivery number.
    pub mail: BTreeMap<u64, StoredMail>,
    revision: u64,
    last_delivery: u64,
}

/// A name as a key. Names have no case.
pub fn key(name: &str) -> String {
    name.to_ascii_lowercase()
}

impl Nats {
    pub fn expire_leases(&mut self, now: Timestamp) {
        self.leases.retain(|_, renewed| now.since(*renewed) < LEASE);
    }

    pub fn look_up(&self, name: &str, node: usize) -> Lookup {
        let Some((revision, claim)) = self.names.get(&key(name)) else { return Lookup::default() };
        let is_rival = claim.node != node && self.leases.contains_key(&claim.node);
        Lookup { revision: *revision, rival: is_rival.then_some(claim.rank) }
    }

    /// Compare-and-swap. Returns the new revision, unless the name has changed since `expected`.
    pub fn swap(&mut self, name: &str, expected: u64, claim: Claim) -> Option<u64> {
        if self.look_up(name, claim.node).revision != expected {
            return None;
        }
        self.revision += 1;
        self.names.insert(key(name), (self.revision, claim));
        Some(self.revision)
    }

    /// Deletes a claim, unless it is newer than `revision`.
    pub fn release(&mut self, name: &str, revision: u64) {
        if self.names.get(&key(name)).is_some_and(|(current, _)| *current <= revision) {
            self.names.remove(&key(name));
        }
    }

    pub fn claimed_names(&self) -> Vec<String> {
        self.names.keys().cloned().collect()
    }

    pub fn put_durable(&mut self, name: &str, entry: Option<String>) {
        self.revision += 1;
        self.durables.insert(key(name), (self.revision, entry));
    }

    /// Returns its delivery number.
    pub fn post(&mut self, mail: StoredMail) -> u64 {
        self.last_delivery += 1;
        self.mail.insert(self.last_delivery, mail);
        self.last_delivery
    }

    /// Deletes one message. An agent can confirm only its own mail.
    pub fn confirm(&mut self, agent: &str, number: u64) {
        if self.mail.get(&number).is_some_and(|mail| mail.agent == key(agent)) {
            self.mail.remove(&number);
        }
    }
}
