//! The groups of a message's sender. A pattern's `:sender` may name one of them.

use std::cell::OnceCell;

use indexmap::IndexSet;

use crate::syntax::{Caseless, Name};

/// They are worked out only if a pattern asks, and then once for all patterns.
pub(crate) struct Groups<'a> {
    find: &'a dyn Fn() -> IndexSet<Name>,
    found: OnceCell<IndexSet<Name>>,
    includes_all: bool,
}

impl<'a> Groups<'a> {
    pub fn new(find: &'a dyn Fn() -> IndexSet<Name>) -> Self {
        Groups { find, found: OnceCell::new(), includes_all: false }
    }

    pub fn none() -> Self {
        Self::new(&IndexSet::new)
    }

    /// For a client, which cannot know the groups and may assume any. It is of no use with an index.
    #[cfg(feature = "net")]
    pub fn assumed(includes_all: bool) -> Self {
        Groups { includes_all, ..Self::none() }
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.includes_all || self.names().contains(&Caseless(name))
    }

    pub(super) fn names(&self) -> &IndexSet<Name> {
        self.found.get_or_init(self.find)
    }
}
