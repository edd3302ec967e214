//! Groups of agents. A group's members include those of the groups below it.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::refusal::Refusal;
use crate::router::AgentId;
use crate::syntax::{Caseless, Name};

const MAX_GROUPS: usize = 10_000;
/// How deep groups may nest. Matching a sender against a group walks up through each level.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
struct Group {
    members: BTreeSet<AgentId>,
    parent: Option<Name>,
    children: IndexSet<Name>,
    /// Whether `define-group` made it. Any other group goes when its last member does.
    is_defined: bool,
}

#[derive(Default)]
pub(super) struct Groups(IndexMap<Name, Group>);

impl Groups {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether all that is left is what `define-group` made.
    pub fn are_only_defined(&self) -> bool {
        self.0.values().all(|group| group.is_defined && group.members.is_empty())
    }

    pub fn exists(&self, name: &str) -> bool {
        self.0.contains_key(&Caseless(name))
    }

    pub fn check_room(&self, names: &[Name]) -> Result<(), Refusal> {
        let new = names.iter().filter(|name| !self.0.contains_key(*name)).count();
        if self.0.len() + new > MAX_GROUPS {
            return Err(Refusal::too_large(format!("there can be at most {MAX_GROUPS} groups")));
        }
        Ok(())
    }

    pub fn join(&mut self, group: &Name, agent: AgentId) {
        self.0.entry(group.clone()).or_default().members.insert(agent);
    }

    pub fn leave(&mut self, name: &Name, agent: AgentId) {
        let Some(group) = self.0.get_mut(name) else { return };
        group.members.remove(&agent);
        if group.members.is_empty() && !group.is_defined {
            self.0.swap_remove(name);
        }
    }

    pub fn define(&mut self, name: &Name, parent: Option<&Name>) -> Result<(), Refusal> {
        if parent.is_some_and(|parent| self.lineage(parent).any(|ancestor| ancestor == name)) {
            return Err(Refusal::invalid(format!("the group {name} cannot be below itself")));
        }
        if parent.is_some_and(|parent| self.lineage(parent).count() + self.height(name) > MAX_DEPTH)
        {
            return Err(Refusal::too_large(format!("groups can be at most {MAX_DEPTH} deep")));
        }
        let group = self.0.entry(name.clone()).or_default();
        group.is_defined = true;
        let Some(parent) = parent else { return Ok(()) };
        if let Some(former) =
            group.parent.replace(parent.clone()).and_then(|former| self.0.get_mut(&former))
        {
            former.children.swap_remove(name);
        }
        let parent = self.0.entry(parent.clone()).or_default();
        parent.is_defined = true;
        parent.children.insert(name.clone());
        Ok(())
    }

    /// What `define-group` has made: each group, and its parent.
    #[cfg(feature = "cluster")]
    pub fn defined(&self) -> impl Iterator<Item = (&Name, Option<&Name>)> {
        self.0
            .iter()
            .filter(|(_, group)| group.is_defined)
            .map(|(name, group)| (name, group.parent.as_ref()))
    }

    /// The levels from a group down to its deepest descendant, both included.
    fn height(&self, name: &Name) -> usize {
        let children = self.0.get(name).into_iter().flat_map(|group| &group.children);
        1 + children.map(|child| self.height(child)).max().unwrap_or(0)
    }

    /// A group, and then each one above it.
    pub fn lineage<'a>(&'a self, group: &'a Name) -> impl Iterator<Item = &'a Name> {
        std::iter::successors(Some(group), |group| self.0.get(*group)?.parent.as_ref())
    }

    /// The members of a group and of the groups below it, in order of arrival.
    pub fn members(&self, name: &str) -> Option<BTreeSet<AgentId>> {
        let mut unvisited = vec![self.0.get(&Caseless(name))?];
        let mut members = BTreeSet::new();
        while let Some(group) = unvisited.pop() {
            members.extend(&group.members);
            unvisited.extend(group.children.iter().filter_map(|child| self.0.get(child)));
        }
        Some(members)
    }
}
