//! A store reads an agent's mail a last time before it drops it, so that the senders can be told.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::batch::{Fetch, Page};
use super::readers::{PAGE_BYTES, delivery_number};
use super::records::Change;
use super::unconfirmed::Unconfirmed;
use crate::syntax::Name;

/// Reads the mail that a batch is about to drop, a page at a time.
pub(crate) struct LastReading<'a> {
    changes: &'a [Change],
    /// Each agent that the batch forgets, with the place of its last such change.
    forgotten: IndexMap<&'a Name, usize>,
    confirmed: HashSet<(&'a Name, u64)>,
    fetches: Vec<Fetch>,
    found: Unconfirmed,
}

impl<'a> LastReading<'a> {
    pub fn of(changes: &'a [Change]) -> Self {
        let (mut forgotten, mut confirmed) = (IndexMap::new(), HashSet::new());
        for (place, change) in changes.iter().enumerate().rev() {
            match change {
                Change::Forget(agent) => _ = forgotten.entry(agent).or_insert(place),
                Change::Confirm { agent, number } if forgotten.contains_key(agent) => {
                    confirmed.insert((agent, *number));
                }
                _ => {}
            }
        }
        let fetch = |name: &&Name| Fetch::unattended((*name).clone(), PAGE_BYTES);
        let fetches = forgotten.keys().map(fetch).collect();
        LastReading { changes, forgotten, confirmed, fetches, found: Unconfirmed::default() }
    }

    pub fn poll_fetch(&mut self) -> Option<Fetch> {
        self.fetches.pop()
    }

    pub fn handle_page(&mut self, page: Page) {
        if page.has_failed() {
            return;
        }
        let Page { fetch, messages, rest } = page;
        for message in messages {
            let is_confirmed = |number| self.confirmed.contains(&(&fetch.name, number));
            if !delivery_number(&message).is_some_and(is_confirmed) {
                self.found.add(message);
            }
        }
        if rest.is_some() {
            self.fetches.push(fetch);
        }
    }

    /// What was read, and then the mail that is in the batch itself.
    pub fn finish(mut self) -> Unconfirmed {
        for (place, change) in self.changes.iter().enumerate() {
            if let Change::Mail { agent, message, .. } = change
                && self.forgotten.get(agent).is_some_and(|forgotten| place < *forgotten)
            {
                self.found.add(message.clone());
            }
        }
        self.found
    }
}
