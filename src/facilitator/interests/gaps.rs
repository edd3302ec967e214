//! Ends a labelled subscription that has missed an update, so that a gap never looks whole.

use std::collections::BTreeMap;

use super::holdings::Holdings;
use super::{Interests, Kind};
use crate::conversation::{Failure, ReplyAddress};
use crate::facilitator::context::ReturnAddress;
use crate::facilitator::core::{Core, LostUpdate};
#[cfg(feature = "cluster")]
use crate::facilitator::updates::Update;
use crate::filter::Groups;
use crate::router::{AgentId, Change, Interest, Key, Location};

/// The subscriptions that have missed an update, and have yet to be ended.
#[derive(Default)]
pub(super) struct Gaps {
    causes: BTreeMap<Interest, Failure>,
    /// Whether there is a new one, or an agent has moved, since they were last gone through.
    pub are_due: bool,
}

impl Interests {
    /// Notes that a subscription has missed an update.
    pub fn note_gap(&mut self, subscription: Interest, failure: Failure) {
        self.gaps.causes.entry(subscription).or_insert(failure);
        self.gaps.are_due = true;
    }

    /// Ends each subscription that has missed an update, if its subscriber can be told now.
    pub fn end_gaps(&mut self, core: &mut Core) {
        while let Some(lost) = core.lost_updates.pop() {
            self.find_gaps(core, &lost);
        }
        if !std::mem::take(&mut self.gaps.are_due) {
            return;
        }
        for ((agent, number), failure) in std::mem::take(&mut self.gaps.causes) {
            match core.location(agent) {
                None => {}
                // Only a store of this facilitator's own takes a notice past its limits for certain.
                Some(Location::Away)
                    if failure != Failure::MailboxFull || core.router.persistence().is_shared() =>
                {
                    self.gaps.causes.insert((agent, number), failure);
                }
                Some(location @ (Location::Local(_) | Location::Away)) => {
                    self.end_subscription(core, (agent, number), location, &failure);
                }
                #[cfg(feature = "cluster")]
                Some(Location::Remote(_)) => {
                    self.remove(core, agent, Kind::Subscription, number);
                    core.note_update(|| Update::Missed { agent, number, failure });
                }
            }
        }
    }

    fn find_gaps(&mut self, core: &mut Core, LostUpdate { agent, message, failure }: &LostUpdate) {
        if !self.holdings(*agent, Kind::Subscription).is_some_and(Holdings::has_labels) {
            return;
        }
        let sender = core.find(message.sender());
        let groups = || core.directory.groups_of(sender);
        for &(_, (subscriber, number)) in core.router.subscribers(message, &Groups::new(&groups)) {
            if subscriber == *agent && self.is_labelled(subscriber, number) {
                self.note_gap((subscriber, number), failure.clone());
            }
        }
    }

    fn is_labelled(&self, agent: AgentId, number: u64) -> bool {
        let held = self.holdings(agent, Kind::Subscription).and_then(|own| own.get(number));
        held.is_some_and(|held| !held.label.is_empty())
    }

    fn end_subscription(
        &mut self,
        core: &mut Core,
        (agent, number): Interest,
        location: Location,
        failure: &Failure,
    ) {
        let Some(held) = self.remove(core, agent, Kind::Subscription, number) else { return };
        let name = core.name(agent);
        let to = ReturnAddress {
            location,
            reply: ReplyAddress::new(name.clone(), held.source.indexed()),
        };
        let comment = match failure {
            Failure::MailboxFull => "an update was lost, because your mailbox was full".into(),
            _ => format!("an update was lost: {failure}"),
        };
        let error = to.error(failure.reason(), &format!("this subscription has ended; {comment}"));
        if !core.is_durable(agent) {
            return core.notify(&to, error);
        }
        // The subscription would have outlived the connection, so the news of its end does too.
        let error = core.issue(&to, error);
        let store = core.router.persistence_mut();
        if location == Location::Away {
            store.journal_mut().note(|| Change::Remove(Key::interest(name.as_str(), number)));
        }
        store.post_past_limits(agent, name, error);
    }
}
