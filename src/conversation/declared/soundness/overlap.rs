//! Whether one value can fit two patterns.
//!
//! This is unification, with lists whose ends are open. Each part of a pattern is a node that says
//! what is known of a value, and nodes that stand for the same value are merged.

use std::collections::HashMap;

use super::findings::{Budget, Exhausted};
use crate::syntax::{Caseless, Expr};

#[derive(Clone)]
enum Node<'a> {
    Any,
    /// Anything but a keyword.
    Plain,
    /// Any keyword but these.
    Keyword(Vec<Expr<'a>>),
    Same(usize),
    Atom(Expr<'a>),
    /// If it is open, more items may follow.
    List {
        items: Vec<usize>,
        is_open: bool,
    },
}

impl Node<'_> {
    /// Whether it is still vague, and `other` is one of the things that it may be.
    fn admits(&self, other: &Self) -> bool {
        match (self, other) {
            (Node::Any, _) | (Node::Plain, Node::Plain | Node::List { .. }) => true,
            (Node::Plain, Node::Atom(atom)) => atom.as_keyword().is_none(),
            (Node::Keyword(excluded), Node::Atom(atom)) => {
                atom.as_keyword().is_some() && !excluded.contains(atom)
            }
            _ => false,
        }
    }
}

/// What `&key` asks for: from item `from` on, the first `key` of `list` is followed by `value`.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    list: usize,
    from: usize,
    key: Expr<'a>,
    value: usize,
}

/// One way in which the patterns may yet be met.
#[derive(Clone, Default)]
struct Attempt<'a> {
    nodes: Vec<Node<'a>>,
    /// The pairs of nodes that have still to be merged.
    equal: Vec<(usize, usize)>,
    wanted: Vec<Wanted<'a>>,
    /// The most items that a pattern gives a list.
    longest: usize,
}

