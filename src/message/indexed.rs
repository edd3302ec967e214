//! A KQML message with its verb and its well-known parameters as routing reads them.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::Verb;
use crate::syntax::{Expr, Performative, Place, Slot, is_strict_word};

/// A performative, with its verb and the positions of its well-known parameters.
#[derive(Clone, Debug)]
pub(crate) struct Indexed {
    performative: Performative,
    verb: Verb,
    /// The first address or label that is given twice, with different values.
    repeated: Option<Slot>,
    /// The unescaped text of each value that is a string with escapes, which is rare. It is made
    /// at its first use.
    unescaped: OnceLock<Box<[(Slot, String)]>>,
}

/// The first address or label that is given again with another value.
#[cold]
fn first_conflict(message: &Performative) -> Option<Slot> {
    let mut firsts = [None; Slot::ALL.len()];
    message.params().find_map(|(name, value)| {
        let slot = Slot::of(name).filter(|slot| slot.is_address_or_label())?;
        (*firsts[slot as usize].get_or_insert(value) != value).then_some(slot)
    })
}

/// The unescaped text of each slot that is a string with escapes, but the content.
#[cold]
fn unescaped(message: &Performative) -> Box<[(Slot, String)]> {
    let slots =
        Slot::ALL.iter().filter(|slot| message.slots().has(**slot) && **slot != Slot::Content);
    let texts = slots.filter_map(|slot| match message.get(slot.name())?.as_string()? {
        Cow::Owned(text) => Some((*slot, text)),
        Cow::Borrowed(_) => None,
    });
    texts.collect()
}

impl Indexed {
    pub fn new(performative: Performative) -> Self {
        let has_repeats = performative.slots().has_repeats();
        let mut indexed = Indexed {
            verb: Verb::of(performative.verb()),
            repeated: if has_repeats { first_conflict(&performative) } else { None },
            unescaped: OnceLock::new(),
            performative,
        };
        for slot in Slot::LABELS {
            if indexed.get(slot).is_some_and(|label| label.is("nil")) {
                indexed.performative.slots_mut().clear_value(slot);
            }
        }
        indexed
    }

    /// Appends a `:sender` to this message, which must not have one.
    pub fn with_sender(mut self, name: &str) -> Self {
        self.performative.append_sender(name);
        if is_strict_word(name) { self } else { Indexed::new(self.performative) }
    }

    #[inline]
    pub fn performative(&self) -> &Performative {
        &self.performative
    }

    #[inline]
    pub fn verb(&self) -> Verb {
        self.verb
    }

    pub fn repeated(&self) -> Option<Slot> {
        self.repeated
    }

    #[inline]
    pub fn has(&self, slot: Slot) -> bool {
        self.performative.slots().has(slot)
    }

    /// The value of a parameter. A label that is `nil` counts as absent.
    #[inline]
    pub fn get(&self, slot: Slot) -> Option<Expr<'_>> {
        match self.performative.slots().place(slot)? {
            Place::At(index) => Some(self.performative.as_expr().descendant(index)),
            Place::Far => self.search(slot),
        }
    }

    /// Whether `get` finds a value.
    #[inline]
    pub fn has_value(&self, slot: Slot) -> bool {
        self.performative.slots().place(slot).is_some()
    }

    /// The value as a name: a string's characters, or else the wire form.
    #[inline]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let spelled = match self.performative.slots().place(slot)? {
            Place::At(index) => self.performative.text_at(index),
            Place::Far => self.search(slot)?.as_str(),
        };
        Some(if spelled.starts_with('"') { self.unquoted(slot, spelled) } else { spelled })
    }

    #[cold]
    fn search(&self, slot: Slot) -> Option<Expr<'_>> {
        self.performative.get(slot.name())
    }

    #[cold]
    fn unquoted<'a>(&'a self, slot: Slot, string: &'a str) -> &'a str {
        let inside = &string[1..string.len() - 1];
        if !inside.contains('\\') {
            return inside;
        }
        let all = self.unescaped.get_or_init(|| unescaped(&self.performative));
        all.iter().find(|(own, _)| *own == slot).map_or(inside, |(_, text)| text)
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(Expr::is_true)
    }
}
