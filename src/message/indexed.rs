//! A KQML message with its verb and its well-known parameters as routing reads them.
//!
//! Every routed message meets the functions that are inlined here, and a `release` build has no LTO.

use std::borrow::Cow;
use std::num::NonZeroU32;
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
    rare: OnceLock<Box<Rare>>,
}

/// A string of up to this length is searched for escapes each time that it is read.
const SHORT_BYTES: usize = 256;

/// What few messages need, and would be slow to work out more than once.
#[derive(Clone, Debug)]
struct Rare {
    /// The tape index of each slot's first value, however far on that is.
    places: [Option<NonZeroU32>; Slot::ALL.len()],
    /// The unescaped text of each slot that is a string with escapes, but the content.
    unescaped: Vec<(Slot, String)>,
}

impl Rare {
    fn of(message: &Performative) -> Box<Self> {
        let mut rare = Rare { places: [None; Slot::ALL.len()], unescaped: Vec::new() };
        // The list, the verb and a keyword come before the first value.
        let mut place = 3;
        for (name, value) in message.params() {
            if let Some(slot) = Slot::of(name)
                && rare.places[slot as usize].is_none()
            {
                rare.places[slot as usize] = NonZeroU32::new(place as u32);
                if slot != Slot::Content
                    && let Some(Cow::Owned(text)) = value.as_string()
                {
                    rare.unescaped.push((slot, text));
                }
            }
            place += value.size() + 1;
        }
        Box::new(rare)
    }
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

impl Indexed {
    pub fn new(performative: Performative) -> Self {
        let has_repeats = performative.slots().has_repeats();
        let mut indexed = Indexed {
            verb: Verb::of(performative.verb()),
            repeated: if has_repeats { first_conflict(&performative) } else { None },
            rare: OnceLock::new(),
            performative,
        };
        for slot in Slot::LABELS {
            if indexed.spelled(slot).is_some_and(|label| label.eq_ignore_ascii_case("nil")) {
                indexed.performative.slots_mut().clear_value(slot);
            }
        }
        indexed
    }

    /// Appends a `:sender` to this message, which must not have one.
    pub fn with_sender(mut self, name: &str) -> Self {
        self.performative.append_sender(name);
        self.rare.take();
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
    #[inline(always)]
    pub fn text(&self, slot: Slot) -> Option<&str> {
        let spelled = self.spelled(slot)?;
        Some(if spelled.starts_with('"') { self.unquoted(slot, spelled) } else { spelled })
    }

    /// The wire form of the value.
    #[inline(always)]
    pub fn spelled(&self, slot: Slot) -> Option<&str> {
        match self.performative.slots().place(slot)? {
            Place::At(index) => Some(self.performative.text_at(index)),
            Place::Far => self.search(slot).map(Expr::as_str),
        }
    }

    #[cold]
    fn search(&self, slot: Slot) -> Option<Expr<'_>> {
        let place = self.rare().places[slot as usize]?;
        Some(self.performative.as_expr().descendant(place.get() as usize))
    }

    fn rare(&self) -> &Rare {
        self.rare.get_or_init(|| Rare::of(&self.performative))
    }

    #[cold]
    fn unquoted<'a>(&'a self, slot: Slot, string: &'a str) -> &'a str {
        let inside = &string[1..string.len() - 1];
        if inside.len() <= SHORT_BYTES && !inside.contains('\\') {
            return inside;
        }
        let all = &self.rare().unescaped;
        all.iter().find(|(own, _)| *own == slot).map_or(inside, |(_, text)| text)
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.get(slot).is_some_and(Expr::is_true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_found_after_content_of_any_length() {
        for words in (240..270).chain([70_000]) {
            let content = "x ".repeat(words);
            let text =
                format!("(tell :content ({content}) :sender \"a b\" :in-reply-to NIL :TO c)");
            let message = Indexed::new(text.parse().unwrap());
            let found = [Slot::Sender, Slot::To, Slot::Receiver].map(|slot| message.text(slot));
            assert_eq!(found, [Some("a b"), Some("c"), None], "{words}");
            assert!(message.has(Slot::InReplyTo) && !message.has_value(Slot::InReplyTo));
        }
    }
}