/// Whether there are values that fit both patterns of each pair. A variable has one value in all
/// the first patterns and one in all the second. They are the same if it `is_bound` already.
pub(super) fn overlap<'a>(
    pairs: &[[Expr<'a>; 2]],
    is_bound: &dyn Fn(&str) -> bool,
    budget: &mut Budget,
) -> Result<bool, Exhausted> {
    let mut first = Attempt::default();
    let mut variables = HashMap::new();
    for pair in pairs {
        let [left, right] = [0, 1].map(|side| {
            first.add(pair[side], &mut |name, fresh| {
                let scope = if is_bound(name) { 0 } else { side };
                *variables.entry((Caseless(name), scope)).or_insert(fresh)
            })
        });
        first.equal.push((left, right));
    }
    let mut attempts = vec![first];
    while let Some(mut attempt) = attempts.pop() {
        budget.spend(attempt.nodes.len())?;
        while attempt.merge() {
            // From left to right, so that nothing is added to a list before its front is settled.
            attempt.wanted.sort_by_key(|wanted| std::cmp::Reverse(wanted.from));
            match attempt.wanted.pop() {
                None if attempt.is_finite() => return Ok(true),
                Some(wanted) if attempt.seek(wanted, &mut attempts, budget)? => {}
                _ => break,
            }
        }
    }
    Ok(false)
}

impl<'a> Attempt<'a> {
    fn push(&mut self, node: Node<'a>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Adds a pattern, whose depth the reader has bounded. `variable` is offered a fresh node, and
    /// returns the one that the variable has.
    fn add(
        &mut self,
        pattern: Expr<'a>,
        variable: &mut dyn FnMut(&'a str, usize) -> usize,
    ) -> usize {
        let node = self.push(Node::Any);
        if pattern.is_variable() {
            return variable(pattern.as_str(), node);
        }
        if pattern.is_list() {
            let (mut items, mut is_open) = (Vec::new(), false);
            let mut rest = pattern.items();
            while !is_open && let Some(item) = rest.next() {
                is_open = item.is(".") || item.is("&key");
                if !is_open {
                    items.push(self.add(item, variable));
                }
            }
            while let (Some(key), Some(value)) = (rest.next(), rest.next()) {
                let value = self.add(value, variable);
                self.wanted.push(Wanted { list: node, from: items.len(), key, value });
            }
            self.longest = self.longest.max(items.len());
            self.nodes[node] = Node::List { items, is_open };
        } else if !pattern.is("*") {
            self.nodes[node] = Node::Atom(pattern);
        }
        node
    }

    fn root(&mut self, node: usize) -> usize {
        let mut root = node;
        while let Node::Same(next) = self.nodes[root] {
            root = next;
        }
        let mut node = node;
        while let Node::Same(next) = &mut self.nodes[node] {
            node = std::mem::replace(next, root);
        }
        root
    }

    /// Merges the nodes that must be equal, and returns whether they can be.
    fn merge(&mut self) -> bool {
        while let Some((left, right)) = self.equal.pop() {
            let (left, right) = (self.root(left), self.root(right));
            if left == right {
                continue;
            }
            let gone = std::mem::replace(&mut self.nodes[left], Node::Same(right));
            match (gone, &mut self.nodes[right]) {
                (Node::Keyword(more), Node::Keyword(excluded)) => excluded.extend(more),
                (gone, kept) if gone.admits(kept) => {}
                (gone, kept) if kept.admits(&gone) => *kept = gone,
                (Node::Atom(a), Node::Atom(b)) if a == *b => {}
                (Node::List { items: more, is_open: was_open }, Node::List { items, is_open }) => {
                    if more.len() < items.len() && !was_open
                        || items.len() < more.len() && !*is_open
                    {
                        return false;
                    }
                    self.equal.extend(more.iter().copied().zip(items.iter().copied()));
                    items.extend(more.iter().skip(items.len()));
                    *is_open &= was_open;
                }
                _ => return false,
            }
        }
        true
    }

    /// Looks at one item for a keyword, and returns whether the attempt can go on. An item that
    /// could be anything gives more choices, which go to `others`.
    fn seek(
        &mut self,
        wanted: Wanted<'a>,
        others: &mut Vec<Self>,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        budget.spend(1 + self.wanted.len())?;
        let known = self.nodes.len();
        let Some(item) = self.item(wanted.list, wanted.from) else { return Ok(false) };
        match self.nodes[item] {
            Node::Atom(atom) if atom.as_keyword().is_some() => {
                let is_key = atom == wanted.key;
                let Some(next) = self.item(wanted.list, wanted.from + 1) else { return Ok(false) };
                if is_key {
                    self.equal.push((next, wanted.value));
                } else {
                    self.wanted.push(Wanted { from: wanted.from + 2, ..wanted });
                }
            }
            Node::Any | Node::Keyword(_) => {
                // It could also be a plain item, or another keyword with its value. Past what the
                // patterns say of the list, that would gain nothing.
                if item < known && wanted.from < self.longest + 2 {
                    for (count, kind) in [(1, Node::Plain), (2, Node::Keyword(vec![wanted.key]))] {
                        budget.spend(self.nodes.len())?;
                        let mut other = self.clone();
                        let kind = other.push(kind);
                        other.equal.push((item, kind));
                        other.wanted.push(Wanted { from: wanted.from + count, ..wanted });
                        if other.item(wanted.list, wanted.from + count - 1).is_some() {
                            others.push(other);
                        }
                    }
                }
                let key = self.push(Node::Atom(wanted.key));
                self.equal.push((item, key));
                self.wanted.push(wanted);
            }
            _ => self.wanted.push(Wanted { from: wanted.from + 1, ..wanted }),
        }
        Ok(true)
    }

    /// The node of a list's item. An open list gets one more item if it needs it.
    fn item(&mut self, list: usize, index: usize) -> Option<usize> {
        let (list, fresh) = (self.root(list), self.nodes.len());
        let Node::List { items, is_open } = &mut self.nodes[list] else { return None };
        if let Some(&item) = items.get(index) {
            return Some(self.root(item));
        }
        if !*is_open {
            return None;
        }
        items.push(fresh);
        Some(self.push(Node::Any))
    }

    /// Whether no list has to contain itself, as for `(?x ?x)` and `(?y (f ?y))`.
    fn is_finite(&self) -> bool {
        let parts = |node: usize| match &self.nodes[node] {
            Node::Same(other) => std::slice::from_ref(other),
            Node::List { items, .. } => items,
            _ => &[],
        };
        let mut holders = vec![0; self.nodes.len()];
        for part in (0..self.nodes.len()).flat_map(parts) {
            holders[*part] += 1;
        }
        let mut free: Vec<_> = (0..holders.len()).filter(|node| holders[*node] == 0).collect();
        while let Some(node) = free.pop() {
            for part in parts(node) {
                holders[*part] -= 1;
                if holders[*part] == 0 {
                    free.push(*part);
                }
            }
        }
        holders.iter().all(|count| *count == 0)
    }
}
