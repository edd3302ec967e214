//! Keeps each sender's mail in order when a durable agent leaves another node.
//!
//! Mail that is already on its way to that node is stored there. Later mail takes another way, and
//! could be stored first. So the input of a connection with mail on the old way is parked until that
//! mail has been acknowledged. No ack waits for input, so two nodes cannot wait for each other.

use std::collections::{BTreeMap, HashSet};

use super::peers::Peers;
use crate::facilitator::core::Core;
use crate::router::{Load, MailboxId, NodeId};
use crate::syntax::Name;

#[derive(Default)]
pub(super) struct Handovers {
    /// For each connection that is held, the number of the last item that it awaits from each node.
    awaited: BTreeMap<MailboxId, BTreeMap<NodeId, u64>>,
}

impl Handovers {
    /// Holds the connections that have unacknowledged mail for any of the `departed`.
    pub fn begin(&mut self, core: &Core, peers: &Peers, departed: &HashSet<Name>) {
        for link in peers.links.values() {
            for item in link.unconfirmed(core) {
                if let (Some(origin), Load::Mail { first, others, .. }) = (item.origin, &item.load)
                    && [first].into_iter().chain(others).any(|to| departed.contains(&to.name))
                {
                    let last =
                        self.awaited.entry(origin).or_default().entry(link.node).or_default();
                    *last = item.serial.max(*last);
                }
            }
        }
    }

    pub fn holds(&self, connection: MailboxId) -> bool {
        self.awaited.contains_key(&connection)
    }

    /// Lets go of the connections whose mail has all been acknowledged or given up, and returns them.
    pub fn finish(&mut self, core: &Core, peers: &Peers) -> Vec<MailboxId> {
        let oldest = |node: &NodeId| peers.links.get(node)?.oldest_unconfirmed(core);
        let finished = self.awaited.extract_if(.., |_, awaited| {
            awaited.retain(|node, last| oldest(node).is_some_and(|oldest| oldest <= *last));
            awaited.is_empty()
        });
        finished.map(|(connection, _)| connection).collect()
    }
}
