//! Sorts a batch of changes into the steps that the shared store takes, in their order.

use std::collections::HashMap;

use indexmap::IndexMap;
use smol_str::SmolStr;

use super::durables::DurableEntry;
use crate::conversation::Failure;
use crate::message::Message;
use crate::router::{Change, Key};
use crate::syntax::Name;

pub(crate) struct NewMail<'a> {
    pub agent: &'a Name,
    /// The number by which the facilitator knows it. The store gives it a delivery number.
    pub number: u64,
    pub message: &'a Message,
}

#[derive(Default)]
pub(crate) struct CommitPlan<'a> {
    /// The agents whose mail is to be dropped.
    pub forgotten: Vec<&'a Name>,
    /// What to store for each agent that has changed, or `None` if its name has been given up.
    pub entries: IndexMap<SmolStr, Option<DurableEntry>>,
    pub confirmed: Vec<(&'a Name, u64)>,
    pub mail: Vec<NewMail<'a>>,
    /// The numbers of the mail that was taken under a lease which has since lapsed.
    stale: Vec<u64>,
}

impl<'a> CommitPlan<'a> {
    /// Mail below the number `first_mail` is stale. `entry_of` says what an agent is like now.
    pub(super) fn new(
        changes: &'a [Change],
        first_mail: u64,
        entry_of: impl Fn(&str) -> Option<DurableEntry>,
    ) -> Self {
        let mut plan = CommitPlan::default();
        // For each agent that has changed, whether it is still durable.
        let mut changed = IndexMap::new();
        // For each forgotten agent, how much of `plan.mail` came before that.
        let mut forgotten = HashMap::new();
        for change in changes {
            match change {
                Change::Put(record) => _ = changed.insert(record.key().owner, true),
                Change::Remove(key) if *key == Key::agent(&key.owner) => {
                    changed.insert(key.owner.clone(), false);
                }
                Change::Remove(key) => _ = changed.entry(key.owner.clone()).or_insert(true),
                Change::Forget(agent) => _ = forgotten.insert(agent, plan.mail.len()),
                Change::Confirm { agent, number } => plan.confirmed.push((agent, *number)),
                Change::Mail { number, .. } if *number < first_mail => plan.stale.push(*number),
                Change::Mail { agent, number, message } => {
                    plan.mail.push(NewMail { agent, number: *number, message });
                }
            }
        }
        let mut place = 0;
        plan.mail.retain(|mail| {
            place += 1;
            forgotten.get(mail.agent).is_none_or(|dropped| place > *dropped)
        });
        plan.forgotten = forgotten.into_keys().collect();
        // A name that was given up may have been read back from the store since, so only the
        // changes can say that it is gone.
        for (agent, is_durable) in changed {
            let entry = if is_durable { entry_of(&agent) } else { None };
            plan.entries.insert(agent, entry);
        }
        plan
    }

    /// The mail that must not be stored, since other nodes may have stored later mail by now.
    pub fn refusals(&self) -> impl Iterator<Item = (u64, Failure)> {
        self.stale.iter().map(|number| (*number, Failure::not_stored("the node's lease lapsed")))
    }
}
