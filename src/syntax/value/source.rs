//! What one reading of a text keeps track of.

use std::cell::{Cell, RefCell};

pub(super) struct Source<'de> {
    text: &'de str,
    /// Where the last search ended. Strings are read in order, so the next one is after that.
    searched: Cell<usize>,
    /// The visitors that have refused a decimal as text, and so get a float.
    pub float_readers: RefCell<Vec<&'static str>>,
}

impl<'de> Source<'de> {
    pub fn new(text: &'de str) -> Self {
        Source { text, searched: Cell::new(0), float_readers: RefCell::default() }
    }

    pub fn restart(&self) {
        self.searched.set(0);
    }

    /// The same characters as `token`, but borrowed from the source. Text that was not in wire form
    /// has been copied by the parser, so its tokens have to be found again.
    pub fn borrow(&self, token: &str) -> Option<&'de str> {
        let offset = token.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if let Some(same) = self.text.get(offset..).and_then(|rest| rest.get(..token.len())) {
            return Some(same);
        }
        let searched = self.searched.replace(self.text.len());
        let start = searched + self.text[searched..].find(token)?;
        self.searched.set(start + token.len());
        Some(&self.text[start..start + token.len()])
    }
}
