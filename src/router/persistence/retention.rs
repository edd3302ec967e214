//! The limits of a store.

/// How much a store keeps. Each field gives its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The text of one durable agent's unconfirmed mail: 1 GiB. Past this, senders are refused.
    pub max_mailbox_bytes: u64,
    /// The same for all of them together: 16 GiB.
    pub max_total_bytes: u64,
    /// Durable names: 10,000.
    pub max_names: usize,
    /// The messages in each topic's history: 100.
    pub topic_history: usize,
    /// The messages in the data channel's history: 1,000.
    pub data_history: usize,
    /// The messages in each conversation's history: 1,000.
    pub conversation_history: usize,
}

impl Default for Retention {
    fn default() -> Self {
        Retention {
            max_mailbox_bytes: 1 << 30,
            max_total_bytes: 16 << 30,
            max_names: 10_000,
            topic_history: 100,
            data_history: 1000,
            conversation_history: 1000,
        }
    }
}
