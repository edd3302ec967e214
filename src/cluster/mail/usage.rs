//! How much of the mail stream each agent takes.
//!
//! Any node may add to an agent's mail. NATS counts the messages under each key, but gives bytes
//! only for the whole stream. So a node counts what it writes itself, and divides the rest of the
//! stream among the agents by the number of messages that it did not write.

use std::collections::HashMap;

use super::format::PART;
use crate::cluster::streams::name_of;
use crate::router::Backlog;
use crate::syntax::Name;

/// About what NATS adds to each entry, with its subject and headers.
const ENTRY_OVERHEAD: u64 = 145;

#[derive(Clone, Copy, Default)]
struct Share {
    backlog: Backlog,
    /// Its messages, and their earlier parts.
    entries: u64,
}

#[derive(Default)]
pub(super) struct Usage {
    by_agent: HashMap<Name, Share>,
    /// What this node has written since NATS's own counts were taken.
    pub uncounted_bytes: u64,
}

impl Usage {
    /// Counts a message that this node has stored, and returns the agent's backlog.
    pub fn add(&mut self, agent: &Name, length: usize, entries: usize) -> Backlog {
        let bytes = length as u64 + entries as u64 * ENTRY_OVERHEAD;
        self.uncounted_bytes += bytes;
        let share = self.by_agent.entry(agent.clone()).or_default();
        share.entries += entries as u64;
        share.backlog.count += 1;
        share.backlog.bytes += bytes;
        share.backlog
    }

    /// Takes NATS's counts: the entries under each key, and the bytes of the whole stream.
    pub fn recount(&mut self, keys: &[(String, usize)], total_bytes: u64) {
        let mut counted = HashMap::<Name, Share>::new();
        for (key, entries) in keys {
            let Some((agent, kind)) = key.split_once('.') else { continue };
            let share = counted.entry(name_of(agent).as_str().into()).or_default();
            share.entries += *entries as u64;
            share.backlog.count += if kind == PART { 0 } else { *entries as u64 };
        }
        // For each agent: the bytes of the entries that were known, and the number that are new.
        let split = |agent: &Name, now: &Share| {
            let before = self.by_agent.get(agent).copied().unwrap_or_default();
            let kept = now.entries.min(before.entries);
            (part(before.backlog.bytes, kept, before.entries), now.entries - kept)
        };
        let (mut all_known, mut all_new) = (0, 0);
        for (agent, share) in &counted {
            let (known, new) = split(agent, share);
            all_known += known;
            all_new += new;
        }
        let for_new = if all_new == 0 { 0 } else { total_bytes.saturating_sub(all_known) };
        for (agent, share) in &mut counted {
            let (known, new) = split(agent, share);
            share.backlog.bytes =
                part(total_bytes - for_new, known, all_known) + part(for_new, new, all_new);
        }
        self.by_agent = counted;
        self.uncounted_bytes = 0;
    }

    pub fn backlogs(&self) -> HashMap<Name, Backlog> {
        self.by_agent.iter().map(|(agent, share)| (agent.clone(), share.backlog)).collect()
    }
}

/// The fraction `numerator / denominator` of `whole`.
fn part(whole: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(whole) * u128::from(numerator)).checked_div(denominator.into()).unwrap_or(0) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_long_messages_from_another_node_are_not_blamed_on_many_short_ones() {
        let mut usage = Usage::default();
        let mut recount = |keys: &[(&str, usize)], total| {
            usage
                .recount(&keys.iter().map(|(k, n)| (k.to_string(), *n)).collect::<Vec<_>>(), total);
            let backlogs = usage.backlogs();
            ["small", "hog"].map(|name| {
                backlogs.get(&Name::from(name)).map_or((0, 0), |own| (own.count, own.bytes))
            })
        };
        assert_eq!(recount(&[("small.1", 1000)], 100_000), [(1000, 100_000), (0, 0)]);
        let both = [("small.1", 1000), ("hog.1", 2), ("hog.part", 8)];
        assert_eq!(recount(&both, 5_100_000), [(1000, 100_000), (2, 5_000_000)]);
        let drained = [("small.1", 500), ("hog.1", 1), ("hog.part", 4)];
        assert_eq!(recount(&drained, 2_550_000), [(500, 50_000), (1, 2_500_000)]);
        assert_eq!(recount(&[], 0), [(0, 0), (0, 0)]);
    }
}
