//! What is remembered of the runs that are over, so that a late reply to one is recognised.
//!
//! Every run that ends is noted here, so that has to be cheap. Labels go into the newer of two
//! tables, and the older one is dropped whole.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::conversation::declared::protocol::Protocol;
use crate::message::Timestamp;
use crate::syntax::Name;

const REMEMBERED_FOR: Duration = Duration::from_secs(600);
/// At least this many of the latest labels are remembered, and at most twice as many.
const GENERATION: usize = 100_000;
/// Stirs an author's key into that of a label.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Debug)]
pub(super) struct Ended {
    pub protocol: Arc<Protocol>,
    pub state: usize,
    pub at: Timestamp,
    /// Who sent the label, and that agent's key.
    pub author: Name,
    pub author_key: u64,
    /// Whether the label is that of the `cancel` which ended the run, and has yet to be confirmed.
    pub is_cancel: bool,
}

/// A key stands for a label and the agent that got it, since a reply need not say whom it is for.
/// Only where several authors have sent that agent the same label do the earlier ones need keys of
/// their own.
#[derive(Debug, Default)]
pub(super) struct Aftermath {
    /// The newer table comes first.
    tables: [HashMap<u64, Ended>; 2],
    /// When all that the tables hold will have been forgotten.
    until: Option<Timestamp>,
}

fn own_key(key: u64, author_key: u64) -> u64 {
    key ^ author_key.wrapping_mul(SPREAD)
}

impl Aftermath {
    pub fn len(&self) -> usize {
        self.tables[0].len() + self.tables[1].len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn until(&self) -> Option<Timestamp> {
        self.until
    }

    pub fn insert(&mut self, key: u64, ended: Ended) {
        if self.tables[0].len() >= GENERATION {
            self.tables.swap(0, 1);
            self.tables[0].clear();
        }
        self.until = Some(ended.at + REMEMBERED_FOR);
        let author_key = ended.author_key;
        if let Some(earlier) = self.tables[0].insert(key, ended)
            && earlier.author_key != author_key
        {
            self.tables[0].insert(own_key(key, earlier.author_key), earlier);
        }
    }

    /// The latest run under this key, from one author or from any.
    pub fn get(&self, key: u64, author_key: Option<u64>, now: Timestamp) -> Option<&Ended> {
        let found = self.tables.iter().find_map(|table| match (table.get(&key), author_key) {
            (Some(ended), Some(author_key)) if ended.author_key == author_key => Some(ended),
            (_, Some(author_key)) => table.get(&own_key(key, author_key)),
            (latest, None) => latest,
        })?;
        (now < found.at + REMEMBERED_FOR).then_some(found)
    }

    pub fn remove(&mut self, key: u64, author_key: u64) {
        for table in &mut self.tables {
            table.remove(&own_key(key, author_key));
            if table.get(&key).is_some_and(|ended| ended.author_key == author_key) {
                table.remove(&key);
            }
        }
    }
}
