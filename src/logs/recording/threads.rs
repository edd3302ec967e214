//! Feeds records to a timeline, filling in what a plain transcript leaves unsaid.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::record::Record;
use crate::conversation::{FACILITATOR, is_matchmaking};
use crate::logs::timeline::{self, Limits, Link, Role, Timeline};
use crate::message::{Slot, Verb};
use crate::syntax::{Caseless, Name};

const MAX_MEMBERSHIPS: usize = 10_000;

/// Ties each reply in a recording to the message that it answers, in bounded memory.
#[derive(Debug)]
pub struct Threads {
    pub(crate) timeline: Timeline,
    /// The members of each group, as the recording has registered them.
    groups: IndexMap<Name, Vec<Name>>,
    memberships: usize,
}

impl Default for Threads {
    fn default() -> Self {
        Self::with_limits(Limits::FILE)
    }
}

impl Threads {
    /// Threads with no message yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn with_limits(limits: Limits) -> Self {
        Threads { timeline: Timeline::with_limits(limits), groups: IndexMap::new(), memberships: 0 }
    }

    /// Adds the next record. If it replies to an earlier one, this returns how many records were
    /// added before that one.
    pub fn add(&mut self, record: &Record) -> Option<usize> {
        let link = self.add_checked(record, |_, _, _| true);
        link.filter(|link| link.role != Role::Bystander).map(|link| link.to)
    }

    /// As [`Timeline::add_checked`].
    pub(crate) fn add_checked(
        &mut self,
        record: &Record,
        check: impl FnOnce(&Timeline, &timeline::Record<'_>, Option<Link>) -> bool,
    ) -> Option<Link> {
        let message = &record.message;
        match message.verb() {
            Verb::Register => self.join_groups(record),
            Verb::Unregister => self.leave_groups(record),
            _ => {}
        }
        let receivers = receivers(&self.groups, record);
        let entry = timeline::Record {
            time: record.time,
            line: Some(record.line),
            is_logged: record.receivers.is_some(),
            ..timeline::Record::new(message, &receivers)
        };
        self.timeline.add_checked(entry, check)
    }

    /// Who got a message, as far as the record and the groups tell.
    pub(crate) fn receivers<'a>(&'a self, record: &'a Record) -> Cow<'a, [Name]> {
        receivers(&self.groups, record)
    }

    /// As [`Timeline::add_refused`].
    pub(crate) fn add_refused(&mut self, record: &Record) -> Option<Link> {
        let entry = timeline::Record::new(&record.message, &[]);
        self.timeline.add_refused(timeline::Record {
            time: record.time,
            line: Some(record.line),
            ..entry
        })
    }

    /// As [`Timeline::handle_gap`]. Any group may have changed.
    pub(crate) fn handle_gap(&mut self) {
        self.timeline.handle_gap();
        self.groups.clear();
        self.memberships = 0;
    }

    /// The members of the group with this name, if there is one.
    pub(crate) fn members(&self, group: &str) -> Option<&[Name]> {
        self.groups.get(&Caseless(group)).map(Vec::as_slice)
    }

    fn leave_groups(&mut self, record: &Record) {
        let message = &record.message;
        let name = message.indexed().text(Slot::Name).unwrap_or(message.sender());
        for members in self.groups.values_mut() {
            if let Some(place) = members.iter().position(|member| *member == name) {
                members.remove(place);
                self.memberships -= 1;
            }
        }
    }

    fn join_groups(&mut self, record: &Record) {
        let message = &record.message;
        let Some(groups) = message.performative().get("group") else { return };
        let name = Name::from(message.indexed().text(Slot::Name).unwrap_or(message.sender()));
        let groups = if groups.is_list() { groups.items().collect() } else { vec![groups] };
        for group in groups {
            if self.memberships < MAX_MEMBERSHIPS {
                let members = self.groups.entry(Name::from(&*group.text())).or_default();
                if !members.contains(&name) {
                    members.push(name.clone());
                    self.memberships += 1;
                }
            }
        }
    }
}

fn receivers<'a>(groups: &'a IndexMap<Name, Vec<Name>>, record: &'a Record) -> Cow<'a, [Name]> {
    let message = &record.message;
    match (&record.receivers, message.recipient()) {
        (Some(receivers), _) => Cow::Borrowed(&receivers[..]),
        (None, Some(name)) => {
            Cow::Borrowed(groups.get(&Caseless(name)).map_or(&[][..], Vec::as_slice))
        }
        (None, None) if is_matchmaking(message.verb()) => Cow::Owned(vec![FACILITATOR.into()]),
        (None, None) => Cow::Borrowed(&[][..]),
    }
}
